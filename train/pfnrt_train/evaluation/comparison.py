"""Several methods on several tables, and the summary of their scores."""

import hashlib
import itertools
from collections.abc import Sequence
from pathlib import Path

import lightgbm
import pandas as pd
from rich.console import Console
from rich.progress import track

import pfnrt
from pfnrt import TabPFNClassifier, _runtime
from pfnrt.models.finding import open_model
from pfnrt_train.evaluation import protocol
from pfnrt_train.evaluation.baselines import BASELINES
from pfnrt_train.evaluation.datasets import Dataset, read_folder, read_openml
from pfnrt_train.evaluation.protocol import Method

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


def code_digest() -> bytes:
    """Of all that turns a table into a fit: the runtime, the Python steps and the booster."""
    digest = hashlib.sha256(Path(_runtime.__file__).read_bytes())
    package = Path(pfnrt.__file__).parent
    for pattern in ("estimators/*.py", "tables/*.py", "fitting/**/*.py"):
        for path in sorted(package.glob(pattern)):
            digest.update(path.read_bytes())
    digest.update(lightgbm.__version__.encode())
    return digest.digest()


def _model_method(model: str, members: int | None, precision: str) -> Method:
    """The weights' file also names their recipe."""
    digest = hashlib.sha256(open_model(model).weights_file())
    digest.update(code_digest())
    name = model + (f" ×{members}" if members else "")
    return Method(
        name if precision == "auto" else f"{name} {precision}",
        f"{digest.hexdigest()[:16]}-{members}-{precision}",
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
        methods.append(Method(name, name, BASELINES[name]))
    return methods


def compare(
    methods: list[Method], datasets: list[Dataset], splits: int, threads: int, cache: Path
) -> pd.DataFrame:
    """One row for each method, table and split."""
    runs = list(itertools.product(range(splits), datasets, methods))
    return pd.DataFrame(
        {"method": method.name, "table": dataset.name, "split": seed}
        | protocol.score(method, dataset, seed, threads, cache)
        for seed, dataset, method in track(runs, "Scoring", console=Console(stderr=True))
    )


def summarise(results: pd.DataFrame) -> str:
    """Means over splits, then over tables. A win is the best AUC on a table; a tie splits it."""
    by_table = results.drop(columns="split").groupby(["method", "table"], sort=False).mean()
    best = by_table["auc"] == by_table["auc"].groupby("table").transform("max")
    summary = by_table.groupby("method", sort=False).mean()
    summary["wins"] = (best / best.groupby("table").transform("sum")).groupby("method").sum()
    title = f"{results['table'].nunique()} tables, {results['split'].nunique()} splits each"
    formats = {"seconds": "{:.3f}".format, "wins": "{:.1f}".format}
    return f"{title}\n{summary.to_string(float_format='{:.4f}'.format, formatters=formats)}"
