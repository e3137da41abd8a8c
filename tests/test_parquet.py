"""A Parquet file, or a folder of them, is read as the frame that was saved."""

import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

from pfnrt.files import parquet_notes, tables
from pfnrt.files.job import Job
from pfnrt.files.opening import Dialect, open_table
from pfnrt.tables.frames import as_frame
from pfnrt.tables.inference import infer_schema
from pfnrt.tables.reading import read_features
from tests.support.tables import PERIODS, assert_same, periods, seconds

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
GRADES = ["low", "mid;dle", "unused", "très high"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table.parquet"


def opened(path):
    with open_table(path, Dialect()) as table:
        return table.read(range(len(table.header)))


def features(frame):
    return read_features(infer_schema(frame), frame)[0]


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_period_is_its_start(path):
    frame = pd.DataFrame({frequency: periods(frequency) for frequency in PERIODS})
    frame.to_parquet(path)
    starts = np.column_stack([seconds(frame[name].dt.start_time) for name in frame])
    assert_same(features(opened(path)), starts, 1e-6)


@pytest.mark.parametrize(
    "kind", [pa.decimal128(9, 2), pa.decimal128(38, 9), pa.decimal256(40, 2), pa.decimal256(76, 38)]
)
def test_decimals_of_every_width(path, kind):
    texts = ["-1234567.89", "-0.01", "0", "12.34", "7654321.05"]
    parquet.write_table(pa.table({"sum": pa.array(map(decimal.Decimal, texts), kind)}), path)
    np.testing.assert_allclose(features(opened(path))[:, 0], np.array(texts, float), 1e-15)


@pytest.mark.parametrize("writer", ["pandas", "polars"])
def test_ordered_categories_keep_their_order(path, writer):
    cells = [GRADES[3], GRADES[0], GRADES[1]] * 4
    if writer == "pandas":
        frame = pd.DataFrame({"grade": pd.Categorical(cells, GRADES, ordered=True)})
        frame.to_parquet(path, row_group_size=2)
    else:
        pl.DataFrame({"grade": pl.Series(cells, dtype=pl.Enum(GRADES))}).write_parquet(path)
    column = infer_schema(opened(path)).columns[0]
    assert (column.categories, column.is_ordered) == (GRADES, True)


def test_an_order_that_cannot_be_read_is_pointed_out(path, monkeypatch):
    pd.DataFrame({"grade": pd.Categorical(GRADES, GRADES, ordered=True)}).to_parquet(path)
    monkeypatch.setattr(parquet_notes, "find_spec", lambda _: None)
    with pytest.warns(UserWarning, match="'grade'.*install pyarrow"):
        assert not infer_schema(opened(path)).columns[0].is_ordered


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_times_keep_their_zone(path, unit):
    plain = pd.DataFrame({"at": pd.date_range("2023-06-01", periods=9, freq="7h", unit=unit)})
    schema = infer_schema(as_frame(plain))
    plain.apply(lambda at: at.dt.tz_localize("UTC")).to_parquet(path)
    assert_same(read_features(schema, opened(path))[0][:, 0], seconds(plain["at"]), 0)
    plain.apply(lambda at: at.dt.tz_localize("Asia/Tokyo")).to_parquet(path)
    with pytest.warns(UserWarning, match="'at' has times in a zone"):
        read_features(schema, opened(path))


@pytest.mark.parametrize(
    ("folder", "inner", "added"),
    [
        ("age=30/year=1/input", "", {}),
        ("input", "age=30/year=2024/first", {"year": "2024"}),
        ("run=1/input/year=2024", "city=S%C3%A3o%20Paulo", {"year": "2024", "city": "São Paulo"}),
        ("input", "city=__HIVE_DEFAULT_PARTITION__", {"city": None}),
    ],
)
def test_only_a_folders_own_partitions_become_columns(tmp_path, folder, inner, added):
    path = tmp_path / folder / inner / "part.parquet"
    path.parent.mkdir(parents=True)
    pd.DataFrame({"age": [55]}).to_parquet(path)
    with Job(Dialect(), folder=tmp_path / folder).open(path, ()) as table:
        frame = table.read(range(len(table.header)))
    row = {name: frame.column(j).factorise()[0][0] for j, name in enumerate(frame.names)}
    assert row == {"age": 55} | added


def test_chunks_give_every_row_once_across_the_batches_of_a_stream(path, monkeypatch):
    monkeypatch.setattr(tables, "CHUNK_CELLS", 49_999)
    pd.DataFrame({"a": np.arange(300_000)}).to_parquet(path)
    with open_table(path, Dialect()) as table:
        chunks = list(table.chunks([0]))
    values = [chunk.column(0).parse(False, ".", 0)[0] for chunk in chunks]
    np.testing.assert_array_equal(values, np.arange(300_000).reshape(6, -1))
    assert chunks[3].locate(0) == "row 150001"
