"""Runs methods on the same seeded splits, and keeps each result on disk."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lightgbm
import pandas as pd
from rich.console import Console
from rich.progress import track
from threadpoolctl import threadpool_limits

import pfnrt
from pfnrt import _runtime
from pfnrt.models.finding import cache_folder, open_model
from pfnrt_train.evaluation.datasets import Dataset, Split


@dataclass(frozen=True)
class Method:
    name: str
    cache_key: str  # changes whenever the method's results can
    run: Callable[[Dataset, Split, int], dict[str, float]]  # the last argument is the threads
    most_splits: int | None = None
    suits: Callable[[Dataset], bool] = lambda _: True


def chosen(baselines: list[Method], names: str | None) -> list[Method]:
    """`names` have commas between them. None stands for all."""
    known = {method.name: method for method in baselines}
    listed = list(known if names is None else filter(None, names.split(",")))
    if unknown := [name for name in listed if name not in known]:
        raise ValueError(f"Unknown baseline {unknown[0]!r}: choose from {', '.join(known)}")
    return [known[name] for name in listed]


def model_key(model: str) -> str:
    """Of all that turns a table into a fit: the weights, the runtime, the steps and the booster."""
    digest = hashlib.sha256(open_model(model).weights_file())
    digest.update(Path(_runtime.__file__).read_bytes())
    for folder in ("estimators", "tables", "fitting"):
        for path in sorted(Path(pfnrt.__file__).parent.glob(f"{folder}/**/*.py")):
            digest.update(path.read_bytes())
    digest.update(lightgbm.__version__.encode())
    return digest.hexdigest()[:16]


def _cached_run(method: Method, dataset: Dataset, split: Split, threads: int) -> Any:
    rows = hashlib.sha256(split[1].tobytes()).hexdigest()[:16]
    path = cache_folder() / "scores" / method.cache_key / f"{dataset.digest}-{rows}.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with threadpool_limits(threads):
            _runtime.replace_file(path, json.dumps(method.run(dataset, split, threads)))
    return json.loads(path.read_text())


def compare(
    methods: list[Method],
    datasets: list[Dataset],
    splits: int,
    threads: int,
    splits_of: Callable[[Dataset, int], list[Split]] = Dataset.halvings,
) -> pd.DataFrame:
    """One row for each method, table and split."""
    runs = [
        (method, dataset, number, split)
        for dataset in datasets
        for method in methods
        if method.suits(dataset)
        for number, split in enumerate(splits_of(dataset, splits)[: method.most_splits])
    ]
    return pd.DataFrame(
        {"method": method.name, "table": dataset.name, "split": number}
        | _cached_run(method, dataset, split, threads)
        for method, dataset, number, split in track(runs, "Scoring", console=Console(stderr=True))
    )
