"""The two tasks. Each owns the targets, and says what the steps of a fit need to know of them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax
from sklearn.metrics import mean_tweedie_deviance

from pfnrt import _runtime
from pfnrt.fitting import amounts, settings
from pfnrt.fitting.bounds import bounds

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Classification:
    targets: Indices  # places among `names`
    names: list[str]
    factors: Floats  # each multiplies its class's odds

    def __getitem__(self, chosen: Any) -> Self:
        return replace(self, targets=self.targets[chosen])

    @property
    def native(self) -> _runtime.Task:
        return _runtime.Task.classification(self.names)

    @property
    def strata(self) -> Indices:
        """Sets of rows of which every fit must keep some, and whose weights are compared."""
        return self.targets

    @property
    def trees_a_round(self) -> int:
        return 1 if len(self.names) == 2 else len(self.names)

    def standardised(self, weights: Floats, even_quantiles: int) -> Self:
        return self

    def influences(self, weights: Floats) -> Floats:
        """At least 1: how far a unit of each row's weight moves the fit, against a usual row's."""
        return np.ones(len(weights))

    def ranges(self, size: int) -> Indices:
        """Sets of rows with like targets."""
        return self.targets

    def outcomes(self) -> Floats:
        """What is averaged to score a set of rows: indicators of the commonest classes."""
        if len(self.names) == 2:
            return (self.targets[:, None] == 1).astype(float)
        commonest = np.argsort(-np.bincount(self.targets), kind="stable")
        scored = np.sort(commonest[: settings.MOST_SCORED_CLASSES])
        return (self.targets[:, None] == scored).astype(float)

    def constant(self, weights: Floats) -> Floats:
        """The best outputs that ignore the features. The first class's logit is 0."""
        logits = np.log(np.bincount(self.targets, weights, len(self.names)))
        return logits - logits[0]

    def loss(self, outputs: Floats, weights: Floats) -> float:
        chosen = log_softmax(outputs, axis=1)[np.arange(len(outputs)), self.targets]
        return -float(np.average(chosen, weights=weights))

    def objective(self) -> dict[str, Any]:
        """The trees' loss, as LightGBM's parameters."""
        classes = len(self.names)
        if classes == 2:
            return settings.BINARY_LOSS
        curvature = classes / (classes - 1) / 2  # LightGBM's, against that of the settings
        return {
            "objective": "multiclass",
            "num_class": classes,
            "learning_rate": settings.SOFTMAX_RATE * curvature,
            "lambda_l2": settings.SOFTMAX_PENALTY * curvature,
            "min_sum_hessian_in_leaf": curvature / classes,
            "max_delta_step": settings.SOFTMAX_STEP / curvature,
        }

    def for_context(self) -> dict[str, Any]:
        return {"labels": self.targets, "classes": len(self.names)}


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

    def standardised(self, weights: Floats, even_quantiles: int) -> "Regression":
        """A model that gives its own `even_quantiles` gets no bounds, and no other scale."""
        if not even_quantiles and amounts.are_amounts(self.targets, weights):
            return Amounts.of(self, weights)
        return self.on_a_line(weights, even_quantiles)

    def on_a_line(self, weights: Floats, even_quantiles: int = 0) -> "Regression":
        """The targets at zero mean and unit variance. A constant has the scale 0."""
        targets, weights = self.targets, weights / weights.max()
        if targets.min() == targets.max():
            constant = _runtime.Task.regression(targets[0], 0)
            return Regression(np.zeros_like(targets), constant, self.exposures)
        unit = np.exp2(np.floor(np.log2(np.abs(targets).max())))  # so that no square overflows
        values = targets / unit
        centre = np.average(values, weights=weights)
        scale = np.sqrt(np.average(np.square(values - centre), weights=weights))
        lowest, highest = (-np.inf, np.inf) if even_quantiles else bounds(targets, weights)
        native = _runtime.Task.regression(
            centre * unit, scale * unit, lowest, highest, even_quantiles=even_quantiles
        )
        return Regression((values - centre) / scale, native, self.exposures)

    def influences(self, weights: Floats) -> Floats:
        distances = np.abs(self.targets - self.mean(weights))
        far = settings.FAR_TARGET * (distances @ (weights / weights.sum()))
        return (
            np.clip(distances / far, 1, settings.MOST_INFLUENCE) if far else np.ones(len(weights))
        )

    def mean(self, weights: Floats) -> float:
        return float(self.targets @ (weights / weights.sum()))

    def quantile_scores(self) -> Floats:
        """The targets, as the scores of quantiles."""
        return self.targets

    def marginal_scores(self, weights: Floats) -> Floats:
        """The mean and quantiles of a model that knows no feature."""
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
        return settings.SQUARED_LOSS

    def for_context(self) -> dict[str, Any]:
        return {"targets": self.targets}


@dataclass(frozen=True)
class Amounts(Regression):
    """Targets whose errors grow with them, divided by their mean. Outputs are logarithms."""

    variance_power: float = 1  # the variance grows as the mean to this power
    mean_unit: float = 1  # the Task's, divided by the mean
    quantile_unit: float = 1

    @classmethod
    def of(cls, task: Regression, weights: Floats) -> Self:
        mean = task.mean(weights)
        targets, exposures = task.targets / mean, task.exposures
        power = amounts.variance_power(targets if exposures is None else targets * exposures)
        mean_unit, quantile_unit = amounts.units(targets)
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
        return settings.TWEEDIE_LOSS | {"tweedie_variance_power": self.variance_power}

    def for_context(self) -> dict[str, Any]:
        found = _runtime.Amounts(self.variance_power, self.mean_unit, self.quantile_unit)
        return {"targets": self.targets, "amounts": found}


Task = Classification | Regression
