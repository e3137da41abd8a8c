"""What `evaluate` finds."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt.analysis import metrics
from pfnrt.analysis.evaluate.columns import ColumnReading
from pfnrt.analysis.evaluate.methods import INTERVALS
from pfnrt.analysis.evaluate.thresholds import Flagging
from pfnrt.analysis.formatting import without_nan
from pfnrt.analysis.subjects import Floats, Indices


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


@dataclass(frozen=True, repr=False)
class Findings:
    """The figures of an `Evaluation`."""

    rows: int
    training_rows: list[int]  # in each fold
    split: str  # "rows", "groups" or "time"; "none" for a fit that is scored as it is
    columns: list[ColumnReading]
    classes: list[str]  # empty for a regression
    class_rows: Indices
    class_shares: Floats  # by weight
    positive: int  # a place in `classes`
    held_out: Indices  # the scored rows' places in X; the next two, and all answers, follow them
    targets: NDArray[Any]  # places in `classes`, or numbers
    weights: Floats
    is_weighted: bool
    results: dict[str, Result]  # the estimator's is first
    importance: Floats  # zeros, unless it was asked for
    warnings: list[str]
    boosting: str  # the library of that baseline
    runs_on: str
    decision: tuple[str, float] | None  # the estimator's positive class and threshold
    costs: dict[str, float] | None
    exposures: Floats | None

    @property
    def folds(self) -> int:
        return len(self.training_rows)

    @property
    def is_regression(self) -> bool:
        return not self.classes

    @property
    def name(self) -> str:
        return next(iter(self.results))

    @property
    def features(self) -> list[str]:
        return [column.name for column in self.columns]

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
        """Ready for JSON: a score that does not exist is None."""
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
