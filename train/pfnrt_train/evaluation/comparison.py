"""Several classifiers on several tables, and the summary of their scores."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from pfnrt import TabPFNClassifier
from pfnrt.analysis.metrics import measure
from pfnrt_train.evaluation.baselines import catboost, forest, lightgbm, logistic
from pfnrt_train.evaluation.datasets import Dataset, Split
from pfnrt_train.evaluation.protocol import Method, model_key


def method_of(name: str, cache_key: str, fit: Callable[[Dataset, int], Any]) -> Method:
    """`fit` takes the training rows and the threads, and gives a fitted classifier."""

    def run(dataset: Dataset, split: Split, threads: int) -> dict[str, float]:
        train, test = split
        seen, labels = np.unique(dataset.labels[train], return_inverse=True)
        training = Dataset(dataset.name, dataset.features.iloc[train], labels, entry=dataset.entry)
        probabilities = np.zeros((len(test), dataset.classes))
        start, cpu_start = time.perf_counter(), time.process_time()
        classifier = fit(training, threads)
        fit_seconds = time.process_time() - cpu_start
        probabilities[:, seen] = classifier.predict_proba(dataset.features.iloc[test])
        times = {"seconds": time.perf_counter() - start, "fit_cpu": fit_seconds}
        return measure(dataset.labels[test], probabilities) | times

    return Method(name, cache_key, run)


BASELINES = [method_of(f.__name__, f.__name__, f) for f in (logistic, forest, catboost, lightgbm)]


def model_method(model: str, members: int | None = None, precision: str = "auto") -> Method:
    def fit(training: Dataset, threads: int) -> TabPFNClassifier:
        classifier = TabPFNClassifier(
            model, members, precision=precision, n_threads=threads, on_unseen="ignore"
        )
        return classifier.fit(training.features, training.labels)

    name = model + (f" ×{members}" if members else "")
    name += "" if precision == "auto" else f" {precision}"
    return method_of(name, f"{model_key(model)}-{members}-{precision}", fit)


def summarise(results: pd.DataFrame) -> str:
    """Means over splits, then over tables. A win is the best AUC on a table; a tie splits it."""
    by_table = results.drop(columns="split").groupby(["method", "table"], sort=False).mean()
    best = by_table["auc"] == by_table["auc"].groupby("table").transform("max")
    summary = by_table.groupby("method", sort=False).mean()
    summary["wins"] = (best / best.groupby("table").transform("sum")).groupby("method").sum()
    title = f"{results['table'].nunique()} tables, {results['split'].nunique()} splits each"
    formats = {"seconds": "{:.3f}".format, "wins": "{:.1f}".format}
    return f"{title}\n{summary.to_string(float_format='{:.4f}'.format, formatters=formats)}"
