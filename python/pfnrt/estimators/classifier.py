"""The scikit-learn classifier."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin

from pfnrt import _runtime
from pfnrt.estimators.base import TabPFNEstimator
from pfnrt.estimators.labels import class_factors, class_names
from pfnrt.estimators.training import group_codes, labelled_frame, row_weights
from pfnrt.predictor.decisions import make_decision
from pfnrt.predictor.predictor import Predictor

SMALLEST_FACTOR = 1e-30  # a class of weight zero still needs a finite logit


@dataclass(eq=False, repr=False)
class TabPFNClassifier(ClassifierMixin, TabPFNEstimator):
    """Classifies the rows of a table with no tuning, as a scikit-learn estimator.

    Parameters
    ----------
    model : This is "tandem" (a network with boosted trees), "compact" (a network alone),
        "tabpfn-3.5", "tabpfn-3.5-fast", "tabicl-v2", "tabpfn-v1", or a checkpoint or model folder.
    n_estimators : This sets the number of ensemble members. None uses the model's default.
    device : The network runs on "auto", "cpu", "cuda" or "cuda:N".
    engine : The network is run by "auto", "native", "onnxruntime" or "triton".
    precision : The network computes in "auto", "float32", "float16", "bfloat16" or "int8".
    n_threads : This limits the CPU threads. None allows every CPU that the process may use.
    categorical_features : These names, positions or booleans mark the numeric columns that hold
        category codes. Text columns and those of a categorical type need no marking.
    random_state : The same seed gives the same probabilities, to 1e-5, on any number of threads.
    on_unseen : A category that `fit` did not see counts as missing, with "warn" (once for each
        column) or "ignore". With "error" it is refused.
    class_weight : This is "balanced", or a dict of weights that multiply each label's odds.
    threshold : `predict` gives the positive class from this probability up. None gives the
        likeliest class. You can change it and `positive` after `fit`.
    positive : This names the positive class. None takes 1, True or "yes", or else the rarest label.

    Attributes
    ----------
    classes_ : These are the labels, in the order of the columns of `predict_proba`.
    shares_ : This dict has the blend weights of the "network" and the "trees".
    predictor_ : This is the `Predictor` that makes the predictions.
    engine_, device_ : These name the engine and the device that were chosen.
    n_features_in_, feature_names_in_ : A table to predict must have these columns, in this order.
    """

    class_weight: Mapping[Any, float] | str | None = None
    threshold: float | None = None
    positive: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fits the table X to the labels y.

        A `sample_weight` of 3 counts a row three times. `groups` names the person or thing that
        each row describes, so that related rows are validated together.
        """
        from pfnrt import fitting  # opening a fit needs none of it

        frame, classes, codes = labelled_frame(X, y)
        weights = row_weights(sample_weight, frame.shape[0])
        classes, codes = _weighed_classes(classes, codes, weights)
        factors = self._class_factors(classes, np.bincount(codes, weights))
        task = fitting.Classification(codes, class_names(classes), factors)
        rows = np.bincount(codes[weights > 0])
        decision = make_decision(classes, self.threshold, self.positive, rows)
        examples = fitting.Examples(frame, task, weights, group_codes(groups, frame.shape[0]))
        extra = {"class_rows": rows.tolist()}
        request = self._request(examples, y, decision, class_type=classes.dtype.str, extra=extra)
        self._publish(fitting.fit(request))
        self.classes_ = classes
        return self

    def adopt(self, fit: _runtime.Fit, may_fall_back: bool = False) -> Self:
        super().adopt(fit, may_fall_back)
        self.classes_ = self.predictor_.labels
        return self

    def _publish(self, predictor: Predictor) -> Self:
        self._decided_by = self.threshold, self.positive
        return super()._publish(predictor)

    @property
    def predictor_(self) -> Predictor:
        """A `threshold` or `positive` that is set after `fit` takes effect with no new fit."""
        predictor = super().predictor_
        if self._decided_by != (self.threshold, self.positive):
            notes, stored = predictor.notes, self._stored_parameters()
            rows = notes.extra.get("class_rows")
            decision = make_decision(self.classes_, self.threshold, self.positive, rows)
            changed = {name: stored[name] for name in ("threshold", "positive")}
            self._publish(predictor.noted(decision, parameters=notes.parameters | changed))
        return self._predictor

    def predict_proba(self, X: Any) -> NDArray[np.float32]:
        """Returns each row's class probabilities, in the order of `classes_`."""
        table = self._checked(X)
        return self.predictor_.predict_proba(table)

    def predict(self, X: Any) -> NDArray[Any]:
        """Returns each row's likeliest label, or follows the threshold if there is one."""
        probabilities = self.predict_proba(X)
        return self.classes_[self.predictor_.decision.choose(probabilities)]

    def _class_factors(self, classes: NDArray[Any], totals: NDArray[Any]) -> NDArray[np.float64]:
        if isinstance(self.class_weight, str) and self.class_weight == "balanced":
            return totals.mean() / totals
        if self.class_weight is None:
            return np.ones(len(classes))
        factors = class_factors(self.class_weight, classes)
        if not np.isfinite(factors).all() or (factors < 0).any() or not factors.any():
            raise ValueError(
                f"class_weight must be finite, not negative and not all zero: {self.class_weight}"
            )
        return np.asarray(np.maximum(factors, SMALLEST_FACTOR))

    def _stored_parameters(self) -> dict[str, Any]:
        """JSON's keys are text, so labels go in pairs."""
        parameters = super()._stored_parameters()
        if isinstance(self.class_weight, Mapping):
            parameters["class_weight"] = list(self.class_weight.items())
        if self.positive is not None and not isinstance(self.positive, str | Real | np.bool_):
            parameters["positive"] = class_names(np.array([self.positive], object))[0]
        return parameters


def _weighed_classes(
    classes: NDArray[Any], codes: NDArray[np.intp], weights: NDArray[np.float64]
) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """A class whose rows all have weight zero is absent, as it would be without those rows."""
    kept = np.bincount(codes, weights) > 0
    if kept.sum() < 2:
        raise ValueError(f"Only one class, {classes[kept].tolist()}, has weight; two are needed")
    return classes[kept], np.maximum(np.cumsum(kept) - 1, 0)[codes]
