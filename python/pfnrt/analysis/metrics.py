"""Quality of predicted probabilities."""

from itertools import permutations

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

CALIBRATION_BINS = 10


def roc_auc(labels: NDArray[np.int64], probabilities: NDArray[np.float64]) -> float:
    """One-vs-one ROC AUC over the classes that occur in `labels`.

    scikit-learn's refuses a split whose test half lacks a class, which rare classes cause.
    """
    areas = []
    for positive, negative in permutations(np.unique(labels), 2):
        hits = probabilities[labels == positive, positive]
        misses = probabilities[labels == negative, positive]
        rank_sum = rankdata(np.concatenate([hits, misses]))[: len(hits)].sum()
        areas.append((rank_sum - len(hits) * (len(hits) + 1) / 2) / (len(hits) * len(misses)))
    return float(np.mean(areas))


def calibration_error(labels: NDArray[np.int64], probabilities: NDArray[np.float64]) -> float:
    """Mean gap between the winning probability and the accuracy, in equal-width bins."""
    confidence = probabilities.max(axis=1)
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    gaps = np.bincount(bins, weights=confidence - (probabilities.argmax(axis=1) == labels))
    return float(np.abs(gaps).sum() / len(labels))


def measure(labels: NDArray[np.int64], probabilities: NDArray[np.float64]) -> dict[str, float]:
    of_truth = probabilities[np.arange(len(labels)), labels]
    return {
        "auc": roc_auc(labels, probabilities),
        "accuracy": float(np.mean(probabilities.argmax(axis=1) == labels)),
        "log_loss": float(-np.log(np.maximum(of_truth, 1e-15)).mean()),
        "calibration": calibration_error(labels, probabilities),
    }
