"""Small computations that both fitting and compiling need."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq

from pfnrt import _runtime

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

SHIFTS = (-3.9, 40.0)  # below -4, a shift of only the large predictions would change their order


def mid_ranks(column: Floats) -> tuple[Floats, Indices, Indices]:
    """From 0 to 1, with NaN last; and each row's place among the distinct values, and theirs."""
    _, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[codes] / len(column), codes, counts


def shift_to_mean(
    task: _runtime.Task, scores: Floats, weights: Floats, mean: float, parts: Floats | float = 1.0
) -> float:
    """What to add to the scores, so that their answers have that mean. Each takes its part."""
    fractions, (lowest, highest) = weights / weights.sum(), SHIFTS

    def excess(shift: float) -> float:
        return float(task.means(scores + shift * parts) @ fractions - mean)

    if not excess(lowest) < 0 < excess(highest):
        return 0.0
    return float(brentq(excess, lowest, highest, xtol=1e-7))
