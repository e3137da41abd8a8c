"""`pfnrt predict` on CSV files of the loan book. It writes its answers, and its peers do not."""

import subprocess
import sys

import pandas as pd
import pytest
from catboost import CatBoostClassifier

import pfnrt
from bench.workloads import loans
from pfnrt.cli import main

BLOCK_ROWS = 100_000
CATEGORIES = ["purpose", "home", "job", "region"]
PEER = """
import catboost, pandas
frame = pandas.read_csv({table!r}, dtype=dict.fromkeys({categories}, "category"))
frame["job"] = frame["job"].cat.add_categories("").fillna("")
catboost.CatBoostClassifier().load_model({model!r}).predict_proba(frame)
"""


def write_loans(path, blocks):
    header, rows = loans(BLOCK_ROWS, seed=1)[0].to_csv(index=False).split("\n", 1)
    path.write_text(f"{header}\n{rows * blocks}")
    return str(path)


@pytest.fixture(scope="module")
def million(tmp_path_factory):
    """The peer's script, and our arguments."""
    folder, (X, y) = tmp_path_factory.mktemp("million"), loans(1000)
    table, model = write_loans(folder / "loans.csv", 10), str(folder / "catboost")
    peer = CatBoostClassifier(cat_features=CATEGORIES, verbose=0, allow_writing_files=False)
    peer.fit(X.fillna({"job": ""}), y).save_model(model)
    pfnrt.compile(pfnrt.TabPFNClassifier().fit(X, y)).save(folder / "fast.pfn")
    arguments = ["predict", str(folder / "fast.pfn"), table, "-o", str(folder / "out.csv")]
    return PEER.format(table=table, categories=CATEGORIES, model=model), arguments


@pytest.mark.parametrize("name", ["pandas and CatBoost", "pfnrt predict, compiled"])
def test_a_million_rows(measure, million, name):
    script, arguments = million
    command = ["-c", script] if "CatBoost" in name else ["-m", "pfnrt", *arguments]
    group = "A CSV file of 1,000,000 rows: a whole process"
    measure(group, name, lambda: subprocess.run([sys.executable, *command], check=True), 3)


@pytest.mark.parametrize("name", ["a frame in memory", "pfnrt predict"])
def test_a_file_against_a_frame(measure, tmp_path, monkeypatch, name):
    table, model = write_loans(tmp_path / "loans.csv", 3), str(tmp_path / "fit.pfn")
    pfnrt.TabPFNClassifier().fit(*loans(500)).save(model)
    predictor, frame = pfnrt.Predictor(model), pd.read_csv(table)
    monkeypatch.setattr(
        sys, "argv", ["pfnrt", "predict", model, table, "-o", f"{tmp_path}/out.csv"]
    )

    def score():
        if name == "pfnrt predict":
            with pytest.raises(SystemExit, match="0"):
                main()
        else:
            predictor.predict_proba(frame)

    measure("300,000 rows through the network", name, score, 2, warm=False)
