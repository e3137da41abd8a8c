import itertools
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import pfnrt
from pfnrt import TabPFNClassifier, explain
from pfnrt.analysis.explain import shapley
from tests.support.tables import assert_same, blobs, customers


def test_shapley_values_equal_the_mean_over_every_order():
    X, y, X_test, _ = blobs(rows=24, features=3, gap=0.8)
    fitted, row = TabPFNClassifier().fit(X, y), X_test[5]

    def worth(present):
        return fitted.predict_proba(np.where(np.isin(range(3), present), row, X)).mean(0)

    exact = np.zeros((3, 3))
    for order in itertools.permutations(range(3)):
        for place, feature in enumerate(order):
            exact[feature] += (worth(order[: place + 1]) - worth(order[:place])) / 6
    found = explain(fitted, X_test, rows=[5], background_rows=24, permutations=100)
    assert np.abs(exact).max() > 0.1
    assert_same(found.shapley_values[0], exact, 0.005)
    assert_same(found.baseline, worth(()))
    assert_same(explain(fitted, X_test[5:6], rows=[0]).shapley_values[0], exact)


def test_each_rows_values_sum_to_its_prediction_less_the_baseline(model):
    X, y = customers()
    X = X.assign(constant=1)
    fitted, state = TabPFNClassifier(model).fit(X[:100], y[:100]), np.random.get_state()[1]
    found = explain(fitted, X[100:], y[100:], range(12))
    assert found.features == list(X.columns)
    assert_same(found.probabilities, fitted.predict_proba(X[100:112]))
    assert_same(found.shapley_values.sum(1), found.probabilities - found.baseline)
    assert not found.shapley_values[:, -1].any()
    assert_same(explain(fitted, X[100:], y[100:], range(12)).shapley_values, found.shapley_values)
    assert (np.random.get_state()[1] == state).all()


def test_importance_agrees_with_scikit_learns():
    X, y, X_test, y_test = blobs(rows=300, gap=0.8)
    fitted = TabPFNClassifier().fit(X, y)
    expected = permutation_importance(
        fitted, X_test, y_test, scoring="neg_log_loss", random_state=0
    ).importances_mean
    np.testing.assert_allclose(explain(fitted, X_test, y_test).importance, expected, 0.25, 0.02)
    assert explain(fitted, X_test).importance.argmax() == expected.argmax()
    assert explain(fitted, X_test[:1]).importance.max() > 0.01


