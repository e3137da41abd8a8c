"""What `evaluate` finds."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt.analysis import metrics
from pfnrt.analysis.columns import ColumnReading
from pfnrt.analysis.methods import INTERVALS
from pfnrt.analysis.subjects import Floats, Indices

THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


@dataclass
class Result:
    """One method's, fold by fold."""

    scores: list[dict[str, float]] = field(default_factory=list)
    times: list[dict[str, float]] = field(default_factory=list)
    parts: list[Floats] = field(default_factory=list)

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


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, float) and not np.isfinite(value) else value


@dataclass(frozen=True, repr=False)
class Findings:
    """The figures of an `Evaluation`."""

    rows: int
    training_rows: list[int]  # in each fold
    split: str  # "rows", "groups" or "time"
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
    def balance(self) -> list[dict[str, Any]]:
        """Each class's size, and how well the estimator's predicted labels find it."""
        predicted = self.answers.argmax(axis=1)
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
    def thresholds(self) -> list[dict[str, float]]:
        """What follows from flagging the rows whose positive class has at least a probability."""
        stated, is_positive = self.answers[:, self.positive], self.targets == self.positive
        found = []
        for threshold in () if self.is_regression else THRESHOLDS:
            is_flagged = stated >= threshold
            found.append(
                {
                    "threshold": threshold,
                    "flagged": float(np.average(is_flagged, weights=self.weights)),
                    "precision": metrics.share(is_positive, is_flagged, self.weights),
                    "recall": metrics.share(is_flagged, is_positive, self.weights),
                    "false_positive_rate": metrics.share(is_flagged, ~is_positive, self.weights),
                    "caught": int(np.sum(is_flagged & is_positive)),
                    "missed": int(np.sum(~is_flagged & is_positive)),
                    "false_alarms": int(np.sum(is_flagged & ~is_positive)),
                }
            )
        return found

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
            found["intervals"] = self.intervals
        else:
            found["positive"] = self.classes[self.positive]
            found |= {"balance": self.balance, "thresholds": self.thresholds}
        return dict(_without_nan(found))
