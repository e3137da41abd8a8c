"""Trials in other processes, where the system can fork and where it cannot."""

import os
import time
from functools import partial

import psutil
import pytest

from pfnrt import AutoClassifier
from pfnrt.automl.processes import Child, wait
from pfnrt.automl.worker import end_idle_interpreters
from tests.support import jobs
from tests.support.tables import blobs


@pytest.fixture(params=["fork", "no fork"])
def system(request, monkeypatch):
    if request.param == "no fork":
        monkeypatch.delattr(os, "fork")
    before = psutil.Process().children()
    yield request.param
    end_idle_interpreters()
    assert psutil.Process().children() == before


def results_of(job, seconds=60):
    child = Child(job, seconds)
    assert wait([child]) == [child]
    return child.results


def test_a_hang_or_a_crash_loses_only_what_was_not_yet_written(system):
    first, second = results_of(jobs.print_and_name_process)
    assert (first != os.getpid(), second) == (True, "done")
    assert (results_of(jobs.print_and_name_process)[0] == first) == (system == "no fork")
    began = time.perf_counter()
    assert results_of(partial(jobs.answer_then, partial(time.sleep, 99)), 1.5) == [42]
    assert results_of(partial(jobs.answer_then, partial(os._exit, 3))) == [42]
    assert time.perf_counter() - began < 30


def test_a_result_too_large_to_read_in_time_is_left_out(monkeypatch):
    monkeypatch.setattr("pfnrt.automl.worker.UNPICKLED_BYTES", 100)
    assert results_of(partial(jobs.answer_then, partial(bytes, 10**6))) == [42]


@pytest.mark.parametrize("system", ["no fork"], indirect=True)
def test_the_search_needs_no_fork(system):
    X, y, X_test, y_test = blobs(60)
    before = psutil.Process().children()
    results_of(jobs.import_trials)  # so that the budget need not cover an interpreter's start
    fitted = AutoClassifier(time_budget=4, n_threads=1, random_state=0).fit(X, y)
    assert psutil.Process().children() == before
    assert sum(entry["status"] == "ok" for entry in fitted.leaderboard_) > 1
    assert fitted.score(X_test, y_test) > 0.8
