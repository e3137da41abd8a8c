"""Drives the exported graphs without pfnrt: python plain_onnxruntime.py MODEL_FOLDER

The folder must have the paper's recipe, as `pfnrt export` makes of the published checkpoint. This
is that recipe's first member, for a table with no gaps.
"""

import sys
from pathlib import Path

import numpy as np
import onnxruntime
from scipy.special import softmax
from sklearn.datasets import load_wine


def soft_limits(training):
    """Four deviations around the mean, of the values that are within four deviations."""
    inliers = np.abs(training - training.mean(0)) <= 4 * training.std(0, ddof=1)
    mean, deviation = training.mean(0, where=inliers), training.std(0, ddof=1, where=inliers)
    return mean - 4 * deviation, mean + 4 * deviation


def network_rows(X, y, X_test):
    """(1 member, training and test rows, 102): features, the label, and a training flag."""
    n, k = X.shape
    values = ((np.vstack([X, X_test]) - X.mean(0)) / (X.std(0, ddof=1) + 1e-6)).clip(-100, 100)
    low, high = soft_limits(values[:n])
    values = np.maximum(values, low - np.log1p(np.abs(values)))
    values = np.minimum(values, high + np.log1p(np.abs(values)))
    rows = np.zeros((1, len(values), 102), np.float32)
    rows[0, :, :k], rows[0, :n, 100], rows[0, :n, 101] = values * 100 / k, y, 1
    return rows


def predict_proba(folder, X, y, X_test):
    encoder = onnxruntime.InferenceSession(Path(folder, "context.onnx"))
    reader = onnxruntime.InferenceSession(Path(folder, "query.onnx"))
    training, test = np.split(network_rows(X, y, X_test), [len(X)], axis=1)
    names = [output.name for output in encoder.get_outputs()]
    context = dict(zip(names, encoder.run(names, {"rows": training}), strict=True))  # keep this
    (outputs,) = reader.run(["outputs"], {"rows": test} | context)
    return softmax(outputs[0, :, : y.max() + 1] / 0.8, axis=1)


if __name__ == "__main__":
    X, y = load_wine(return_X_y=True)
    print(predict_proba(sys.argv[1], X[::2], y[::2], X[1::2])[::20].round(3))
