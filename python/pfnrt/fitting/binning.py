"""Turns slots into the small whole numbers that trees are grown on and compare.

The boosting library sees only these, so neither a column's unit nor float32 can move a threshold.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pfnrt.fitting.rows import Floats, Indices, Rows, outcomes

FIRST_BIN, LAST_BIN = 1, 254  # a gap's byte is below or above them all, as a split directs
# Off centre, so that a round number between two training values is not on the cut.
CUT_POSITION = 0.4871
MANY_LEVELS = 16
SAMPLED_ROWS = 200_000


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
        # A common value takes no more than a few bins' share, which leaves more for the others.
        mass = np.minimum(counts, 4 * counts.sum() // LAST_BIN).cumsum()
        below = np.flatnonzero(np.diff((mass - 1) * LAST_BIN // mass[-1]))
    return distinct[below] * (1 - CUT_POSITION) + distinct[below + 1] * CUT_POSITION


def _category_bins(codes: Floats, count: int, values: Floats) -> list[Indices]:
    """Ways to order a category's levels: as they are, by their mean outcome, and one at a time."""
    known = ~np.isnan(codes)
    codes, values = codes[known].astype(int), values[known] - values.mean(axis=0)
    sizes = np.bincount(codes, minlength=count)
    orders = [np.arange(count)]
    if count > MANY_LEVELS:  # an order fitted to so many would leak: they have held-out scores
        pass
    elif values.shape[1] == 1:
        means = np.bincount(codes, values[:, 0], count) / (sizes + 10)
        orders.append(means.argsort(kind="stable").argsort())
    else:
        orders += [(np.arange(count) == level).astype(int) for level in np.flatnonzero(sizes)]
    return [order * LAST_BIN // max(count, LAST_BIN) for order in orders]


def find_binnings(rows: Rows, slots: Indices, levels: Indices, classes: int) -> list[Binning]:
    """One for a number, and several for a category."""
    sample = rows.take(np.arange(0, len(rows), len(rows) // SAMPLED_ROWS + 1))
    values = outcomes(sample, classes)
    binnings = []
    for slot in slots:
        column = sample.features[:, slot]
        if levels[slot] > 2:
            cuts = np.arange(levels[slot] - 1) + 0.5
            orders = _category_bins(column, levels[slot], values)
        else:
            cuts = _number_cuts(column)
            orders = [np.arange(len(cuts) + 1)]
        has_gaps = np.isnan(rows.features[:, slot]).any()
        for order in orders:
            bins = (order + FIRST_BIN).astype(np.uint8)
            typical = None if has_gaps else int(np.median(bins[np.searchsorted(cuts, column)]))
            binnings.append(Binning(int(slot), cuts, bins, typical))
    return binnings
