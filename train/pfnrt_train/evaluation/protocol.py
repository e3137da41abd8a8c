"""Runs a method on seeded half-and-half splits, and keeps each result on disk."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from pfnrt.analysis.metrics import measure
from pfnrt_train.evaluation.datasets import Dataset


@dataclass(frozen=True)
class Method:
    name: str
    cache_key: str  # changes whenever the method's results can
    build: Callable[[Dataset, int], Any]  # (dataset, threads) -> an unfitted classifier


def _run(method: Method, dataset: Dataset, seed: int, threads: int) -> dict[str, float]:
    train, test = dataset.split(seed)
    seen, labels = np.unique(dataset.labels[train], return_inverse=True)
    classifier = method.build(dataset, threads)
    probabilities = np.zeros((len(test), dataset.classes))
    with threadpool_limits(threads):
        start, cpu_start = time.perf_counter(), time.process_time()
        classifier.fit(dataset.features.iloc[train], labels)
        fit_seconds = time.process_time() - cpu_start
        probabilities[:, seen] = classifier.predict_proba(dataset.features.iloc[test])
        seconds = time.perf_counter() - start
    times = {"seconds": seconds, "fit_cpu_seconds": fit_seconds}
    return measure(dataset.labels[test], probabilities) | times


def score(
    method: Method, dataset: Dataset, seed: int, threads: int, cache: Path
) -> dict[str, float]:
    path = cache / method.cache_key / f"{dataset.digest}-{seed}.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        partial.write_text(json.dumps(_run(method, dataset, seed, threads)))
        partial.replace(path)
    return dict(json.loads(path.read_text()))
