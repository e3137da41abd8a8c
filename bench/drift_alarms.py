"""Counts the false alarms of drift on a folder's tables, and the faults that go unnoticed.

python -m bench.drift_alarms FOLDER
"""

import sys
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import pfnrt
from pfnrt.tables.schema import Kind
from pfnrt_train.evaluation.datasets import Dataset, read_folder

MOST_TRAINING_ROWS, SINGLE_ROWS, MOST_ROWS, FAULTY_ROWS = 1000, 500, 5000, 200


def warnings_of(served: pfnrt.Predictor, X: pd.DataFrame) -> list[str]:
    """The first rows come one at a time, and the rest in a batch."""
    singles = X[:SINGLE_ROWS].to_dict("records")
    with warnings.catch_warnings(record=True, action="always") as caught:
        for record in singles:
            served.predict(record)
        served.predict(X[SINGLE_ROWS:])
    return [str(warning.message) for warning in caught]


def examine(dataset: Dataset) -> tuple[list[str], Counter[tuple[str, bool]]]:
    """A fit to one random half serves the other: as it is, and then with every column spoilt."""
    training, test = dataset.split(0)
    training, X = training[:MOST_TRAINING_ROWS], dataset.features.iloc[test[:MOST_ROWS]]
    with warnings.catch_warnings(action="ignore"):
        fitted = pfnrt.TabPFNClassifier()
        fitted.fit(dataset.features.iloc[training], dataset.labels[training])
    served = pfnrt.Predictor(fitted.predictor_.stored, on_unseen="ignore")
    alarms = warnings_of(served, X)
    alarms += [name for name, figures in served.drift(reset=True).items() if figures["moved"]]

    read = [served.schema.columns[j] for j in served.schema.used]
    names = [column.name for column in read]
    numbers = [column.name for column in read if column.kind == Kind.NUMBER]
    sound = X.iloc[np.resize(np.arange(len(X)), FAULTY_ROWS)]
    faults = {
        "made null": (names, pd.DataFrame(np.nan, sound.index, sound.columns)),
        "divided by 100": (
            numbers,
            pd.concat([sound.drop(columns=numbers), sound[numbers] / 100], axis=1),
        ),
    }
    noticed: Counter[tuple[str, bool]] = Counter()
    for fault, (columns, table) in faults.items():
        messages = "".join(warnings_of(served, table))
        served.drift(reset=True)
        noticed.update((fault, f"Column {name!r}" in messages) for name in columns)
    return alarms, noticed


def main(folder: str) -> None:
    alarmed, shares = [], {}
    for dataset in read_folder(Path(folder)):
        alarms, noticed = examine(dataset)
        alarmed.append(bool(alarms))
        for fault in {fault for fault, _ in noticed}:
            caught, missed = noticed[fault, True], noticed[fault, False]
            shares.setdefault(fault, []).append(caught / (caught + missed))
        missed = {fault: count for (fault, is_noticed), count in noticed.items() if not is_noticed}
        if alarms or missed:
            print(
                dataset.name,
                dataset.features.shape,
                "false alarms:",
                alarms,
                "missed:",
                missed,
                flush=True,
            )
    print(f"{sum(alarmed)} of {len(alarmed)} tables raised a false alarm")
    for fault, of_tables in shares.items():
        print(f"{np.mean(of_tables):.1%} of a table's columns warned when {fault}, in the mean")


if __name__ == "__main__":
    main(*sys.argv[1:])
