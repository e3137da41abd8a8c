"""One side of a comparison: reads a case's name from each line, and answers with its seconds.

It runs against older builds too, so it uses public names alone.
"""

import statistics
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from pfnrt import TabPFNClassifier

PAPER_RECIPE = Path(__file__).parents[1] / "tests" / "fixtures" / "v1" / "paper"
BURST_SECONDS = 0.015  # short, so that both sides meet the same noise


def cases():
    X = np.random.default_rng(0).normal(size=(1000, 20))
    y = X[:, 0] * X[:, 1] > X[:, 2]
    frame = pd.DataFrame(X).add_prefix("x").assign(kind=np.where(X[:, 3] > 0, "a", "b"))

    def fit(table=X, rows=500, **settings):
        return TabPFNClassifier(device="cpu", n_threads=1, **settings).fit(table[:rows], y[:rows])

    found = {"fit": partial(fit, rows=300), "fit, paper recipe": partial(fit, model=PAPER_RECIPE)}
    for name, fitted, table in (
        ("native", fit(), X),
        ("int8", fit(precision="int8"), X),
        ("onnxruntime", fit(engine="onnxruntime"), X),
        ("frame", fit(frame), frame),
    ):
        found[f"one row, {name}"] = partial(fitted.predict_proba, table[-1:])
        found[f"200 rows, {name}"] = partial(fitted.predict_proba, table[-200:])
    return found


def burst(function):
    marks = [time.perf_counter()]
    while marks[-1] - marks[0] < BURST_SECONDS:
        function()
        marks.append(time.perf_counter())
    return statistics.median(np.diff(marks))


if __name__ == "__main__":
    known = cases()
    print(*known, sep="\t", flush=True)
    for line in sys.stdin:
        print(burst(known[line.strip()]), flush=True)
