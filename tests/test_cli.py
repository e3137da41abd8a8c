import csv
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine

import pfnrt
from pfnrt import TabPFNClassifier, load
from pfnrt.files import tables
from tests.support.c_api import answer_in_c
from tests.support.tables import assert_same, customers


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = customers()
    X[:100].assign(churn=y[:100]).to_csv("train.csv", index=False)
    X[100:].to_csv("test.csv", index=False)
    return X[:100], y[:100], X[100:]


PREDICT = ("predict", "train.csv", "test.csv", "--target", "churn")


@pytest.mark.parametrize("engine", ["auto", "onnxruntime"])
def test_wine_is_classified(run, tmp_path, engine):
    wine = load_wine(as_frame=True).frame
    wine[::2].to_csv(train := tmp_path / "train.csv", index=False)
    wine[1::2].to_csv(test := tmp_path / "test.csv", index=False)
    result = run("predict", train, test, "--target", "target", "--engine", engine).table()
    assert list(result.columns) == ["prediction", "0", "1", "2"]
    assert run("fit", train, "-t", "target", "--engine", engine, "-o", tmp_path / "a.pfn").code == 0
    assert load(tmp_path / "a.pfn").engine == engine
    assert list(result.prediction) == list(result[["0", "1", "2"]].idxmax(axis=1))
    assert (result.prediction.astype(int) == wine.target[1::2].to_numpy()).mean() > 0.93


def test_the_command_line_equals_python_and_fitted_files_serve_both(run, files, monkeypatch):
    X, y, X_test = files
    fitted = TabPFNClassifier().fit(X, y)
    fitted.save("python.pfn")
    assert run("fit", "train.csv", "--target", "churn", "-o", "cli.pfn").code == 0
    expected = fitted.predict_proba(X_test)
    assert_same(load("cli.pfn").predict_proba(X_test), expected)
    monkeypatch.setattr(tables, "CHUNK_CELLS", 33)
    answers, chunks = pfnrt.Predictor.answers, []

    def counted(self, frame, levels):
        chunks.append(frame.shape[0])
        return answers(self, frame, levels)

    monkeypatch.setattr(pfnrt.Predictor, "answers", counted)
    for arguments in (
        PREDICT,
        ("predict", "cli.pfn", "test.csv"),
        ("predict", "python.pfn", "test.csv"),
    ):
        assert_same(run(*arguments).table()[["leaves", "stays"]], expected)
    assert sum(chunks) == 3 * len(X_test) > 3 * max(chunks)


def test_test_columns_are_matched_by_name_and_kept_cells_are_copied(run, files):
    expected = run(*PREDICT).table()
    ids = [f"{i:04}" for i in range(60)]
    files[2].iloc[:, ::-1].assign(ref=ids, churn="x").to_csv("test.csv", index=False)
    outcome = run(*PREDICT, "--keep", "ref")
    assert [line[:4] for line in outcome.out.splitlines()[1:]] == ids
    assert outcome.table().drop(columns="ref").equals(expected)


def test_no_test_rows_give_only_the_header(run, files):
    files[2][:0].to_csv("test.csv", index=False)
    assert run(*PREDICT).out == "prediction,leaves,stays\n"


