"""The network on the Triton kernels, with cuBLAS for the large 16-bit products."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pfnrt import _runtime
from pfnrt.models import read_tensor
from pfnrt_kernels.add_norm import add_norm_
from pfnrt_kernels.attention import attention
from pfnrt_kernels.bias_gelu import bias_gelu_
from pfnrt_kernels.linear import linear

MOST_ROWS_WITHOUT_CUBLAS = 2048  # over all members


@dataclass(frozen=True)
class Linear:
    weight: Tensor  # (inputs, outputs)
    bias: Tensor

    def __call__(self, rows: Tensor, with_gelu: bool = False) -> Tensor:
        flat = rows.flatten(0, 1)
        if rows.dtype == torch.float32 or len(flat) <= MOST_ROWS_WITHOUT_CUBLAS:
            return linear(rows.contiguous(), self.weight, self.bias, with_gelu)
        if with_gelu:
            return bias_gelu_(rows @ self.weight, self.bias)
        return torch.addmm(self.bias, flat, self.weight).unflatten(0, rows.shape[:2])

    def columns(self, part: slice) -> "Linear":
        return Linear(self.weight[:, part], self.bias[part])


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

    def __init__(self, model: _runtime.Model, device: torch.device, dtype: torch.dtype) -> None:
        self.dtype, self.heads, self.width = dtype, model.sizes["heads"], model.sizes["width"]

        def tensors(name: str) -> tuple[Tensor, Tensor]:
            weight, bias = (
                torch.tensor(read_tensor(model, f"{name}.{part}"), device=device)
                for part in ("weight", "bias")
            )
            return weight, bias

        def joined(*names: str, dtype: torch.dtype = dtype) -> Linear:
            maps = [tensors(name) for name in names]
            weight = torch.cat([weight.view(-1, len(bias)) for weight, bias in maps], 1)
            return Linear(weight.to(dtype), torch.cat([bias for _, bias in maps]).to(dtype))

        def block(name: str) -> Block:
            projection = joined(f"{name}.query", f"{name}.key", f"{name}.value")
            return Block(
                projection,
                query=projection.columns(slice(self.width)),
                output=joined(f"{name}.output"),
                expand=joined(f"{name}.expand"),
                contract=joined(f"{name}.contract"),
                norm1=tensors(f"{name}.norm1"),
                norm2=tensors(f"{name}.norm2"),
            )

        self.embed = joined("embed", dtype=torch.float32)
        self.blocks = [block(f"blocks.{layer}") for layer in range(model.sizes["layers"])]
        self.head = joined("head")
        self.readout = joined("readout", dtype=torch.float32)

    def encode(self, rows: Tensor, context: Tensor) -> None:
        """Fills context, (layers, members, n, 2 * width), with keys and values side by side."""
        tokens = self.embed(rows).to(self.dtype)
        for block, cache in zip(self.blocks[:-1], context, strict=False):
            projected = block.projection(tokens)
            cache.copy_(projected[:, :, self.width :])
            queries, keys, values = projected.chunk(3, 2)
            block.finish(tokens, attention(queries, keys, values, self.heads))
        context[-1] = self.blocks[-1].projection.columns(slice(self.width, None))(tokens)

    def query(self, rows: Tensor, context: Tensor) -> Tensor:
        tokens = self.embed(rows).to(self.dtype)
        for block, cache in zip(self.blocks, context, strict=True):
            keys, values = cache.chunk(2, 2)
            block.finish(tokens, attention(block.query(tokens), keys, values, self.heads))
        return self.readout(self.head(tokens, with_gelu=True).float())
