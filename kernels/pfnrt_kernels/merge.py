"""Joins attention over separate ranges of keys into attention over all of them."""

import triton
import triton.language as tl
from torch import Tensor

SPLITS_AT_ONCE = 16


@triton.jit(do_not_specialize=["splits"])
def merge_kernel(
    parts_at: tl.tensor,
    log_totals_at: tl.tensor,
    out_at: tl.tensor,
    splits: int,
    HEAD: tl.constexpr,
    PADDED_HEAD: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    row = tl.program_id(0)
    axes = tl.arange(0, PADDED_HEAD)
    largest = tl.load(log_totals_at + row * splits)
    total = tl.zeros([BLOCK], tl.float32)
    mixed = tl.zeros([PADDED_HEAD], tl.float32)
    for first in range(0, splits, BLOCK):
        places = first + tl.arange(0, BLOCK)
        slots = row * splits + places
        log_totals = tl.load(log_totals_at + slots, places < splits, float("-inf"))
        readable = (places < splits)[:, None] & (axes < HEAD)[None, :]
        parts = tl.load(parts_at + slots[:, None] * HEAD + axes[None, :], readable, 0.0)
        new_largest = tl.maximum(largest, tl.max(log_totals, 0))
        weights = tl.exp2(log_totals - new_largest)
        decay = tl.exp2(largest - new_largest)
        total = total * decay + weights
        mixed = mixed * decay + tl.sum(parts * weights[:, None], 0)
        largest = new_largest
    tl.store(out_at + row * HEAD + axes, mixed / tl.sum(total, 0), axes < HEAD)


def merge(parts: Tensor, log_totals: Tensor, out: Tensor) -> None:
    """Averages parts (rows, splits, head) into `out`, weighted by 2 ** log_totals."""
    rows, splits, head = parts.shape
    merge_kernel[(rows,)](
        parts, log_totals, out, splits, head, triton.next_power_of_2(head), SPLITS_AT_ONCE
    )
