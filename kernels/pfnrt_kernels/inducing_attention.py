"""A column's cells attend to its inducing vectors.

A cell is narrow, so a program holds whole cells: it takes their norm once, and makes each head's
queries from that. Neither goes through memory.
"""

import triton
import triton.language as tl
from torch import Tensor

from pfnrt_kernels.attention import LOG2_E, absorb_tile
from pfnrt_kernels.residual_norm import normalised
from pfnrt_kernels.tiles import choose_cell_tile, padded


@triton.jit(do_not_specialize=["m"])
def inducing_attention_kernel(
    out_at: tl.tensor,  # (columns, m, WIDTH)
    cells_at: tl.tensor,  # the same
    gain_at: tl.tensor,
    norm_bias_at: tl.tensor,
    weight_at: tl.tensor,  # (WIDTH, WIDTH)
    bias_at: tl.tensor,
    head_gain_at: tl.tensor,  # of an RMS norm of each head's queries, or None
    keys_at: tl.tensor,  # (columns, heads, INDUCING, HEAD)
    values_at: tl.tensor,  # the same
    m: int,
    scale: float,
    INDUCING: tl.constexpr,
    WIDTH: tl.constexpr,
    PADDED_WIDTH: tl.constexpr,
    HEAD: tl.constexpr,
    PADDED_HEAD: tl.constexpr,
    ROWS: tl.constexpr,
    KEYS: tl.constexpr,
) -> None:
    tiles = tl.cdiv(m, ROWS)
    column = (tl.program_id(0) // tiles).to(tl.int64)
    rows = tl.program_id(0) % tiles * ROWS + tl.arange(0, ROWS)[:, None]
    channels, axes = tl.arange(0, PADDED_WIDTH), tl.arange(0, PADDED_HEAD)
    starts, in_head = (column * m + rows) * WIDTH, axes < HEAD
    inside = (rows < m) & (channels[None, :] < WIDTH)
    cells = tl.load(cells_at + starts + channels[None, :], inside, 0.0)
    normed = normalised(cells, channels[None, :], gain_at, norm_bias_at, WIDTH)
    normed = normed.to(weight_at.dtype.element_ty)

    for first_channel in range(0, WIDTH, HEAD):
        head = first_channel + axes[None, :]
        in_weight = (channels[:, None] < WIDTH) & in_head[None, :]
        weight = tl.load(weight_at + channels[:, None] * WIDTH + head, in_weight, 0.0)
        bias = tl.load(bias_at + head, in_head[None, :], 0.0).to(tl.float32)
        queries = tl.dot(normed, weight, input_precision="ieee") + bias
        if head_gain_at is not None:
            queries = normalised(queries, axes[None, :], head_gain_at, None, HEAD)
        queries = queries.to(weight.dtype)
        largest = tl.full([ROWS], float("-inf"), tl.float32)
        total = tl.zeros([ROWS], tl.float32)
        mixed = tl.zeros([ROWS, PADDED_HEAD], tl.float32)
        head_start = (column * WIDTH + first_channel) * INDUCING
        for first in range(0, INDUCING, KEYS):
            places = first + tl.arange(0, KEYS)
            tile = head_start + places[:, None] * HEAD + axes[None, :]
            largest, total, mixed = absorb_tile(
                queries, keys_at + tile, values_at + tile, in_head, places < INDUCING, scale,
                largest, total, mixed, INDUCING % KEYS != 0,
            )  # fmt: skip
        tl.store(out_at + starts + head, mixed / total[:, None], (rows < m) & in_head[None, :])


def inducing_attention(
    cells: Tensor,
    norm: tuple[Tensor, Tensor],
    query: tuple[Tensor, Tensor],
    keys: Tensor,
    values: Tensor,
    head_gain: Tensor | None = None,
) -> Tensor:
    """Float32 cells, (columns, m, width), over keys of (columns, heads, inducing, head).

    All are contiguous.
    """
    (columns, m, width), (inducing, head) = cells.shape, keys.shape[2:]
    out = keys.new_empty(cells.shape)
    tile = choose_cell_tile(m, width, keys.element_size())
    inducing_attention_kernel[(columns * triton.cdiv(m, tile.rows),)](
        out, cells, *norm, *query, head_gain, keys, values, m, LOG2_E / head**0.5,
        inducing, width, padded(width), head, padded(head), tile.rows,
        min(padded(inducing), 2 * tile.keys),
        num_warps=tile.warps, num_stages=tile.stages,
    )  # fmt: skip
    return out
