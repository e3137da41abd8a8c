"""Untuned peers to compare with. They read numbers, dates and categories, but not free text."""

import warnings
from collections.abc import Callable
from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.preprocessing import StandardScaler

from pfnrt.analysis.evaluate.dataset import Dataset
from pfnrt.analysis.evaluate.methods import QUANTILES, Fitted
from pfnrt.analysis.subjects import Floats, Indices
from pfnrt.estimators.encoder import LARGEST, TableEncoder
from pfnrt.tables.schema import Kind

MAJORITY, BOOSTING = "Majority class", "Gradient boosting"
ROUNDS = 100
TREES = {"num_leaves": 31, "learning_rate": 0.1, "min_data_in_leaf": 20, "verbose": -1}


class Baselines:
    """Each method fits some rows. Its probabilities are those of the classes among them."""

    def __init__(self, data: Dataset, threads: int) -> None:
        self.data, self.threads = data, threads
        columns = data.measured
        self.codes = data.codes[:, columns] if columns else np.zeros((len(data.codes), 1))
        kinds = [data.schema.columns[j].kind for j in columns]
        self.categories = [j for j, kind in enumerate(kinds) if kind == Kind.CATEGORY]

    def by_name(self) -> dict[str, Callable[[Indices], Fitted]]:
        is_regression = self.data.is_regression
        return {
            "Linear regression" if is_regression else "Logistic regression": self.linear,
            BOOSTING: self.boosting,
            "Mean" if is_regression else MAJORITY: self.constant,
        }

    def _training(self, rows: Indices) -> tuple[NDArray[Any], Floats]:
        """Targets, and weights with a mean of 1, so that their unit does not change a penalty."""
        targets, weights = self.data.targets[rows], self.data.weights[rows]
        if not self.data.is_regression:
            targets = np.unique(targets, return_inverse=True)[1]
        return targets, weights / weights.mean()

    def constant(self, rows: Indices) -> Fitted:
        """The classes' shares; or the mean, with the quantiles of the training targets."""
        targets, weights = self._training(rows)

        def always(answer: Any) -> Callable[[Indices], Floats]:
            return lambda asked: np.tile(answer, (len(asked), 1))

        if not self.data.is_regression:
            return Fitted(np.asarray, always(np.bincount(targets, weights) / weights.sum()))
        quantiles = np.quantile(targets, QUANTILES, weights=weights, method="inverted_cdf")
        return Fitted(np.asarray, always(np.average(targets, weights=weights)), always(quantiles))

    def linear(self, rows: Indices) -> Fitted:
        """Its fast path is one matrix product, without scikit-learn's checks."""
        targets, weights = self._training(rows)
        encoder, scaler = TableEncoder(self.categories), StandardScaler()
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about the codes
            table = scaler.fit_transform(encoder.fit_transform(self.codes[rows]))
        is_regression = self.data.is_regression
        model = (
            RidgeCV(np.logspace(-2, 4, 7)) if is_regression else LogisticRegression(max_iter=1000)
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(table, targets, sample_weight=weights)
        slopes, intercepts = np.atleast_2d(model.coef_).T, np.atleast_1d(model.intercept_)
        if not is_regression and len(intercepts) == 1:  # two classes have one logit
            slopes, intercepts = np.column_stack([0 * slopes, slopes]), np.append(0, intercepts)

        def predict(table: Floats) -> Floats:
            scores = table @ slopes + intercepts
            if is_regression:
                return scores
            odds = np.exp(scores - scores.max(axis=1, keepdims=True))
            return odds / odds.sum(axis=1, keepdims=True)

        return Fitted(lambda asked: scaler.transform(encoder.transform(self.codes[asked])), predict)

    def boosting(self, rows: Indices) -> Fitted:
        targets, weights = self._training(rows)
        is_regression, centre, scale = self.data.is_regression, 0.0, 1.0
        if is_regression:
            centre, scale = targets.mean(), targets.std() or 1.0  # float32 must hold them
            targets = (targets - centre) / scale

        def encode(asked: Indices) -> NDArray[np.float32]:
            return np.clip(self.codes[asked], -LARGEST, LARGEST).astype(np.float32, order="C")

        classes = 0 if is_regression else int(targets.max()) + 1
        objective = {0: "regression", 2: "binary"}.get(classes, "multiclass")
        settings = {"objective": objective, "num_class": classes if classes > 2 else 1}
        settings |= {"num_threads": self.threads, "force_col_wise": True}
        training = lightgbm.Dataset(
            encode(rows), targets, weight=weights, categorical_feature=self.categories
        )
        booster = lightgbm.train(TREES | settings, training, ROUNDS)

        def predict(table: NDArray[np.float32]) -> NDArray[Any]:
            threads = 1 if len(table) == 1 else self.threads  # waking others would cost more
            return np.asarray(booster.predict(table, num_threads=threads))

        def finish(answers: Floats) -> Floats:
            if is_regression:
                return centre + scale * answers
            return np.hstack([1 - answers, answers]) if classes == 2 else answers

        return Fitted(encode, predict, finish=finish)
