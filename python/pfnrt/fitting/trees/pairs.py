"""Inputs for the trees from pairs of slots, such as a month with its day.

Trees need several splits to single out one cell of such a pair, and one to read the cell's score.
"""

from itertools import combinations
from math import prod

import numpy as np
from numpy.typing import NDArray

from pfnrt.fitting import settings
from pfnrt.fitting.binning import FIRST_BIN, NO_CELL, Binning, CutSlot, cells_of, cuts_between
from pfnrt.fitting.boosting import pilot_residuals
from pfnrt.fitting.folds import deal_groups
from pfnrt.fitting.rows import Rows
from pfnrt.fitting.scores import level_scores
from pfnrt.fitting.tasks import Floats, Indices

Pair = list[CutSlot]
BinnedPair = tuple[Binning, NDArray[np.float32]]  # with each training row's bin, by other folds


def _cell_count(sources: list[CutSlot]) -> int:
    return prod(len(cuts) + 1 for _, cuts in sources)


def _discrete_slots(rows: Rows, slots: Indices, level_counts: Indices) -> list[CutSlot]:
    """Categories and small whole numbers: those with the most values, which trees learn slowest."""
    found = []
    for slot in slots:
        column = rows.features[:, slot]
        values = np.unique(column[np.isfinite(column)])
        is_small = len(values) <= settings.MOST_WHOLE_VALUES and (values == values.round()).all()
        if len(values) > 1 and (level_counts[slot] or is_small):
            found.append((int(slot), cuts_between(values[:-1], values[1:])))
    return sorted(found, key=lambda source: -len(source[1]))[: settings.MOST_PAIRED_SLOTS]


def _without_own_effects(residuals: Floats, rows: Rows, sources: list[CutSlot]) -> Floats:
    """What a slot explains alone must not count for each of its pairs."""
    for source in sources:
        places = cells_of([source], rows.features) - NO_CELL
        sizes = np.bincount(places) + 1
        means = np.column_stack([np.bincount(places, column) / sizes for column in residuals.T])
        residuals = residuals - means[places]
    return residuals


def _evidence(cells: Indices, residuals: Floats, folds: Indices) -> float:
    """How well the other folds' means of a cell predict its rows, in deviations of chance."""
    places = (cells - NO_CELL) * settings.SCORE_FOLDS + folds
    shape = cells.max() - NO_CELL + 1, settings.SCORE_FOLDS
    sizes, sums, squares = (
        np.bincount(places, values, prod(shape)).reshape(shape)[1:]
        for values in (None, residuals, residuals**2)
    )
    other_sums, other_sizes = (of.sum(axis=1, keepdims=True) - of for of in (sums, sizes))
    means = other_sums / (other_sizes + settings.PAIR_PRIOR_ROWS)
    # Two folds of a cell predict each other, so each product counts twice.
    return float((sums * means).sum() / np.sqrt(2 * (squares * means**2).sum() + 1e-12))


def _binning(pair: Pair, scores: Floats, held_out: Floats) -> BinnedPair:
    """Fine bins would let the trees tell a cell's folds apart, and so work out their targets."""
    lowest, highest = np.quantile(held_out, [0.001, 0.999])
    cuts = np.linspace(lowest, highest, settings.PAIR_BINS + 1)[1:-1]
    bins, learnt, neutral = (np.searchsorted(cuts, of) + FIRST_BIN for of in (scores, held_out, 0))
    return Binning(pair, bins.astype(np.uint8), int(neutral)), learnt.astype(np.float32)


def find_pairs(
    rows: Rows, slots: Indices, level_counts: Indices, binned: NDArray[np.float32], seed: int
) -> list[BinnedPair]:
    """The pairs whose cells predict what a few trees on the `binned` rows leave unexplained."""
    if len(rows) < settings.FEWEST_PAIR_ROWS:
        return []
    sources = _discrete_slots(rows, slots, level_counts)
    fewest, most = settings.PAIR_CELLS
    pairs = [[*pair] for pair in combinations(sources, 2) if fewest <= _cell_count([*pair]) <= most]
    if not pairs:
        return []
    residuals = pilot_residuals(binned, rows.task.outcomes(), rows.weights)
    residuals = _without_own_effects(residuals, rows, sources)
    folds = deal_groups(rows, settings.SCORE_FOLDS, seed + 1)
    needed = settings.PAIR_EVIDENCE * rows.redundancy()

    tested = slice(None, None, len(rows) // settings.PAIR_TEST_ROWS + 1)
    candidates, work = [], 0
    for pair in sorted(pairs, key=_cell_count, reverse=True):
        cells = cells_of(pair, rows.features[tested])
        candidates += [(_evidence(cells, r[tested], folds[tested]), pair, r) for r in residuals.T]
        work += (len(cells) + _cell_count(pair)) * residuals.shape[1]
        if work > settings.PAIR_WORK:
            break

    # A pair that is taken explains its part of the residuals, which the next must do without.
    binnings = []
    candidates.sort(key=lambda candidate: -candidate[0])
    for _, pair, left in candidates[: settings.MOST_PAIRS]:
        cells = cells_of(pair, rows.features)
        if _evidence(cells, left, folds) > needed:
            codes = np.where(cells == NO_CELL, np.nan, cells)
            scores, held_out = level_scores(codes, _cell_count(pair), left, rows.weights, folds)
            binnings.append(_binning(pair, scores, held_out))
            left -= np.append(scores, 0)[cells]
    return binnings
