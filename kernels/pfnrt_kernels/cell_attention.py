"""Attention across each row's few cells, with RoPE.

A head of one row is too small for a program, so each takes several, a warp apiece. Queries and keys
are rotated as they are read, and a row of up to 32 tokens is one tile.
"""

import triton
import triton.language as tl
from torch import Tensor

from pfnrt_kernels.attention import LOG2_E
from pfnrt_kernels.residual_norm import normalised
from pfnrt_kernels.tiles import padded

PAIRS = 4  # of a row and a head, in one program
MOST_TOKENS = 32  # in a tile
LARGEST_HEAD = 64


@triton.jit
def _rotated(
    head_at: tl.tensor,
    gain_at: tl.tensor,
    cos_at: tl.tensor,
    sin_at: tl.tensor,
    tokens: tl.tensor,
    axes: tl.tensor,
    inside: tl.tensor,
    HEAD: tl.constexpr,
) -> tl.tensor:
    own = tl.load(head_at + axes, inside, 0.0)
    partner = tl.load(head_at + (axes + HEAD // 2) % HEAD, inside, 0.0)
    angles = tl.broadcast_to(tokens * (HEAD // 2) + axes % (HEAD // 2), own.shape)
    cos, sin = tl.load(cos_at + angles, inside, 0.0), tl.load(sin_at + angles, inside, 0.0)
    sin = tl.where(axes < HEAD // 2, -sin, sin)
    turned = own.to(tl.float32) * cos + partner.to(tl.float32) * sin
    if gain_at is not None:
        turned = normalised(turned, axes, gain_at, None, HEAD)
    return turned.to(own.dtype)


@triton.jit(do_not_specialize=["pair_count", "m", "n"])
def cell_attention_kernel(
    projected_at: tl.tensor,  # (rows, n, 3, HEADS, HEAD)
    cos_at: tl.tensor,  # (n, HEAD / 2)
    sin_at: tl.tensor,  # the same
    query_gain_at: tl.tensor,  # of an RMS norm of each head after its rotation, or None
    key_gain_at: tl.tensor,
    out_at: tl.tensor,  # (rows, m, HEADS, HEAD)
    pair_count: int,
    m: int,
    n: int,
    scale: float,
    HEADS: tl.constexpr,
    HEAD: tl.constexpr,
    PADDED_HEAD: tl.constexpr,
    PAIRS: tl.constexpr,
    QUERIES: tl.constexpr,
    KEYS: tl.constexpr,
) -> None:
    WIDTH: tl.constexpr = HEADS * HEAD
    pairs = tl.program_id(0).to(tl.int64) * PAIRS + tl.arange(0, PAIRS)[:, None, None]
    rows, heads = pairs // HEADS, pairs % HEADS
    asking = tl.program_id(1) * QUERIES + tl.arange(0, QUERIES)[None, :, None]
    axes = tl.arange(0, PADDED_HEAD)[None, None, :]
    in_head = (pairs < pair_count) & (axes < HEAD)
    row_at = projected_at + rows * n * 3 * WIDTH + heads * HEAD
    queries_at = row_at + asking * 3 * WIDTH
    queries = _rotated(
        queries_at, query_gain_at, cos_at, sin_at, asking, axes, in_head & (asking < m), HEAD
    )

    largest = tl.full([PAIRS, QUERIES, 1], float("-inf"), tl.float32)
    total = tl.zeros([PAIRS, QUERIES, 1], tl.float32)
    mixed = tl.zeros([PAIRS, QUERIES, PADDED_HEAD], tl.float32)
    for first in range(0, n, KEYS):
        places = first + tl.arange(0, KEYS)
        known = places[None, :, None]
        keys_at, readable = row_at + known * 3 * WIDTH + WIDTH, in_head & (known < n)
        keys = _rotated(keys_at, key_gain_at, cos_at, sin_at, known, axes, readable, HEAD)
        scores = tl.dot(queries, tl.permute(keys, (0, 2, 1)), input_precision="ieee") * scale
        scores = tl.where(places[None, None, :] < n, scores, float("-inf"))
        new_largest = tl.maximum(largest, tl.max(scores, 2, keep_dims=True))
        weights, decay = tl.exp2(scores - new_largest), tl.exp2(largest - new_largest)
        values = tl.load(keys_at + WIDTH + axes, readable, 0.0)
        mixed = tl.dot(weights.to(values.dtype), values, mixed * decay, input_precision="ieee")
        largest, total = new_largest, total * decay + tl.sum(weights, 2, keep_dims=True)
    out_at += (rows * m + asking) * WIDTH + heads * HEAD + axes
    tl.store(out_at, mixed / total, in_head & (asking < m))


def cell_attention(
    projected: Tensor, cos: Tensor, sin: Tensor, m: int, *gains: Tensor | None
) -> Tensor:
    """Each row's first m tokens attend to all n of its tokens.

    `projected` is (rows, n, 3 * width), and `cos` and `sin` (n, head / 2). All are contiguous.
    `gains` are the queries' and the keys'.
    """
    (rows, n, _), width, head = projected.shape, projected.shape[2] // 3, 2 * cos.shape[1]
    if head > LARGEST_HEAD:
        raise ValueError(f"Attention across cells takes heads of up to {LARGEST_HEAD} channels")
    heads, out = width // head, projected.new_empty(rows, m, width)
    queries, keys = (min(padded(count), MOST_TOKENS) for count in (m, n))
    cell_attention_kernel[triton.cdiv(rows * heads, PAIRS), triton.cdiv(m, queries)](
        projected, cos, sin, *gains, out, rows * heads, m, n, LOG2_E / head**0.5,
        heads, head, padded(head), PAIRS, queries, keys,
        num_stages=1,
    )  # fmt: skip
    return out
