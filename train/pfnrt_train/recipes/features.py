"""The head-start recipe's features: numbers, one indicator a category, and one for missing."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pfnrt_train.prior import Tables
from pfnrt_train.prior.columns import MAX_LEVELS
from pfnrt_train.prior.sampler import pick_columns
from pfnrt_train.recipes.statistics import mean_and_deviation, varies

MAX_FEATURES = 512
INDICATOR_SCALE = 1.3
NUMBER, MISSING, FIRST_LEVEL = 0, 1, 2  # the slots that each column may fill


@dataclass(frozen=True)
class Features:
    """Sorted by falling relevance. Tables with fewer features than the widest are zero-padded."""

    ranks: Tensor  # (tables, rows, features), uniform with unit variance
    scaled: Tensor  # the same shape: z-scores with softened tails
    relevance: Tensor  # (tables, 1, features): the share of variance that lies between classes
    present: Tensor  # (tables, 1, features)


def _padded_size(needed: Tensor, bound: int) -> int:
    """A GPU would have to stop to tell what is needed, so there the rest is padding."""
    return int(needed) if needed.is_cpu else bound


def _ranks(values: Tensor, n: int) -> Tensor:
    columns = values.nan_to_num(torch.inf).transpose(1, 2).contiguous()
    ordered = columns[:, :, :n].sort().values
    places = torch.searchsorted(ordered, columns) + torch.searchsorted(ordered, columns, right=True)
    count = (~values[:, :n].isnan()).sum(1, keepdim=True).clamp_min(1)
    ranks = (places.transpose(1, 2).to(values.dtype) / (2 * count) - 0.5) * 12**0.5
    return ranks.masked_fill(values.isnan(), 0)


def _scaled(values: Tensor, n: int) -> Tensor:
    mean, deviation = mean_and_deviation(values[:, :n])
    scores = ((values - mean) / deviation.clamp_min(1e-30)).clamp(-100, 100)
    return (3 * torch.asinh(scores / 3)).nan_to_num(0)


def _filled_slots(tables: Tables, codes: Tensor) -> Tensor:
    """(tables, columns, slots). An indicator needs two rows; two levels make a plain number."""
    n = tables.training_rows
    known = codes[:, :n].transpose(1, 2)
    slots = max(_padded_size(codes.max() + 1, FIRST_LEVEL + MAX_LEVELS), FIRST_LEVEL)
    counts = known.new_zeros(*known.shape[:2], slots).scatter_add(2, known, torch.ones_like(known))
    expanded = (counts[:, :, FIRST_LEVEL:] > 0).sum(2, keepdim=True) > 2
    filled = counts >= 2
    filled[:, :, FIRST_LEVEL:] &= expanded
    filled[:, :, NUMBER] = ~expanded.squeeze(2)
    return filled & varies(tables.values[:, :n]).transpose(1, 2)


def expand(tables: Tables) -> Features:
    n, values = tables.training_rows, tables.values
    codes = torch.where(tables.categorical, values.nan_to_num(0).long() + FIRST_LEVEL, NUMBER)
    codes = codes.masked_fill(values.isnan(), MISSING)
    filled = _filled_slots(tables, codes)
    candidates = filled.flatten(1).unsqueeze(1)
    widest = _padded_size(candidates.sum(2).max(), candidates.shape[2])
    chosen = (~candidates).argsort(stable=True)[:, :, : max(1, widest)]
    column, slot = chosen // filled.shape[2], chosen % filled.shape[2]
    present = candidates.gather(2, chosen)

    indicators = (pick_columns(codes, column) == slot).to(values.dtype)
    indicators = (indicators - indicators[:, :n].mean(1, keepdim=True)) * INDICATOR_SCALE
    ranks, scaled = (
        torch.where(slot == NUMBER, pick_columns(numbers, column), indicators) * present
        for numbers in (_ranks(values, n), _scaled(values, n))
    )

    one_hot = tables.one_hot.transpose(1, 2)
    between = (one_hot @ ranks[:, :n]).square() / one_hot.sum(2, keepdim=True).clamp_min(1)
    total = ranks[:, :n].square().sum(1, keepdim=True).clamp_min(1e-12)
    relevance = between.sum(1, keepdim=True) / total
    order = relevance.masked_fill(~present, -1).argsort(descending=True, stable=True)
    order = order[:, :, :MAX_FEATURES]
    return Features(*(pick_columns(part, order) for part in (ranks, scaled, relevance, present)))
