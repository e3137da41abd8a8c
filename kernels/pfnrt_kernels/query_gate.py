"""Multiplies each head's query by 1 + tanh(a small network of it), and by each channel's scale."""

import triton
import triton.language as tl
from torch import Tensor

from pfnrt_kernels.finish_cells import Pair
from pfnrt_kernels.linear import gelu
from pfnrt_kernels.tiles import padded

ROWS = 32


@triton.jit(do_not_specialize=["count"])
def query_gate_kernel(
    queries_at: tl.tensor,  # (count, HEAD)
    scales_at: tl.tensor,  # (HEADS, HEAD)
    first_at: tl.tensor,  # (HEAD, HIDDEN)
    first_bias_at: tl.tensor,
    second_at: tl.tensor,  # (HIDDEN, HEAD)
    second_bias_at: tl.tensor,
    count: int,
    HEADS: tl.constexpr,
    HEAD: tl.constexpr,
    PADDED_HEAD: tl.constexpr,
    HIDDEN: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    axes, units = tl.arange(0, PADDED_HEAD), tl.arange(0, HIDDEN)
    across, down = axes[None, :], axes[:, None]
    inside = (rows < count) & (across < HEAD)
    queries = tl.load(queries_at + rows * HEAD + across, inside, 0.0)
    first = tl.load(first_at + down * HIDDEN + units[None, :], down < HEAD, 0.0)
    hidden = tl.dot(queries, first, input_precision="ieee")
    hidden = gelu(hidden + tl.load(first_bias_at + units[None, :]).to(tl.float32))
    second = tl.load(second_at + units[:, None] * HEAD + across, across < HEAD, 0.0)
    gates = tl.dot(hidden.to(second.dtype), second, input_precision="ieee")
    gates += tl.load(second_bias_at + across, across < HEAD, 0.0).to(tl.float32)
    scales = tl.load(scales_at + rows % HEADS * HEAD + across, inside, 0.0)
    scales *= 2 * tl.sigmoid(2 * gates)  # 1 + tanh
    tl.store(queries_at + rows * HEAD + across, queries.to(tl.float32) * scales, inside)


def query_gate_(queries: Tensor, scales: Tensor, first: Pair, second: Pair) -> Tensor:
    """In place, on contiguous queries. The hidden width is a power of two; scales are float32."""
    head, hidden = first[0].shape
    count = queries.numel() // head
    query_gate_kernel[(triton.cdiv(count, ROWS),)](
        queries,
        scales,
        *first,
        *second,
        count,
        len(scales) // head,
        head,
        padded(head),
        hidden,
        ROWS,
    )
    return queries