def test_labels_come_back_as_typed_unless_a_spreadsheet_would_run_them(run, files):
    labels = ["+", "-1", "007", "1.50", "=1+1", "@SUM(A1)", "None", "a,b"]
    X = files[0].assign(visits=np.arange(100) % 8 * 50)
    X.assign(churn=np.array(labels)[X.visits // 50]).to_csv("train.csv", index=False)
    X.assign(note="-2+3").to_csv("test.csv", index=False)
    header, *rows = csv.reader(io.StringIO(run(*PREDICT, "--keep", "note").out))
    shown = ["+", "-1", "007", "1.50", "'=1+1", "'@SUM(A1)", "None", "a,b"]
    assert header == ["note", "prediction", *shown]
    assert [row[:2] for row in rows[:8]] == [["'-2+3", label] for label in shown]


def test_a_test_file_is_read_with_the_training_types(run, files):
    X, y, X_test = files
    codes = {"basic": "007", "plus": "07", "pro": "7", "équipe": "A7"}
    X.assign(plan=X.plan.map(codes), churn=y).to_csv("train.csv", index=False)
    X_test.assign(plan=X_test.plan.map(codes)).to_csv("test.csv", index=False)
    whole, digits = run(*PREDICT).table(), (X_test.plan != "équipe").to_numpy()
    X_test.assign(plan=X_test.plan.map(codes))[digits].to_csv("test.csv", index=False)
    assert_same(run(*PREDICT).table().stays, whole.stays[digits])


def test_a_left_out_column_is_reported_and_not_needed(run, files):
    X, y, _ = files
    X.assign(churn=y, id=range(100)).to_csv("train.csv", index=False)
    outcome = run(*PREDICT)
    assert "Note: Column 'id' is left out" in outcome.err
    assert len(outcome.table()) == 60


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("predict", "none.csv", "test.csv", "--target", "churn"), ["none.csv", "No such file"]),
        (("predict", "train.csv", "none.csv", "--target", "churn"), ["none.csv", "No such file"]),
        (("predict", "train.csv", "test.csv", "--target", "chum"), ["'chum'", "churn"]),
        (("predict", "train.csv", "test.csv"), ["--target"]),
        (("predict", "train.csv", "test.csv", "--target", "spend"), ["no 'spend'", "line"]),
        ((*PREDICT, "--keep", "ref"), ["test.csv", "'ref'"]),
        ((*PREDICT, "--categorical", "visit"), ["'visit'", "Did you mean 'visits'"]),
        ((*PREDICT, "--quantiles", "0.5"), ["--task regression"]),
        ((*PREDICT, "--task", "ranking"), ["classification or regression"]),
        ((*PREDICT, "--weight", "plan"), ["'plan'", "finite number"]),
        ((*PREDICT, "--model", "."), ["weights.bin"]),
        ((*PREDICT, "-o", "train.csv"), ["also an input"]),
        ((*PREDICT, "-o", "no/out.csv"), ["no folder"]),
        (("train", "-o", "model"), ["--minutes"]),
        (("train", "-o", "model", "--steps", "1", "--prior", "skew"), ["scm"]),
    ],
)
def test_bad_arguments_get_one_message(run, files, arguments, words):
    assert run(*arguments).fails_with(*words)


@pytest.mark.parametrize(
    ("labels", "word"), [("a", "one class"), (np.linspace(0, 1, 100), "continuous")]
)
def test_a_target_without_classes_is_refused(run, files, labels, word):
    files[0].assign(churn=labels).to_csv("train.csv", index=False)
    assert run(*PREDICT).fails_with(word)


def test_a_late_error_leaves_no_partial_output(run, files, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "CHUNK_CELLS", 33)
    with (tmp_path / "test.csv").open("a") as file:
        file.write("lots,pro,3,2021-01-01,True\n")
    (tmp_path / "out.csv").write_text("earlier")
    assert run(*PREDICT).fails_with("'spend'", "'lots'")
    assert run(*PREDICT, "-o", "out.csv").fails_with("'spend'", "'lots'")
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 3


