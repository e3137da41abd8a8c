"""Skewed, non-negative targets, such as costs and counts. Their errors grow with them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.metrics import mean_tweedie_deviance

from pfnrt import _runtime
from pfnrt.fitting.tasks.bounds import BELOW_LOWEST, FEW_ROWS, bounds
from pfnrt.fitting.tasks.regression import Regression
from pfnrt.support.statistics import Floats

LEAST_VARIATION, LEAST_SKEW = 0.4, 0.5  # the deviation over the mean, and the skewness
MOST_COUNTED = 100_000  # times the smallest, of whole numbers that are taken for counts
TWEEDIE_POWER = 1.5  # for targets that are not counts
WIDE_POWER, WIDE_SPREADS = 1.95, (1.5, 3.0)  # it is reached as the logarithms' deviation grows so
ZEROS_POWER = 1 / 3  # the fraction of zeros to this power is the level of the quantiles' unit
LEAST_MEAN, LEAST_UNIT = 1e-5, 1e-12  # of the mean target
TWEEDIE_LOSS = {"objective": "tweedie", "min_sum_hessian_in_leaf": 2.0, "lambda_l2": 5.0}


def are_skewed(targets: Floats, weights: Floats) -> bool:
    """Never negative, and with a long tail that is wide beside the mean."""
    if len(targets) < FEW_ROWS or not 0 <= targets.min() < targets.max():
        return False
    values = targets / targets.max()
    deviations = values / np.average(values, weights=weights) - 1
    variance, third = (np.average(deviations**power, weights=weights) for power in (2, 3))
    is_wide = variance > LEAST_VARIATION**2
    return bool(is_wide and third > LEAST_SKEW * variance**1.5)


def variance_power(targets: Floats) -> float:
    """Poisson's for counts, in any unit, and else Tweedie's.

    Over many orders of magnitude it nears gamma's, or the small targets would count for nothing.
    """
    positive = targets[targets > 0]
    steps = positive / positive.min()
    are_counts = steps.max() <= MOST_COUNTED and np.allclose(steps, steps.round(), 0, 1e-6)
    powers = 1 if are_counts else TWEEDIE_POWER, WIDE_POWER
    return float(np.interp(np.log(positive).std(), WIDE_SPREADS, powers))


def _units(targets: Floats) -> tuple[float, float]:
    """Below which the mean, and the quantiles, are on a line and not on a logarithm.

    The more zeros, the longer the quantiles' line, or the step from zero would dwarf all else.
    """
    if targets.min() > 0:
        unit = max(BELOW_LOWEST * targets.min(), LEAST_UNIT)
        return unit, unit
    level = np.mean(targets == 0) ** ZEROS_POWER
    unit = max(np.quantile(targets[targets > 0], level), LEAST_UNIT)
    return LEAST_MEAN * min(unit, 1), unit


@dataclass(frozen=True)
class SkewedRegression(Regression):
    """Targets whose errors grow with them, divided by their mean. Outputs are logarithms."""

    variance_power: float = 1  # the variance grows as the mean to this power
    mean_unit: float = 1  # the Task's, divided by the mean
    quantile_unit: float = 1

    @classmethod
    def of(cls, task: Regression, weights: Floats) -> Self:
        mean = task.mean(weights)
        targets, exposures = task.targets / mean, task.exposures
        power = variance_power(targets if exposures is None else targets * exposures)
        mean_unit, quantile_unit = _units(targets)
        native = _runtime.Task.regression(
            0,
            1,
            *bounds(task.targets, weights),
            mean_unit=mean * mean_unit,
            quantile_unit=mean * quantile_unit,
        )
        return cls(targets, native, exposures, power, mean_unit, quantile_unit)

    def quantile_scores(self) -> Floats:
        return np.arcsinh(self.targets / self.quantile_unit)

    def marginal_scores(self, weights: Floats) -> Floats:
        mean, *quantiles = super().marginal_scores(weights)
        return np.append(np.arcsinh(mean / self.mean_unit), quantiles)

    def pearson_errors(self, scores: Floats) -> Floats:
        means = self.mean_unit * np.sinh(scores)
        return (self.targets - means) / means ** (self.variance_power / 2)

    def outcomes(self) -> Floats:
        scores = self.quantile_scores()
        return ((scores - scores.mean()) / (scores.std() or 1))[:, None]

    def constant(self, weights: Floats) -> Floats:
        return np.log(super().constant(weights))

    def loss(self, outputs: Floats, weights: Floats) -> float:
        means, power = np.exp(outputs[:, 0]), self.variance_power
        return float(mean_tweedie_deviance(self.targets, means, sample_weight=weights, power=power))

    def objective(self) -> dict[str, Any]:
        return TWEEDIE_LOSS | {"tweedie_variance_power": self.variance_power}

    def for_context(self) -> dict[str, Any]:
        found = _runtime.Amounts(self.variance_power, self.mean_unit, self.quantile_unit)
        return {"targets": self.targets, "amounts": found}
