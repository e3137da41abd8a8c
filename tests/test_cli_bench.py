"""pfnrt bench names choices that can be used, with figures that are their own."""

import json
import shlex

import numpy as np
import pytest

from pfnrt import Predictor, TabPFNClassifier, TabPFNRegressor
from pfnrt.analysis.benchmark import choices
from pfnrt.analysis.benchmark.rows import sample_rows
from tests.support.tables import assert_same, customers

X, y = customers(100)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("bench") / "my model.pfn"
    TabPFNClassifier("compact").fit(X, y).save(path)
    X.to_csv(path.with_name("rows.csv"), index=False, sep=";", decimal=",")
    return path


def test_each_result_can_be_had_with_its_arguments(run, saved):
    table = saved.with_name("rows.csv")
    found = json.loads(run("bench", saved, table, "--threads", 1, "--json").out)
    results = {result["name"]: result for result in found["results"]}
    assert len(results) >= 6
    assert all(each["reason"] for each in found["skipped"])
    assert run(*shlex.split(results["compiled, 1 thread"]["compile"])[1:]).code == 0
    expected = Predictor(saved).predict_proba(X)
    for result in results.values():
        answers = Predictor(result["file"], **result["arguments"]).predict_proba(X)
        assert_same(result["largest_change"], np.abs(answers - expected).max())
        assert result["keeps_answers"] == (result["largest_change"] <= found["tolerance"] == 0.01)
        assert 0 < result["p50_seconds"] <= result["p99_seconds"]
    int8, onnx = (
        results[f"{name}, 1 thread"] for name in ("native cpu int8", "onnxruntime cpu float32")
    )
    assert int8["largest_change"] > 0
    assert results["compiled, 1 thread"]["memory_bytes"] < onnx["memory_bytes"]  # which ran before
    for best in found["quickest"].values():
        assert best["keeps_answers"]
        printed = run("predict", best["file"], table, *best["options"].split()).table()
        assert_same(printed[["leaves", "stays"]], expected, 0.01)


def test_a_regression_without_a_table_says_what_time_left_out(run, tmp_path, monkeypatch):
    TabPFNRegressor().fit(X.drop(columns="visits"), X.visits).save(path := tmp_path / "a.pfn")
    clock, run_module = [0.0], choices._run

    def run_slowly(*arguments):
        run_module(*arguments)
        clock[0] += 30

    monkeypatch.setattr(choices, "_run", run_slowly)
    monkeypatch.setattr("time.monotonic", lambda: clock[0])
    outcome = run("bench", path, "--threads", 1, "--tolerance", 2)
    assert "none of 100 rows changes by over 2 " in outcome.out
    assert "compiled, 1 thread. Time ran out" in outcome.out
    assert outcome.out.endswith("--engine native --device cpu --precision float32 --threads 1\n")
    assert "native cpu float32, 1 thread" in outcome.err


def test_the_fits_own_rows_get_the_answers_of_its_training_rows(saved):
    predictor = Predictor(saved)
    answers = predictor.predict_proba(sample_rows(predictor.stored, None))
    assert_same(np.sort(answers[:, 0]), np.sort(predictor.predict_proba(X)[:, 0]))


@pytest.mark.parametrize(
    ("rounds", "keeps", "wins"),
    [
        ([5, 5, 20], True, True),
        ([5, 5, 5], False, False),
        ([9.5, 9.5, 9.5], True, False),
        ([5, 12, 12], True, False),
    ],
)
def test_only_a_clear_gain_that_keeps_the_answers_wins(rounds, keeps, wins):
    first = choices.Choice({}, figures={"keeps_answers": True}, rounds={"batch": [30, 30, 10]})
    second = choices.Choice({}, figures={"keeps_answers": keeps}, rounds={"batch": rounds})
    assert choices.quickest([first, second], "batch") is (second if wins else first)


def test_bad_input_is_named(run, saved):
    assert run("bench", saved.with_name("rows.csv")).fails_with("rows.csv")
    assert run("bench", saved, "-", stdin=b"spend\n1\n").fails_with("'plan'")
    assert run("bench", saved, "-", stdin=X[:0].to_csv().encode()).fails_with("no rows")
