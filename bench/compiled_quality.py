"""Scores the default classifier and its student on each table of a folder, for docs/compile.md.

python -m bench.compiled_quality FOLDER small|long
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import pfnrt
from pfnrt.analysis.metrics import measure
from pfnrt_train.evaluation.baselines import catboost
from pfnrt_train.evaluation.datasets import read_folder

LONG_ROWS = 8000


class Halves:
    def __init__(self, dataset):
        training, test = dataset.split(0)
        self.X, self.X_test = dataset.features.iloc[training], dataset.features.iloc[test]
        self.seen, self.y = np.unique(dataset.labels[training], return_inverse=True)
        self.truth, self.classes = dataset.labels[test], dataset.classes

    def score(self, name, model):
        probabilities = np.zeros((len(self.truth), self.classes))
        probabilities[:, self.seen] = model.predict_proba(self.X_test)
        found = measure(self.truth, probabilities)
        return {f"{name} AUC": found["auc"], f"{name} log loss": found["log_loss"]}


def score_student(halves, teacher):
    student = pfnrt.compile(teacher)
    scores = halves.score("teacher", teacher) | halves.score("student", student)
    return scores | {"explained": student.fidelity.explained}


def size_of(dataset):
    if dataset.within_paper_limits:
        return "small"
    return "long" if len(dataset.labels) >= LONG_ROWS and dataset.classes <= 10 else None


def main(folder, size):
    rows = {}
    for dataset in read_folder(Path(folder)):
        if size_of(dataset) == size:
            halves = Halves(dataset)
            teacher = pfnrt.TabPFNClassifier().fit(halves.X, halves.y)
            rows[dataset.name] = score_student(halves, teacher)
            if size == "long":
                peer = catboost(dataset, -1).fit(halves.X, halves.y)
                rows[dataset.name] |= halves.score("CatBoost", peer)
    table = pd.DataFrame.from_dict(rows, orient="index")
    table["lost AUC"] = table["teacher AUC"] - table["student AUC"]
    table.loc["mean"] = table.mean()
    print(table.round(4).to_string())


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Column")
    main(*sys.argv[1:])
