"""The scikit-learn regressor."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin

from pfnrt.estimators.base import TabPFNEstimator
from pfnrt.estimators.targets import checked_targets, rates_and_exposures, warn_of_strays
from pfnrt.estimators.training import check_target_rows, group_codes, row_weights, training_frame


@dataclass(eq=False, repr=False)
class TabPFNRegressor(RegressorMixin, TabPFNEstimator):
    """Predicts a number and its quantiles with no tuning, as a scikit-learn estimator.

    Parameters
    ----------
    model : This is "tandem-regression", "tabpfn-3.5", "tabpfn-3.5-fast", "tabicl-v2", or a path.
    n_estimators : This limits the ensemble members. None uses the model's default. The default
        model uses more than one only past 20,480 rows or 512 columns.
    device, engine, precision, n_threads, categorical_features, random_state, on_unseen : These are
        as in `TabPFNClassifier`, and so are the fitted attributes other than `classes_`.
    """

    # With scikit-learn's metadata routing, these reach each fold's fit and score unasked.
    __metadata_request__fit = __metadata_request__score = {"exposure": True}  # noqa: RUF012

    model: str | os.PathLike[str] = "tandem-regression"
    _variations = (True, True, False)

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, *, exposure: Any = None
    ) -> Self:
        """Fits the table X to the numbers y. `sample_weight` and `groups` are as in the classifier.

        With an `exposure`, such as the years insured, y is taken to grow in proportion to it.
        """
        from pfnrt import fitting  # opening a fit needs none of it

        frame, targets = training_frame(X), checked_targets(y)
        check_target_rows(frame, targets)
        weights = row_weights(sample_weight, frame.shape[0])
        task = fitting.Regression(targets)
        if exposure is not None:
            rates, exposures = rates_and_exposures(targets, exposure, weights)
            task, weights = fitting.Regression(rates, exposures=exposures), weights * exposures
        examples = fitting.Examples(frame, task, weights, group_codes(groups, frame.shape[0]))
        request = self._request(examples, y)
        warn_of_strays(targets, weights)
        return self._publish(fitting.fit(request))

    def predict(self, X: Any, *, exposure: Any = None) -> NDArray[np.float64]:
        """Returns each row's mean. A fit with exposures gives a rate unless given `exposure`."""
        table = self._checked(X)
        return self.predictor_.predict(table, exposure=exposure)

    def score(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> float:
        """Returns R², weighted by `sample_weight`. A fit with exposures needs `exposure` here."""
        from sklearn.metrics import r2_score  # opening a fit does not need it

        table = self._checked(X)
        if exposure is None and self.predictor_.stored.task.exposure[0]:
            raise ValueError(
                "This model was fitted with an exposure, so score needs the rows' own, or "
                "exposure=1 if y holds rates. Cross-validation passes them on after "
                "sklearn.set_config(enable_metadata_routing=True)"
            )
        expected = self.predictor_.predict(table, exposure=exposure)
        return float(r2_score(y, expected, sample_weight=sample_weight))

    def predict_quantiles(
        self, X: Any, quantiles: float | Iterable[float], *, exposure: Any = None
    ) -> NDArray[np.float64]:
        """Returns a column for each of `quantiles`, which lie from 0.001 to 0.999.

        [0.05, 0.95] gives a 90% interval. `exposure` is as in `predict`.
        """
        table = self._checked(X)
        return self.predictor_.predict_quantiles(table, quantiles, exposure=exposure)
