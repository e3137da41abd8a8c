"""Tells amounts and counts from other numbers. Their errors grow with them."""

import numpy as np

from pfnrt.fitting import settings
from pfnrt.fitting.bounds import FEW_ROWS, Floats


def are_amounts(targets: Floats, weights: Floats) -> bool:
    """Never negative, and with a long tail that is wide beside the mean."""
    if len(targets) < FEW_ROWS or not 0 <= targets.min() < targets.max():
        return False
    values = targets / targets.max()
    deviations = values / np.average(values, weights=weights) - 1
    variance, third = (np.average(deviations**power, weights=weights) for power in (2, 3))
    is_wide = variance > settings.AMOUNT_VARIATION**2
    return bool(is_wide and third > settings.AMOUNT_SKEW * variance**1.5)


def variance_power(amounts: Floats) -> float:
    """Poisson's for counts, in any unit, and else Tweedie's.

    Over many orders of magnitude it nears gamma's, or the small amounts would count for nothing.
    """
    positive = amounts[amounts > 0]
    steps = positive / positive.min()
    are_counts = steps.max() <= settings.MOST_COUNTED and np.allclose(steps, steps.round(), 0, 1e-6)
    powers = 1 if are_counts else settings.TWEEDIE_POWER, settings.WIDE_POWER
    return float(np.interp(np.log(positive).std(), settings.WIDE_SPREADS, powers))


def units(amounts: Floats) -> tuple[float, float]:
    """Below which the mean, and the quantiles, are on a line and not on a logarithm.

    The more zeros, the longer the quantiles' line, or the step from zero would dwarf all else.
    """
    if amounts.min() > 0:
        unit = max(settings.BELOW_LOWEST * amounts.min(), settings.LEAST_UNIT)
        return unit, unit
    level = np.mean(amounts == 0) ** settings.ZEROS_POWER
    unit = max(np.quantile(amounts[amounts > 0], level), settings.LEAST_UNIT)
    return settings.LEAST_MEAN * min(unit, 1), unit
