"""The network on the Triton kernels."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from pfnrt.engines.triton_weights import Linear, Weights
from pfnrt_kernels.add_norm import add_norm_
from pfnrt_kernels.attention import attention


@dataclass(frozen=True)
class Block:
    projection: Linear  # Q, K and V side by side
    query: Linear  # a view of its first third
    output: Linear
    expand: Linear
    contract: Linear
    norm1: tuple[Tensor, Tensor]
    norm2: tuple[Tensor, Tensor]

    def finish(self, tokens: Tensor, mixed: Tensor) -> None:
        add_norm_(tokens, self.output(mixed), *self.norm1)
        add_norm_(tokens, self.contract(self.expand(tokens, with_gelu=True)), *self.norm2)


class TritonNetwork:
    """The first and last maps are small and sensitive, so they stay in float32."""

    def __init__(self, weights: Weights) -> None:
        self.sizes, self.device, self.dtype = weights.model.sizes, weights.device, weights.dtype
        self.heads, self.width, joined = self.sizes["heads"], self.sizes["width"], weights.linear

        def block(name: str) -> Block:
            projection = joined(f"{name}.query", f"{name}.key", f"{name}.value")
            return Block(
                projection,
                query=projection.columns(slice(self.width)),
                output=joined(f"{name}.output"),
                expand=joined(f"{name}.expand"),
                contract=joined(f"{name}.contract"),
                norm1=weights.pair(f"{name}.norm1"),
                norm2=weights.pair(f"{name}.norm2"),
            )

        self.first = joined("embed", dtype=torch.float32)
        self.blocks = [block(f"blocks.{layer}") for layer in range(self.sizes["layers"])]
        self.head = joined("head")
        self.readout = joined("readout", dtype=torch.float32)

    def row_floats(self, inputs: int) -> int:
        return inputs + 6 * self.width + self.sizes["hidden"]

    def new_context(self, members: int, n: int, inputs: int) -> Tensor:
        """Each layer's keys and values, side by side."""
        shape = (len(self.blocks), members, n, 2 * self.width)
        return torch.empty(shape, dtype=self.dtype, device=self.device)

    def encode(
        self,
        rows: Tensor,
        context: Tensor,
        members: slice,
        tile_rows: int,
        report: Callable[[float], None],
    ) -> None:
        tokens, context = self.first(rows).to(self.dtype), context[:, members]
        for block, cache in zip(self.blocks[:-1], context, strict=False):
            projected = block.projection(tokens)
            cache.copy_(projected[:, :, self.width :])
            queries, keys, values = projected.chunk(3, 2)
            block.finish(tokens, attention(queries, keys, values, self.heads))
        context[-1] = self.blocks[-1].projection.columns(slice(self.width, None))(tokens)
        report(1.0)

    def embed(self, rows: Tensor, context: Tensor) -> Tensor:
        tokens = self.first(rows).to(self.dtype)
        for block, cache in zip(self.blocks, context, strict=True):
            keys, values = cache.chunk(2, 2)
            block.finish(tokens, attention(block.query(tokens), keys, values, self.heads))
        return tokens

    def query(self, rows: Tensor, context: Tensor) -> Tensor:
        return self.readout(self.head(self.embed(rows, context), with_gelu=True).float())
