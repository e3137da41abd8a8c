"""Predictor, with rows as a service gets them."""

import pickle
import subprocess
import sys
import unicodedata
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest

from pfnrt import Predictor, TabPFNClassifier
from tests.support.tables import assert_same, customers

X, y = customers()
RECORD = {"spend": 310.5, "plan": "équipe", "visits": 3, "joined": "2022-05-01", "active": True}


@pytest.fixture(scope="module")
def fitted():
    with pytest.warns(UserWarning, match="'id' is left out"):
        return TabPFNClassifier().fit(X.assign(id=range(len(X))), y)


@pytest.fixture(scope="module")
def saved(fitted, tmp_path_factory):
    fitted.save(path := tmp_path_factory.mktemp("fit") / "churn.pfn")
    return path


@pytest.fixture
def served(saved):
    return Predictor(saved)


def test_it_answers_as_the_estimator_does(fitted, served):
    expected = fitted.predict_proba(X.assign(id=0))
    for table in (X, X.iloc[:, ::-1].assign(extra="x"), pl.from_pandas(X), X.to_dict("records")):
        assert_same(served.predict_proba(table), expected)
    assert_same(served.predict_proba(X.iloc[7]), expected[7:8])
    assert list(served.predict(X)) == list(fitted.predict(X.assign(id=0)))
    assert (served.classes, served.columns) == (["leaves", "stays"], [*X.columns, "id"])


def test_keys_match_in_any_order_and_extra_ones_are_ignored(served):
    expected = served.predict_proba(RECORD)
    assert expected.shape == (1, 2)
    shuffled = {"request": {"nested": [1]}, **dict(reversed(RECORD.items()))}
    assert_same(served.predict_proba(shuffled), expected, 0)


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, "", "N/A"])
def test_an_absent_key_is_a_missing_value(served, gap):
    absent = {name: cell for name, cell in RECORD.items() if name != "spend"}
    assert_same(served.predict_proba(absent), served.predict_proba(RECORD | {"spend": gap}), 0)
    assert abs(served.predict_proba(absent) - served.predict_proba(RECORD)).max() > 1e-4


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"Spend": 3, "plan": "pro"}, "'Spend'.*'spend'"),
        ([RECORD, {"spend ": 3, "plan": "pro"}], "'spend '.*'spend'"),
        ({"price": 3}, "none of the columns.*price"),
        ({}, "none of the columns"),
        ([RECORD, 7], "int"),
        (RECORD | {"spend": "lots"}, "'spend'.*'lots'"),
        (RECORD | {"joined": "soon"}, "'joined'.*'soon'"),
        (X.rename(columns={"plan": "Plan"}), "no column 'plan'.*'Plan'"),
        (np.zeros((2, 3)), "3 columns"),
    ],
)
def test_a_mistake_is_named(served, rows, message):
    with pytest.raises(ValueError, match=message):
        served.predict_proba(rows)


@pytest.mark.parametrize(
    "spelling", ["ÉQUIPE", " équipe\t", unicodedata.normalize("NFD", "équipe")]
)
def test_a_category_matches_whatever_its_case_spaces_or_form(served, spelling):
    respelled = served.predict_proba(RECORD | {"plan": spelling})
    assert_same(respelled, served.predict_proba(RECORD), 0)
    assert served.unseen == {}


def test_a_spelling_that_two_categories_could_claim_is_unseen():
    grades = pd.DataFrame({"grade": ["ab", "AB", "c"] * 30})
    with pytest.warns(UserWarning, match="taken as two"):
        served = TabPFNClassifier(on_unseen="error").fit(grades, [0, 1, 1] * 30).predictor_
    assert list(served.predict([{"grade": "ab"}, {"grade": "AB "}, {"grade": "C"}])) == [0, 1, 1]
    with pytest.raises(ValueError, match="'Ab'"):
        served.predict({"grade": "Ab"})


def test_an_unseen_category_warns_once_and_is_counted(served):
    with pytest.warns(UserWarning, match="'plan' has 'gold'") as caught:
        answers = [served.predict_proba(RECORD | {"plan": plan}) for plan in ("gold", "tin", None)]
    assert len(caught) == 1
    assert served.unseen == {"plan": 2}
    assert_same(answers[0], answers[2], 0)


def test_the_other_policies_for_unseen_categories(saved):
    with warnings.catch_warnings(action="error"):
        Predictor(saved, on_unseen="ignore").predict(RECORD | {"plan": "gold"})
    with pytest.raises(ValueError, match="'plan' has 'gold'"):
        Predictor(saved, on_unseen="error").predict(X.assign(plan="gold"))
    with pytest.raises(ValueError, match="on_unseen"):
        Predictor(saved, on_unseen="skip")


def test_many_threads_share_one(saved):
    served = Predictor(saved, n_threads=2, on_unseen="ignore")
    records = X.assign(plan=X.plan.replace("pro", "gold")).to_dict("records")
    expected, unseen = served.predict_proba(records), served.unseen["plan"]
    with ThreadPoolExecutor(8) as pool:
        batches = [pool.submit(served.predict_proba, records) for _ in range(3)]
        assert_same(np.concatenate(list(pool.map(served.predict_proba, records))), expected)
    for batch in batches:
        assert_same(batch.result(), expected)
    assert served.unseen["plan"] == 5 * unseen


def test_no_records_give_no_rows(served):
    assert served.predict_proba([]).shape == (0, 2)


def test_one_call_gives_all_of_an_answer_and_counts_once(served, saved):
    other, table = Predictor(saved, on_unseen="ignore"), X.assign(plan=X.plan.replace("pro", "new"))
    with pytest.warns(UserWarning) as caught:
        found = served.predict_all(table)
    assert ["has moved" in str(each.message) for each in caught] == [False, True]
    assert found.keys() == {"predictions", "probabilities"}
    with pytest.warns(UserWarning, match="has moved"):
        assert_same(found["probabilities"], other.predict_proba(table), 0)
    assert (served.drift(), served.unseen) == (other.drift(), other.unseen)
    assert list(found["predictions"]) == list(other.predict(table))


def test_a_call_that_fails_counts_nothing(served):
    for asked, cause in (
        ({"quantiles": 0.5}, "no values or quantiles"),
        ({"reasons": True}, "ompile"),
    ):
        with pytest.raises(ValueError, match=cause):
            served.predict_all(RECORD, **asked)
    assert served.drift()["(answers)"]["rows"] == 0


def test_info_describes_each_column(served):
    columns = {column.pop("name"): column for column in served.info["schema"]}
    assert list(columns) == served.info["columns"] == served.columns
    assert sorted(columns["plan"]["levels"]) == ["basic", "plus", "pro", "équipe"]
    assert columns["joined"] == {"kind": "date", "levels": None, "read": True}
    assert columns["id"] == {"kind": "ignored", "levels": None, "read": False}


def test_it_pickles(served):
    assert_same(pickle.loads(pickle.dumps(served)).predict_proba(X), served.predict_proba(X), 0)


def test_serving_imports_nothing_heavier_than_numpy(saved):
    program = (
        "import sys; before = set(sys.modules); import pfnrt;"
        f"pfnrt.Predictor({str(saved)!r}).predict({RECORD!r});"
        "print(*{name.partition('.')[0] for name in set(sys.modules) - before})"
    )
    imported = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    standard = sys.stdlib_module_names | {"_missing_stdlib_info"}  # which Python 3.15 leaves out
    assert imported - standard == {"pfnrt", "numpy"}
