"""XGBoost as an estimator, where it is installed."""

from importlib.util import find_spec
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from pfnrt.automl.primitive import Primitive


class NumberedLabels(ClassifierMixin, BaseEstimator):
    """Gives any labels to a library that wants 0, 1, 2 and so on."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.estimator_ = clone(self.estimator).fit(X, codes)
        return self

    def predict_proba(self, X: Any) -> NDArray[Any]:
        return self.estimator_.predict_proba(X)

    def predict(self, X: Any) -> NDArray[Any]:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


BOOSTERS = []
if find_spec("xgboost"):
    from xgboost import XGBClassifier

    BOOSTERS.append(
        Primitive(
            "XGBoost",
            NumberedLabels(XGBClassifier(n_jobs=1)),
            "Boosted trees of fixed depth, with penalised leaves. A strong general choice for "
            "mixed columns and thousands of rows.",
            {
                "estimator__n_estimators": [50, 100, 200],
                "estimator__learning_rate": [0.05, 0.1, 0.2, 0.3],
                "estimator__max_depth": [2, 3, 4, 6, 9],
                "estimator__colsample_bytree": [0.4, 0.7, 1.0],
                "estimator__subsample": [0.7, 1.0],
            },
            "no preprocessor",
        )
    )
