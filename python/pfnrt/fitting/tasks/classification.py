"""Labels, and what the steps of a fit need to know of them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax

from pfnrt import _runtime
from pfnrt.support.statistics import Floats, Indices

MOST_SCORED_CLASSES = 16  # each gives a target encoding for every large category
BINARY_LOSS = {"objective": "binary", "min_sum_hessian_in_leaf": 0.3, "lambda_l2": 2.0}
# For a curvature of 2p(1 − p), whatever the number of classes.
SOFTMAX_RATE, SOFTMAX_PENALTY, SOFTMAX_STEP = 0.3, 2.0, 3.0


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
        scored = np.sort(commonest[:MOST_SCORED_CLASSES])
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
            return BINARY_LOSS
        curvature = classes / (classes - 1) / 2  # LightGBM's, against the one above
        return {
            "objective": "multiclass",
            "num_class": classes,
            "learning_rate": SOFTMAX_RATE * curvature,
            "lambda_l2": SOFTMAX_PENALTY * curvature,
            "min_sum_hessian_in_leaf": curvature / classes,
            "max_delta_step": SOFTMAX_STEP / curvature,
        }

    def for_context(self) -> dict[str, Any]:
        return {"labels": self.targets, "classes": len(self.names)}
