"""The default classifier's time, memory and score at ten times the rows, in fresh processes."""

import json
import subprocess
import sys
import time

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from bench.process import print_peak
from pfnrt import TabPFNClassifier


def table(rows, seed):
    """Products and waves in 12 of 20 columns, under noise."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 20))
    signal = (X[:, :4] * X[:, 4:8]).sum(axis=1) + np.sin(2 * X[:, 8:12]).sum(axis=1)
    return X, signal + rng.logistic(size=rows) > 0


def fit_and_score(rows):
    (X, y), (X_test, y_test) = table(rows, 0), table(20_000, 1)
    began = time.perf_counter()
    fitted = TabPFNClassifier().fit(X, y)
    seconds = time.perf_counter() - began
    print(json.dumps([seconds, roc_auc_score(y_test, fitted.predict_proba(X_test)[:, 1])]))
    print_peak()


@pytest.mark.parametrize("rows", [100_000, 1_000_000])
def test_fit(measure, rows):
    notes = []

    def run():
        command = [sys.executable, "-m", "bench.test_growth", str(rows)]
        scores, peak = subprocess.check_output(command, text=True).splitlines()
        seconds, auc = json.loads(scores)
        notes.append(f"{peak}, ROC AUC {auc:.4f}")
        return [seconds]

    group, name = "Synthetic, 20 columns: fit", f"{rows:,} rows"
    measure(group, name, run, 1, warm=False, note=lambda _: notes[0], times_itself=True)


if __name__ == "__main__":
    fit_and_score(int(sys.argv[1]))
