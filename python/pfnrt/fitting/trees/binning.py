"""Turns slots into the small whole numbers that trees are grown on and compare.

The boosting library sees only these, so neither a column's unit nor float32 can move a threshold.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pfnrt.fitting import settings
from pfnrt.fitting.rows import Rows
from pfnrt.fitting.tasks import Floats, Indices

FIRST_BIN, LAST_BIN = 1, 254  # a gap's byte is below or above them all, as a split directs
NO_CELL = -1
CutSlot = tuple[int, Floats]  # a slot, and ascending cuts between its values


@dataclass(frozen=True)
class Binning:
    sources: list[CutSlot]  # one, or a pair
    bins: NDArray[np.uint8]  # by cell
    typical: int | None  # the median's bin, for gaps, if the training rows have none

    def apply(self, features: Floats) -> NDArray[np.float32]:
        cells = cells_of(self.sources, features)
        return np.where(cells == NO_CELL, np.float32("nan"), self.bins[cells])


def cells_of(sources: list[CutSlot], features: Floats) -> Indices:
    """A value's place is the number of cuts below it. A pair's cells go by the first's place."""
    cells, is_gap = np.zeros(len(features), np.int64), np.zeros(len(features), bool)
    for slot, cuts in sources:
        cells = cells * (len(cuts) + 1) + np.searchsorted(cuts, features[:, slot])
        is_gap |= np.isnan(features[:, slot])
    return np.where(is_gap, NO_CELL, cells)


def cuts_between(lower: Floats, upper: Floats) -> Floats:
    return lower * (1 - settings.CUT_POSITION) + upper * settings.CUT_POSITION


def number_cuts(values: Floats, bins: int = LAST_BIN) -> Floats:
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    distinct = np.nan_to_num(distinct)
    below = np.arange(len(distinct) - 1)
    if len(distinct) > bins:
        mass = np.minimum(counts, settings.MOST_BINS_A_VALUE * counts.sum() // bins).cumsum()
        below = np.flatnonzero(np.diff((mass - 1) * bins // mass[-1]))
    return cuts_between(distinct[below], distinct[below + 1])


def _category_bins(codes: Floats, count: int, values: Floats) -> list[Indices]:
    """Ways to order a category's levels: as they are, by their mean outcome, and one at a time."""
    known = ~np.isnan(codes)
    codes, values = codes[known].astype(int), values[known] - values.mean(axis=0)
    sizes = np.bincount(codes, minlength=count)
    orders = [np.arange(count)]
    if count > settings.MANY_LEVELS:
        pass  # an order fitted to so many would leak: they have held-out scores
    elif values.shape[1] == 1:
        means = np.bincount(codes, values[:, 0], count) / (sizes + settings.ORDER_PRIOR_ROWS)
        orders.append(means.argsort(kind="stable").argsort())
    else:
        orders += [(np.arange(count) == level).astype(int) for level in np.flatnonzero(sizes)]
    return [order * LAST_BIN // max(count, LAST_BIN) for order in orders]


def find_binnings(rows: Rows, slots: Indices, level_counts: Indices) -> list[Binning]:
    """One for a number, and several for a category."""
    sample = rows.sample(settings.BINNED_ROWS)
    values = sample.task.outcomes()
    binnings = []
    for slot in slots:
        column = sample.features[:, slot]
        if level_counts[slot] > 2:
            cuts = np.arange(level_counts[slot] - 1) + 0.5
            orders = _category_bins(column, level_counts[slot], values)
        else:
            cuts = number_cuts(column)
            orders = [np.arange(len(cuts) + 1)]
        has_gaps = np.isnan(rows.features[:, slot]).any()
        for order in orders:
            bins = (order + FIRST_BIN).astype(np.uint8)
            typical = None if has_gaps else int(np.median(bins[np.searchsorted(cuts, column)]))
            binnings.append(Binning([(int(slot), cuts)], bins, typical))
    return binnings
