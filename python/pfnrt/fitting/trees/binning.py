"""Turns features into the small whole numbers that trees are grown on and compare.

The boosting library sees only these, so neither a column's unit nor float32 can move a threshold.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pfnrt.fitting.features.target_encoding import MANY_LEVELS
from pfnrt.fitting.rows import Rows
from pfnrt.support.statistics import Floats, Indices

BINNED_ROWS = 200_000  # enough to place 254 cuts
CUT_POSITION = 0.4871  # off centre, so that a round number between two values is not on the cut
MOST_BINS_A_VALUE = 4  # for a common value, which leaves more for the others
ORDER_PRIOR_ROWS = 10  # that shrink a level's mean before the levels are put in order
FIRST_BIN, LAST_BIN = 1, 254  # a missing value is below or above them all, as a split directs
CutFeature = tuple[int, Floats]  # a feature, and ascending cuts between its values


@dataclass(frozen=True)
class Binning:
    source: CutFeature
    bins: NDArray[np.uint8]  # by place
    typical: int | None  # the median's bin, for missing values, if the training rows have none

    def apply(self, features: Floats) -> NDArray[np.float32]:
        places = places_of(self.source, features)
        return np.where(places == 0, np.float32("nan"), self.bins[places - 1])


def places_of(source: CutFeature, features: Floats) -> Indices:
    """0 for a missing value, or else one more than the number of cuts below the value."""
    feature, cuts = source
    column = features[:, feature]
    return np.where(np.isnan(column), 0, 1 + np.searchsorted(cuts, column))


def number_cuts(values: Floats, bins: int = LAST_BIN) -> Floats:
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    distinct = np.nan_to_num(distinct)
    below = np.arange(len(distinct) - 1)
    if len(distinct) > bins:
        mass = np.minimum(counts, MOST_BINS_A_VALUE * counts.sum() // bins).cumsum()
        below = np.flatnonzero(np.diff((mass - 1) * bins // mass[-1]))
    return distinct[below] * (1 - CUT_POSITION) + distinct[below + 1] * CUT_POSITION


def _category_bins(codes: Floats, count: int, values: Floats) -> list[Indices]:
    """Ways to order a category's levels: as they are, by their mean outcome, and one at a time."""
    known = ~np.isnan(codes)
    codes, values = codes[known].astype(int), values[known] - values.mean(axis=0)
    sizes = np.bincount(codes, minlength=count)
    orders = [np.arange(count)]
    if count > MANY_LEVELS:
        pass  # an order fitted to so many would leak: they have held-out scores
    elif values.shape[1] == 1:
        means = np.bincount(codes, values[:, 0], count) / (sizes + ORDER_PRIOR_ROWS)
        orders.append(means.argsort(kind="stable").argsort())
    else:
        orders += [(np.arange(count) == level).astype(int) for level in np.flatnonzero(sizes)]
    return [order * LAST_BIN // max(count, LAST_BIN) for order in orders]


def find_binnings(rows: Rows, feature_ids: Indices, level_counts: Indices) -> list[Binning]:
    """One for a number, and several for a category."""
    sample = rows.sample(BINNED_ROWS)
    values = sample.task.outcomes()
    binnings = []
    for feature in feature_ids:
        column = sample.features[:, feature]
        if level_counts[feature] > 2:
            cuts = np.arange(level_counts[feature] - 1) + 0.5
            orders = _category_bins(column, level_counts[feature], values)
        else:
            cuts = number_cuts(column)
            orders = [np.arange(len(cuts) + 1)]
        has_missing = np.isnan(rows.features[:, feature]).any()
        for order in orders:
            bins = (order + FIRST_BIN).astype(np.uint8)
            typical = None if has_missing else int(np.median(bins[np.searchsorted(cuts, column)]))
            binnings.append(Binning((int(feature), cuts), bins, typical))
    return binnings
