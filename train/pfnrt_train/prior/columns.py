"""What makes clean numbers look like a real table's columns. All are (tables, rows, columns)."""

from collections.abc import Collection

import torch
from torch import Tensor

from pfnrt_train.prior.sampler import Sampler

MAX_LEVELS = 10


def intervals(draw: Sampler, values: Tensor, levels: Tensor, shuffle: Tensor | bool) -> Tensor:
    """Cuts each column at `levels - 1` of its own values, and may shuffle the codes (paper 4.5).

    `levels` and `shuffle` broadcast to (tables, 1, columns).
    """
    _, rows, columns = values.shape
    slots = draw.arange(MAX_LEVELS).view(1, -1, 1)
    bounds = values.gather(1, draw.index(rows, MAX_LEVELS, columns))
    bounds = bounds.masked_fill(slots >= levels - 1, torch.inf)
    codes = (values.unsqueeze(2) > bounds.unsqueeze(1)).sum(2)
    order = torch.where((slots < levels) & shuffle, draw.uniform(MAX_LEVELS, columns), slots + 1.0)
    return order.argsort(1).gather(1, codes)


def categorise(draw: Sampler, values: Tensor, share_of_tables: float) -> tuple[Tensor, Tensor]:
    """Turns some columns into codes. Returns them, and which are declared as categorical."""
    columns = values.shape[2]
    share = draw.between(0, 1.3) * draw.chance(share_of_tables)
    discrete = draw.uniform(1, columns) < share
    levels = (2 + (MAX_LEVELS - 1) * draw.uniform(1, columns).pow(3)).floor()
    shuffled = draw.uniform(1, columns) < draw.between(0, 1.3)
    codes = intervals(draw, values, levels, shuffled)
    declared = discrete & (shuffled | draw.chance())
    return torch.where(discrete, codes, values), declared


def skew(draw: Sampler, values: Tensor, categorical: Tensor) -> Tensor:
    """Long right tails, as amounts and counts have."""
    columns = values.shape[2]
    chosen = (draw.uniform(1, columns) < draw.between(-0.5, 1)) & ~categorical
    rate = 0.3 + 1.2 * draw.uniform(1, columns)
    return torch.where(chosen, (values.clamp(-6, 6) * rate).exp(), values)


def make_useless(draw: Sampler, values: Tensor) -> Tensor:
    """Shuffles the rows of some columns, which cuts them off from the labels."""
    _, rows, columns = values.shape
    chosen = draw.uniform(1, columns) < draw.between(-0.8, 0.8)
    order = draw.uniform(rows, 1).argsort(1).expand_as(values)
    return torch.where(chosen, values.gather(1, order), values)


def blank(draw: Sampler, values: Tensor) -> Tensor:
    """Missing cells: at random, or more often where the value is large."""
    _, rows, columns = values.shape
    chosen = (draw.uniform(1, columns) < draw.between(0, 1)) & draw.chance(0.25)
    rate = draw.log_between(0.02, 0.6) * draw.uniform(1, columns)
    rate = torch.where(draw.chance(0.3), 2 * rate * (values > values.mean(1, keepdim=True)), rate)
    return values.masked_fill(chosen & (draw.uniform(rows, columns) < rate), torch.nan)


def refine(draw: Sampler, values: Tensor, categorical: Tensor, prior: Collection[str]) -> Tensor:
    """Applies those of `skew`, `useless` and `missing` that the prior names."""
    if "skew" in prior:
        values = skew(draw, values, categorical)
    if "useless" in prior:
        values = make_useless(draw, values)
    if "missing" in prior:
        values = blank(draw, values)
    return values
