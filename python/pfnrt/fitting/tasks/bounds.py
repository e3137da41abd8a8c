"""The ends of a target's range that bound a regression's answers."""

import numpy as np

from pfnrt.support.statistics import Floats

BELOW_LOWEST = 0.01  # of the lowest target, if that is positive: no answer is less
PILE_FRACTION = 0.03
FEW_ROWS = 16  # fewer say nothing of the target's kind
CROWDED = 0.01


def _crowds_its_floor(values: Floats, fractions: Floats) -> bool:
    """Targets that span orders of magnitude have a pile in all but name. `values` ascend."""
    quartile, high = values[np.searchsorted(fractions.cumsum(), [0.25, 0.95])]
    return len(values) >= FEW_ROWS and quartile - values[0] < CROWDED * (high - values[0])


def _keeping_sign(lowest: float) -> float:
    return BELOW_LOWEST * lowest if lowest >= 0 else -np.inf


def bounds(targets: Floats, weights: Floats) -> tuple[float, float]:
    """An end of the range bounds the answers if rows pile up on it, as on a count's zero.

    Otherwise they may pass it, but not into a sign that no target had.
    """
    values, places = np.unique(targets, return_inverse=True)
    fractions = np.bincount(places, weights) / weights.sum()
    is_yes_or_no = len(values) == 2 and len(targets) >= FEW_ROWS
    is_pile = (fractions >= max(PILE_FRACTION, 2.5 * fractions.min())) | is_yes_or_no
    has_floor = is_pile[0] or _crowds_its_floor(values, fractions)
    has_ceiling = is_pile[-1] or _crowds_its_floor(-values[::-1], fractions[::-1])
    lowest = values[0] if has_floor else _keeping_sign(values[0])
    return lowest, values[-1] if has_ceiling else -_keeping_sign(-values[-1])
