"""Cross-validation beside two common peers, on the same folds."""

import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pfnrt.analysis import importance, metrics
from pfnrt.classifier import TabPFNClassifier
from pfnrt.estimators.encoder import TableEncoder
from pfnrt.tables.layout import training_data

OURS = "pfnrt"
SCORES = {
    "auc": "ROC AUC",
    "accuracy": "Accuracy",
    "log_loss": "Log loss",
    "calibration": "Calibration error",
}
TIMES = {"fit_ms": "Fit", "one_row_ms": "One row", "thousand_rows_ms": "1,000 rows"}
TIMED_ROWS = 5  # in each fold
Rows = NDArray[np.intp]


@dataclass
class Result:
    folds: list[dict[str, float]] = field(default_factory=list)  # SCORES and TIMES
    parts: list[NDArray[Any]] = field(default_factory=list)

    @property
    def probabilities(self) -> NDArray[Any]:
        return np.concatenate(self.parts)

    def summary(self) -> dict[str, float]:
        """Scores are means, with their standard deviations; times are medians."""
        of = {name: [fold[name] for fold in self.folds] for name in SCORES | TIMES}
        summary = {name: np.mean(of[name]) for name in SCORES}
        summary |= {f"{name}_std": np.std(of[name], ddof=1) for name in SCORES}
        summary |= {name: np.median(of[name]) for name in TIMES}
        return {name: float(value) for name, value in summary.items()}


@dataclass(frozen=True)
class Evaluation:
    rows: int
    features: list[str]
    classes: list[str]
    targets: Rows  # of the held-out rows, in the order of each result's probabilities
    results: dict[str, Result]
    importance: NDArray[np.float64]  # zeros, unless it was asked for
    runs_on: str

    @property
    def folds(self) -> int:
        return len(self.results[OURS].folds)

    def describe(self) -> str:
        sizes = f"{self.rows:,} rows, {len(self.features):,} features, {len(self.classes)} classes"
        return f"{sizes}; {self.folds}-fold cross-validation"

    def table(self) -> list[list[str]]:
        """A header, and a row for each method."""
        rows = [["Method", *SCORES.values(), *TIMES.values()]]
        for method, result in self.results.items():
            summary = result.summary()
            scores = [f"{summary[name]:.3f} ± {summary[f'{name}_std']:.3f}" for name in SCORES]
            times = [f"{summary[name]:,.{2 * (summary[name] < 10)}f} ms" for name in TIMES]
            rows.append([method, *scores, *times])
        return rows


def held_out_rows(targets: Rows, folds: int, seed: int) -> list[Rows]:
    """Each class is dealt in turn to the folds. A class's only row always stays in training."""
    counts = np.bincount(targets)
    if (second := np.sort(counts)[-2]) < folds:
        raise ValueError(
            f"{folds} folds need two classes with at least {folds} rows each, but the second "
            f"largest class has {second}"
        )
    if singles := int(np.sum(counts == 1)):
        warnings.warn(f"Classes with one row are not scored; there are {singles}", stacklevel=2)
    shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(counts[targets] > 1))
    by_class = shuffled[np.argsort(targets[shuffled], kind="stable")]
    return [by_class[fold::folds] for fold in range(folds)]


def peers(categories: list[int]) -> dict[str, Any]:
    # Early stopping would split off rows by class, which fails on a class with one.
    boosting = HistGradientBoostingClassifier(early_stopping=False, random_state=0)
    linear = LogisticRegression(max_iter=1000)
    return {
        "Logistic regression": make_pipeline(TableEncoder(categories), StandardScaler(), linear),
        "Gradient boosting": make_pipeline(TableEncoder(categories), boosting),
    }


def _timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return function(*arguments), 1000 * (time.perf_counter() - start)


def _run_fold(model: Any, codes: NDArray[Any], targets: Rows, held: Rows, result: Result) -> Any:
    training, test = np.delete(codes, held, 0), codes[held]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitted, fit_ms = _timed(clone(model).fit, training, np.delete(targets, held))
    probabilities = fitted.predict_proba(test)
    batch_ms = _timed(fitted.predict_proba, np.resize(test, (1000, test.shape[1])))[1]
    one_row = np.median([_timed(fitted.predict_proba, test[:1])[1] for _ in range(TIMED_ROWS)])
    times = dict(zip(TIMES, (fit_ms, float(one_row), batch_ms), strict=True))
    result.folds.append(metrics.measure(targets[held], probabilities.astype(float)) | times)
    result.parts.append(probabilities)
    return fitted


def evaluate(
    classifier: TabPFNClassifier,
    X: Any,
    y: Any,
    folds: int = 5,
    with_peers: bool = True,
    with_importance: bool = False,
    track: Callable[[list[Any]], Iterable[Any]] = iter,
) -> Evaluation:
    """Column kinds are settled once, without the labels, so that every fold reads them alike."""
    frame, classes, targets = training_data(X, y)
    seed = classifier.get_params()["random_state"]
    encoder = TableEncoder(classifier.categorical_features)
    codes = encoder.fit_codes(frame)
    categories = encoder.categories_.tolist()
    models = {OURS: clone(classifier).set_params(categorical_features=categories)}
    models |= peers(categories) if with_peers else {}
    held_out = held_out_rows(targets, folds, seed)
    results = {name: Result() for name in models}
    rises, random = np.zeros(frame.shape[1]), np.random.default_rng(seed)
    for name, held in track([(name, held) for name in models for held in held_out]):
        fitted = _run_fold(models[name], codes, targets, held, results[name])
        if name == OURS:
            runs_on = f"{fitted.engine_} engine, {fitted.device_}"
        if name == OURS and with_importance:
            truth, share = np.eye(len(classes))[targets[held]], importance.PREDICTIONS // folds
            rises += importance.permutation_importance(fitted, codes[held], truth, random, share)
    features = [column.name for column in encoder.layout_.columns]
    names, scored = [str(label) for label in classes.tolist()], targets[np.concatenate(held_out)]
    return Evaluation(len(targets), features, names, scored, results, rises / folds, runs_on)
