"""What a category's levels and a text's words say about the target, as one number each.

Every function also scores the training rows, each from the rows of the other folds.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from pfnrt.tandem.rows import Floats, Indices


def _prior_rows(codes: Indices, values: Floats, weights: Floats) -> float:
    """Variance within levels over that between them: the rows that a level's prior is worth."""
    sizes = np.bincount(codes, weights)
    sums = np.bincount(codes, weights * values)[sizes > 0]
    sizes = sizes[sizes > 0]
    explained = (sums**2 / sizes).sum()
    within = (weights @ values**2 - explained) / max(len(codes) - len(sizes), 1)
    between = (explained - len(sizes) * within) / sizes.sum()
    return float(np.clip(within / max(between, 1e-12), 1, 100))


def level_scores(
    codes: Floats, count: int, values: Floats, weights: Floats, folds: Indices
) -> tuple[Floats, Floats]:
    """Each level's shrunk mean of the centred `values`, and each row's. A gap scores 0."""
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
    freedom = np.sqrt(np.minimum(0.2 + evidence, 100)) / 2
    return freedom * lsqr(weighted @ sparse.diags_array(freedom), targets, 1.0, iter_lim=30)[0]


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
