"""Each kind of column is understood, and alike in pandas, Polars and Arrow."""

import datetime
import decimal
import enum
import unicodedata

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from pfnrt import Predictor, TabPFNClassifier, load
from tests.support.tables import assert_same, blobs, customers, seconds

LIBRARIES = {"pandas": lambda frame: frame, "polars": pl.from_pandas, "arrow": pa.table}
STEPS = np.random.default_rng(0).integers(300, size=160)
DAYS = pd.Timestamp("2019-01-01") + pd.to_timedelta(5 * STEPS, "D")
MONTHS = pd.period_range("1999-01", periods=300, freq="M")[STEPS]
AMOUNTS = 17.25 * STEPS


@pytest.fixture(params=LIBRARIES.values(), ids=LIBRARIES)
def convert(request):
    return request.param


def written(pattern, marks=",."):
    return [pattern.format(amount).translate(str.maketrans(",.", marks)) for amount in AMOUNTS]


def read_as(table):
    """The number that the fit sees in the table's first column."""
    served = TabPFNClassifier("compact", 1).fit(table, STEPS >= 150).predictor_
    return served.features(table)[:, 0]


MEASURES = {
    "times of day": ([datetime.time(*divmod(4 * s, 60)) for s in STEPS], 240 * STEPS),
    "times as text": ([f"{s // 15}:{4 * s % 60:02}" for s in STEPS], 240 * STEPS),
    "durations in s": (STEPS.astype("timedelta64[s]"), STEPS),
    "durations in ms": ((1000 * STEPS).astype("timedelta64[ms]"), STEPS),
    "year and month": (MONTHS.strftime("%Y-%m"), seconds(MONTHS.start_time)),
    "named months": (MONTHS.strftime("%b %Y"), seconds(MONTHS.start_time)),
    "day first": (DAYS.strftime("%d/%m/%Y"), seconds(DAYS)),
    "month first": (DAYS.strftime("%m/%d/%y"), seconds(DAYS)),
    "with dots": (DAYS.strftime("%d.%m.%Y %H:%M"), seconds(DAYS)),
    "in words": (DAYS.strftime("%B %d, %Y"), seconds(DAYS)),
    "date objects": (DAYS.date, seconds(DAYS)),
    "with a zone": (DAYS.tz_localize("UTC").tz_convert("Asia/Tokyo"), seconds(DAYS)),
    "dollars": (written("${:,.2f}"), AMOUNTS),
    "euros": (written("{:,.2f} €", ".,"), AMOUNTS),
    "francs": (written("CHF {:,.2f}", "'."), AMOUNTS),
    "decimal commas": (written("{:.2f}", ".,"), AMOUNTS),
    "brackets": (written("({:,.2f})"), -AMOUNTS),
    "decimals": ([decimal.Decimal(text) for text in written("{:.2f}")], AMOUNTS),
    "a spreadsheet's error": (["#DIV/0!", *written("{:.2f}")[1:]], [np.nan, *AMOUNTS[1:]]),
    "an accountant's zero": (["$ -", *written("$ {:,.2f}")[1:]], [0, *AMOUNTS[1:]]),
}


@pytest.mark.parametrize(("cells", "meant"), MEASURES.values(), ids=MEASURES)
def test_a_measure_is_read_as_it_was_meant(convert, cells, meant):
    assert_same(read_as(convert(pd.DataFrame({"value": cells}))), meant)


def test_integers_of_128_bits():
    assert_same(read_as(pl.DataFrame({"sum": pl.Series(STEPS - 9, dtype=pl.Int128)})), STEPS - 9)


