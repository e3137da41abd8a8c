"""All that works with our other models works with TabPFN-3.5, and its licence goes along."""

import ctypes
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from sklearn.linear_model import LogisticRegression

import pfnrt
from pfnrt import Predictor, TabPFNClassifier, TabPFNRegressor
from pfnrt.compat import tabpfn9 as compat
from pfnrt.models.finding import model_folder
from tests.support import tabpfn9
from tests.support.c_api import answer_in_c
from tests.support.tables import assert_same, blobs, customers

pytestmark = pytest.mark.usefixtures("small_tabpfn")
TABLE, LABELS = customers(140)
TABLE = TABLE.assign(
    change=np.resize([0.0, 0.1, -0.7, 2.5, 1e-3], 140), half=np.resize([0.1, 0.3], 140)
)
X, y, X_test = TABLE[:120], LABELS[:120], TABLE[120:]
AMOUNTS = (3.0 * X.visits + 10 * X.active).to_numpy()
TERMS = "non-commercial"


@pytest.fixture
def classifier():
    return TabPFNClassifier("tabpfn-3.5", 2, "cpu").fit(X, y)


@pytest.fixture
def regressor():
    return TabPFNRegressor("tabpfn-3.5-fast", 2, "cpu").fit(X, AMOUNTS)


def as_text(frame):
    return [[None if cell != cell else str(cell) for cell in row] for row in frame.to_numpy()]


@pytest.mark.parametrize("weights", ["included", "linked"])
def test_a_saved_fit_answers_the_same(classifier, regressor, tmp_path, weights):
    path = tmp_path / "fit.pfn"
    for fitted, method in ((classifier, "predict_proba"), (regressor, "predict")):
        fitted.save(path, weights=weights)
        served = Predictor(path, device="cpu")
        for twin in (served, pfnrt.load(path), pickle.loads(pickle.dumps(fitted))):
            assert_same(getattr(twin, method)(X_test), getattr(fitted, method)(X_test), 0)
        assert TERMS in served.info["licence"]


def test_a_row_has_one_answer_however_it_comes(classifier, run, tmp_path):
    """The fingerprint of a row sees every bit."""
    expected, served = classifier.predict_proba(X_test), classifier.predictor_
    assert np.ptp(expected) > 0.01
    negative_zeros = X_test.assign(change=X_test.change.where(X_test.change != 0, -0.0))
    negative_nans = X_test.assign(spend=np.where(X_test.spend.isna(), -np.nan, X_test.spend))
    narrow = X_test.astype(dict.fromkeys(["spend", "change", "half"], np.float32))
    classifier.save(tmp_path / "fit.pfn")
    for rows in (X_test, negative_zeros, negative_nans, narrow):
        assert_same(served.predict_proba(rows), expected)
        assert_same([served.predict_proba(row)[0] for row in rows.to_dict("records")], expected)
        assert_same(answer_in_c(tmp_path / "fit.pfn", as_text(rows)), expected)
        rows.to_csv(tmp_path / "rows.csv", index=False)
        printed = run("predict", tmp_path / "fit.pfn", tmp_path / "rows.csv").table()
        assert_same(printed.iloc[:, -2:], expected)


def test_c_gives_quantiles_but_leaves_fitting_to_python(regressor, tmp_path):
    regressor.save(tmp_path / "fit.pfn")
    found = answer_in_c(tmp_path / "fit.pfn", as_text(X_test), [1e-5, 0.9])
    assert_same(
        found, np.c_[regressor.predict(X_test), regressor.predict_quantiles(X_test, [1e-5, 0.9])]
    )

    c, model, fitted = ctypes.CDLL(pfnrt.get_library()), ctypes.c_void_p(), ctypes.c_void_p()
    c.pfnrt_last_error.restype = ctypes.c_char_p
    assert c.pfnrt_model_load(bytes(model_folder("tabpfn-3.5")), ctypes.byref(model)) == 0
    table, labels, two = np.eye(2), np.arange(2, dtype=np.int32), ctypes.c_size_t(2)
    assert c.pfnrt_fit(
        model, table.ctypes, two, two, labels.ctypes, None, None, ctypes.byref(fitted)
    )
    assert b"fitted from Python" in c.pfnrt_last_error()
    c.pfnrt_model_free(model)


