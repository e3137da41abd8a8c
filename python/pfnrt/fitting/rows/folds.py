"""Deals rows into folds, so that each can be scored by a fit that saw none of its group."""

import numpy as np

from pfnrt.fitting.rows import Rows
from pfnrt.fitting.tasks import SkewedRegression
from pfnrt.support.statistics import Floats, Indices

FOLDS, ROWS_A_RANGE = 4, 4  # a regression deals each fold so many rows of one range of its target
# Past this many rows × trees a round, or trees a round, one part in LONG_PARTS is the only fold.
LONG_WORK, MANY_TREES, LONG_PARTS, MOST_HELD_OUT = 60_000, 30, 8, 40_000
NEVER = -1  # the fold of a row that is never held out


def deal_groups(rows: Rows, count: int, seed: int) -> Indices:
    """`count` folds of whole groups, with like fractions of each class or range of the target."""
    _, examples, groups = np.unique(rows.groups, return_index=True, return_inverse=True)
    ranges = rows.task[examples].ranges(ROWS_A_RANGE * count)
    order = np.lexsort([np.random.default_rng(seed).random(len(examples)), ranges])
    return (order.argsort() % count)[groups]


def _all_have_positives(folds: Indices, targets: Floats) -> bool:
    """Nothing can be learnt from zeros alone, nor checked on them."""
    return len(np.unique(folds[targets > 0])) == len(np.unique(folds))


def deal_folds(rows: Rows, seed: int) -> Indices:
    """Each row's fold. A class that lies within one fold is never held out."""
    trees, strata = rows.task.trees_a_round, rows.task.strata
    if len(rows) * trees <= LONG_WORK and trees <= MANY_TREES:
        folds = deal_groups(rows, FOLDS, seed)
    else:
        parts = max(LONG_PARTS, len(rows) // MOST_HELD_OUT)
        folds = np.where(deal_groups(rows, parts, seed) == 0, 0, NEVER)
    seen = np.zeros((strata.max() + 1, FOLDS + 1), bool)
    seen[strata, folds] = True
    lone = seen.sum(axis=1)[strata] == 1
    folds[np.isin(rows.groups, rows.groups[lone])] = NEVER
    if isinstance(rows.task, SkewedRegression) and not _all_have_positives(
        folds, rows.task.targets
    ):
        folds[:] = NEVER
    used = np.unique(folds[folds != NEVER])
    return np.where(folds == NEVER, NEVER, np.searchsorted(used, folds))
