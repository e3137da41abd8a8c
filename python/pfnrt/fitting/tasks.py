"""The two tasks. Each owns the targets, and says what the steps of a fit need to know of them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from pfnrt import _runtime
from pfnrt.fitting import settings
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
    trees_a_round = 1

    def __getitem__(self, chosen: Any) -> Self:
        return replace(self, targets=self.targets[chosen])

    @property
    def strata(self) -> Indices:
        return np.zeros(len(self.targets), np.int64)

    def standardised(self, weights: Floats, even_quantiles: int) -> Self:
        """The targets at zero mean and unit variance. A constant has the scale 0.

        A model that gives its own `even_quantiles` is held to no bounds.
        """
        targets, weights = self.targets, weights / weights.max()
        if targets.min() == targets.max():
            return type(self)(np.zeros_like(targets), _runtime.Task.regression(targets[0], 0))
        unit = np.exp2(np.floor(np.log2(np.abs(targets).max())))  # so that no square overflows
        values = targets / unit
        centre = np.average(values, weights=weights)
        scale = np.sqrt(np.average(np.square(values - centre), weights=weights))
        lowest, highest = (-np.inf, np.inf) if even_quantiles else bounds(targets, weights)
        native = _runtime.Task.regression(
            centre * unit, scale * unit, lowest, highest, even_quantiles=even_quantiles
        )
        return type(self)((values - centre) / scale, native)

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


Task = Classification | Regression
