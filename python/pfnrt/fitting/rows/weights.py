"""Brings the rows' weights into the range that every part of a fit can honour."""

from dataclasses import replace

import numpy as np

from pfnrt.fitting.rows import Rows
from pfnrt.fitting.tasks import Task
from pfnrt.support.statistics import Floats, Indices

# Against the mean weight of a row's class:
LIGHTEST_WHOLE = 0.05  # lighter rows are thinned out, and those that stay take up their weight
LIGHTEST, HEAVIEST = 1e-3, 50  # kernel ridge works in float32
MOST_REPEATS = 10  # for a recipe that takes no weights


def _whole_counts(amounts: Floats) -> Indices:
    """Rounds the running total, so that the counts add up over any stretch of rows."""
    return np.diff(np.round(np.cumsum(amounts)), prepend=0).astype(np.int64)


def _lightest_whole(weights: Floats) -> float:
    """The weight that is LIGHTEST_WHOLE of the mean, once the rows below it are thinned to it."""
    ascending = np.sort(weights)
    below, others = ascending.cumsum() - ascending, np.arange(len(weights), 0, -1)
    floors = (LIGHTEST_WHOLE * ascending.sum() - below) / others
    return float(floors[np.argmax(floors <= ascending)])


def thinned(task: Task, weights: Floats) -> Floats:
    """Gives the weight of many light rows to a few of them, and the others none.

    Ranks, bins, screening and attention count rows, not weights. So a row must fade out of the
    table as its weight nears zero: its chance to stay falls as the square. A row whose target is
    far out is not light, if it moves the mean as much as others do. Each class keeps its total.
    """
    if weights.min() >= LIGHTEST_WHOLE * weights.max():
        return weights
    influences, kept = task.influences(weights), weights.copy()
    effects = weights * influences
    for stratum in np.unique(task.strata[weights > 0]):
        rows = np.flatnonzero((task.strata == stratum) & (weights > 0))
        floor = _lightest_whole(effects[rows])
        light = rows[effects[rows] < floor]
        light = light[np.argsort(task.targets[light], kind="stable")]
        kept[light] = floor / influences[light] * _whole_counts((effects[light] / floor) ** 2)
        kept[rows] *= weights[rows].sum() / kept[rows].sum()
    return kept


def evened(rows: Rows) -> tuple[Rows, Floats]:
    """Weights that add up to the number of independent rows, with no class heavier than another.

    Also returns what was taken out of each class's weights to make it so.
    """
    strata = rows.task.strata
    means = np.bincount(strata, rows.weights) / np.bincount(strata)
    weights = np.clip(rows.weights / means[strata], LIGHTEST, HEAVIEST)
    weights *= (np.bincount(strata) / np.bincount(strata, weights))[strata]
    return replace(rows, weights=weights / rows.redundancy()), means


def repeated_rows(features: Floats, task: Task, weights: Floats) -> Rows:
    """Each row as often as its weight says, to the nearest row, in the table's own order."""
    total = np.clip(weights.sum(), len(weights), MOST_REPEATS * len(weights))
    counts = _whole_counts(weights * (total / weights.sum()))
    firsts = np.unique(task.strata, return_index=True)[1]
    counts[firsts] = np.maximum(counts[firsts], 1)  # no class may vanish
    source = np.repeat(np.arange(len(weights)), counts)
    if (counts != 1).any():
        features, task = features[source], task[source]
    return Rows(features, task, np.ones(len(source)), np.arange(len(source)), source)
