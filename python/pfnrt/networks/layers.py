"""The smallest pieces of a network. A trace stops at each, and a Triton kernel can replace each.

`keep_float32` marks a layer that is small and sensitive, and so stays in float32 at any precision.
"""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

one_step_of_a_trace = torch.overrides.wrap_torch_function(lambda *arguments: arguments)


class Linear(nn.Linear):
    def __init__(self, inputs: int, outputs: int, keep_float32: bool = False) -> None:
        super().__init__(inputs, outputs)
        self.keep_float32 = keep_float32

    def forward(self, rows: Tensor, with_gelu: bool = False) -> Tensor:
        results = super().forward(rows)
        return functional.gelu(results) if with_gelu else results


class Norm(nn.LayerNorm):
    """LayerNorm, or an RMS norm, which has no bias."""

    def __init__(self, width: int, keep_float32: bool = False, rms: int = False) -> None:
        super().__init__(width, 2**-23 if rms else 1e-5, bias=not rms)
        self.keep_float32 = keep_float32

    def forward(self, tokens: Tensor, update: Tensor | None = None) -> Tensor:
        """The norm of tokens + update."""
        tokens = tokens if update is None else tokens + update
        if self.bias is None:
            return functional.rms_norm(tokens, self.weight.shape, self.weight, self.eps)
        return super().forward(tokens)


def split_heads(tokens: Tensor, heads: int) -> Tensor:
    """(batch, tokens, width) -> (batch, heads, tokens, width / heads)"""
    return tokens.unflatten(2, (heads, -1)).permute(0, 2, 1, 3)


class Attention(nn.Module):
    """Queries are (batch, m, width). Keys and values are (batch, n, width), or split into heads."""

    def __init__(self, heads: int) -> None:
        super().__init__()
        self.heads = heads

    def by_head(self, *parts: Tensor) -> list[Tensor]:
        return [part if part.ndim == 4 else split_heads(part, self.heads) for part in parts]

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        queries, keys, values = self.by_head(queries, keys, values)
        mixed = functional.scaled_dot_product_attention(queries, keys, values)
        return mixed.transpose(1, 2).flatten(2)


class Tiles(nn.Module):
    """Bounds memory by working on about `cells` tokens at a time. A trace keeps it as a loop."""

    cells = 1 << 18  # about 1 GB of working memory at TabICLv2's size

    def forward(
        self, step: Callable[[slice], Sequence[Tensor]], items: int, cells_each: int
    ) -> list[Tensor]:
        """Runs `step` for each tile of the items, and joins each of its results along axis 1."""
        size = max(1, self.cells // cells_each)
        results = [step(slice(first, first + size)) for first in range(0, items, size)]
        if len(results) == 1:
            return list(results[0])
        return [torch.cat(parts, 1) for parts in zip(*results, strict=True)]


@one_step_of_a_trace
def positions(tensor: Tensor, axis: int) -> Tensor:
    return torch.arange(tensor.size(axis), device=tensor.device)


@one_step_of_a_trace
def log_count(keys: Tensor) -> Tensor:
    """log n for n keys, as (1, 1, 1)."""
    return keys.new_full((1, 1, 1), math.log(keys.size(-2)), dtype=torch.float32)


@one_step_of_a_trace
def rotate(tokens: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """RoPE, which pairs the two halves of each head. `cos` and `sin` are (positions, head / 2)."""
    low, high = tokens.unflatten(2, (-1, 2, cos.size(1))).unbind(3)
    cos, sin = (part[: tokens.size(1), None] for part in (cos, sin))
    return torch.stack([low * cos - high * sin, high * cos + low * sin], 3).flatten(2)
