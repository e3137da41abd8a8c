"""Real tables to score on: a folder of CSV files, or OpenML ids."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.datasets import fetch_openml

Split = tuple[NDArray[np.int64], NDArray[np.int64]]  # training and test row numbers


@dataclass(frozen=True)
class Dataset:
    name: str
    features: pd.DataFrame  # categorical columns have the `category` type
    labels: NDArray[np.int64]  # 0 .. classes - 1
    groups: NDArray[np.int64] | None = None  # 0 .. groups - 1; a split keeps each group whole
    values: NDArray[Any] | None = None  # the target that each label stands for
    test_rows: NDArray[np.int64] | None = None  # splits × rows, if the table comes with splits
    entry: dict[str, str] = field(default_factory=dict)  # its row of the folder's index.csv

    @property
    def targets(self) -> NDArray[np.float64]:
        """For a regression."""
        if self.values is None or self.values.dtype.kind not in "iuf" or self.labels.min() < 0:
            raise ValueError(f"The target of {self.name} is not a number in every row")
        return self.values[self.labels].astype(float)

    @property
    def classes(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def categorical(self) -> list[str]:
        return list(self.features.select_dtypes("category").columns)

    @property
    def within_paper_limits(self) -> bool:
        rows, columns = self.features.shape
        return rows <= 2000 and columns <= 100 and self.classes <= 10

    @cached_property
    def digest(self) -> str:
        cells = pd.util.hash_pandas_object(self.features, index=False).to_numpy()
        content = cells.tobytes() + self.labels.tobytes() + repr(self.categorical).encode()
        content += repr(None if self.values is None else self.values.tolist()).encode()
        return hashlib.sha256(content).hexdigest()[:16]

    def split(self, seed: int) -> Split:
        """The two halves of a seeded permutation."""
        rng = np.random.default_rng(seed)
        if self.groups is None:
            order = rng.permutation(len(self.labels))
            return order[: len(order) // 2], order[len(order) // 2 :]
        order = rng.permutation(self.groups.max() + 1)
        training = np.isin(self.groups, order[: len(order) // 2])
        return np.flatnonzero(training), np.flatnonzero(~training)

    def halvings(self, count: int) -> list[Split]:
        return [self.split(seed) for seed in range(count)]


def _dataset(name: str, features: pd.DataFrame, target: pd.Series, declared: list[str]) -> Dataset:
    text = features.select_dtypes(exclude="number").columns
    features = features.astype(dict.fromkeys([*declared, *text], "category"))
    labels, values = pd.factorize(target, sort=True)
    return Dataset(name, features, labels, values=np.asarray(values))


def read_folder(folder: Path) -> Iterator[Dataset]:
    """Each CSV's last column is its target.

    An optional index.csv declares categorical columns, and a column that names each row's group.
    """
    index_file = folder / "index.csv"
    paths = sorted({*folder.glob("*.csv"), *folder.glob("*.csv.gz")} - {index_file})
    if not paths:
        raise ValueError(f"{folder} holds no .csv or .csv.gz file")
    index = {}
    if index_file.exists():
        index = pd.read_csv(index_file, dtype=str, index_col="name").fillna("").to_dict("index")
    for path in paths:
        name = path.name.removesuffix(".gz").removesuffix(".csv")
        table = pd.read_csv(path, keep_default_na=False, na_values=[""], low_memory=False)
        entry = index.get(name, {})
        declared = [column for column in entry.get("categorical_columns", "").split("|") if column]
        positions = entry.get("categorical_positions", "").replace("|", " ").split()
        declared += [table.columns[int(position)] for position in positions]
        groups = None
        if group_column := entry.get("group_column"):
            groups = pd.factorize(table.pop(group_column))[0]
        dataset = _dataset(name, table.iloc[:, :-1], table.iloc[:, -1], declared)
        splits = folder / f"{name}.splits.npz"
        test_rows = np.load(splits)["test"].astype(np.int64) if splits.exists() else None
        yield replace(dataset, groups=groups, test_rows=test_rows, entry=entry)


def read_openml(data_id: int) -> Dataset:
    bunch = fetch_openml(data_id=data_id, as_frame=True)
    return _dataset(bunch.details["name"], bunch.data, bunch.target, [])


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
