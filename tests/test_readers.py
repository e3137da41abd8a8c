"""Tables in memory that could be misread in silence give the right answer, or are pointed out."""

import collections
import dataclasses
import decimal
import pickle
import sqlite3
import types

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from pfnrt import TabPFNClassifier
from pfnrt.tables.frames import as_frame
from pfnrt.tables.inference import infer_schema
from pfnrt.tables.reading import read_features
from pfnrt.tables.schema import Kind
from tests.support.tables import PERIODS, assert_same, periods, seconds

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
RANDOM = np.random.default_rng(0)


def fit(X, y):
    return TabPFNClassifier("compact", 1).fit(X, y)


def column_of(table):
    return infer_schema(as_frame(table)).columns[0]


def read(training, table=None):
    """The first column's features."""
    schema = infer_schema(as_frame(training))
    return read_features(schema, as_frame(training if table is None else table))[0][:, 0]


@pytest.mark.parametrize(
    ("low", "high", "pattern", "padded", "kind"),
    [
        (1, 400, "07", 1, Kind.NUMBER),
        (1, 400, "007", 30, Kind.NUMBER),
        (10, 100, "07", 3, Kind.NUMBER),
        (10_000, 10_040, "01067", 1, Kind.NUMBER),
        (10_000, 10_040, "01067", 12, Kind.CATEGORY),
        (10, 13, "09", 300, Kind.CATEGORY),
        (1, 200, "011", 100, Kind.CATEGORY),
    ],
)
def test_leading_zeros_make_codes_only_if_they_are_the_rule(low, high, pattern, padded, kind):
    cells = np.random.default_rng(0).integers(low, high, 400).astype(str)
    cells[:padded] = pattern
    assert column_of(cells[:, None]).kind == kind


CLOCKS = pd.Series(pd.date_range("2023-06-01", periods=60, freq="7h"))
TIME_FORMS = {
    "pandas": lambda at: pd.DataFrame({"at": at}),
    "arrow": lambda at: pa.table({"at": at}),
    "polars": lambda at: pl.from_pandas(pd.DataFrame({"at": at})),
    "objects": lambda at: pd.DataFrame({"at": at.astype(object)}),
    "text": lambda at: pd.DataFrame({"at": at.astype(str)}),
}


@pytest.mark.parametrize("form", TIME_FORMS.values(), ids=TIME_FORMS)
@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/St_Johns"])
def test_times_that_gain_or_lose_a_zone_are_pointed_out(form, zone):
    local, plain = form(CLOCKS.dt.tz_localize(zone)), form(CLOCKS)
    in_utc = form(CLOCKS.dt.tz_localize("UTC"))
    with pytest.warns(UserWarning, match="'at' has times with no zone"):
        read(local, plain)
    with pytest.warns(UserWarning, match="'at' has times in a zone"):
        read(plain, local)
    for training, table in ((plain, in_utc), (in_utc, plain), (local, in_utc)):
        assert_same(read(training, table), seconds(CLOCKS), 0)


def test_a_saved_fit_remembers_its_zone_and_its_orders():
    grade = pd.Categorical(["low", "high"] * 30, ["low", "high"], ordered=True)
    X = pd.DataFrame({"at": CLOCKS.dt.tz_localize("Asia/Tokyo"), "grade": grade})
    served = pickle.loads(pickle.dumps(fit(X, CLOCKS.dt.hour > 11).predictor_))
    assert [column.is_ordered for column in served.schema.columns] == [False, True]
    with pytest.warns(UserWarning, match="no zone"):
        served.predict({"at": "2023-06-02 09:00", "grade": "low"})


ABC = pd.DataFrame(RANDOM.normal(size=(60, 3)), columns=list("abc"))
Fields = collections.namedtuple("Fields", "c a b")


@pytest.fixture(scope="module")
def on_abc():
    return fit(ABC, ABC.a > 0)


def from_sqlite(c, a, b):
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    row = database.execute("SELECT ? c, ? a, ? b", (c, a, b)).fetchone()
    database.close()
    return row


def from_pydantic(**cells):
    pydantic = pytest.importorskip("pydantic")
    return pydantic.create_model("Row", **dict.fromkeys(cells, (float, ...)))(**cells)


ROW_TYPES = {
    "named tuple": Fields,
    "dataclass": dataclasses.make_dataclass("Row", "cab", slots=True),
    "namespace": types.SimpleNamespace,
    "sqlite": from_sqlite,
    "pydantic": from_pydantic,
    "attrs": lambda **cells: pytest.importorskip("attrs").make_class("Row", [*cells])(**cells),
    "numpy": lambda **cells: np.rec.fromrecords([(*cells.values(),)], names=[*cells])[0],
}


@pytest.mark.parametrize("make", ROW_TYPES.values(), ids=ROW_TYPES)
def test_rows_with_fields_go_by_name(on_abc, make):
    rows = [make(c=c, a=a, b=b) for a, b, c in ABC.to_numpy()[:8].tolist()]
    expected = on_abc.predict_proba(ABC[:8])
    for model in (on_abc, on_abc.predictor_):
        assert_same(model.predict_proba(rows), expected)
        assert_same(model.predict_proba(rows[0]), expected[:1])
    assert list(fit(rows, [0, 1] * 4).feature_names_in_) == ["c", "a", "b"]


