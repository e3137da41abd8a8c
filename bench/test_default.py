"""The default classifier against default CatBoost, on a mixed frame with gaps."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier

from bench.workloads import loans
from pfnrt import Predictor, TabPFNClassifier

SHORT, LONG, BATCH = 1000, 20_000, 10_000
ATTENDED_ROWS, KERNEL_REGRESSIONS = 256, 4
LIMITS = {}
FIRST_ANSWER = {
    "CatBoost": "import catboost\ncatboost.CatBoostClassifier().load_model({!r}).predict_proba({})",
    "pfnrt": "import pfnrt\npfnrt.Predictor({!r}).predict_proba({})",
}


def census_or_loans():
    path = Path(os.environ.get("PFNRT_TABLES", ""), "adult.csv.gz")
    if not path.exists():
        return "Synthetic loans", *loans(LONG + BATCH)
    frame = pd.read_csv(path).sample(LONG + BATCH, random_state=0)
    return "Adult", frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy()


TABLE, X, y = census_or_loans()
TEXT = list(X.select_dtypes(exclude=["number", "bool"]))
# CatBoost takes no gap in a category. They are filled before its clock starts.
FRAMES = {"CatBoost": X.fillna(dict.fromkeys(TEXT, "")), "pfnrt": X, "compact": X}


@cache
def fitted(name, rows):
    if name == "CatBoost":
        classifier = CatBoostClassifier(cat_features=TEXT, verbose=0, allow_writing_files=False)
    else:
        model = "compact" if name == "compact" else "tandem"
        classifier = TabPFNClassifier(model, on_unseen="ignore")
    return classifier.fit(FRAMES[name][:rows], y[:rows])


def plain_row(name):
    """The quickest form that each takes."""
    record = FRAMES[name][-1:].to_dict("records")[0]
    return list(record.values()) if name == "CatBoost" else record


def flops_a_row(classifier):
    """Of the network and the kernel regressions. Trees and the reading of cells count nothing."""
    sizes = classifier.predictor_.stored.context.model.sizes
    width, hidden = sizes["width"], sizes["hidden"]
    layer = 2 * width * (width + hidden + ATTENDED_ROWS)
    ends = width * sizes["inputs"] + hidden * (width + sizes["outputs"])
    indicators = sum((X[:SHORT][name].value_counts() > 1).sum() for name in TEXT)
    features = X.shape[1] - len(TEXT) + indicators
    return 2 * (sizes["layers"] * layer + ends + KERNEL_REGRESSIONS * SHORT * features)


@pytest.mark.parametrize("name", ["CatBoost", "pfnrt"])
@pytest.mark.parametrize("rows", [SHORT, LONG])
def test_fit(measure, name, rows):
    TabPFNClassifier().fit(X[:100], y[:100])  # the first fit imports LightGBM
    measure(f"{TABLE}, {rows:,} rows: fit", name, lambda: fitted(name, rows), 1, warm=False)


@pytest.mark.parametrize("name", ["CatBoost", "pfnrt"])
def test_one_pandas_row(measure, name):
    classifier, row = fitted(name, SHORT), FRAMES[name][-1:]
    group = f"{TABLE}, {SHORT:,} rows: one pandas row"
    measure(group, name, lambda: classifier.predict_proba(row), 1000)


@pytest.mark.parametrize(
    ("name", "label"), [("CatBoost", "CatBoost, a list"), ("pfnrt", "Predictor, a dict")]
)
def test_one_record(measure, name, label):
    model, row = fitted(name, SHORT), plain_row(name)
    if name == "pfnrt":
        model = Predictor(model.predictor_.stored, on_unseen="ignore")
    measure(f"{TABLE}, {SHORT:,} rows: one record", label, lambda: model.predict_proba(row), 2000)


def test_matrix_rate(measure, benchmark):
    matrix = np.ones((2048, 2048), np.float32)

    def note(_):
        LIMITS["matrix rate"] = 2 * len(matrix) ** 3 / benchmark.stats.stats.min
        return f"at best {LIMITS['matrix rate'] / 1e9:.0f} GFLOP/s"

    measure("Matrix rate", "NumPy, float32", lambda: matrix @ matrix, 8, note=note)


@pytest.mark.parametrize("name", ["compact", "CatBoost", "pfnrt"])
def test_batch(measure, name):
    classifier, rows = fitted(name, SHORT), FRAMES[name][-BATCH:]

    def note(seconds):
        if name != "pfnrt" or not LIMITS or not classifier.shares_["network"]:
            return ""
        rate = BATCH * flops_a_row(classifier) / seconds
        return f"{rate / 1e9:.0f} GFLOP/s, {rate / LIMITS['matrix rate']:.0%} of the matrix rate"

    label = 'pfnrt, model="compact"' if name == "compact" else name
    group = f"{TABLE}, {SHORT:,} rows: a batch of {BATCH:,}"
    measure(group, label, lambda: classifier.predict_proba(rows), 3, note=note)


@pytest.mark.parametrize("name", ["CatBoost", "pfnrt"])
def test_first_answer_of_a_new_process(measure, name, tmp_path):
    classifier, path = fitted(name, LONG), str(tmp_path / "fit")
    (classifier.save_model if name == "CatBoost" else classifier.save)(path)
    script = FIRST_ANSWER[name].format(path, plain_row(name))
    script = f"import sys\nfrom math import nan\n{script}\nprint('sklearn' in sys.modules)"
    printed = []

    def run():
        printed.append(subprocess.check_output([sys.executable, "-c", script], text=True).strip())

    measure(f"{TABLE}, {LONG:,} rows: a new process's first answer", name, run, 3)
    assert name == "CatBoost" or set(printed) == {"False"}