def test_the_real_process_prints_no_traceback(files, tmp_path):
    (tmp_path / "bad.pfn").write_bytes(b"PFNRT-F\n")
    command = [sys.executable, "-m", "pfnrt", "predict", "bad.pfn", "test.csv"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr == "Error: bad.pfn: The fitted file is cut short: it has only 8 bytes\n"


def test_a_missing_test_column_is_reported_before_the_fit(run, files, monkeypatch):
    monkeypatch.setattr(TabPFNClassifier, "fit", lambda *_, **__: pytest.fail("It fitted"))
    files[2].drop(columns="plan").to_csv("test.csv", index=False)
    assert run(*PREDICT).fails_with("test.csv", "'plan'")


def test_parquet_output_keeps_types(run, files):
    X, y, X_test = files
    X.assign(churn=(y == "leaves") * 7).to_parquet("train.parquet")
    X_test.assign(ref="=007").to_parquet("test.parquet", index=False)
    command = ("predict", "train.parquet", "test.parquet", "-t", "churn")
    assert run(*command, "--keep", "ref", "--keep", "joined", "-o", "out.parquet").code == 0
    written, fitted = pd.read_parquet("out.parquet"), TabPFNClassifier().fit(X, (y == "leaves") * 7)
    assert list(written.columns) == ["ref", "joined", "prediction", "0", "7"]
    assert (set(written.ref), list(written.joined)) == ({"=007"}, list(X_test.joined))
    assert list(written.prediction) == list(fitted.predict(X_test))
    assert_same(written[["0", "7"]], fitted.predict_proba(X_test))


def test_unseen_categories_are_counted_or_refused(run, files):
    files[2].assign(plan=["gold", "PRO", "tin"] * 20).to_csv("test.csv", index=False)
    assert "Column 'plan' has 40 cells that are none of its training" in run(*PREDICT).err
    assert "plan" not in run(*PREDICT, "--on-unseen", "ignore").err
    assert run(*PREDICT, "--on-unseen", "error").fails_with("'plan'", "'gold'")


def test_a_regression_with_quantiles_equals_python_and_c(run, files, tmp_path):
    X, y, X_test = files
    amounts = (100 * X.visits + 400 * (y == "leaves") + 0.25 * np.arange(100)).round(2)
    X.assign(owed=[f"${amount:,.2f}" for amount in amounts]).to_csv("train.csv", index=False)
    assert run("fit", "train.csv", "-t", "owed", "-o", "a.pfn").fails_with("--task regression")
    assert run("fit", "train.csv", "-t", "owed", "--task", "regression", "-o", "a.pfn").code == 0
    found = run("predict", "a.pfn", "test.csv", "--quantiles", "0.05,0.95").table().astype(float)
    assert list(found.columns) == ["prediction", "q0.05", "q0.95"]
    fitted = pfnrt.TabPFNRegressor().fit(X, amounts)
    assert_same(found.prediction, fitted.predict(X_test), 0.01)
    assert_same(found[["q0.05", "q0.95"]], fitted.predict_quantiles(X_test, [0.05, 0.95]), 0.01)
    _, *cells = csv.reader((tmp_path / "test.csv").read_text("utf-8").splitlines())
    assert_same(answer_in_c(tmp_path / "a.pfn", cells, [0.05, 0.95]), found, 0.01)


@pytest.mark.parametrize("cell", ["", "inf", "lots"])
def test_a_bad_amount_names_its_line(run, files, cell):
    amounts = [*map(str, range(7)), cell, *map(str, range(92))]
    files[0].assign(churn=amounts).to_csv("train.csv", index=False)
    assert run(*PREDICT, "--task", "regression").fails_with("line 9", "'churn'")


def test_a_weight_column_is_a_weight_and_no_feature(run, files):
    X, y, X_test = files
    weights = np.where(y == "leaves", 4.0, 1.0)
    X.assign(churn=y, w=weights).to_csv("train.csv", index=False)
    expected = TabPFNClassifier().fit(X, y, sample_weight=weights).predict_proba(X_test)
    assert_same(run(*PREDICT, "--weight", "w").table()[["leaves", "stays"]], expected)


def test_an_exposure_column_scales_the_answers_and_is_no_feature(run, files, monkeypatch):
    X, _, X_test = files
    years = np.linspace(0.1, 2, len(X))
    claims = np.random.default_rng(0).poisson(3 * years)
    X.assign(churn=claims, years=years).to_csv("train.csv", index=False)
    fitted = pfnrt.TabPFNRegressor().fit(X, claims, exposure=years)
    options = ["--task", "regression", "--exposure", "years"]
    assert run(*PREDICT, *options).fails_with("test.csv", "'years'")
    assert run(*PREDICT, *options[2:]).fails_with("--task regression")
    run("fit", "train.csv", "-t", "churn", *options, "-o", "a.pfn")
    rates = run("predict", "a.pfn", "test.csv")
    assert "one unit of exposure" in rates.err
    assert_same(rates.table().prediction.astype(float), fitted.predict(X_test), 1e-3)

    monkeypatch.setattr("pfnrt.files.tables.CHUNK_CELLS", 40)
    years = np.arange(len(X_test)) / 4
    X_test.assign(years=years).to_csv("test.csv", index=False)
    upper = fitted.predict_quantiles(X_test, 0.9, exposure=years)
    for command in (PREDICT, ("predict", "a.pfn", "test.csv")):
        found = run(*command, *options, "--quantiles", "0.9").table().astype(float)
        assert_same(found, np.c_[fitted.predict(X_test, exposure=years), upper], 1e-2)
    years[17] = -1
    X_test.assign(years=years).to_csv("test.csv", index=False)
    assert run("predict", "a.pfn", "test.csv", *options).fails_with("line 19", "negative exposure")


def test_the_version(run):
    assert run("--version").out == f"pfnrt {pfnrt.__version__}\n"


def test_info_describes_a_fitted_file(run, files):
    X, y, _ = files
    X.assign(churn=y, id=range(100)).to_csv("train.csv", index=False)
    run("fit", "train.csv", "-t", "churn", "--model", "compact", "-o", "a.pfn")
    lines = {line[:21].strip(): line[21:] for line in run("info", "a.pfn").out.splitlines()}
    assert lines["classes"] == "leaves, stays"
    assert "head-start" in lines["model"]
    assert lines["plan"] == "one of 4 categories: basic, plus, pro, équipe"
    assert (lines["joined"], lines["id"]) == ("a date", "left out: it looks like an id")


def test_info_lists_the_engines(run):
    lines = {line[:21].strip(): line[21:] for line in run("info").out.splitlines()}
    assert lines["native on cpu"] == lines["onnxruntime on cpu"] == "usable"
    assert lines["triton on cuda"] == "usable" or "'gpu' extra" in lines["triton on cuda"]
