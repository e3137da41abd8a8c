"""A logistic regression on a smooth curve of each feature, to average with the boosted trees.

Trees follow a gentle trend in noisy steps. This gives most of what the network would add to them,
and it is stored as a few more trees, which cost next to nothing to run.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from pfnrt.fitting.features.screening import MOST_INDICATORS
from pfnrt.fitting.rows import Rows
from pfnrt.fitting.trees.binning import CutFeature, number_cuts, places_of
from pfnrt.fitting.trees.forest import table_forest
from pfnrt.fitting.trees.growing import Trees
from pfnrt.support.statistics import Floats, Indices

ADDITIVE_ROWS = (750, 4000)  # shorter tables keep their network, and on longer ones it adds nothing
ADDITIVE_WORK = 3e6  # rows × features × logits
ADDITIVE_STEPS = 31  # with one for missing values, they fill the forest kernel's smallest table
# Each term's scale, which sets how little it is penalised.
TREND_SCALE, WAVE_SCALES, INDICATOR_SCALE, INTERCEPT_SCALE = 0.7, (0.5, 0.33, 0.25), 1.5, 1.0
PENALTIES, ADDITIVE_SOLVER = (300, 100, 30, 10, 3, 1), {"maxiter": 30, "ftol": 1e-5}


def _curves(column: Floats, places: Indices, sizes: Indices) -> Floats:
    """Steps × terms of a number: its rank, its z-score with soft tails, and waves of its rank."""
    known, counts = places > 0, sizes[1:]
    ranks = (counts.cumsum() - counts / 2) / counts.sum()
    values = np.nan_to_num(column[known])
    values = values / np.abs(values).max()  # so that no square overflows
    softened = 3 * np.arcsinh((values - values.mean()) / (3 * values.std()))
    means = np.bincount(places[known] - 1, softened, len(counts)) / np.maximum(counts, 1)
    trends = TREND_SCALE * np.column_stack([(ranks - 0.5) * np.sqrt(12), means])
    turns = np.pi * np.arange(2, 2 + len(WAVE_SCALES))
    return np.column_stack([trends, np.cos(np.outer(ranks, turns)) * WAVE_SCALES])


def _terms(source: CutFeature, rows: Rows, is_category: bool) -> Floats:
    """Places × terms, centred. A missing value or level that no row has is 0 in all."""
    feature, cuts = source
    places = places_of(source, rows.features)
    sizes = np.bincount(places, minlength=len(cuts) + 2)
    terms = INDICATOR_SCALE * np.eye(len(sizes))
    if not is_category and len(cuts) > 1:
        curves = _curves(rows.features[:, feature], places, sizes)
        terms = np.column_stack([terms[:, 0], np.vstack([0 * curves[0], curves])])
    return np.where(sizes[:, None] > 0, terms - sizes @ terms / len(rows), 0)


class _Design:
    """A row's terms are the sum of one row of each feature's table, so the products stay sparse."""

    def __init__(self, rows: Rows, feature_ids: Indices, level_counts: Indices) -> None:
        self.sources: list[CutFeature] = []
        for feature in feature_ids:
            if level_counts[feature]:
                self.sources.append((int(feature), np.arange(level_counts[feature] - 1) + 0.5))
            else:
                cuts = number_cuts(rows.features[:, feature], ADDITIVE_STEPS)
                self.sources.append((int(feature), cuts))
        tables = [_terms(source, rows, level_counts[source[0]] > 0) for source in self.sources]
        self.starts = np.cumsum([0, *map(len, tables)])  # the last is the intercept's
        intercept = sparse.coo_array([[INTERCEPT_SCALE]])
        self.terms = sparse.csr_array(sparse.block_diag([*tables, intercept]))
        self.terms.eliminate_zeros()

    def indicators(self, rows: Rows) -> Any:
        """Sparse, rows × the places of all features."""
        places = [
            *(places_of(source, rows.features) for source in self.sources),
            np.zeros(len(rows), int),
        ]
        marked = (np.column_stack(places) + self.starts).ravel()
        offsets = np.arange(0, len(marked) + 1, len(places))
        shape = len(rows), self.terms.shape[0]
        return sparse.csr_array((np.ones(len(marked)), marked, offsets), shape)


def _loss_and_slopes(logits: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """Of logits × folds × rows. Two classes have one logit, against the first class's 0."""
    is_binary = len(logits) == 1
    largest = np.maximum(logits[0], 0) if is_binary else logits.max(axis=0)
    odds = np.exp(logits - largest)
    total = odds.sum(axis=0) + (np.exp(-largest) if is_binary else 0)
    return np.log(total) + largest - (logits * targets).sum(axis=0), odds / total - targets


def _fit_tables(design: _Design, rows: Rows, folds: Indices, base: Floats) -> Floats:
    """Places × logits × folds, each without its fold, at the penalty that suits held-out rows."""
    width, count, indicators = rows.task.trees_a_round, folds.max() + 1, design.indicators(rows)
    back_indicators, back_terms = indicators.T, design.terms.T
    classes = np.arange(len(base))[-width:, None, None]
    targets = (rows.task.targets == classes).astype(float)
    is_held = folds == np.arange(count)[:, None]
    learnt_weights = ~is_held * rows.weights

    def losses_and_slopes(flat: Floats) -> tuple[Floats, Floats]:
        sums = indicators @ (design.terms @ flat.reshape(-1, width * count))
        logits = np.ascontiguousarray(sums.T).reshape(width, count, -1) + base[classes]
        return _loss_and_slopes(logits, targets)

    def objective(flat: Floats, penalty: float) -> tuple[float, Floats]:
        losses, slopes = losses_and_slopes(flat)
        by_place = back_indicators @ (slopes * learnt_weights).reshape(width * count, -1).T
        total = (losses * learnt_weights).sum() + penalty * np.square(flat).sum() / 2
        return total, (back_terms @ by_place).ravel() + penalty * flat

    best, least = np.zeros(design.terms.shape[1] * width * count), np.inf
    for penalty in PENALTIES:
        shared = penalty / 2 if width == 1 else penalty  # one logit does the work of two
        options = ADDITIVE_SOLVER
        found = minimize(objective, best, (shared,), "L-BFGS-B", jac=True, options=options).x
        loss = (losses_and_slopes(found)[0] * is_held * rows.weights).sum()
        if loss >= least:
            break
        best, least = found, loss
    return np.reshape(design.terms @ best.reshape(-1, width * count), (-1, width, count))


def with_additive(trees: Trees, rows: Rows, feature_ids: Indices, level_counts: Indices) -> Trees:
    """The same trees, if the table's size does not suit it, or it earns no blend weight."""
    feature_ids = feature_ids[level_counts[feature_ids] <= MOST_INDICATORS]
    width = rows.task.trees_a_round
    fewest, most = ADDITIVE_ROWS
    work = len(rows) * len(feature_ids) * width
    if not (fewest <= len(rows) <= most and 0 < work <= ADDITIVE_WORK):
        return trees
    design, base = _Design(rows, feature_ids, level_counts), rows.task.constant(rows.weights)
    tables = _fit_tables(design, rows, trees.folds, base)

    additive = np.tile(base, (len(rows), 1))
    for fold in range(tables.shape[2]):
        is_held = trees.folds == fold
        additive[is_held, -width:] += design.indicators(rows.take(is_held)) @ tables[:, :, fold]
    *by_feature, intercept = np.split(tables.mean(axis=2), design.starts[1:])
    base[-width:] += intercept[0]
    return trees.averaged_with(table_forest(design.sources, by_feature, base), additive, rows)
