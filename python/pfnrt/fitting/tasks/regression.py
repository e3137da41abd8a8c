"""Numeric targets, and what the steps of a fit need to know of them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pfnrt import _runtime
from pfnrt.fitting.tasks.bounds import bounds
from pfnrt.support.statistics import Floats, Indices

FAR_TARGET, MOST_INFLUENCE = 4, 50  # in mean absolute deviations; and times a usual row's
SQUARED_LOSS = {"objective": "l2", "min_sum_hessian_in_leaf": 4.0, "lambda_l2": 10.0}


@dataclass(frozen=True)
class Regression:
    targets: Floats
    native: _runtime.Task = _runtime.Task.regression(0, 1)  # noqa: RUF009
    exposures: Floats | None = None  # with these, the targets are rates
    trees_a_round = 1

    def __getitem__(self, chosen: Any) -> Self:
        exposures = None if self.exposures is None else self.exposures[chosen]
        return replace(self, targets=self.targets[chosen], exposures=exposures)

    @property
    def strata(self) -> Indices:
        return np.zeros(len(self.targets), np.int64)

    def standardised(self, weights: Floats, **outputs: Any) -> "Regression":
        """At zero mean and unit variance; a constant has the scale 0. `outputs` go to the Task."""
        targets, weights = self.targets, weights / weights.max()
        if targets.min() == targets.max():
            constant = _runtime.Task.regression(targets[0], 0)
            return Regression(np.zeros_like(targets), constant, self.exposures)
        unit = np.exp2(np.floor(np.log2(np.abs(targets).max())))  # so that no square overflows
        values = targets / unit
        centre = np.average(values, weights=weights)
        scale = np.sqrt(np.average(np.square(values - centre), weights=weights))
        lowest, highest = (-np.inf, np.inf) if outputs else bounds(targets, weights)
        native = _runtime.Task.regression(centre * unit, scale * unit, lowest, highest, **outputs)
        return Regression((values - centre) / scale, native, self.exposures)

    def influences(self, weights: Floats) -> Floats:
        distances = np.abs(self.targets - self.mean(weights))
        far = FAR_TARGET * (distances @ (weights / weights.sum()))
        return np.clip(distances / far, 1, MOST_INFLUENCE) if far else np.ones(len(weights))

    def mean(self, weights: Floats) -> float:
        return float(self.targets @ (weights / weights.sum()))

    def quantile_scores(self) -> Floats:
        """The targets, as the scores of quantiles."""
        return self.targets

    def marginal_scores(self, weights: Floats) -> Floats:
        """The mean and quantiles, or buckets, of a model that knows no feature."""
        if borders := self.native.borders:
            buckets = np.searchsorted(borders[1:-1], self.targets, "right")
            totals = np.bincount(buckets, weights, len(borders) - 1)
            return np.append(self.mean(weights), totals / totals.sum())
        scores, wanted = self.quantile_scores(), self.native.quantile_levels
        quantiles = np.quantile(scores, wanted, weights=weights, method="inverted_cdf")
        return np.append(self.mean(weights), quantiles)

    def pearson_errors(self, scores: Floats) -> Floats:
        """Those of the means' `scores`, on a scale where they are of one size."""
        return self.targets - scores

    def ranges(self, size: int) -> Indices:
        return np.argsort(self.targets, kind="stable").argsort() // size

    def outcomes(self) -> Floats:
        return self.targets[:, None].copy()

    def constant(self, weights: Floats) -> Floats:
        return np.array([np.average(self.targets, weights=weights)])

    def loss(self, outputs: Floats, weights: Floats) -> float:
        return float(np.average(np.square(outputs[:, 0] - self.targets), weights=weights))

    def objective(self) -> dict[str, Any]:
        return SQUARED_LOSS

    def for_context(self) -> dict[str, Any]:
        return {"targets": self.targets}
