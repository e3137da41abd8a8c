"""Deals rows into folds, so that each can be scored by a fit that saw none of its group."""

import numpy as np

from pfnrt.fitting import settings
from pfnrt.fitting.rows import Rows
from pfnrt.fitting.tasks import Amounts, Floats, Indices

NEVER = -1  # the fold of a row that is never held out


def deal_groups(rows: Rows, count: int, seed: int) -> Indices:
    """`count` folds of whole groups, with like shares of each class or range of the target."""
    _, examples, groups = np.unique(rows.groups, return_index=True, return_inverse=True)
    ranges = rows.task[examples].ranges(settings.ROWS_A_RANGE * count)
    order = np.lexsort([np.random.default_rng(seed).random(len(examples)), ranges])
    return (order.argsort() % count)[groups]


def _all_have_amounts(folds: Indices, amounts: Floats) -> bool:
    """Nothing can be learnt from zeros alone, nor checked on them."""
    return len(np.unique(folds[amounts > 0])) == len(np.unique(folds))


def deal_folds(rows: Rows, seed: int) -> Indices:
    """Each row's fold. A class that lies within one fold is never held out."""
    trees, strata = rows.task.trees_a_round, rows.task.strata
    if len(rows) * trees <= settings.LONG_WORK and trees <= settings.MANY_TREES:
        folds = deal_groups(rows, settings.FOLDS, seed)
    else:
        parts = max(settings.LONG_PARTS, len(rows) // settings.MOST_HELD_OUT)
        folds = np.where(deal_groups(rows, parts, seed) == 0, 0, NEVER)
    seen = np.zeros((strata.max() + 1, settings.FOLDS + 1), bool)
    seen[strata, folds] = True
    lone = seen.sum(axis=1)[strata] == 1
    folds[np.isin(rows.groups, rows.groups[lone])] = NEVER
    if isinstance(rows.task, Amounts) and not _all_have_amounts(folds, rows.task.targets):
        folds[:] = NEVER
    used = np.unique(folds[folds != NEVER])
    return np.where(folds == NEVER, NEVER, np.searchsorted(used, folds))