class Formula(RegressorMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.n_features_in_ = X.shape[1]
        return self

    def predict(self, X):
        return 2 * X[:, 0] + X[:, 1] * X[:, 2] * X[:, 3] + np.abs(X[:, 4:] + X[:, [1]]).max(axis=1)


def test_standard_errors_are_the_size_of_the_errors(monkeypatch):
    X = np.random.default_rng(0).normal(size=(100, 9))
    fitted = Formula().fit(X)
    found = [explain(fitted, X, rows=range(4), permutations=3, random_state=s) for s in range(8)]
    monkeypatch.setattr(shapley, "MOST_EXACT_COLUMNS", 9)
    exact = explain(fitted, X, rows=range(4)).shapley_values
    errors = np.array([each.standard_errors for each in found])
    misses = np.array([each.shapley_values - exact for each in found])
    assert_same(misses[:, :, 0], 0, 1e-12)  # that column only adds
    is_sampled = errors > 1e-9
    assert 0.75 < np.sqrt(np.mean(np.square(misses[is_sampled] / errors[is_sampled]))) < 1.35


def test_the_three_largest_reasons_hold_still_where_they_differ_by_more_than_their_errors():
    X = np.random.default_rng(0).normal(size=(100, 12))
    fitted = Formula().fit(X)
    found = [explain(fitted, X, rows=range(30), random_state=seed) for seed in range(5)]
    largest = np.array([np.argsort(-np.abs(each.shapley_values))[:, :4] for each in found])
    sizes = np.take_along_axis(np.abs(found[0].shapley_values), largest[0], axis=1)
    errors = np.take_along_axis(found[0].standard_errors, largest[0], axis=1)
    is_clear = (-np.diff(sizes) > errors[:, 1:] + errors[:, :-1]).all(axis=1)
    is_steady = (largest == largest[0])[..., :3].all(axis=(0, 2))
    assert is_clear.sum() >= 15
    assert is_steady[is_clear].mean() >= 0.9
    assert np.median(errors.max(axis=1) / sizes[:, 0]) < 0.02


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
def test_a_pipelines_reasons_are_the_columns_that_it_takes(library):
    random = np.random.default_rng(0)
    size, plan = random.normal(size=30), random.choice(["a", "b", "c"], 30)
    X, of_plan = library({"size": size, "plan": plan.tolist()}), 5.0 * (plan == "b")
    steps = make_column_transformer((OneHotEncoder(), ["plan"]), remainder="passthrough")
    found = explain(
        make_pipeline(steps, LinearRegression()).fit(X, 3 * size + of_plan), X, rows=[4]
    )
    assert found.features == ["size", "plan"]
    assert list(found.cells[0]) == [size[4], plan[4]]
    assert_same(found.shapley_values[0], [3 * (size[4] - size.mean()), of_plan[4] - of_plan.mean()])


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
def test_a_row_that_was_read_apart_from_its_background_takes_its_types(library):
    known = pd.DataFrame({"size": [0.5, 1.5], "plan": pd.Categorical(["a", "b"])})
    row = pd.DataFrame({"size": [3], "plan": pd.Categorical(["b"])})

    class NeedsCategories(Formula):
        def predict(self, X):
            assert str(X["plan"].dtype).lower().startswith("categor")
            return np.asarray(X["size"]) + 10 * np.asarray(X["plan"] == "b")

    found = explain(NeedsCategories().fit(known), library(row), rows=[0], background=library(known))
    assert_same(found.shapley_values, [[2, 5]])


def test_a_pipeline_that_ends_in_pfnrt():
    X, y = customers()
    X = X.drop(columns="joined")
    steps = make_column_transformer(("drop", ["visits"]), remainder="passthrough")
    fitted = make_pipeline(steps.set_output(transform="pandas"), TabPFNClassifier()).fit(X, y)
    found = explain(fitted, X[:2], rows=[0, 1], background=X)
    assert_same(found.shapley_values.sum(1) + found.baseline, fitted.predict_proba(X[:2]))
    assert_same(found.shapley_values[:, 2], 0)
    with pytest.raises(ValueError, match="background"):
        explain(fitted, X[:1], rows=[0])


def test_a_compiled_fit_gives_its_teachers_reasons():
    X, y = customers(300)
    teacher = TabPFNClassifier().fit(X[:280], y[:280])
    student = pfnrt.compile(teacher, time_budget=0.5)
    ours, theirs = (explain(m, X[280:], rows=range(10), background=X) for m in (student, teacher))
    assert np.corrcoef(ours.shapley_values.ravel(), theirs.shapley_values.ravel())[0, 1] > 0.9
    alone = explain(student, X[280:281].to_dict("records")[0], rows=[0])
    assert_same(alone.shapley_values.sum(1) + alone.baseline, student.predict_proba(X[280:281]))


def test_a_regression_on_the_command_line(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X = np.random.default_rng(0).normal(size=(150, 3))
    table = pd.DataFrame(X, columns=list("abc")).assign(price=1000 + 100 * X[:, 1] + 10 * X[:, 2])
    table[:120].to_csv("train.csv", index=False)
    table[120:].to_csv("test.csv", index=False)
    assert run("fit", "train.csv", "-t", "price", "--task", "regression", "-o", "a.pfn").code == 0
    found = run("explain", "a.pfn", "test.csv", "-t", "price", "--rows", 1, "--plot", "a.svg")
    lines = found.table().set_index("feature")
    values = lines.iloc[:, 1]
    assert list(lines.index) == ["b", "c", "a", "(baseline)", "(prediction)"]
    assert values["b"] == pytest.approx(100 * (X[120, 1] - X[:120, 1].mean()), abs=10)
    assert values[:-1].sum() == pytest.approx(pfnrt.Predictor("a.pfn").predict(X[120])[0])
    assert lines.importance["b"] == pytest.approx(100 * np.sqrt(2) * X[120:, 1].std(), rel=0.2)


def test_names_labels_and_cells_stay_text(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells, labels = ["=cmd|'/c'!A1", r"$\bad$ <b>"] * 15, ["@up", r"$\down$"] * 15
    table = pd.DataFrame({r"+$\x$": cells, "n": np.arange(30) % 7 - 3, "y": labels})
    table.to_csv("t.csv", index=False)
    found = run("explain", "t.csv", "-t", "y", "--rows", "1-2", "--plot", "a.svg").table()
    assert list(found.feature[:2]) == [r"'+$\x$", "n"]
    assert list(found["row 1 cell"][:2]) == [f"'{cells[0]}", "-3"]
    drawn = set(ElementTree.parse("a.svg").getroot().itertext())
    assert {rf"+$\x$ = {cells[1]}", r"Row 2: $\down$"} <= drawn
    X = table.drop(columns="y")
    explain(TabPFNClassifier().fit(X, labels), X, rows=[1]).plot().savefig("by_the_user.png")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rows": [120]}, "120 rows"),
        ({"rows": [True]}, "positions"),
        ({"y": [0]}, "1 labels"),
        ({"y": [7] * 120}, "label 7"),
        ({"permutations": 0}, "permutations"),
        ({"background": np.empty((0, 5))}, "background has no rows"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    X, y, X_test, _ = blobs()
    with pytest.raises(ValueError, match=message):
        explain(TabPFNClassifier().fit(X, y), X_test, **arguments)


def test_the_command_line(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = customers()
    table = X.rename(columns={"visits": "=1+1"}).assign(churn=y)
    table[:100].to_csv("train.csv", index=False)
    table[100:].to_csv("test.csv", index=False)
    table[100:].drop(columns="churn").to_csv("unlabelled.csv", index=False)
    assert run("fit", "train.csv", "-t", "churn", "-o", "a.pfn").code == 0
    predicted = run("predict", "a.pfn", "test.csv").table()

    rows = ("--rows", "2,4-5")
    direct = run(
        "explain", "train.csv", "test.csv", "-t", "churn", *rows, "--plot", "a.svg"
    ).table()
    saved = run("explain", "a.pfn", "test.csv", "-t", "churn", *rows).table()
    pd.testing.assert_frame_equal(direct, saved)
    values = direct.set_index("feature").iloc[:, 1:4]
    assert direct.set_index("feature").loc["joined", "row 4 cell"] == str(X.joined[103].date())
    assert list(direct)[-1] == "row 5 error"
    assert list(values) == [f"row {row}: {predicted.prediction[row - 1]}" for row in (2, 4, 5)]
    assert_same(values[:-1].sum(), predicted[["leaves", "stays"]].max(axis=1)[[1, 3, 4]])
    assert "'=1+1" in values.index
    assert "Row 4" in (tmp_path / "a.svg").read_text(encoding="utf-8")

    for files in (["train.csv"], ["train.csv", "unlabelled.csv"]):
        found = run("explain", *files, "-t", "churn", "--rows", "1-6", "--plot", "b.png").table()
        assert set(found.feature[:2]) <= {"spend", "plan", "joined"}
    assert run("explain", "a.pfn", "test.csv", "--rows", "61").fails_with("row 61", "has 60")
    assert run("explain", "a.pfn", "test.csv", "--rows", "0").fails_with("from 1")
    assert run("explain", "a.pfn", "test.csv", "--plot", "a.gif").fails_with(".svg")
    assert run("explain", "a.pfn", "unlabelled.csv", "-t", "churn").fails_with("churn")
    assert run("explain", "a.pfn", "test.csv", "--plot", "a.svg", "-o", "a.svg").fails_with("both")


def test_labels_match_in_any_spelling_and_others_are_left_out(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = customers()
    table = X.assign(churn=y == "leaves")
    TabPFNClassifier().fit(X[:100], table.churn[:100]).save("a.pfn")
    table[100:].to_csv("clean.csv", index=False)
    table[100:].to_parquet("typed.parquet")
    pd.concat([table[100:], table[:2].assign(churn=["?", None])]).to_csv("gaps.csv", index=False)
    clean, typed, gaps = (
        run("explain", "a.pfn", name, "-t", "churn")
        for name in ("clean.csv", "typed.parquet", "gaps.csv")
    )
    assert "'?' in row 61" in gaps.err
    for outcome in (typed, gaps):
        pd.testing.assert_frame_equal(outcome.table(), clean.table(), atol=1e-5)


def test_a_table_too_small_for_folds(run):
    outcome = run("explain", "-", "-t", "y", "--rows", 1, stdin=b"x,y\n1,a\n2,a\n9,b\n")
    assert list(outcome.table().feature) == ["x", "(baseline)", "(probability)"]
