"""Rows attend to the n training rows: tiled, with an online softmax and no score matrix.

One kernel serves the context, where the queries are the training rows, and test rows. When there
are too few rows to fill the device, programs also split the keys, and merge.py joins their parts.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from pfnrt_kernels.device import describe
from pfnrt_kernels.merge import merge
from pfnrt_kernels.tiles import choose_tile, padded

LOG2_E = 1.4426950408889634


@triton.jit
def absorb_tile(
    queries: tl.tensor,
    keys_at: tl.tensor,
    values_at: tl.tensor,
    in_head: tl.tensor,
    in_range: tl.tensor,
    scale: tl.tensor,
    largest: tl.tensor,
    total: tl.tensor,
    mixed: tl.tensor,
    RAGGED: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    readable = in_head[None, :]
    if RAGGED:
        readable = readable & in_range[:, None]
    keys = tl.load(keys_at, readable, 0.0)
    # "ieee" only affects float32 operands, which would otherwise be rounded to TF32.
    scores = tl.dot(queries, tl.trans(keys), input_precision="ieee") * scale
    if RAGGED:
        scores = tl.where(in_range[None, :], scores, float("-inf"))
    new_largest = tl.maximum(largest, tl.max(scores, 1))
    weights = tl.exp2(scores - new_largest[:, None])
    decay = tl.exp2(largest - new_largest)
    values = tl.load(values_at, readable, 0.0)
    mixed = tl.dot(weights.to(values.dtype), values, mixed * decay[:, None], input_precision="ieee")
    return new_largest, total * decay + tl.sum(weights, 1), mixed


@triton.jit(do_not_specialize=["m", "n", "keys_a_split"])  # a new size must not mean a new compile
def attention_kernel(
    queries_at: tl.tensor,
    keys_at: tl.tensor,
    values_at: tl.tensor,
    out_at: tl.tensor,  # (members, m, heads, splits, HEAD), contiguous
    log_totals_at: tl.tensor,  # (members, m, heads, splits); written only if SPLIT
    query_member_stride: int,
    query_row_stride: int,
    key_member_stride: int,
    key_head_stride: int,
    key_row_stride: int,
    m: int,
    n: int,
    keys_a_split: int,
    scale: float,
    HEADS: tl.constexpr,
    HEAD: tl.constexpr,
    PADDED_HEAD: tl.constexpr,
    ROWS: tl.constexpr,
    KEYS: tl.constexpr,
    SPLIT: tl.constexpr,
) -> None:
    # Only the grid's first axis may pass 65,535, so it counts members, heads and tiles of rows.
    row_tiles = tl.cdiv(m, ROWS)
    rows = tl.program_id(0) % row_tiles * ROWS + tl.arange(0, ROWS)
    pair = (tl.program_id(0) // row_tiles).to(tl.int64)
    member, head, split = pair // HEADS, pair % HEADS, tl.program_id(1)
    axes = tl.arange(0, PADDED_HEAD)
    in_head = axes < HEAD
    in_tile = (rows < m)[:, None] & in_head[None, :]

    columns = head * HEAD + axes[None, :]
    queries_at += member * query_member_stride + rows[:, None] * query_row_stride + columns
    queries = tl.load(queries_at, in_tile, 0.0)
    keys_at += member * key_member_stride + head * key_head_stride
    values_at += member * key_member_stride + head * key_head_stride
    places = tl.arange(0, KEYS)
    offsets = places[:, None] * key_row_stride + axes[None, :]

    largest = tl.full([ROWS], float("-inf"), tl.float32)
    total = tl.zeros([ROWS], tl.float32)
    mixed = tl.zeros([ROWS, PADDED_HEAD], tl.float32)
    first = split * keys_a_split
    end = tl.minimum(first + keys_a_split, n)
    whole_end = first + (end - first) // KEYS * KEYS
    for start in range(first, whole_end, KEYS):
        tile = start * key_row_stride + offsets
        largest, total, mixed = absorb_tile(
            queries, keys_at + tile, values_at + tile, in_head, places < KEYS, scale,
            largest, total, mixed, False,
        )  # fmt: skip
    if whole_end < end:
        last = whole_end * key_row_stride + offsets
        largest, total, mixed = absorb_tile(
            queries, keys_at + last, values_at + last, in_head, whole_end + places < end, scale,
            largest, total, mixed, True,
        )  # fmt: skip

    slots = ((member * m + rows) * HEADS + head) * tl.num_programs(1) + split
    tl.store(out_at + slots[:, None] * HEAD + axes[None, :], mixed / total[:, None], in_tile)
    if SPLIT:
        tl.store(log_totals_at + slots, largest + tl.log2(total), rows < m)


def attention(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """(members, m, width) over (members, heads, n, head), which may be views.

    Each row must be contiguous, and keys and values must have the same strides.
    """
    (members, m, width), (_, heads, n, head) = queries.shape, keys.shape
    padded_head, device = padded(head), describe(queries.device)
    tile = choose_tile(m, padded_head, queries.element_size(), device)
    row_tiles = triton.cdiv(m, tile.rows)
    wanted = max(1, 2 * device.multiprocessors // (row_tiles * members * heads))
    keys_a_split = triton.cdiv(n, wanted * tile.keys) * tile.keys
    splits = triton.cdiv(n, keys_a_split)  # so none is empty

    out = parts = log_totals = queries.new_empty(members, m, width)
    if splits > 1:
        parts = out.new_empty(members * m * heads, splits, head, dtype=torch.float32)
        log_totals = parts.new_empty(parts.shape[:2])
    attention_kernel[members * heads * row_tiles, splits](
        queries, keys, values, parts, log_totals, *queries.stride()[:2], *keys.stride()[:3],
        m, n, keys_a_split, LOG2_E / head**0.5,
        heads, head, padded_head, tile.rows, tile.keys, splits > 1,
        num_warps=tile.warps, num_stages=tile.stages,
    )  # fmt: skip
    if splits > 1:
        merge(parts, log_totals, out)
    return out
