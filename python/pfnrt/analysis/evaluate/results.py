"""What `evaluate` finds."""

from dataclasses import asdict
from typing import Any

import numpy as np

from pfnrt.analysis import metrics
from pfnrt.analysis.evaluate.baselines import BOOSTING
from pfnrt.analysis.evaluate.columns import describe_columns
from pfnrt.analysis.evaluate.methods import INTERVALS
from pfnrt.analysis.evaluate.scoring import Result, Scorer
from pfnrt.analysis.evaluate.splits import Fold
from pfnrt.analysis.evaluate.thresholds import Costs, Flagging
from pfnrt.analysis.formatting import without_nan
from pfnrt.analysis.subjects import Floats, Indices
from pfnrt.estimators.labels import class_names
from pfnrt.predictor.predictor import Predictor


class Findings:
    """The figures of an `Evaluation`."""

    def __init__(
        self,
        scorer: Scorer,
        splits: list[Fold],
        predictor: Predictor | None,
        results: dict[str, Result],  # the estimator's is first
        importance: Floats,  # zeros, unless it was asked for
        costs: Costs | None,
        warnings: list[str],
    ) -> None:
        data, decision = scorer.data, scorer.decision
        self.results, self.name = results, next(iter(results))
        self.importance, self.costs, self.warnings = importance, costs, warnings
        self.boosting = "LightGBM" if BOOSTING in results else ""
        placement = predictor.placement if predictor else None
        self.runs_on = f"{placement.engine} engine, {placement.device}" if placement else ""
        self.columns = describe_columns(data, predictor.schema if predictor else None)
        self.features = [column.name for column in self.columns]

        self.rows, self.folds = len(data.targets), len(splits)
        self.training_rows = [len(fold.training) for fold in splits]
        kind = "time" if data.times is not None else "groups" if data.groups is not None else "rows"
        self.split = kind if any(self.training_rows) else "none"  # for a fit, scored as it is

        # The scored rows, in the order of all answers.
        held = np.concatenate([fold.held for fold in splits])
        self.held_out = data.source[held]  # their places in X
        self.targets = data.targets[held]  # places in `classes`, or numbers
        self.weights, self.is_weighted = data.weights[held], data.is_weighted
        self.exposures = None if data.exposures is None else data.exposures[held]

        self.is_regression, self.classes = data.is_regression, class_names(data.classes)
        labels = np.zeros(0, int) if data.is_regression else data.targets
        totals = np.bincount(labels, data.weights[: len(labels)])
        self.class_rows, self.class_shares = np.bincount(labels), totals / totals.sum()
        self.positive = scorer.positive  # a place in `classes`
        self.decision = None  # the estimator's positive class and threshold
        if decision.threshold is not None:
            self.decision = self.classes[decision.positive], decision.threshold

    @property
    def methods(self) -> dict[str, dict[str, float]]:
        return {name: result.summary() for name, result in self.results.items()}

    @property
    def scores(self) -> dict[str, float]:
        return self.results[self.name].summary()

    @property
    def answers(self) -> Floats:
        return self.results[self.name].answers

    @property
    def predicted(self) -> Indices:
        return np.concatenate(self.results[self.name].predicted)

    @property
    def balance(self) -> list[dict[str, Any]]:
        """Each class's size, and how well the estimator's predicted labels find it."""
        predicted = np.empty(0) if self.is_regression else self.predicted
        return [
            {
                "class": name,
                "rows": int(self.class_rows[c]),
                "share": float(self.class_shares[c]),
                "precision": metrics.share(self.targets == c, predicted == c, self.weights),
                "recall": metrics.share(predicted == c, self.targets == c, self.weights),
            }
            for c, name in enumerate(self.classes)
        ]

    @property
    def _flagging(self) -> Flagging:
        stated = self.answers[:, self.positive].astype(np.float32)
        return Flagging(stated, self.targets == self.positive, self.weights, self.costs)

    @property
    def thresholds(self) -> list[dict[str, float]]:
        """What follows from flagging the rows whose positive class has at least a probability."""
        if self.is_regression:
            return []
        flagging = self._flagging
        own = [flagging.cheapest(), self.decision[1] if self.decision else None]
        offered = flagging.offered() | {threshold for threshold in own if threshold is not None}
        return [flagging.at(threshold) for threshold in sorted(offered)]

    @property
    def best_threshold(self) -> dict[str, float] | None:
        """The one of least cost, as in `thresholds`. None unless costs were given."""
        cheapest = self._flagging.cheapest()
        return None if cheapest is None else self._flagging.at(cheapest)

    @property
    def totals(self) -> list[dict[str, float]]:
        """A regression's predicted and real totals, by tenth of its predicted rates."""
        if not self.is_regression:
            return []
        predictions = self.answers[:, 0]
        rates = predictions if self.exposures is None else predictions / self.exposures
        return metrics.totals_by_tenth(self.targets, predictions, self.weights, rates)

    @property
    def intervals(self) -> list[dict[str, float]]:
        """How often each of a regression's central intervals held, and its mean width."""
        ends = self.answers[:, 1:].T
        return [
            {"interval": share}
            | metrics.measure_interval(self.targets, ends[2 * i], ends[2 * i + 1], self.weights)
            for i, share in enumerate(INTERVALS if self.is_regression else ())
        ]

    def to_dict(self) -> dict[str, Any]:
        """Returns the results, ready for JSON. A score that does not exist is None."""
        found: dict[str, Any] = {
            name: getattr(self, name)
            for name in ("rows", "features", "classes", "folds", "methods", "split", "warnings")
        }
        found["boosting"] = self.boosting
        found["columns"] = [asdict(column) for column in self.columns]
        if self.is_regression:
            found |= {"intervals": self.intervals, "totals": self.totals}
        else:
            found["positive"] = self.classes[self.positive]
            found |= {"balance": self.balance, "thresholds": self.thresholds}
            found["best_threshold"] = self.best_threshold
        return dict(without_nan(found))
