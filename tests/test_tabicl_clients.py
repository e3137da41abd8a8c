"""All that works with our other models works with TabICLv2's network."""

import pickle

import dask.dataframe as dd
import pytest
import tabicl
from sklearn.metrics import r2_score, roc_auc_score

import pfnrt
from pfnrt import Predictor, TabPFNClassifier, TabPFNRegressor
from tests.support.c_api import answer_in_c
from tests.support.tabicl_checkpoints import TRAINED_CLASSIFIER
from tests.support.tables import assert_same, blobs, customers

pytestmark = pytest.mark.usefixtures("small_tabicl")
TABLE, LABELS = customers(300)
X, y, X_test, y_test = TABLE[:200], LABELS[:200], TABLE[200:], LABELS[200:]
AMOUNTS = 3 * TABLE.visits + 10 * TABLE.active + TABLE.joined.dt.year


@pytest.fixture
def fitted():
    return TabPFNClassifier("tabicl-v2", 2, "cpu").fit(X, y)


def as_text(frame):
    return [[None if cell != cell else str(cell) for cell in row] for row in frame.to_numpy()]


def test_it_learns_from_a_raw_table_and_its_dates(fitted):
    def area(classifier, table):
        return roc_auc_score(y_test, classifier.predict_proba(table)[:, 1])

    undated = TabPFNClassifier("tabicl-v2", 2).fit(X.drop(columns="joined"), y)
    assert area(fitted, X_test) > area(undated, X_test.drop(columns="joined")) + 0.05 > 0.8


@pytest.mark.parametrize("weights", ["included", "linked"])
def test_a_saved_classifier_answers_the_same_from_python(fitted, tmp_path, weights):
    fitted.save(tmp_path / "fit.pfn", weights=weights)
    expected, served = fitted.predict_proba(X_test), Predictor(tmp_path / "fit.pfn", device="cpu")
    for twin in (served, pfnrt.load(tmp_path / "fit.pfn"), pickle.loads(pickle.dumps(fitted))):
        assert_same(twin.predict_proba(X_test), expected, 0)
    assert_same(served.predict_proba(X_test.iloc[3].to_dict()), expected[3:4])
    other = Predictor(tmp_path / "fit.pfn", device="cpu", engine="onnxruntime")
    assert_same(other.predict_proba(X_test), expected, 1e-4)


def test_both_tasks_answer_the_same_from_c(fitted, tmp_path):
    fitted.save(tmp_path / "classes.pfn")
    assert_same(
        answer_in_c(tmp_path / "classes.pfn", as_text(X_test)), fitted.predict_proba(X_test)
    )
    regressor = TabPFNRegressor("tabicl-v2", 2, "cpu").fit(X, AMOUNTS[:200])
    regressor.save(tmp_path / "amounts.pfn")
    found = answer_in_c(tmp_path / "amounts.pfn", as_text(X_test), [0.001, 0.9])
    assert_same(found[:, 0], regressor.predict(X_test))
    assert_same(found[:, 1:], regressor.predict_quantiles(X_test, [0.001, 0.9]))
    assert r2_score(AMOUNTS[200:], found[:, 0]) > 0.9


def test_the_command_line_fits_predicts_and_describes(run, fitted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X.assign(outcome=y).to_csv("train.csv", index=False)
    X_test.to_csv("test.csv", index=False)
    fitting = ("--model", "tabicl-v2", "--n-estimators", 2, "--device", "cpu")
    assert run("fit", "train.csv", "--target", "outcome", *fitting, "-o", "fit.pfn").code == 0
    predicted = run("predict", "fit.pfn", "test.csv").table()
    assert list(predicted.prediction) == list(fitted.predict(X_test))
    assert "tabicl recipe" in run("info", "fit.pfn").out


def test_evaluate_and_explain(fitted):
    assert pfnrt.evaluate(fitted, X, y, folds=2).scores["auc"] > 0.8
    reasons = pfnrt.explain(fitted, X_test[:20], rows=[0, 1], background_rows=4)
    totals = reasons.shapley_values.sum(1) + reasons.baseline
    assert_same(totals, fitted.predict_proba(X_test[:2]), 1e-4)


def test_dask_scores_partitions(fitted):
    scored = pfnrt.predict_dask(fitted, dd.from_pandas(X_test, 3)).compute(scheduler="threads")
    assert list(scored.prediction) == list(fitted.predict(X_test))


def test_it_compiles_into_a_student_that_agrees():
    fitted = TabPFNClassifier("tabicl-v2", 1).fit(X, y)
    fast = pfnrt.compile(fitted, time_budget=1)
    assert (fast.predict(X_test) == fitted.predict(X_test)).mean() > 0.9


@pytest.mark.parametrize("engine", ["native", "onnxruntime"])
def test_embeddings_are_the_packages_last_vectors(engine):
    features, labels, others, _ = blobs(60)
    theirs = tabicl.TabICLClassifier(1, model_path=TRAINED_CLASSIFIER, kv_cache=True, device="cpu")
    last_norm, seen = theirs.fit(features, labels).model_.icl_predictor.ln, []
    last_norm.register_forward_hook(lambda _, __, vectors: seen.append(vectors[0].numpy()))
    theirs.predict_proba(others)
    fitted = TabPFNClassifier("tabicl-v2", 1, "cpu", engine, random_state=42).fit(features, labels)
    assert_same(fitted.embed(others), seen[0], 1e-4)
    assert_same(fitted.embed(others[7:8]), seen[0][7:8], 1e-4)


def test_graphs_without_vectors_name_the_engine_that_has_them():
    features, labels, *_ = blobs(30)
    fitted = TabPFNClassifier("compact", 1, "cpu", "onnxruntime").fit(features, labels)
    with pytest.raises(ValueError, match='engine="native"'):
        fitted.embed(features)


@pytest.mark.parametrize("engine", ["native", "onnxruntime"])
def test_more_classes_than_the_network_has(engine):
    features, labels, others, other_labels = blobs(200, classes=13, gap=3)
    fitted = TabPFNClassifier("tabicl-v2", 2, "cpu", engine).fit(features, labels)
    assert_same(fitted.predict_proba(others).sum(1), 1)
    assert fitted.score(others, other_labels) > 0.85


def test_more_columns_than_a_view_has():
    features, labels, others, other_labels = blobs(40, features=620, classes=2, gap=1)
    assert TabPFNClassifier("tabicl-v2", 2).fit(features, labels).score(others, other_labels) > 0.9
    regressor = TabPFNRegressor("tabicl-v2", 2).fit(features, labels * 5.0)
    assert regressor.score(others, other_labels * 5.0) > 0.5
