"""The default classifier against default CatBoost, on a mixed frame with gaps."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import pandas as pd
import pytest
from catboost import CatBoostClassifier

from bench.workloads import loans
from pfnrt import Predictor, TabPFNClassifier

SHORT, LONG, BATCH = 1000, 20_000, 10_000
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
FRAMES = {"CatBoost": X.fillna(dict.fromkeys(TEXT, "")), "pfnrt": X}


@cache
def fitted(name, rows):
    if name == "CatBoost":
        classifier = CatBoostClassifier(cat_features=TEXT, verbose=0, allow_writing_files=False)
    else:
        classifier = TabPFNClassifier(on_unseen="ignore")
    return classifier.fit(FRAMES[name][:rows], y[:rows])


def plain_row(name):
    """The quickest form that each takes."""
    record = FRAMES[name][-1:].to_dict("records")[0]
    return list(record.values()) if name == "CatBoost" else record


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


@pytest.mark.parametrize("name", ["CatBoost", "pfnrt"])
def test_batch(measure, name):
    classifier, rows = fitted(name, SHORT), FRAMES[name][-BATCH:]
    group = f"{TABLE}, {SHORT:,} rows: a batch of {BATCH:,}"
    measure(group, name, lambda: classifier.predict_proba(rows), 10)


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