@pytest.mark.parametrize("mark", ["x", 1.0, True])
def test_one_value_and_gaps_make_a_tick_box(convert, mark):
    ticked = STEPS % 2 == 0
    table = convert(
        pd.DataFrame({"smoker": [mark if t else None for t in ticked], "n": STEPS // 7})
    )
    assert TabPFNClassifier().fit(table[:100], ticked[:100]).score(table[100:], ticked[100:]) > 0.95


@pytest.mark.parametrize(
    ("levels", "retyped"),
    [
        (["01067", "04109", "80331"], [1067, 4109]),
        (["01067", "04109", "80331"], [1067.0, 4109.0]),
        (["True", "False", "unsure"], [True, False]),
        (["1", "2", "many"], [1, 2]),
    ],
)
def test_a_category_is_found_when_its_type_changes(convert, levels, retyped):
    table = pd.DataFrame({"code": np.array(levels)[STEPS % 3]})
    fitted = TabPFNClassifier(on_unseen="error").fit(convert(table), STEPS % 3)
    assert list(fitted.predict(convert(pd.DataFrame({"code": retyped})))) == [0, 1]


@pytest.mark.parametrize("name", ["patientid", "patient_id", "PatientID", "Unnamed: 0"])
def test_an_id_is_left_out_however_it_is_named(convert, name):
    table = convert(pd.DataFrame({name: 1000 + np.arange(160), "value": STEPS}))
    with pytest.warns(UserWarning, match=f"{name!r} is left out"):
        TabPFNClassifier().fit(table, np.arange(160) >= 80)


@pytest.mark.parametrize("library", LIBRARIES)
def test_an_order_of_categories_covers_levels_that_have_no_rows(library):
    names = list("qwertyuiop")

    def table(ranks):
        frame = pd.DataFrame({"grade": pd.Categorical.from_codes(ranks, names, ordered=True)})
        converted = LIBRARIES[library](frame)
        return converted.cast(pl.Enum(names)) if library == "polars" else converted

    seen = np.array([0, 2, 4, 5, 7, 9])[STEPS % 6]
    fitted = TabPFNClassifier().fit(table(seen), seen >= 5)
    assert list(fitted.predict(table([1, 3, 6, 8]))) == [False, False, True, True]


def test_float32_rows_after_a_float64_fit(convert):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.choice([0.1, 0.3, 0.7], (200, 3)), columns=list("abc"))
    fitted = TabPFNClassifier().fit(convert(table), table.sum(axis=1) + rng.normal(0, 0.3, 200) > 1)
    narrow = fitted.predict_proba(convert(table.astype(np.float32)))
    assert_same(narrow, fitted.predict_proba(convert(table)), 1e-3)


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.coo_array, sparse.dok_matrix])
def test_a_sparse_matrix_is_its_dense_form(form):
    X, y, X_test, _ = blobs()
    expected = TabPFNClassifier().fit(X, y).predict_proba(X_test)
    assert_same(TabPFNClassifier().fit(form(X), y).predict_proba(form(X_test)), expected)


@pytest.mark.parametrize("lazy", [lambda frame: pl.from_pandas(frame).lazy(), duckdb.from_df])
def test_lazy_tables_are_collected(lazy):
    X, y = customers()
    expected = TabPFNClassifier().fit(X, y).predict_proba(X)
    assert_same(TabPFNClassifier().fit(lazy(X), y).predict_proba(lazy(X)), expected)


def test_an_estimator_refuses_reordered_columns(convert):
    X, y = customers()
    with pytest.raises(ValueError, match="same order"):
        TabPFNClassifier().fit(convert(X), y).predict(convert(X.iloc[:, ::-1]))


def test_the_index_that_pandas_leaves_in_arrow_is_no_feature():
    X, y = customers()
    shuffled = X.sample(frac=1, random_state=0)
    fitted = TabPFNClassifier().fit(pa.table(shuffled), y[shuffled.index])
    assert list(fitted.feature_names_in_) == list(X.columns)


Risk = enum.Enum("Risk", {"HIGH": "high", "LOW": "low"}, type=str)
LABELS = {
    "text enums": lambda codes: [list(Risk)[code] for code in codes],
    "StringDType": lambda codes: np.array(["no", "yes"], np.dtypes.StringDType())[codes],
    "intervals": lambda codes: pd.cut(pd.Series(codes), 2),
    "decimals": lambda codes: pd.Series([decimal.Decimal(10 + int(code)) for code in codes]),
}


@pytest.mark.parametrize("make", LABELS.values(), ids=LABELS)
def test_labels_come_back_equal(make):
    labels = make((STEPS >= 150).astype(int))
    predicted = TabPFNClassifier().fit(STEPS[:, None] + 0.5, labels).predict([[10], [290]])
    assert list(predicted) == [labels[STEPS.argmin()], labels[STEPS.argmax()]]


def test_a_label_in_two_unicode_forms_is_one_class():
    X, y, *_ = blobs()
    names = np.array(["réglé", unicodedata.normalize("NFD", "réglé"), "impayé"])
    assert list(TabPFNClassifier().fit(X, names[y]).classes_) == ["impayé", "réglé"]


def test_a_long_table_saves_and_opens(tmp_path):
    X, y, X_test, _ = blobs(17_000, 2, 2)
    fitted = TabPFNClassifier("compact", 1).fit(X, y)
    fitted.save(path := tmp_path / "long.pfn")
    for opened in (load(path), Predictor(path)):
        assert_same(opened.predict_proba(X_test[:20]), fitted.predict_proba(X_test[:20]), 0)
