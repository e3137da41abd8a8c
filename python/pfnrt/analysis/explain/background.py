"""A few rows that stand for many, chosen without a seed."""

import numpy as np
from scipy.stats import rankdata

from pfnrt.analysis.subjects import Floats, Indices

ANSWERS_SHARE = 0.2  # of the distance between rows; the columns have the rest


def _distances(table: Floats) -> Floats:
    """City-block distances between all rows, scaled to a mean of 1."""
    total = np.zeros((len(table), len(table)), np.float32)
    for column in table.T:
        unit = ((column - column.min()) / (np.ptp(column) or 1)).astype(np.float32)
        total += np.abs(unit[:, None] - unit)
    return total / (total.mean(dtype=np.float64) or 1)


def representatives(numbers: Floats, answers: Floats, count: int) -> Indices:
    """Rows whose spread, in each column and in the answers, is near that of all rows.

    Each pick is the row that most lowers the energy distance between the two sets.
    """
    if count >= len(numbers):
        return np.arange(len(numbers))
    ranks = rankdata(np.nan_to_num(numbers, nan=np.inf), axis=0)
    distances = (1 - ANSWERS_SHARE) * _distances(ranks) + ANSWERS_SHARE * _distances(answers)
    to_all, to_chosen = distances.mean(axis=1), np.zeros(len(numbers))
    chosen = np.empty(count, np.intp)
    for pick in range(count):
        chosen[pick] = row = np.argmin(to_all - to_chosen / (pick + 1))
        to_chosen += distances[row]
        to_all[row] = np.inf
    return chosen