def test_named_tuples_go_by_position_only_where_their_names_cannot_tell(on_abc):
    spaced = ABC.rename(columns={"b": "b b"})
    served = fit(spaced, ABC.a > 0).predictor_
    for index in (False, True):
        assert_same(served.predict_proba([*spaced.itertuples(index)]), served.predict_proba(spaced))
    with pytest.raises(ValueError, match="no column 'b b'"):
        served.predict([*spaced.iloc[:, ::-1].itertuples(False)])
    with pytest.warns(UserWarning, match="taken in order"):
        answers = on_abc.predict_proba([*ABC.set_axis(list("xyz"), axis=1).itertuples(False)])
    assert_same(answers, on_abc.predict_proba(ABC))
    unnamed = fit(ABC.to_numpy(), ABC.a > 0)
    assert_same(unnamed.predict_proba(Fields(1, 2, 3)), unnamed.predict_proba([[1, 2, 3]]))
    with pytest.raises(ValueError, match="fields of the first"):
        on_abc.predict([Fields(1, 2, 3), types.SimpleNamespace(a=1, b=2, d=3)])


def test_a_record_is_spelled_as_freely_as_a_frame(on_abc):
    expected = on_abc.predict_proba({"a": 1.5, "b": 0, "c": 0})
    record = {"a": "1,5", "b": 0, "c": 0}
    for X in (record, [record], pd.DataFrame([record])):
        assert_same(on_abc.predict_proba(X), expected)
    with pytest.raises(ValueError, match=r"'a'.*'1;5'"):
        on_abc.predict(record | {"a": "1;5"})


@pytest.mark.parametrize(("bits", "digits"), [(32, 9), (64, 18), (128, 38), (256, 76)])
@given(st.data())
def test_a_decimal_is_the_nearest_double(bits, digits, data):
    scale = data.draw(st.integers(-2, digits))
    bound = 10 ** data.draw(st.integers(1, digits)) - 1
    wholes = [-bound, bound, -1, 0, *data.draw(st.lists(st.integers(-bound, bound)))]
    packed = b"".join(whole.to_bytes(bits // 8, "little", signed=True) for whole in wholes)
    kind = getattr(pa, f"decimal{bits}")(digits, scale)
    cells = pa.Array.from_buffers(kind, len(wholes), [None, pa.py_buffer(packed)])
    meant = [float(decimal.Decimal(f"{whole}e{-scale}")) for whole in wholes]
    assert read(pa.table({"balance": cells})).tolist() == meant


PERIOD_FORMS = {
    "table": pa.table,
    "batch": pa.RecordBatch.from_pandas,
    "reader": lambda frame: pa.table(frame).to_reader(),
    "pandas": lambda frame: frame,
}


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("form", PERIOD_FORMS.values(), ids=PERIOD_FORMS)
def test_a_period_is_its_start(form):
    for frequency in PERIODS:
        frame = pd.DataFrame({"when": periods(frequency)})
        starts = pd.DataFrame({"when": frame.when.dt.start_time})
        assert_same(read(starts, form(frame)), seconds(starts.when), 1e-6)


@pytest.mark.parametrize("cell", [{"x": 1, "y": 2}, [1, 2]])
@pytest.mark.parametrize("form", [pl.from_arrow, lambda t: t.to_pandas(types_mapper=pd.ArrowDtype)])
def test_a_nested_column_is_refused_by_name(form, cell):
    with pytest.raises(ValueError, match="'place' has an Arrow type"):
        column_of(form(pa.table({"place": [cell] * 5})))


@pytest.mark.parametrize("ordered", [False, True])
def test_an_arrow_dictionary_in_pandas_is_a_category(ordered):
    codes = pa.DictionaryArray.from_arrays([0, 2, 1, 0], [30, 10, 20], ordered=ordered)
    column = column_of(pd.DataFrame({"shop": pd.arrays.ArrowExtensionArray(codes)}))
    assert (column.kind, column.is_ordered) == (Kind.CATEGORY, ordered)
    assert column.categories == (["30", "10", "20"] if ordered else ["10", "20", "30"])


def levels(values, dtype=np.float64):
    return pd.DataFrame({"level": pd.Categorical(np.array(values, dtype))})


@pytest.mark.parametrize(
    "values",
    [(51.50735091, 51.50735092, 51.50735093), (1234567.125, 1234567.25, 1234567.375)],
)
def test_levels_that_differ_past_seven_digits_stay_apart(values):
    training = levels(values[:2])
    for table in (levels(values), levels(values).astype(str)):
        assert_same(read(training, table), [0, 1, np.nan], 0)


def test_a_level_is_found_in_another_precision_but_its_neighbour_is_not():
    values = [0.1, 1 / 3, 2.5, 51.50735091]
    for trained, given_as in ((np.float32, np.float64), (np.float64, np.float32)):
        assert read(levels(values, trained), levels(values, given_as)).tolist() == [0, 1, 2, 3]
    assert np.isnan(read(levels(values), levels([51.50735092]))).all()


def test_a_nearly_empty_matrix_is_refused_before_it_is_made_dense():
    with pytest.raises(ValueError, match=r"30000 by 30000 would take 6\.7 GiB"):
        fit(sparse.eye_array(30_000), np.arange(30_000) % 2)


def test_a_sparse_matrix_adds_up_repeated_entries():
    rows, columns = RANDOM.integers(700, size=900), RANDOM.integers(3, size=900)
    matrix = sparse.coo_array((RANDOM.normal(size=900), (rows, columns)))
    assert_same(read(matrix), matrix.toarray()[:, 0])
