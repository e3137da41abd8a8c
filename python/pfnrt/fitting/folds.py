"""Deals rows into folds, so that each can be scored by a fit that saw none of its group."""

import numpy as np

from pfnrt.fitting.rows import Indices, Rows

FOLDS = 4
NEVER = -1  # the fold of a row that is never held out
# Past this many rows × outputs, or classes, there is one fold, and one fit to the other rows.
LONG_WORK, MANY_CLASSES, MOST_HELD_OUT = 60_000, 30, 40_000


def deal_groups(rows: Rows, classes: int, count: int, seed: int) -> Indices:
    """`count` folds of whole groups, with like shares of each class or range of the target."""
    _, examples, groups = np.unique(rows.groups, return_index=True, return_inverse=True)
    strata = rows.targets[examples]
    if classes == 0:
        strata = np.argsort(strata, kind="stable").argsort() // (4 * count)
    order = np.lexsort([np.random.default_rng(seed).random(len(examples)), strata])
    return (order.argsort() % count)[groups]


def deal_folds(rows: Rows, classes: int, seed: int) -> Indices:
    """Each row's fold. A class that lies within one fold is never held out."""
    if len(rows) * (classes if classes > 2 else 1) <= LONG_WORK and classes <= MANY_CLASSES:
        folds = deal_groups(rows, classes, FOLDS, seed)
    else:
        parts = deal_groups(rows, classes, max(8, len(rows) // MOST_HELD_OUT), seed)
        folds = np.where(parts == 0, 0, NEVER)
    if classes:
        seen = np.zeros((classes, FOLDS + 1), bool)
        seen[rows.targets, folds] = True
        lone = seen.sum(axis=1)[rows.targets] == 1
        folds[np.isin(rows.groups, rows.groups[lone])] = NEVER
    used = np.unique(folds[folds != NEVER])
    return np.where(folds == NEVER, NEVER, np.searchsorted(used, folds))
