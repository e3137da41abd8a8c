"""Inputs for the trees from pairs of features, such as a month with its day.

Trees need several splits to single out one cell of such a pair, and one to read the cell's score.
"""

from itertools import combinations
from math import prod

import numpy as np
from numpy.typing import NDArray

from pfnrt.fitting.features.target_encoding import SCORE_FOLDS, target_encoding
from pfnrt.fitting.rows import Rows
from pfnrt.fitting.rows.folds import deal_groups
from pfnrt.fitting.trees.binning import (
    FIRST_BIN,
    NO_CELL,
    Binning,
    CutFeature,
    cells_of,
    cuts_between,
)
from pfnrt.fitting.trees.boosting import pilot_residuals
from pfnrt.support.statistics import Floats, Indices

FEWEST_PAIR_ROWS, MOST_WHOLE_VALUES, MOST_PAIRED_FEATURES = 500, 64, 20
PAIR_CELLS = (24, 1 << 16)  # trees find a pair of fewer by themselves
PAIR_TEST_ROWS, PAIR_WORK = 100_000, 2e7  # the work is the rows and cells of all tests
PAIR_PRIOR_ROWS, PAIR_EVIDENCE = 20, 4.5  # the evidence is in deviations of chance
MOST_PAIRS, PAIR_BINS = 8, 16
Pair = list[CutFeature]
BinnedPair = tuple[Binning, NDArray[np.float32]]  # with each training row's bin, by other folds


def _cell_count(sources: list[CutFeature]) -> int:
    return prod(len(cuts) + 1 for _, cuts in sources)


def _discrete_features(rows: Rows, feature_ids: Indices, level_counts: Indices) -> list[CutFeature]:
    """Categories and small whole numbers: those with the most values, which trees learn slowest."""
    found = []
    for feature in feature_ids:
        column = rows.features[:, feature]
        values = np.unique(column[np.isfinite(column)])
        is_small = len(values) <= MOST_WHOLE_VALUES and (values == values.round()).all()
        if len(values) > 1 and (level_counts[feature] or is_small):
            found.append((int(feature), cuts_between(values[:-1], values[1:])))
    return sorted(found, key=lambda source: -len(source[1]))[:MOST_PAIRED_FEATURES]


def _without_own_effects(residuals: Floats, rows: Rows, sources: list[CutFeature]) -> Floats:
    """What a feature explains alone must not count for each of its pairs."""
    for source in sources:
        places = cells_of([source], rows.features) - NO_CELL
        sizes = np.bincount(places) + 1
        means = np.column_stack([np.bincount(places, column) / sizes for column in residuals.T])
        residuals = residuals - means[places]
    return residuals


def _evidence(cells: Indices, residuals: Floats, folds: Indices) -> float:
    """How well the other folds' means of a cell predict its rows, in deviations of chance."""
    places = (cells - NO_CELL) * SCORE_FOLDS + folds
    shape = cells.max() - NO_CELL + 1, SCORE_FOLDS
    sizes, sums, squares = (
        np.bincount(places, values, prod(shape)).reshape(shape)[1:]
        for values in (None, residuals, residuals**2)
    )
    other_sums, other_sizes = (of.sum(axis=1, keepdims=True) - of for of in (sums, sizes))
    means = other_sums / (other_sizes + PAIR_PRIOR_ROWS)
    # Two folds of a cell predict each other, so each product counts twice.
    return float((sums * means).sum() / np.sqrt(2 * (squares * means**2).sum() + 1e-12))


def _binning(pair: Pair, scores: Floats, held_out: Floats) -> BinnedPair:
    """Fine bins would let the trees tell a cell's folds apart, and so work out their targets."""
    lowest, highest = np.quantile(held_out, [0.001, 0.999])
    cuts = np.linspace(lowest, highest, PAIR_BINS + 1)[1:-1]
    bins, learnt, neutral = (np.searchsorted(cuts, of) + FIRST_BIN for of in (scores, held_out, 0))
    return Binning(pair, bins.astype(np.uint8), int(neutral)), learnt.astype(np.float32)


def find_pairs(
    rows: Rows, feature_ids: Indices, level_counts: Indices, binned: NDArray[np.float32], seed: int
) -> list[BinnedPair]:
    """The pairs whose cells predict what a few trees on the `binned` rows leave unexplained."""
    if len(rows) < FEWEST_PAIR_ROWS:
        return []
    sources = _discrete_features(rows, feature_ids, level_counts)
    fewest, most = PAIR_CELLS
    pairs = [[*pair] for pair in combinations(sources, 2) if fewest <= _cell_count([*pair]) <= most]
    if not pairs:
        return []
    residuals = pilot_residuals(binned, rows.task.outcomes(), rows.weights)
    residuals = _without_own_effects(residuals, rows, sources)
    folds = deal_groups(rows, SCORE_FOLDS, seed + 1)
    needed = PAIR_EVIDENCE * rows.redundancy()

    tested = slice(None, None, len(rows) // PAIR_TEST_ROWS + 1)
    candidates, work = [], 0
    for pair in sorted(pairs, key=_cell_count, reverse=True):
        cells = cells_of(pair, rows.features[tested])
        candidates += [(_evidence(cells, r[tested], folds[tested]), pair, r) for r in residuals.T]
        work += (len(cells) + _cell_count(pair)) * residuals.shape[1]
        if work > PAIR_WORK:
            break

    # A pair that is taken explains its part of the residuals, which the next must do without.
    binnings = []
    candidates.sort(key=lambda candidate: -candidate[0])
    for _, pair, left in candidates[:MOST_PAIRS]:
        cells = cells_of(pair, rows.features)
        if _evidence(cells, left, folds) > needed:
            codes = np.where(cells == NO_CELL, np.nan, cells)
            scores, held_out = target_encoding(codes, _cell_count(pair), left, rows.weights, folds)
            binnings.append(_binning(pair, scores, held_out))
            left -= np.append(scores, 0)[cells]
    return binnings
