"""The estimator under test, and its compiled form, as a fold runs them."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from pfnrt import _runtime
from pfnrt.analysis.evaluate.dataset import Dataset
from pfnrt.analysis.subjects import Floats, Indices
from pfnrt.compiler import compilation
from pfnrt.compiler.student.plan import default_budget
from pfnrt.compiler.teachers.tables import RealTable
from pfnrt.estimators.base import TabPFNEstimator
from pfnrt.estimators.classifier import TabPFNClassifier
from pfnrt.models.finding import open_model
from pfnrt.predictor.decisions import make_decision
from pfnrt.predictor.predictor import Predictor

INTERVALS = (0.5, 0.8, 0.9, 0.95)  # central ones, by the share of rows that each should hold
QUANTILES = [round((1 + side * share) / 2, 6) for share in INTERVALS for side in (-1, 1)]
COMPILED = ", compiled"  # ends the name of a method's compiled form
COMPILE_SHARE = 0.25  # of the usual time budget, in each fold


@dataclass(frozen=True)
class Fitted:
    """Only `predict` is timed: it is the method's fast path."""

    encode: Callable[[Indices], Any]  # some of the dataset's rows, as `predict` takes them
    predict: Callable[[Any], NDArray[Any]]
    quantiles: Callable[[Any], Floats] | None = None  # at QUANTILES
    model: Any = None
    finish: Callable[[Floats], Floats] = np.asarray  # makes answers of what `predict` returns
    labels: Callable[[Any], NDArray[Any]] | None = None  # of a classifier that decides by itself
    task: _runtime.Task | None = None  # pfnrt's own, which knows how quantiles go with exposure


def of_predictor(predictor: Predictor, table: Callable[[Indices], Any]) -> Fitted:
    def quantiles(features: Floats) -> Floats:
        return predictor.answers_for(features, QUANTILES)[:, 1:]

    has_quantiles = predictor.is_regression and predictor.stored.task.has_quantiles
    return Fitted(
        lambda rows: predictor.features(table(rows)),
        predictor.answers_for,
        quantiles if has_quantiles else None,
        predictor,
        task=predictor.stored.task,
    )


def last_step(estimator: Any) -> tuple[str, Any]:
    """The prefix by which `fit` passes it an argument, and the step itself."""
    if not isinstance(estimator, Pipeline):
        return "", estimator
    name, step = estimator.steps[-1]
    prefix, inner = last_step(step)
    return f"{name}__{prefix}", inner


def _quantiles(step: Any, table: Any) -> Floats:
    """A Pipeline passes on only the methods that scikit-learn knows."""
    while isinstance(step, Pipeline):
        table, step = step[:-1].transform(table) if len(step) > 1 else table, step[-1]
    return step.predict_quantiles(table, QUANTILES)


class Candidate:
    """pfnrt's own estimators get the typed frame, and any other a table of X's own type."""

    def __init__(self, estimator: Any, X: Any, data: Dataset) -> None:
        self.estimator, self.data = clone(estimator), data
        self.is_own = isinstance(estimator, TabPFNEstimator)
        self.prefix, self.last = last_step(self.estimator)
        self.ends_in_own = isinstance(self.last, TabPFNEstimator)
        self.name = "pfnrt" if self.ends_in_own else type(self.last).__name__
        if self.ends_in_own:
            self.last.set_params(on_unseen="ignore")  # every split has some
        else:
            self.data = data = data.as_rates()
        self.decision = _runtime.Decision()  # the whole table's, so that all folds agree
        if isinstance(self.last, TabPFNClassifier):
            rows = np.bincount(data.targets)
            self.decision = make_decision(
                data.classes, self.last.threshold, self.last.positive, rows
            )
            self.last.set_params(threshold=None, positive=None)
        if data.is_weighted and not has_fit_parameter(self.last, "sample_weight"):
            raise ValueError(f"A {type(self.last).__name__} takes no sample_weight")
        self.table = data.frame.take if self.is_own else self._tables_like(X)

    def _tables_like(self, X: Any) -> Callable[[Indices], Any]:
        table = RealTable(X)
        if len(self.data.places) < table.shape[1]:
            whole = nw.from_native(table.rows(np.arange(table.shape[0])))
            table = RealTable(whole[:, self.data.places].to_native())
        return lambda rows: table.rows(self.data.source[rows])

    def _takes_groups(self) -> bool:
        if self.ends_in_own:
            model = open_model(self.last.model, is_regressor(self.last))
            return model.capabilities.kind == _runtime.RecipeKind.hybrid
        return bool(has_fit_parameter(self.last, "groups"))

    def fit(self, rows: Indices) -> Fitted:
        data = self.data
        arguments: dict[str, Any] = {}
        if data.is_weighted:
            arguments[f"{self.prefix}sample_weight"] = data.weights[rows]
        if data.exposures is not None:
            arguments[f"{self.prefix}exposure"] = data.exposures[rows]
        if data.groups is not None and self._takes_groups():
            arguments[f"{self.prefix}groups"] = data.groups[rows]
        y = data.targets[rows] if data.is_regression else data.classes[data.targets[rows]]
        # The whole table's warnings have been given, and each fold would repeat them.
        with warnings.catch_warnings(action="ignore" if self.is_own else None):
            model = clone(self.estimator).fit(self.table(rows), y, **arguments)
        if self.is_own:
            return of_predictor(model.predictor_, self.table)
        if not data.is_regression:
            labels = None if self.ends_in_own else model.predict
            return Fitted(self.table, model.predict_proba, None, model, labels=labels)
        if not self.ends_in_own:
            return Fitted(self.table, model.predict, None, model)
        task = last_step(model)[1].predictor_.stored.task
        return Fitted(self.table, model.predict, partial(_quantiles, model), model, task=task)

    def compile(self, teacher: Fitted, rows: Indices, seed: int, threads: int | None) -> Fitted:
        student = compilation.compile(
            teacher.model,
            None if self.is_own else self.table(rows),
            time_budget=COMPILE_SHARE * default_budget(len(rows)),
            random_state=seed,
            n_threads=threads,
        )
        student.unseen_log.policy = "ignore"
        fitted = of_predictor(student, self.table)

        def labels(features: Floats) -> NDArray[Any]:
            return student.labels[student.decision.choose(student.answers_for(features))]

        return fitted if teacher.labels is None else replace(fitted, labels=labels)
