"""Quality of predicted probabilities and numbers. Without `weights`, rows count alike."""

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score, mean_tweedie_deviance

from pfnrt.support.statistics import Floats, Indices

CALIBRATION_BINS = 10
SMALLEST = 1e-15
TWEEDIE_POWER = 1.5
SKEWED = 1.2  # amounts whose mean is so many times their median
LEAST_PREDICTION = 1e-3  # of the targets' mean: a prediction of zero has no finite deviance


def roc_auc(labels: Indices, probabilities: Floats, weights: Floats) -> float:
    """One-vs-one ROC AUC over the classes that occur in `labels`; NaN if there is only one.

    scikit-learn's takes no weights, and refuses a split whose test half lacks a class.
    """
    present, codes = np.unique(labels, return_inverse=True)
    totals = np.bincount(codes, weights)
    areas: list[float] = []
    for code, positive in enumerate(present):
        ranks = np.unique(probabilities[:, positive], return_inverse=True)[1]
        hits = np.bincount(ranks, weights * (codes == code)) / totals[code]
        above = hits[::-1].cumsum()[::-1] - hits / 2  # the share of positives above each rank
        areas.extend(np.delete(np.bincount(codes, weights * above[ranks]) / totals, code))
    return float(np.mean(areas)) if areas else np.nan


def calibration_gap(stated: Floats, happened: NDArray[np.bool_], weights: Floats) -> float:
    """Mean gap between a probability and how often it came true, in equal-width bins."""
    bins = np.minimum((stated * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, weights * (stated - happened))).sum() / weights.sum())


def measure(
    labels: Indices, probabilities: Floats, weights: Floats | None = None
) -> dict[str, float]:
    weights = np.ones(len(labels)) if weights is None else weights
    of_truth = np.maximum(probabilities[np.arange(len(labels)), labels], SMALLEST)
    is_right = probabilities.argmax(axis=1) == labels
    return {
        "auc": roc_auc(labels, probabilities, weights),
        "accuracy": float(np.average(is_right, weights=weights)),
        "log_loss": float(np.average(-np.log(of_truth), weights=weights)),
        "calibration": calibration_gap(probabilities.max(axis=1), is_right, weights),
    }


def share(part: NDArray[np.bool_], among: NDArray[np.bool_], weights: Floats) -> float:
    """NaN among no rows."""
    return float(weights[part & among].sum() / weights[among].sum()) if among.any() else np.nan


def measure_decisions(
    labels: Indices, probabilities: Floats, predicted: Indices, weights: Floats, positive: int
) -> dict[str, float]:
    """As `measure`, with the labels that were `predicted`; and of one class against the rest.

    With two classes, that class is all there is to calibrate.
    """
    stated, is_positive = probabilities[:, positive], labels == positive
    is_predicted = predicted == positive
    scores = measure(labels, probabilities, weights) | {
        "accuracy": float(np.average(predicted == labels, weights=weights)),
        "precision": share(is_positive, is_predicted, weights),
        "recall": share(is_predicted, is_positive, weights),
        "average_precision": np.nan,
    }
    if is_positive.any():
        area = average_precision_score(is_positive, stated, sample_weight=weights)
        scores["average_precision"] = float(area)
    if probabilities.shape[1] == 2:
        scores["calibration"] = calibration_gap(stated, is_positive, weights)
    return scores


def measure_numbers(targets: Floats, predictions: Floats, weights: Floats) -> dict[str, float]:
    """R² is NaN for a constant target."""
    errors = predictions - targets
    squared = np.average(errors**2, weights=weights)
    spread = np.average((targets - np.average(targets, weights=weights)) ** 2, weights=weights)
    return {
        "rmse": float(np.sqrt(squared)),
        "mae": float(np.average(np.abs(errors), weights=weights)),
        "r2": float(1 - squared / spread) if np.ptp(targets) else np.nan,
    }


def measure_interval(
    targets: Floats, lower: Floats, upper: Floats, weights: Floats
) -> dict[str, float]:
    """NaN for a method that has no quantiles."""
    held = np.average((lower <= targets) & (targets <= upper), weights=weights)
    width = float(np.average(upper - lower, weights=weights))
    return {"coverage": np.nan if np.isnan(width) else float(held), "interval_width": width}


def tenths(values: Floats) -> Indices:
    """Each value's tenth, from 0. Equal values stay together, and few values make fewer parts."""
    parts = np.clip(len(values) // 10, 1, 10)
    cuts = np.quantile(values, np.linspace(0, 1, parts + 1)[1:-1])
    return np.unique(np.searchsorted(cuts, values), return_inverse=True)[1]


def total_ratio(targets: Floats, predictions: Floats, weights: Floats) -> float:
    """The predicted total over the real one. NaN unless the targets are amounts."""
    total = weights @ targets
    return float(weights @ predictions / total) if total > 0 and targets.min() >= 0 else np.nan


def totals_by_tenth(
    targets: Floats, predictions: Floats, weights: Floats, order: Floats | None = None
) -> list[dict[str, float]]:
    """From the lowest predictions up, or the lowest of `order`."""
    parts = tenths(predictions if order is None else order)
    return [
        {
            "rows": int(rows.sum()),
            "predicted": float(weights[rows] @ predictions[rows]),
            "actual": float(weights[rows] @ targets[rows]),
            "ratio": total_ratio(targets[rows], predictions[rows], weights[rows]),
        }
        for rows in parts == np.unique(parts)[:, None]
    ]


def deviance_powers(targets: Floats) -> dict[str, float]:
    """Those that suit: Poisson's for whole numbers, and Tweedie's for zeros or a long tail."""
    if not targets.any() or targets.min() < 0:
        return {}
    powers = {} if (targets % 1).any() else {"poisson_deviance": 1.0}
    if targets.min() == 0 or targets.mean() > SKEWED * np.median(targets):
        powers["tweedie_deviance"] = TWEEDIE_POWER
    return powers


def deviance(targets: Floats, predictions: Floats, weights: Floats, power: float) -> float:
    """The mean Tweedie deviance, which is Poisson's at a power of 1."""
    least = LEAST_PREDICTION * np.average(targets, weights=weights) or SMALLEST
    positive = np.where(predictions > 0, predictions, least)
    return float(mean_tweedie_deviance(targets, positive, sample_weight=weights, power=power))


def measure_amounts(
    targets: Floats, predictions: Floats, weights: Floats, powers: dict[str, float]
) -> dict[str, float]:
    """`powers` are the whole table's `deviance_powers`, so that all of its splits agree."""
    deviances = {name: deviance(targets, predictions, weights, p) for name, p in powers.items()}
    return {"total_ratio": total_ratio(targets, predictions, weights), **deviances}