def test_the_command_line_fits_and_describes(run, classifier, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X.assign(outcome=y).to_csv("train.csv", index=False)
    fitting = ("--model", "tabpfn-3.5", "--n-estimators", 2, "--device", "cpu")
    assert run("fit", "train.csv", "--target", "outcome", *fitting, "-o", "fit.pfn").code == 0
    assert_same(Predictor("fit.pfn").predict_proba(X_test), classifier.predict_proba(X_test))
    assert TERMS in run("info", "fit.pfn").out


def test_evaluate_and_explain(classifier, regressor):
    assert 0 < pfnrt.evaluate(classifier, X, y, folds=2).scores["auc"] < 1
    assert np.isfinite(pfnrt.evaluate(regressor, X, AMOUNTS, folds=2).scores["rmse"])
    reasons = pfnrt.explain(classifier, X_test[:5], rows=[0], background_rows=2)
    totals = reasons.shapley_values.sum(1) + reasons.baseline
    assert_same(totals, classifier.predict_proba(X_test[:1]), 1e-4)


def test_a_training_rows_vector_comes_from_a_fit_without_it(classifier, regressor):
    for fitted in (classifier, regressor):
        seen = fitted.predictor_.vectors_for(fitted.predictor_.features(TABLE[118:122]))
        vectors = fitted.embed(TABLE[118:122])
        assert_same(vectors[2:], seen[2:])
        assert 1e-3 < np.abs(vectors[:2] - seen[:2]).max(axis=1).min() < np.inf


def test_exposures_scale_the_answers():
    years = np.resize([0.5, 1.0, 2.0], len(X))
    fitted = TabPFNRegressor("tabpfn-3.5", 2).fit(X, AMOUNTS * years, exposure=years)
    assert_same(fitted.predict(X_test, exposure=3), 3 * fitted.predict(X_test))
    short, long = (fitted.predict_quantiles(X_test, [0.1, 0.9], exposure=t) / t for t in (1, 4))
    assert_same(np.diff(short), 2 * np.diff(long))


def test_a_table_of_constants_gives_the_targets_distribution():
    fitted = TabPFNRegressor("tabpfn-3.5").fit(np.ones((101, 2)), np.arange(101.0))
    assert_same(fitted.predict(np.ones((1, 2))), 50)
    assert_same(fitted.predict_quantiles(np.ones((1, 2)), [0.2, 0.9]), [[20, 90]], 0.5)
    assert TERMS in fitted.predictor_.info["licence"]


@pytest.mark.filterwarnings("ignore:.*(student|compiled)")
def test_a_compiled_model_follows_its_teacher_and_keeps_the_licence(tmp_path):
    """With no fingerprint, since a random network takes that for a feature like any other."""
    features, labels, others, _ = blobs(40, features=2)
    arguments = {"n_estimators": 2, "inference_config": {"FINGERPRINT_FEATURE": False}}
    for kind, method in (("Classifier", "predict_proba"), ("Regressor", "predict")):
        teacher = getattr(compat, f"TabPFN{kind}")(**arguments).fit(features, labels)
        fast = pfnrt.compile(teacher, time_budget=1, max_rows=2000)
        expected, found = (getattr(each, method)(others) for each in (teacher, fast))
        assert np.mean((found - expected) ** 2) < 0.3 * expected.var(axis=0).mean()
        fast.save(tmp_path / "fast.pfn")
        assert TERMS in Predictor(tmp_path / "fast.pfn").info["licence"]
        fast.to_onnx(tmp_path / "fast.onnx")
        metadata = onnx.load(tmp_path / "fast.onnx").metadata_props
        assert TERMS in {entry.key: entry.value for entry in metadata}["licence"]
    assert (np.diff(fast.predict_quantiles(others, [0.1, 0.9])) > 0).all()


def test_every_other_fit_has_a_licence(small_tabicl):
    features, labels, *_ = blobs(30, features=2)
    for model, terms in (("tandem", "Apache"), ("compact", "Apache"), ("tabicl-v2", "BSD")):
        assert terms in TabPFNClassifier(model).fit(features, labels).predictor_.info["licence"]
    foreign = pfnrt.compile(LogisticRegression().fit(features, labels), features, time_budget=0.1)
    assert "LogisticRegression, whose own terms" in foreign.info["licence"]
    for path in (Path(__file__).parent / "fixtures").glob("v*/*.pfn"):
        licence = Predictor(path).info["licence"]
        known = {"default": "Apache", "tabicl": "BSD", "tabpfn35": "non-commercial"}
        terms = known.get(path.name.partition("-")[0])
        assert terms in licence if terms else "Apache" in licence or "own terms" in licence, path


def test_the_files_own_settings_are_checked(tmp_path):
    path = tabpfn9.write_checkpoint(tmp_path / "text.safetensors", TRANSFORM_TEXT=True)
    with pytest.raises(ValueError, match="TRANSFORM_TEXT=True, which is not supported"):
        TabPFNClassifier(path).fit(X, y)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have other caches")
def test_a_missing_file_says_how_its_owner_gets_it(tmp_path, monkeypatch):
    monkeypatch.delenv("TABPFN_MODEL_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(
        ValueError, match=r"tabpfn/tabpfn-v3\.5-fast-20260909.*accept their licence"
    ):
        TabPFNClassifier("tabpfn-3.5-fast").fit(X, y)


def test_neither_the_first_use_nor_a_fit_needs_torch(tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("raise SystemExit('torch was imported')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("PFNRT_CACHE", str(tmp_path))
    program = (
        "from pfnrt.compat.tabpfn9 import TabPFNRegressor as R;"
        "print(R(device='cpu').fit([[0], [1], [2]], [0, 1, 5]).predict([[1]]).tolist())"
    )
    printed = subprocess.run([sys.executable, "-c", program], stdout=subprocess.PIPE, check=True)
    expected = compat.TabPFNRegressor(device="cpu").fit([[0], [1], [2]], [0, 1, 5]).predict([[1]])
    assert_same(json.loads(printed.stdout), expected)
