"""The same raw rows give the same probabilities, however they arrive."""

import csv
import datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pfnrt import Predictor, TabPFNClassifier
from tests.support.c_api import answer_in_c
from tests.support.tables import assert_same, customers

PLANS = ["basic", "plus ", "PRO", "équipe", "E\u0301quipe", "gold", 'a "new", plan']
CELLS = {  # each as (what is meant, how it is written)
    "spend": st.tuples(
        st.integers(0, 10**6).map(lambda cents: cents / 100),
        st.sampled_from(["{:.2f}", "${:,.2f}", " {:.2f} ", "{:,.2f} USD"]),
    ).map(lambda pair: (pair[0], pair[1].format(pair[0]))),
    "plan": st.sampled_from(PLANS).map(lambda plan: (plan, plan)),
    "visits": st.integers(0, 30).map(lambda count: (count, str(count))),
    "joined": st.tuples(
        st.dates(datetime.date(2020, 1, 1), datetime.date(2024, 1, 1)),
        st.sampled_from(["%Y-%m-%d", "%Y-%m-%dT00:00:00Z", "%d %b %Y"]),
    ).map(lambda pair: (pair[0], pair[0].strftime(pair[1]))),
    "active": st.sampled_from([(True, "True"), (True, "true"), (False, "FALSE"), (True, "1")]),
}
GAPS = st.sampled_from([(None, None), (None, "NA")])
ROWS = st.lists(st.tuples(*(cells | GAPS for cells in CELLS.values())), min_size=1, max_size=6)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    TabPFNClassifier().fit(*customers()).save(path := tmp_path_factory.mktemp("fit") / "churn.pfn")
    return path


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(ROWS)
def test_records_frames_files_and_c_agree(saved, run, rows):
    served, names = Predictor(saved, on_unseen="ignore"), list(CELLS)
    typed = [{name: cell[0] for name, cell in zip(names, row, strict=True)} for row in rows]
    texts = [{name: cell[1] for name, cell in zip(names, row, strict=True)} for row in rows]
    expected = served.predict_proba(typed)

    def from_file(path):
        return run("predict", saved, path).table()[served.classes]

    for records in (typed, texts):
        for table in (records, pd.DataFrame(records), pl.DataFrame(records)):
            assert_same(served.predict_proba(table), expected)
        assert_same(served.predict_proba(records[0]), expected[:1])
        assert_same(served.predict_proba(arrow := pa.Table.from_pylist(records)), expected)
        pq.write_table(arrow, parquet := saved.with_name("rows.parquet"))
        assert_same(from_file(parquet), expected)
    cells = [list(record.values()) for record in texts]
    with saved.with_name("rows.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([names, *cells])
    assert_same(from_file(file.name), expected)
    assert_same(answer_in_c(saved, cells), expected)
