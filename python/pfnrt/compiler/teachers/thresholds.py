"""The threshold that a foreign classifier's own `predict` uses."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline

from pfnrt import _runtime
from pfnrt.predictor.decisions import make_decision
from pfnrt.support.statistics import Floats

STRAY_LABELS = 0.002  # of the rows, which a rule may get wrong by rounding

Rule = tuple[float | None, Any]  # a threshold, and the positive label


def _stated_rule(estimator: Any) -> Rule:
    if isinstance(estimator, FixedThresholdClassifier):
        threshold = 0.5 if estimator.threshold == "auto" else estimator.threshold
        positive = estimator.classes_[-1] if estimator.pos_label is None else estimator.pos_label
        return threshold, positive
    if isinstance(estimator, FrozenEstimator):
        return _stated_rule(estimator.estimator)
    if isinstance(estimator, TunedThresholdClassifierCV):
        return estimator.best_threshold_, estimator.classes_[-1]
    if isinstance(estimator, Pipeline):
        return _stated_rule(estimator[-1])
    if hasattr(estimator, "best_estimator_"):
        return _stated_rule(estimator.best_estimator_)
    if hasattr(estimator, "predictor_"):
        decision = estimator.predictor_.stored.decision
        positive = estimator.classes_[decision.positive] if decision.is_named else None
        return decision.threshold, positive
    return None, None


def _observed_rule(labels: NDArray[Any], probabilities: Floats, codes: NDArray[np.intp]) -> Rule:
    """The class that gains most on its being the likeliest, and where its rows begin."""
    likeliest = probabilities.argmax(axis=1)
    positive = np.argmax([np.sum(codes == c) - np.sum(likeliest == c) for c in range(len(labels))])
    ordered = np.concatenate([[0], np.sort(probabilities[:, positive]), [1]])
    others = np.sum(codes != positive)
    return float(ordered[others : others + 2].mean()), labels[positive]


def decision_of(
    estimator: Any, sample: Any, labels: NDArray[Any], probabilities: Floats
) -> _runtime.Decision:
    """The rule that it states, if its labels for the `sample` bear that out; or else theirs."""
    totals = probabilities.sum(axis=0)
    usual = make_decision(labels, None, None, totals)
    if not callable(estimator.predict):
        return usual
    places = {label: code for code, label in enumerate(labels.tolist())}
    codes = np.array(
        [places.get(label, -1) for label in np.ravel(estimator.predict(sample)).tolist()]
    )
    if len(codes) != len(probabilities) or codes.min() < 0:
        return usual  # its `predict` does not give labels
    for threshold, positive in (
        _stated_rule(estimator),
        _observed_rule(labels, probabilities, codes),
    ):
        if threshold is None or 0 <= threshold <= 1:
            decision = make_decision(labels, threshold, positive, totals)
            if np.mean(decision.choose(probabilities) != codes) <= STRAY_LABELS:
                return decision
    warnings.warn(
        "No threshold on the teacher's probabilities gives its own labels, so the student's will "
        "differ: it gives the likeliest class, unless compile is given a threshold",
        stacklevel=5,
    )
    return usual
