"""What true monotone constraints cost a student in ROC AUC.

python -m bench.monotone_cost
"""

import warnings

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import pfnrt
from bench.workloads import loans

TRAINING_ROWS, TEST_ROWS, COLUMNS = (1000, 4000), 20_000, 8
LOAN_DIRECTIONS = {"age": -1, "income": -1, "amount": 1, "rate": 1, "late_payments": 1}
# Logits that rise with the first two columns and fall with the third.
DIRECTIONS = {0: 1, 1: 1, 2: -1}
TRUTHS = {
    "steps": lambda a, b, c, d: 2.0 * (a > 0) + np.floor(b) - 2.0 * (c > 0.5) + np.sin(2 * d),
    "weakest link": lambda a, b, c, d: 3 * np.minimum(a, -c) + 2 * np.maximum(b, 0) + d**2,
    "interactions": lambda a, b, c, d: 2 * a * (d > 0) + np.exp(b / 2 - c / 2) - 1,
    "rare class": lambda a, b, c, d: a + 2 * np.tanh(b) - c * np.abs(d) - 4.5,
}


def tables(rows):
    X, y = loans(rows)
    yield "loans", X, y == "default", LOAN_DIRECTIONS
    for seed, (name, truth) in enumerate(TRUTHS.items()):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(rows, COLUMNS))
        yield name, X, truth(*X.T[:4]) + rng.logistic(size=rows) > 0, DIRECTIONS


def main():
    found = {}
    for rows in TRAINING_ROWS:
        for name, X, y, directions in tables(rows + TEST_ROWS):
            teacher = pfnrt.TabPFNClassifier().fit(X[:rows], y[:rows])
            models = {
                "teacher": teacher.predictor_,
                "free": pfnrt.compile(teacher),
                "monotone": pfnrt.compile(teacher, monotone=directions),
            }
            found[name, rows] = {
                kind: roc_auc_score(y[rows:], model.answers(X[rows:])[:, 1])
                for kind, model in models.items()
            }
    table = pd.DataFrame.from_dict(found, orient="index")
    table["cost"] = table["free"] - table["monotone"]
    print(table.round(4).to_string(), f"Mean cost: {table['cost'].mean():.4f}", sep="\n")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The student")
    main()
