"""Kinds of table that break other classifiers."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pfnrt import TabPFNClassifier
from pfnrt.tables.frames import frame_to_predict
from tests.support.tables import assert_same, blobs, customers


def proba(X, y, X_test=None, model="compact", **options):
    fitted = TabPFNClassifier(model, **options).fit(X, y)
    return fitted.predict_proba(X if X_test is None else X_test)


def assert_probabilities(values):
    assert np.isfinite(values).all()
    assert_same(values.sum(axis=1), 1)


def test_missing_values_only_at_predict(model):
    X, y, X_test, _ = blobs()
    X_test[::3, 1] = X_test[0] = np.nan
    assert_probabilities(proba(X, y, X_test, model))


@pytest.mark.parametrize("filler", [np.nan, None, 7, "same", pd.NaT, True])
def test_a_column_that_never_varies_changes_nothing(model, filler):
    X, y = customers()
    padded = X.copy()
    padded.insert(2, "flat", filler)
    assert_same(proba(padded, y, padded.assign(flat="text"), model), proba(X, y, model=model), 0)


def test_with_no_column_that_varies_rows_get_the_class_frequencies(model):
    assert_same(proba(np.ones((4, 2)), [0, 1, 1, 1], [[5, 5]], model), [[0.25, 0.75]])


@pytest.mark.parametrize("blank", [np.nan, None, pd.NA])
def test_a_categorical_column_all_missing_in_one_batch(blank):
    X, y = customers()
    fitted, missing = TabPFNClassifier().fit(X, y), X.plan.isna()
    alone = fitted.predict_proba(X[missing].assign(plan=blank))
    assert_same(alone, fitted.predict_proba(X)[missing])


@pytest.mark.parametrize("extreme", [np.inf, -np.inf, 1e300, -1.7e308, 5e-324])
def test_extreme_values(model, extreme):
    X, y, X_test, _ = blobs()
    X[:2, 0] = X_test[0] = extreme
    X[:, 1] = np.where(y == 0, extreme, -extreme)
    assert_probabilities(proba(X, y, X_test, model))


def test_infinity_is_an_extreme_value_not_a_missing_one(model):
    X, y, *_ = blobs()
    X[0, 0] = np.inf
    rows = np.array([[value, 0, 0, 0, 0] for value in (np.inf, 1e200, np.nan)])
    infinite, large, missing = proba(X, y, rows, model)
    assert_same(infinite, large, 0.01)
    assert np.abs(infinite - missing).max() > 0.01


@pytest.mark.parametrize("offset", [2000, 1.7e9, 1.7e15])
def test_large_offsets_keep_their_resolution(model, offset):
    X, y, *_ = blobs()
    X = (X * 100).round()
    assert_same(proba(X + offset, y, model=model), proba(X, y, model=model), 5e-3)


def test_one_value_that_differs_in_a_million_rows():
    X = np.zeros((1_000_000, 2))
    X[123_456] = 1
    assert_probabilities(proba(X, np.arange(len(X)) % 2, X[123_450:123_460], n_estimators=1))


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.convert_dtypes(),
        lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
        lambda X: X.astype({"plan": "category"}),
        lambda X: X.astype(
            {"plan": pd.CategoricalDtype(["unused", "pro", "plus", "équipe", "basic"])}
        ),
        lambda X: X.astype(object).where(X.notna(), None),
        lambda X: X.astype(object).where(X.notna(), pd.NA),
        lambda X: X.astype(object).where(X.notna(), pd.NaT),
        lambda X: X.assign(joined=X.joined.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
        lambda X: X.assign(joined=X.joined.dt.date),
        lambda X: X.assign(joined=X.joined.astype("datetime64[ns]")),
        lambda X: X.assign(joined=X.joined.astype(str), visits=X.visits.map(decimal.Decimal)),
        lambda X: X.set_axis([5, 2, 9, 0, 1], axis=1),
        lambda X: X.set_axis(np.arange(len(X))[::-1]),
        lambda X: X.to_numpy(),
        lambda X: X.to_numpy().tolist(),
        lambda X: pl.from_pandas(X),
        lambda X: pl.from_pandas(X).with_columns(pl.col("plan").cast(pl.Categorical)),
        lambda X: pa.Table.from_pandas(X),
        lambda X: pa.Table.from_pandas(X.astype({"plan": "category"})),
    ],
)
def test_the_same_data_in_any_container(convert):
    X, y = customers()
    X.loc[3, "joined"] = pd.NaT
    assert_same(proba(convert(X), y), proba(X, y), 0)


@pytest.mark.parametrize(
    "dtype", ["Int64", "boolean", "Float32", "int64[pyarrow]", "timedelta64[s]"]
)
def test_missing_stays_missing_in_nullable_columns(dtype):
    X, y, *_ = blobs()
    plain = pd.DataFrame({"a": X[:, 0], "b": np.where(X[:, 2] > 1, np.nan, X[:, 1] > 0)})
    nullable = plain.astype({"b": dtype})
    for container in (nullable, pl.from_pandas(nullable)):
        assert_same(proba(container, y), proba(plain, y))


def test_masked_cells_are_missing():
    X, y, *_ = blobs()
    assert_same(proba(np.ma.masked_greater(X, 2), y), proba(np.where(X > 2, np.nan, X), y), 0)


def test_integer_column_names_are_names():
    X, y = customers()
    numbered = X.set_axis([5, 2, 9, 0, 1], axis=1)
    fitted = TabPFNClassifier("compact", categorical_features=[9]).fit(numbered, y)
    for declared in (["visits"], [2], [False, False, True, False, False]):
        assert_same(fitted.predict_proba(numbered), proba(X, y, categorical_features=declared), 0)
    assert np.abs(fitted.predict_proba(numbered) - proba(X, y)).max() > 1e-3
    with pytest.raises(ValueError, match="columns must be"):
        fitted.predict(numbered[[2, 5, 9, 0, 1]])


def test_category_codes_have_no_order():
    rng = np.random.default_rng(0)
    codes, effect = rng.integers(30, size=(600, 1)), rng.permutation(30) % 2
    X, y = np.hstack([codes, rng.normal(size=(600, 3))]), effect[codes[:, 0]]
    assert TabPFNClassifier(categorical_features=[0]).fit(X[:300], y[:300]).score(X, y) > 0.99


def test_an_unseen_category_is_missing(model):
    X, y = customers()
    with pytest.warns(
        UserWarning, match="'plan' has 'new', which is none of its training categories"
    ):
        unseen = proba(X, y, X.assign(plan="new"), model)
    assert_same(unseen, proba(X, y, X.assign(plan=None), model), 0)


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("customer", lambda i: f"C-{i:04}"),
        ("comment", lambda i: f"Called {i} times about the bill" if i % 9 else "No comment"),
        ("customer_id", lambda i: 1000 + i),
        ("PassengerId", lambda i: i),
    ],
)
def test_ids_and_free_text_are_left_out_with_a_warning(name, make):
    X, y = customers()
    with pytest.warns(UserWarning, match=f"'{name}' is left out"):
        with_it = proba(X.assign(**{name: [make(i) for i in range(len(X))]}), y)
    assert_same(with_it, proba(X, y), 0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda X: X[["plan", "spend", "visits", "joined", "active"]],
            r"(?s)same order.*'plan', 'sp",
        ),
        (lambda X: X.drop(columns="visits"), "visits"),
        (lambda X: X.assign(spend="lots"), "'spend'.*'lots'"),
        (lambda X: X.assign(joined="soon"), "'joined'.*'soon'"),
        (lambda X: X.assign(visits=datetime.date(2020, 1, 1)), "'visits'.*2020"),
    ],
)
def test_a_test_table_that_does_not_fit_is_named(change, message):
    X, y = customers()
    with pytest.raises(ValueError, match=message):
        proba(X, y, change(X))


def test_stray_text_among_training_numbers():
    X, y = customers()
    marked = X.assign(spend=X.spend.astype(object).fillna("?"))
    assert_same(proba(marked, y), proba(X, y), 0)
    marked.loc[4, "spend"] = "12.5 approx"
    with pytest.raises(ValueError, match=r"'spend'.*'12\.5 approx'"):
        proba(marked, y)


@pytest.mark.parametrize("rows", [0, 1])
@pytest.mark.parametrize("engine", ["native", "onnxruntime"])
def test_one_test_row_or_none(rows, engine):
    X, y = customers()
    assert proba(X, y, X[:rows], engine=engine).shape == (rows, 2)


@pytest.mark.parametrize(
    "classes",
    [
        np.array([40, -3, 7]),
        np.array([2**63 + 1, 1, 2], np.uint64),
        np.array([3.0, 1.0, 2.0], np.float32),
        np.array(["b", "007", "é"]),
        np.array(["b", "a", "c"], object),
        np.array([True, False, False]),
    ],
)
def test_labels_keep_their_type_and_order(classes):
    X, y, X_test, y_test = blobs()
    fitted = TabPFNClassifier().fit(X, classes[y])
    predicted = fitted.predict(X_test)
    assert list(fitted.classes_) == sorted(set(classes))
    assert predicted.dtype == classes.dtype
    assert (predicted == classes[y_test]).mean() > 0.9


@pytest.mark.parametrize("wrap", [list, pl.Series, pa.array, pd.Categorical, pd.array])
def test_labels_in_any_container(wrap):
    X, y, *_ = blobs()
    assert_same(proba(X, wrap(y.tolist())), proba(X, y), 0)


def test_a_class_with_one_row(model):
    X, y, *_ = blobs()
    y[0] = 9
    assert_probabilities(result := proba(X, y, model=model))
    assert result.shape[1] == 4
    assert_probabilities(proba([[0], [1]], [0, 1], model=model))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a"] * 4, "one class"),
        ([0, 1, np.nan, 1], "missing"),
        (["a", None, "b", "a"], "missing"),
        (["a", np.nan, "b", "a"], "missing"),
        (pd.array([0, 1, None, 1]), "missing"),
        (np.ma.masked_equal([0, 1, -9, 1], -9), "missing"),
        ([0.1, 0.7, 1.3, 2.9], "continuous"),
        (["a", 1, "a", 1], "mixes"),
        ([0, 1, 0], "4 rows.*3 labels"),
    ],
)
def test_bad_labels_name_the_cause(y, message):
    with pytest.raises(ValueError, match=message):
        proba(np.eye(4), y)


def test_the_callers_data_is_only_read(model):
    X, y, *_ = blobs()
    X[::5, 2] = np.nan
    spread = np.repeat(np.repeat(X[::-1], 2, axis=0), 3, axis=1)
    packed = np.zeros(X.shape, [("tag", "u1"), ("value", "f8")])
    packed["value"] = X
    for view in (spread[::-2, ::3], np.asfortranarray(X), packed["value"], X.astype(">f8")):
        view.flags.writeable = False
        assert_same(proba(view, y, model=model), proba(X, y, model=model), 0)
        np.testing.assert_array_equal(view, X)
    frame, labels = customers()
    proba(frame, labels, model=model)
    pd.testing.assert_frame_equal(frame, customers()[0])


@pytest.mark.parametrize("name", ["rate", "id"])
@pytest.mark.parametrize(
    "dtype", ["float64", "float32", "int64", "Float64", "double[pyarrow]", "Sparse[float64]"]
)
def test_a_wide_frame_keeps_each_columns_own_cells(dtype, name):
    frame = pd.DataFrame(np.random.default_rng(0).integers(9, size=(70, 24))).astype(dtype)
    frame.insert(0, "id", 2**60 + np.arange(70))
    frame.insert(3, "kind", pd.Categorical(["a", None] * 35))
    gappy = pd.array([0.5, None] * 35, dtype.replace("int", "float"))
    frame.insert(5, name, gappy, allow_duplicates=True)
    whole = frame_to_predict(frame, len(frame))
    for j in range(frame.shape[1]):
        cells, places = whole.column(j).factorise()
        expected = [None if pd.isna(cell) else cell for cell in frame.iloc[:, j].tolist()]
        assert [str(cells[place]) for place in places] == list(map(str, expected))
