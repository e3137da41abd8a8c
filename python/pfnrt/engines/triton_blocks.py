"""Plugs the Triton kernels into a torch network, by changing the class of each layer and block.

Pre-norm blocks keep their tokens in float32, and overwrite them.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pfnrt.networks.blocks import Block, InducingBlock, RotaryBlock, ScaledBlock
from pfnrt.networks.layers import Attention, Linear, Norm
from pfnrt_kernels.attention import attention
from pfnrt_kernels.cell_attention import cell_attention
from pfnrt_kernels.finish_cells import finish_cells_
from pfnrt_kernels.inducing_attention import inducing_attention
from pfnrt_kernels.linear import linear
from pfnrt_kernels.query_gate import query_gate_
from pfnrt_kernels.residual_norm import residual_norm

MOST_ROWS_WITHOUT_CUBLAS = 2048  # over all members


def _pair(layer: Linear | Norm) -> tuple[Tensor, Tensor]:
    return layer.weight, layer.bias


def _gain(norm: Norm | None) -> Tensor | None:
    return norm.weight if norm else None


class WithKernels(nn.Module):
    def prepare(self, dtype: torch.dtype) -> None:
        """Runs once, when the module is on its device and its children are prepared."""


class TritonLinear(Linear, WithKernels):
    """Large 16-bit products go to cuBLAS. Its weight becomes (inputs, outputs)."""

    def prepare(self, dtype: torch.dtype) -> None:
        self.weight.data = self.weight.T.contiguous()
        self.to(torch.float32 if self.keep_float32 else dtype)

    def forward(self, rows: Tensor, with_gelu: bool = False) -> Tensor:
        rows = rows.to(self.weight.dtype).contiguous()
        flat = rows.flatten(0, -2)
        if rows.dtype == torch.float32 or len(flat) <= MOST_ROWS_WITHOUT_CUBLAS:
            return linear(rows, self.weight, self.bias, with_gelu)
        results = torch.addmm(self.bias, flat, self.weight).unflatten(0, rows.shape[:-1])
        return functional.gelu(results) if with_gelu else results


class TritonNorm(Norm, WithKernels):
    def prepare(self, dtype: torch.dtype) -> None:
        self.result_type = torch.float32 if self.keep_float32 else dtype

    def forward(self, tokens: Tensor, update: Tensor | None = None) -> Tensor:
        """Contiguous tokens become tokens + update."""
        return residual_norm(tokens.contiguous(), *_pair(self), self.result_type, update)


class TritonAttention(Attention, WithKernels):
    def forward(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        return attention(queries.to(keys.dtype), *self.by_head(keys, values))


class TritonScaledBlock(ScaledBlock, WithKernels):
    def prepare(self, dtype: torch.dtype) -> None:
        # By n. None is ever dropped, since a CUDA graph may point into it.
        self.known_scales: dict[int, Tensor] = {}

    def scales(self, keys: Tensor) -> Tensor:
        if (n := keys.size(-2)) not in self.known_scales:
            self.known_scales[n] = super().scales(keys).flatten()
        return self.known_scales[n]

    def apply_gate(self, queries: Tensor, scales: Tensor) -> Tensor:
        return query_gate_(queries, scales, _pair(self.gate_in), _pair(self.gate_out))

    def finish(self, tokens: Tensor, mixed: Tensor) -> Tensor:
        tokens = tokens.contiguous()
        normed = self.norm2(tokens, self.output(mixed))
        return tokens.add_(self.feed_forward(normed))


class TritonCellBlock(Block, WithKernels):
    """For narrow tokens. There are many even in a CUDA graph, so these blocks use no cuBLAS."""

    def finish(self, tokens: Tensor, mixed: Tensor) -> Tensor:
        tokens = tokens.contiguous()
        output, expand, contract = map(_pair, (self.output, self.expand, self.contract))
        finish_cells_(tokens, mixed, output, _pair(self.norm2), expand, contract)
        return tokens


class TritonInducingBlock(InducingBlock, TritonCellBlock):
    def forward(self, tokens: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        keys, values = (part.contiguous() for part in self.attention.by_head(keys, values))
        norm, query = _pair(self.norm1), _pair(self.query)
        mixed = inducing_attention(tokens, norm, query, keys, values, _gain(self.query_norm))
        return self.finish(tokens, mixed)


class TritonRotaryBlock(RotaryBlock, TritonCellBlock):
    def prepare(self, dtype: torch.dtype) -> None:
        weights, biases = zip(*map(_pair, (self.query, self.key, self.value)), strict=True)
        self.projection = torch.cat(weights, 1), torch.cat(biases)

    def across(self, tokens: Tensor, cos: Tensor, sin: Tensor, kept: int | None) -> Tensor:
        projected = linear(self.norm1(tokens), *self.projection)
        gains = _gain(self.query_norm), _gain(self.key_norm)
        mixed = cell_attention(projected, cos, sin, kept or tokens.size(1), *gains)
        return self.finish(tokens[:, :kept], mixed)


# Any other module runs its own code, on its children's kernels.
WITH_KERNELS: dict[type, type[WithKernels]] = {
    Linear: TritonLinear,
    Norm: TritonNorm,
    Attention: TritonAttention,
    ScaledBlock: TritonScaledBlock,
    InducingBlock: TritonInducingBlock,
    RotaryBlock: TritonRotaryBlock,
}


def plug_in_kernels(module: nn.Module, dtype: torch.dtype) -> None:
    for child in module.children():
        plug_in_kernels(child, dtype)
    if kind := WITH_KERNELS.get(type(module)):
        module.__class__ = kind
        assert isinstance(module, WithKernels)
        module.prepare(dtype)
