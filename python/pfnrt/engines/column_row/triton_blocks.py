"""The three kinds of block, on the Triton kernels. Tokens stay in float32, and change in place."""

import math

import torch
from torch import Tensor

from pfnrt.engines.triton_weights import Weights
from pfnrt_kernels.attention import attention
from pfnrt_kernels.cell_attention import cell_attention
from pfnrt_kernels.finish_cells import finish_cells_
from pfnrt_kernels.inducing_attention import inducing_attention
from pfnrt_kernels.linear import linear
from pfnrt_kernels.query_gate import query_gate_
from pfnrt_kernels.residual_norm import residual_norm


class _Block:
    def __init__(self, weights: Weights, name: str, heads: int) -> None:
        self.heads, self.dtype = heads, weights.dtype
        self.norm1, self.norm2 = weights.pair(f"{name}.norm1"), weights.pair(f"{name}.norm2")
        self.query, self.output, self.expand, self.contract = (
            weights.linear(f"{name}.{part}") for part in ("query", "output", "expand", "contract")
        )
        self.key_value = weights.linear(f"{name}.key", f"{name}.value")

    def normed(self, tokens: Tensor, update: Tensor | None = None) -> Tensor:
        return residual_norm(tokens, *self.norm1, self.dtype, update)

    def finish_cells(self, tokens: Tensor, mixed: Tensor) -> None:
        finish_cells_(tokens, mixed, self.output, self.norm2, self.expand, self.contract)


class ScaledBlock(_Block):
    """It attends to the n training rows, with queries that are scaled for that n."""

    def __init__(self, weights: Weights, name: str, heads: int, gated: int) -> None:
        super().__init__(weights, name, heads)
        self.length_in = weights.linear(f"{name}.length_in", dtype=torch.float32)
        self.length_out = weights.linear(f"{name}.length_out", dtype=torch.float32)
        self.gate = [weights.linear(f"{name}.gate_{end}") for end in ("in", "out") if gated]

    def scales(self, n: int) -> Tensor:
        length = self.length_in.bias.new_full((1, 1, 1), math.log(n))
        return self.length_out(self.length_in(length, with_gelu=True)).flatten()

    def queries(self, normed: Tensor, scales: Tensor) -> Tensor:
        queries = self.query(normed)
        return query_gate_(queries, scales, *self.gate) if self.gate else queries.mul_(scales)

    def attend(self, queries: Tensor, cache: Tensor) -> Tensor:
        keys, values = cache.chunk(2, 2)
        return attention(queries, keys, values, self.heads)

    def last_update(self, tokens: Tensor, normed: Tensor, cache: Tensor, scales: Tensor) -> Tensor:
        """Runs the block but for its last addition, which the next norm makes."""
        mixed = self.attend(self.queries(normed, scales), cache)
        normed = residual_norm(tokens, *self.norm2, self.dtype, self.output(mixed))
        return self.contract(self.expand(normed, with_gelu=True))


class ColumnBlock:
    """Cells are (columns, rows, cell_width)."""

    def __init__(self, weights: Weights, name: str) -> None:
        sizes = weights.model.sizes
        heads = sizes["column_heads"]
        self.inducing = weights.flat(f"{name}.inducing").view(1, sizes["inducing"], -1)
        self.first = ScaledBlock(weights, f"{name}.summarise", heads, sizes["column_gate"])
        self.second = _Block(weights, f"{name}.distribute", heads)

    def summarise(self, cells: Tensor) -> Tensor:
        """The inducing vectors' keys and values, once they have attended to the training cells."""
        first, (columns, n, _) = self.first, cells.shape
        queries = first.queries(first.normed(self.inducing), first.scales(n))
        mixed = first.attend(queries.expand(columns, -1, -1), first.key_value(first.normed(cells)))
        summary = self.inducing.repeat(columns, 1, 1)
        first.finish_cells(summary, mixed)
        return self.second.key_value(self.second.normed(summary))

    def distribute(self, cells: Tensor, cache: Tensor) -> None:
        block = self.second
        block.finish_cells(
            cells, inducing_attention(cells, block.norm1, block.query, cache, block.heads)
        )


class RowBlock(_Block):
    """Tokens are (rows, summaries + cells, cell_width)."""

    def __init__(self, weights: Weights, name: str) -> None:
        super().__init__(weights, name, weights.model.sizes["row_heads"])
        self.projection = weights.linear(f"{name}.query", f"{name}.key", f"{name}.value")

    def __call__(self, tokens: Tensor, turns: Tensor, kept: int) -> Tensor:
        """Only the first `kept` tokens go on. A CUDA graph may hold this, so it uses no cuBLAS."""
        mixed = cell_attention(linear(self.normed(tokens), *self.projection), turns, kept)
        tokens = tokens[:, :kept].contiguous()
        self.finish_cells(tokens, mixed)
        return tokens
