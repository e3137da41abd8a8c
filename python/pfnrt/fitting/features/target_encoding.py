"""What a category's levels and a text's words say about the target, as one number each.

Every function also scores the training rows, each from the rows of the other folds.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from pfnrt.support.statistics import Floats, Indices, mid_ranks

MANY_LEVELS = 16  # a category of more is target encoded
# With more folds, a row's target shows in how its score differs from its level's usual one.
SCORE_FOLDS = 5
ROWS_A_TERM = 50  # so few terms fit next to nothing of a row's own noise
MOST_EXPLAINING, EXPLAINING_PARTS = 30, 8
MOST_CONTRASTS, CONTRASTED_LEVELS, MOST_SLOPES, CLEAR_EVIDENCE = 64, 4, 4, 3.0
PRIOR_ROWS = (1, 100)  # bounds on what a level's prior is worth
WORD_STEPS = 30  # of the solver
WORD_EVIDENCE = (0.2, 100)  # what any word is granted, and the most that one can have


def _parts(column: Floats, is_category: bool) -> Indices:
    """A category's levels, or eighths of a number's rows. Missing values are one more part."""
    (ranks, codes, counts), parts = mid_ranks(column), EXPLAINING_PARTS
    if is_category or len(counts) <= parts:
        return codes
    return np.where(np.isnan(column), parts, ranks * parts).astype(np.int64)


def unexplained(values: Floats, features: Floats, level_counts: Indices) -> Floats:
    """The centred `values`, less a sum of steps in the plain columns that say most about them.

    A school's score is then what it adds to its pupils' own marks, which is far less noisy.
    """

    def steps(parts: Indices, of: Floats) -> Floats:
        sizes = np.bincount(parts) + 1
        return np.column_stack([np.bincount(parts, column) / sizes for column in of.T])[parts]

    def parts_of(feature: np.intp) -> Indices:
        return _parts(features[:, feature], level_counts[feature] > 0)

    plain = np.flatnonzero(level_counts <= MANY_LEVELS)
    strengths = np.array([np.square(steps(parts_of(feature), values)).sum() for feature in plain])
    rows_a_feature = ROWS_A_TERM * EXPLAINING_PARTS
    count = min(MOST_EXPLAINING, len(values) // rows_a_feature)
    for feature in plain[np.argsort(-strengths, kind="stable")[:count]]:
        values = values - steps(parts_of(feature), values)
    return values


def _contrasts(features: Floats, level_counts: Indices) -> Iterator[Floats]:
    """Centred ways to halve the rows: by a level of a small category, or near a number's middle."""
    for feature in np.flatnonzero(level_counts <= CONTRASTED_LEVELS):
        column = features[:, feature]
        if level_counts[feature] > 2:
            halves = [column == level for level in range(level_counts[feature])]
        else:
            halves = [column > np.mean(np.quantile(np.nan_to_num(column), [0.1, 0.5, 0.9]))]
        yield from (half - half.mean() for half in halves)


def _evidence_of_slopes(owners: Indices, values: Floats, contrast: Floats) -> float:
    """How far the levels' own slopes of `values` on `contrast` exceed chance, in its deviations."""
    sizes = np.maximum(np.bincount(owners), 1)
    values, contrast = (v - (np.bincount(owners, v) / sizes)[owners] for v in (values, contrast))
    variances = np.bincount(owners, values**2) / np.maximum(sizes - 1, 1)
    by_chance = variances * np.bincount(owners, contrast**2)
    excess = np.bincount(owners, values * contrast) ** 2 - by_chance
    return float(excess.sum() / np.sqrt(2 * by_chance @ by_chance + 1e-12))


def slopes(codes: Floats, values: Floats, features: Floats, level_counts: Indices) -> list[Floats]:
    """`values` times each contrast whose effect plainly differs from level to level.

    A level's mean of one says, for instance, how much more that customer minds a high price.
    """
    known = ~np.isnan(codes)
    owners, found = codes[known].astype(int), []
    for contrast in islice(_contrasts(features, level_counts), MOST_CONTRASTS):
        evidence = _evidence_of_slopes(owners, values[known], contrast[known])
        if evidence > CLEAR_EVIDENCE:
            found.append((evidence, values * contrast))
            found = sorted(found, key=lambda pair: -pair[0])[:MOST_SLOPES]
    return [product - product.mean() for _, product in found]


def _prior_rows(codes: Indices, values: Floats, weights: Floats) -> float:
    """Variance within levels over that between them: the rows that a level's prior is worth."""
    sizes = np.bincount(codes, weights)
    sums = np.bincount(codes, weights * values)[sizes > 0]
    sizes = sizes[sizes > 0]
    explained = (sums**2 / sizes).sum()
    within = (weights @ values**2 - explained) / max(len(codes) - len(sizes), 1)
    between = (explained - len(sizes) * within) / sizes.sum()
    return float(np.clip(within / max(between, 1e-12), *PRIOR_ROWS))


def target_encoding(
    codes: Floats, count: int, values: Floats, weights: Floats, folds: Indices
) -> tuple[Floats, Floats]:
    """Each level's shrunk mean of the centred `values`, and each row's. A missing level gets 0."""
    known = ~np.isnan(codes)
    levels, values, weights = codes[known].astype(int), values[known], weights[known]
    prior = _prior_rows(levels, values, weights)
    sums, sizes = (np.bincount(levels, w, count) for w in (weights * values, weights))
    _, cells = np.unique(levels * (folds.max() + 1) + folds[known], return_inverse=True)
    own_sums, own_sizes = (np.bincount(cells, w)[cells] for w in (weights * values, weights))
    held_out = np.zeros(len(codes))
    held_out[known] = (sums[levels] - own_sums) / (sizes[levels] - own_sizes + prior)
    return sums / (sizes + prior), held_out


def _word_ridge(texts: Any, values: Floats, weights: Floats) -> Floats:
    """Ridge regression in which a word that goes with the target by itself is shrunk less."""
    weighted = sparse.diags_array(np.sqrt(weights)) @ texts
    targets = np.sqrt(weights) * values
    sizes = np.maximum(weighted.power(2).sum(axis=0), 1e-12)
    evidence = (weighted.T @ targets) ** 2 / (sizes * max(np.mean(targets**2), 1e-12))
    granted, most = WORD_EVIDENCE
    freedom = np.sqrt(np.minimum(granted + evidence, most)) / 2
    freed = weighted @ sparse.diags_array(freedom)
    return freedom * lsqr(freed, targets, 1.0, iter_lim=WORD_STEPS)[0]


def word_scores(
    texts: Any, values: Floats, weights: Floats, folds: Indices
) -> tuple[Floats, Floats]:
    """Each word's score, and each row's weighted sum of them.

    `texts` is a sparse rows × vocabulary matrix, and `values` are centred.
    """
    held_out = np.zeros(len(values))
    for fold in range(folds.max() + 1):
        held = folds == fold
        if not held.all():
            held_out[held] = texts[held] @ _word_ridge(texts[~held], values[~held], weights[~held])
    return _word_ridge(texts, values, weights), held_out
