"""Scores and times one fitted method on one fold's rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import numpy as np

from pfnrt import _runtime
from pfnrt.analysis import metrics
from pfnrt.analysis.evaluate.dataset import Dataset
from pfnrt.analysis.evaluate.methods import INTERVALS, QUANTILES, Fitted
from pfnrt.analysis.evaluate.splits import Fold
from pfnrt.analysis.subjects import Floats, Indices, known_targets

MOST_TIMED_CALLS, TIMING_SECONDS = 50, 0.02  # in each fold
TIMED_ROWS = {"one_row_ms": 1, "thousand_rows_ms": 1000}
SCORED_INTERVAL = 1 + 2 * INTERVALS.index(0.9)  # its lower end, among a regression's answers


@dataclass
class Result:
    """One method's, fold by fold."""

    scores: list[dict[str, float]] = field(default_factory=list)
    times: list[dict[str, float]] = field(default_factory=list)
    parts: list[Floats] = field(default_factory=list)
    predicted: list[Indices] = field(default_factory=list)  # a classifier's labels, as codes

    @property
    def answers(self) -> Floats:
        """Probabilities; or the prediction, and then each interval's two ends."""
        return np.concatenate(self.parts)

    def summary(self) -> dict[str, float]:
        """Scores are means and standard deviations, over the folds that have them."""
        summary = {}
        for name in self.scores[0]:
            found = [fold[name] for fold in self.scores if not np.isnan(fold[name])]
            summary[name] = np.mean(found) if found else np.nan
            summary[f"{name}_std"] = np.std(found, ddof=1) if len(found) > 1 else np.nan
        for name in self.times[0]:
            summary[name] = np.median([fold[name] for fold in self.times])
        return {name: float(value) for name, value in summary.items()}


def _median_milliseconds(predict: Callable[[Any], Any], table: Any) -> float:
    seconds: list[float] = []
    while len(seconds) < MOST_TIMED_CALLS and sum(seconds) < TIMING_SECONDS:
        start = perf_counter()
        predict(table)
        seconds.append(perf_counter() - start)
    return 1000 * float(np.median(seconds))


def _exposed(task: _runtime.Task | None, rates: Floats, exposures: Floats) -> Floats:
    """A method that was fitted to rates has no quantiles for a row's own exposure."""
    if task is not None and task.exposure[0]:
        return task.for_exposures(rates, exposures, QUANTILES)
    return np.column_stack([rates[:, 0] * exposures, np.full_like(rates[:, 1:], np.nan)])


@dataclass(frozen=True)
class Scorer:
    data: Dataset
    positive: int
    decision: _runtime.Decision  # for each method that does not decide by itself

    def fit_and_score(self, fit: Callable[[Indices], Fitted], fold: Fold, result: Result) -> Fitted:
        start = perf_counter()
        fitted = fit(fold.training)
        milliseconds = 1000 * (perf_counter() - start)
        self.score(fitted, fold, result)
        result.times[-1]["fit_ms"] = milliseconds
        return fitted

    def score(self, fitted: Fitted, fold: Fold, result: Result) -> None:
        table = fitted.encode(fold.held)
        found = np.asarray(fitted.predict(table), np.float64).reshape(len(fold.held), -1)
        add = self._add_numbers if self.data.is_regression else self._add_classes
        add(fitted, table, fitted.finish(found), fold, result)
        timed = {name: fitted.encode(np.resize(fold.held, n)) for name, n in TIMED_ROWS.items()}
        result.times.append(
            {name: _median_milliseconds(fitted.predict, rows) for name, rows in timed.items()}
        )

    def _add_numbers(
        self, fitted: Fitted, table: Any, means: Floats, fold: Fold, result: Result
    ) -> None:
        no_quantiles = np.full((len(means), len(QUANTILES)), np.nan)
        answers = np.hstack([means, fitted.quantiles(table) if fitted.quantiles else no_quantiles])
        if self.data.exposures is not None:
            answers = _exposed(fitted.task, answers, self.data.exposures[fold.held])
        targets, weights = self.data.targets[fold.held], self.data.weights[fold.held]
        lower, upper = answers[:, SCORED_INTERVAL], answers[:, SCORED_INTERVAL + 1]
        scores = metrics.measure_numbers(targets, answers[:, 0], weights)
        scores |= metrics.measure_interval(targets, lower, upper, weights)
        if self.data.targets.min() >= 0:
            powers = metrics.deviance_powers(self.data.targets)
            scores |= metrics.measure_amounts(targets, answers[:, 0], weights, powers)
        result.parts.append(answers)
        result.scores.append(scores)

    def _add_classes(
        self, fitted: Fitted, table: Any, found: Floats, fold: Fold, result: Result
    ) -> None:
        data, probabilities = self.data, found
        if found.shape[1] < len(data.classes):  # those that the fold did not train on get none
            probabilities = np.zeros((len(found), len(data.classes)))
            probabilities[:, np.unique(data.targets[fold.training])] = found
        if fitted.labels:
            predicted = known_targets(fitted.labels(table), data.classes, len(found))
        else:
            predicted = self.decision.choose(probabilities)
        targets, weights = data.targets[fold.held], data.weights[fold.held]
        result.parts.append(probabilities)
        result.predicted.append(predicted)
        result.scores.append(
            metrics.measure_decisions(targets, probabilities, predicted, weights, self.positive)
        )
