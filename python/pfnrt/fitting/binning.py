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


@dataclass(frozen=True)
class Binning:
    slot: int
    cuts: Floats  # ascending
    bins: NDArray[np.uint8]  # bins[i] is that of a value with i cuts below it
    typical: int | None  # the median's bin, for gaps, if the training rows have none

    def apply(self, features: Floats) -> NDArray[np.float32]:
        values = features[:, self.slot]
        bins = self.bins[np.searchsorted(self.cuts, values)].astype(np.float32)
        bins[np.isnan(values)] = np.nan
        return bins


def _number_cuts(values: Floats) -> Floats:
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    distinct = np.nan_to_num(distinct)
    below = np.arange(len(distinct) - 1)
    if len(distinct) > LAST_BIN:
        mass = np.minimum(counts, settings.MOST_BINS_A_VALUE * counts.sum() // LAST_BIN).cumsum()
        below = np.flatnonzero(np.diff((mass - 1) * LAST_BIN // mass[-1]))
    position = settings.CUT_POSITION
    return distinct[below] * (1 - position) + distinct[below + 1] * position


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
            cuts = _number_cuts(column)
            orders = [np.arange(len(cuts) + 1)]
        has_gaps = np.isnan(rows.features[:, slot]).any()
        for order in orders:
            bins = (order + FIRST_BIN).astype(np.uint8)
            typical = None if has_gaps else int(np.median(bins[np.searchsorted(cuts, column)]))
            binnings.append(Binning(int(slot), cuts, bins, typical))
    return binnings
