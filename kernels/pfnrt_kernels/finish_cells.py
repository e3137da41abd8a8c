"""All of a block that follows attention, for narrow tokens, in one pass over them.

That is the output map, a residual, the norm, the feed-forward maps and a second residual. Apart,
each would be bound by memory.
"""

import triton
import triton.language as tl
from torch import Tensor

from pfnrt_kernels.linear import gelu
from pfnrt_kernels.residual_norm import normalised
from pfnrt_kernels.tiles import choose_cell_tile, padded

Pair = tuple[Tensor, Tensor]  # a weight, (inputs, outputs), and a bias


@triton.jit(do_not_specialize=["count"])
def finish_cells_kernel(
    mixed_at: tl.tensor,
    tokens_at: tl.tensor,
    output_at: tl.tensor,
    output_bias_at: tl.tensor,
    gain_at: tl.tensor,
    norm_bias_at: tl.tensor,
    expand_at: tl.tensor,
    expand_bias_at: tl.tensor,
    contract_at: tl.tensor,
    contract_bias_at: tl.tensor,
    count: int,
    WIDTH: tl.constexpr,
    PADDED_WIDTH: tl.constexpr,
    HIDDEN: tl.constexpr,
    ROWS: tl.constexpr,
    STEP: tl.constexpr,
) -> None:
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    channels = tl.arange(0, PADDED_WIDTH)
    across, down = channels[None, :], channels[:, None]
    inside = (rows < count) & (across < WIDTH)
    tokens = tl.load(tokens_at + rows * WIDTH + across, inside, 0.0)
    tokens += tl.load(output_bias_at + across, across < WIDTH, 0.0).to(tl.float32)
    for first in range(0, WIDTH, STEP):
        steps = first + tl.arange(0, STEP)
        in_mixed = (rows < count) & (steps[None, :] < WIDTH)
        mixed = tl.load(mixed_at + rows * WIDTH + steps[None, :], in_mixed, 0.0)
        in_output = (steps[:, None] < WIDTH) & (across < WIDTH)
        output = tl.load(output_at + steps[:, None] * WIDTH + across, in_output, 0.0)
        tokens = tl.dot(mixed, output, tokens, input_precision="ieee")

    normed = normalised(tokens, across, gain_at, norm_bias_at, WIDTH)
    normed = normed.to(expand_at.dtype.element_ty)
    tokens += tl.load(contract_bias_at + across, across < WIDTH, 0.0).to(tl.float32)
    for first in range(0, HIDDEN, STEP):
        units = first + tl.arange(0, STEP)
        in_expand = (down < WIDTH) & (units[None, :] < HIDDEN)
        expand = tl.load(expand_at + down * HIDDEN + units[None, :], in_expand, 0.0)
        bias = tl.load(expand_bias_at + units[None, :], units[None, :] < HIDDEN, 0.0)
        hidden = gelu(tl.dot(normed, expand, input_precision="ieee") + bias.to(tl.float32))
        in_contract = (units[:, None] < HIDDEN) & (across < WIDTH)
        contract = tl.load(contract_at + units[:, None] * WIDTH + across, in_contract, 0.0)
        tokens = tl.dot(hidden.to(contract.dtype), contract, tokens, input_precision="ieee")
    tl.store(tokens_at + rows * WIDTH + across, tokens, inside)


def finish_cells_(
    tokens: Tensor, mixed: Tensor, output: Pair, norm: Pair, expand: Pair, contract: Pair
) -> None:
    """In place, on float32 tokens. All are contiguous."""
    width, hidden = expand[0].shape
    count = tokens.numel() // width
    tile = choose_cell_tile(count, width, mixed.element_size())
    finish_cells_kernel[(triton.cdiv(count, tile.rows),)](
        mixed, tokens, *output, *norm, *expand, *contract, count,
        width, padded(width), hidden, tile.rows, tile.keys,
        num_warps=tile.warps, num_stages=tile.stages,
    )  # fmt: skip
