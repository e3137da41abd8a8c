"""Scores the default model and its student on each table of a folder.

python -m bench.compiled_quality FOLDER small|long|regression [STEP]

With a STEP, it takes only every so many tables.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import pfnrt
from pfnrt.analysis.metrics import measure
from pfnrt_train.evaluation.datasets import read_folder
from tests.support.students import exact_shapley

LONG_ROWS = 8000
MOST_EXPLAINED_COLUMNS, EXPLAINED_ROWS = 10, 100


def score_classifiers(dataset, models, training, test):
    seen, scores = np.unique(dataset.labels[training]), {}
    for name, model in models.items():
        probabilities = np.zeros((len(test), dataset.classes))
        probabilities[:, seen] = model.answers(dataset.features.iloc[test])
        found = measure(dataset.labels[test], probabilities)
        scores |= {f"{name} AUC": found["auc"], f"{name} log loss": found["log_loss"]}
    return scores | {"lost AUC": scores["teacher AUC"] - scores["student AUC"]}


def score_regressors(dataset, models, training, test):
    X, y, means, scores = dataset.features, dataset.targets, {}, {}
    for name, model in models.items():
        means[name], low, high = model.answers(X.iloc[test], [0.05, 0.95]).T
        scores[f"{name} cover"] = np.mean((low <= y[test]) & (y[test] <= high))
    taught, learnt = means.values()
    return scores | {
        "training total": models["student"].answers(X.iloc[training]).sum() / y[training].sum(),
        "new total": learnt.sum() / taught.sum(),
        "RMSE ratio": np.linalg.norm(learnt - y[test]) / np.linalg.norm(taught - y[test]),
        "new explained": 1 - np.mean((learnt - taught) ** 2) / taught.var(),
    }


def leading_reason_agreement(student, rows):
    if len(student.columns) > MOST_EXPLAINED_COLUMNS:
        return np.nan
    answer = 0 if student.is_regression else student.decision.positive
    exact = [exact_shapley(student, row, answer) for row in student.features(rows)]
    return np.mean(np.abs(student.reasons(rows)).argmax(axis=1) == np.abs(exact).argmax(axis=1))


def score_student(dataset, is_regression):
    training, test = dataset.split(0)
    estimator = pfnrt.TabPFNRegressor() if is_regression else pfnrt.TabPFNClassifier()
    targets = dataset.targets if is_regression else dataset.labels
    teacher = estimator.fit(dataset.features.iloc[training], targets[training]).predictor_
    student = pfnrt.compile(teacher)
    score = score_regressors if is_regression else score_classifiers
    explained_rows = dataset.features.iloc[test[:EXPLAINED_ROWS]]
    return score(dataset, {"teacher": teacher, "student": student}, training, test) | {
        "explained": student.fidelity.explained,
        "problems": len(student.fidelity.problems),
        "leading reason": leading_reason_agreement(student, explained_rows),
    }


def size_of(dataset):
    if dataset.within_paper_limits:
        return "small"
    return "long" if len(dataset.labels) >= LONG_ROWS and dataset.classes <= 10 else None


def main(folder, kind, step=1):
    is_regression = kind == "regression"
    chosen = [d for d in read_folder(Path(folder)) if is_regression or size_of(d) == kind]
    rows = {d.name: score_student(d, is_regression) for d in chosen[:: int(step)]}
    table = pd.DataFrame.from_dict(rows, orient="index")
    print(pd.concat([table, table.agg(["mean", "min", "max"])]).round(4).to_string())


if __name__ == "__main__":
    for message in ("Column", "The student", "The target"):
        warnings.filterwarnings("ignore", message)
    main(*sys.argv[1:])
