"""Cross-validation that matches use, beside baselines on the same folds."""

import os
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from pfnrt import _runtime
from pfnrt.analysis import metrics, wording
from pfnrt.analysis.baselines import BOOSTING_LIBRARY, Baselines
from pfnrt.analysis.cautions import find_cautions
from pfnrt.analysis.columns import describe_columns
from pfnrt.analysis.dataset import Dataset, read_dataset
from pfnrt.analysis.explanation import seed_of
from pfnrt.analysis.importance import PREDICTIONS, permutation_importance
from pfnrt.analysis.methods import COMPILED, INTERVALS, QUANTILES, Candidate, Fitted, last_step
from pfnrt.analysis.results import Findings, Result
from pfnrt.analysis.splits import Fold, make_folds
from pfnrt.analysis.subjects import Floats, Indices, subject_of
from pfnrt.estimators.base import TabPFNEstimator
from pfnrt.estimators.labels import class_names
from pfnrt.extras import require_extra
from pfnrt.parameters import positive as positive_integer
from pfnrt.parameters import thread_limit
from pfnrt.predictor import Predictor
from pfnrt.progress import progress_bar
from pfnrt.tables.matching import listing

MOST_TIMED_CALLS, TIMING_SECONDS = 50, 0.02  # in each fold
SCORED_INTERVAL = 1 + 2 * INTERVALS.index(0.9)  # its lower end, among a regression's answers


class Evaluation(Findings):
    """Print it for a table. docs/evaluating.md lists what it offers."""

    def report(self, path: str | os.PathLike[str] | None = None, title: str = "Evaluation") -> str:
        """One HTML page. With a path, it is also saved."""
        require_extra("report", "A report")
        from pfnrt.analysis.report import page

        html = page(self, title)
        if path is not None:
            Path(path).write_text(html, encoding="utf-8")
        return html

    def __repr__(self) -> str:
        return wording.summary(self)


def _median_milliseconds(predict: Callable[[Any], Any], table: Any) -> float:
    seconds: list[float] = []
    while len(seconds) < MOST_TIMED_CALLS and sum(seconds) < TIMING_SECONDS:
        start = perf_counter()
        predict(table)
        seconds.append(perf_counter() - start)
    return 1000 * float(np.median(seconds))


def _answers(fitted: Fitted, data: Dataset, fold: Fold) -> Floats:
    """A class that the fold does not train on gets no probability."""
    table = fitted.encode(fold.held)
    found = fitted.finish(np.asarray(fitted.predict(table), np.float64).reshape(len(fold.held), -1))
    if data.is_regression:
        no_quantiles = np.full((len(found), len(QUANTILES)), np.nan)
        return np.hstack([found, fitted.quantiles(table) if fitted.quantiles else no_quantiles])
    probabilities = np.zeros((len(found), len(data.classes)))
    probabilities[:, np.unique(data.targets[fold.training])] = found
    return probabilities


def _scores(answers: Floats, data: Dataset, held: Indices, positive: int) -> dict[str, float]:
    targets, weights = data.targets[held], data.weights_of(held)
    if data.is_regression:
        lower, upper = answers[:, SCORED_INTERVAL], answers[:, SCORED_INTERVAL + 1]
        of_interval = metrics.measure_interval(targets, lower, upper, weights)
        return metrics.measure_numbers(targets, answers[:, 0], weights) | of_interval
    of_positive = metrics.measure_positive(targets, answers, weights, positive)
    return metrics.measure(targets, answers, weights) | of_positive


def _run_fold(
    fit: Callable[[Indices], Fitted], data: Dataset, fold: Fold, positive: int, result: Result
) -> Fitted:
    start = perf_counter()
    fitted = fit(fold.training)
    times = {"fit_ms": 1000 * (perf_counter() - start)}
    answers = _answers(fitted, data, fold)
    for name, rows in {"one_row_ms": 1, "thousand_rows_ms": 1000}.items():
        times[name] = _median_milliseconds(
            fitted.predict, fitted.encode(np.resize(fold.held, rows))
        )
    result.parts.append(answers)
    result.scores.append(_scores(answers, data, fold.held, positive))
    result.times.append(times)
    return fitted


