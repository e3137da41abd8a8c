import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.inspection import permutation_importance

from pfnrt import TabPFNClassifier, explain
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


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rows": [120]}, "120 rows"),
        ({"rows": [True]}, "positions"),
        ({"y": [0]}, "1 labels"),
        ({"y": [7] * 120}, "label 7"),
        ({"permutations": 0}, "permutations"),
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
    values = direct.set_index("feature").drop(columns="importance")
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
