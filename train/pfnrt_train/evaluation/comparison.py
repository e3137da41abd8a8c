"""Several classifiers on several tables, and the summary of their scores."""

import itertools
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pfnrt import TabPFNClassifier
from pfnrt.analysis.metrics import measure
from pfnrt_train.evaluation import protocol
from pfnrt_train.evaluation.baselines import BASELINES
from pfnrt_train.evaluation.datasets import Dataset, read_folder, read_openml
from pfnrt_train.evaluation.protocol import Method, Split

SELECTIONS = {
    "all": lambda dataset: True,
    "small": lambda dataset: dataset.within_paper_limits,
    "large": lambda dataset: not dataset.within_paper_limits,
    "long": lambda dataset: len(dataset.labels) >= 8000,
    "numerical": lambda dataset: (
        not dataset.categorical and dataset.features.notna().all(axis=None)
    ),
}


def gather(sources: Sequence[str], only: str) -> list[Dataset]:
    if only not in SELECTIONS:
        raise ValueError(f"--only takes {', '.join(SELECTIONS)}; not {only!r}")
    datasets: list[Dataset] = []
    for source in sources:
        is_id = source.isdigit() and not Path(source).is_dir()
        datasets += [read_openml(int(source))] if is_id else read_folder(Path(source))
    if not (chosen := [dataset for dataset in datasets if SELECTIONS[only](dataset)]):
        raise ValueError(f"None of the {len(datasets)} tables is {only}")
    return chosen


def _run(
    build: Callable[[Dataset, int], Any], dataset: Dataset, split: Split, threads: int
) -> dict[str, float]:
    (train, test), classifier = split, build(dataset, threads)
    seen, labels = np.unique(dataset.labels[train], return_inverse=True)
    probabilities = np.zeros((len(test), dataset.classes))
    start, cpu_start = time.perf_counter(), time.process_time()
    classifier.fit(dataset.features.iloc[train], labels)
    fit_seconds = time.process_time() - cpu_start
    probabilities[:, seen] = classifier.predict_proba(dataset.features.iloc[test])
    times = {"seconds": time.perf_counter() - start, "fit_cpu": fit_seconds}
    return measure(dataset.labels[test], probabilities) | times


def method_of(name: str, cache_key: str, build: Callable[[Dataset, int], Any]) -> Method:
    """`build` takes the table and the threads, and gives an unfitted classifier."""
    return Method(name, cache_key, partial(_run, build))


def _model_method(model: str, members: int | None, precision: str) -> Method:
    name = model + (f" ×{members}" if members else "")
    return method_of(
        name if precision == "auto" else f"{name} {precision}",
        f"{protocol.model_key(model)}-{members}-{precision}",
        lambda _, threads: TabPFNClassifier(
            model, members, precision=precision, n_threads=threads, on_unseen="ignore"
        ),
    )


def model_methods(
    models: Sequence[str], members: Sequence[int | None], precisions: Sequence[str]
) -> list[Method]:
    return [_model_method(*choice) for choice in itertools.product(models, members, precisions)]


def baseline_methods(names: str) -> list[Method]:
    methods = []
    for name in filter(None, names.split(",")):
        if name not in BASELINES:
            raise ValueError(f"Unknown baseline {name!r}: choose from {', '.join(BASELINES)}")
        methods.append(method_of(name, name, BASELINES[name]))
    return methods


def compare(
    methods: list[Method], datasets: list[Dataset], splits: int, threads: int, cache: Path
) -> pd.DataFrame:
    def halvings(dataset: Dataset) -> list[Split]:
        return [dataset.split(seed) for seed in range(splits)]

    return protocol.compare(methods, datasets, halvings, threads, cache)


def summarise(results: pd.DataFrame) -> str:
    """Means over splits, then over tables. A win is the best AUC on a table; a tie splits it."""
    by_table = results.drop(columns="split").groupby(["method", "table"], sort=False).mean()
    best = by_table["auc"] == by_table["auc"].groupby("table").transform("max")
    summary = by_table.groupby("method", sort=False).mean()
    summary["wins"] = (best / best.groupby("table").transform("sum")).groupby("method").sum()
    title = f"{results['table'].nunique()} tables, {results['split'].nunique()} splits each"
    formats = {"seconds": "{:.3f}".format, "wins": "{:.1f}".format}
    return f"{title}\n{summary.to_string(float_format='{:.4f}'.format, formatters=formats)}"
