"""Recommendations, and the deadline on every tenth table of the folder that PFNRT_TABLES names."""

import os
import time
from pathlib import Path

import pytest

from bench.workloads import table
from pfnrt import AutoClassifier, recommend
from pfnrt_train.evaluation.datasets import read_folder

DESCRIPTION = "Customers of a telephone company: their plans, their calls, and who left. " * 10


@pytest.mark.parametrize(
    ("rows", "described"), [(0, True), (1000, False), (1000, True), (100_000, True)]
)
def test_recommend(measure, rows, described):
    data, words = table(rows, 20)[:2] if rows else (), DESCRIPTION if described else None
    name = " and ".join(["128 tokens"] * described + [f"{rows:,} × 20"] * bool(rows))
    measure("recommend, from", name, lambda: recommend(*data, description=words), 20)


@pytest.mark.skipif("PFNRT_TABLES" not in os.environ, reason="PFNRT_TABLES names no folder")
def test_deadline(measure):
    folder, seconds = Path(os.environ["PFNRT_TABLES"]), {}
    tables = list(read_folder(folder))[::10]
    AutoClassifier(0.5).fit(*table(100, 5)[:2], DESCRIPTION)

    def fit_next():
        dataset, start = tables[len(seconds)], time.perf_counter()
        AutoClassifier(3.0).fit(dataset.features, dataset.labels, dataset.entry["description"])
        seconds[dataset.name] = time.perf_counter() - start

    def note(_):
        slowest = max(seconds, key=seconds.get)
        return f"from {min(seconds.values()):.2f} s to {seconds[slowest]:.2f} s ({slowest})"

    group = "AutoClassifier.fit, 3 s budget"
    measure(group, f"{len(tables)} tables", fit_next, len(tables), warm=False, note=note)