def _importance(
    candidate: Candidate, fitted: Fitted, fold: Fold, folds: int, random: np.random.Generator
) -> Floats:
    data = candidate.data
    background = None if candidate.is_own else candidate.table(fold.training)
    subject = subject_of(fitted.model, candidate.table(fold.held), background)
    targets, weights = data.targets[fold.held], data.weights_of(fold.held)
    if not data.is_regression:
        targets = np.searchsorted(np.unique(data.targets[fold.training]), targets)
    rows = np.arange(subject.rows)
    return permutation_importance(subject, rows, targets, random, weights, PREDICTIONS // folds)


def _positive_class(data: Dataset, held: Indices, label: Any) -> int:
    """Unless one is named, the rarest that is scored; of equals, the last."""
    if data.is_regression:
        if label is not None:
            raise ValueError("A regression has no positive class")
        return 0
    scored, names = np.unique(data.targets[held]), class_names(data.classes)
    if label is None:
        return int(min(scored[::-1], key=np.bincount(data.targets).__getitem__))
    for place in scored:
        if label == data.classes[place] or str(label) == names[place]:
            return int(place)
    classes = listing(names[place] for place in scored)
    raise ValueError(f"The positive class {label!r} is none of the scored classes: {classes}")


def _check_arguments(estimator: Any, folds: Any, groups: Any, time: Any) -> None:
    if isinstance(estimator, Predictor):
        raise ValueError(
            "evaluate fits in each fold, so it takes an estimator. For a compiled fit's scores, "
            "pass its teacher and with_compiled=True"
        )
    is_estimator = hasattr(estimator, "get_params") and not isinstance(estimator, type)
    if not is_estimator or not (is_classifier(estimator) or is_regressor(estimator)):
        raise ValueError(
            "evaluate takes a classifier or a regressor first, as in "
            f"evaluate(TabPFNClassifier(), X, y); not a {type(estimator).__name__}"
        )
    if is_classifier(estimator) and not hasattr(estimator, "predict_proba"):
        raise ValueError(f"This {type(estimator).__name__} has no predict_proba to score")
    if positive_integer("folds", folds) < 2:
        raise ValueError("folds must be at least 2")
    if groups is not None and time is not None:
        raise ValueError("Validate by group or by time, not both")


def evaluate(
    estimator: Any,
    X: Any,
    y: Any,
    folds: int = 5,
    with_peers: bool = True,
    with_importance: bool = False,
    *,
    with_compiled: bool = False,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    positive: Any = None,
    random_state: int | np.random.RandomState | None = 0,
) -> Evaluation:
    """Scores copies of `estimator` on rows that they were not fitted on.

    Parameters
    ----------
    estimator : a classifier, a regressor, or a Pipeline that ends in one.
    with_peers : whether to score a linear model, gradient boosting and a constant too.
    with_importance : whether to measure each column's permutation importance.
    with_compiled : whether to compile each fold's fit, and score that too.
    groups : for each row, the person or thing that it is a record of; or the name of that column,
        which is then no feature. A fold trains on some groups, and is scored on others.
    time : for each row, a date or a number; or the name of that column. A fold trains on the rows
        before those that it is scored on.
    sample_weight : weighs the rows in the fits and in the scores.
    positive : the class that precision, recall and thresholds are of. None takes the rarest.
    random_state : seeds the folds.
    """
    _check_arguments(estimator, folds, groups, time)
    seed, threads = seed_of(random_state), getattr(last_step(estimator)[1], "n_threads", None)
    declared = estimator.categorical_features if isinstance(estimator, TabPFNEstimator) else None
    data = read_dataset(X, y, is_regressor(estimator), declared, groups, time, sample_weight)
    splits = make_folds(data.targets, data.is_regression, folds, seed, data.groups, data.times)
    held = np.concatenate([fold.held for fold in splits])
    place = _positive_class(data, held, positive)
    for caution in (cautions := find_cautions(data)):
        warnings.warn(caution, stacklevel=2)

    candidate = Candidate(estimator, X, data)
    usable = _runtime.usable_threads(thread_limit(threads))
    peers = Baselines(data, usable) if with_peers else None
    others, compiled = peers.by_name() if peers else {}, f"{candidate.name}{COMPILED}"
    results = {name: Result() for name in [candidate.name, *[compiled] * with_compiled, *others]}
    rises, random = np.zeros(len(data.places)), np.random.default_rng(seed)
    for done, fold in enumerate(splits):
        with progress_bar() as bar:  # one for each fold, since compiling shows its own
            bar.add_task("Cross-validating", total=len(splits), completed=done)
            fitted = _run_fold(candidate.fit, data, fold, place, results[candidate.name])
            if with_importance:
                rises += _importance(candidate, fitted, fold, len(splits), random) / len(splits)
            for name, fit in others.items():
                _run_fold(fit, data, fold, place, results[name])
        if with_compiled:
            student = partial(candidate.compile, fitted, seed=seed, threads=threads)
            try:
                _run_fold(student, data, fold, place, results[compiled])
            except ValueError as error:  # the other scores are worth having
                warnings.warn(f"The compiled fit is not scored. {error}", stacklevel=2)
                with_compiled = False
                del results[compiled]

    predictor = fitted.model if candidate.is_own else None
    labels = np.zeros(0, int) if data.is_regression else data.targets
    totals = np.bincount(labels, data.weights_of(np.arange(len(labels))))
    return Evaluation(
        rows=len(data.targets),
        training_rows=[len(fold.training) for fold in splits],
        split="time" if time is not None else "groups" if groups is not None else "rows",
        columns=describe_columns(data, predictor and predictor.schema),
        classes=class_names(data.classes),
        class_rows=np.bincount(labels),
        class_shares=totals / totals.sum(),
        positive=place,
        held_out=data.source[held],
        targets=data.targets[held],
        weights=data.weights_of(held),
        is_weighted=data.weights is not None,
        results=results,
        importance=rises,
        warnings=cautions,
        boosting=BOOSTING_LIBRARY if peers else "",
        runs_on=f"{predictor.placement.engine} engine, {predictor.placement.device}"
        if predictor
        else "",
    )
