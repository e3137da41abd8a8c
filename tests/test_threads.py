"""The default number of threads follows the environment and threadpoolctl."""

import subprocess
import sys
import time

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from pfnrt import TabPFNClassifier, _runtime
from tests.support.tables import blobs

CPUS = _runtime.usable_threads(9999)
pytestmark = pytest.mark.skipif(CPUS < 2, reason="one CPU leaves nothing to limit")


@pytest.fixture(autouse=True)
def no_limit(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


def share_of_other_threads(work):
    """Of the process's CPU time. Unlike the wall clock, that bears a loaded machine."""
    time.sleep(0.2)  # until the threads of earlier work have stopped spinning
    process, own = time.process_time(), time.thread_time()
    work()
    return 1 - (time.thread_time() - own) / (time.process_time() - process)


@pytest.mark.parametrize(
    ("setting", "expected"),
    [("1", 1), ("1,4", 1), ("9999", CPUS), ("0", CPUS), ("-1", CPUS), ("", CPUS), ("all", CPUS)],
)
def test_omp_num_threads_sets_the_default_only(setting, expected, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    assert (_runtime.usable_threads(0), _runtime.usable_threads(2)) == (expected, 2)


def test_threadpoolctl_sets_the_default_only_and_restores_it(monkeypatch):
    with threadpool_limits(1):
        assert (_runtime.usable_threads(0), _runtime.usable_threads(2)) == (1, 2)
    [ours] = [pool for pool in threadpool_info() if pool["user_api"] == "pfnrt"]
    assert ours["num_threads"] == _runtime.usable_threads(0) == CPUS
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert _runtime.usable_threads(0) == 1


@pytest.mark.parametrize("engine", ["native", "onnxruntime"])
def test_a_fit_made_outside_a_limit_follows_it_inside(engine):
    X, y, X_test, _ = blobs(600)
    fitted = TabPFNClassifier("compact", device="cpu", engine=engine).fit(X, y)
    with threadpool_limits(1):
        assert share_of_other_threads(lambda: fitted.predict_proba(X_test)) < 0.03
    assert share_of_other_threads(lambda: fitted.predict_proba(X_test.repeat(4, 0))) > 0.03


def test_a_default_fit_and_batch_stay_on_one_thread_inside_a_limit():
    X, y, X_test, _ = blobs(300)
    classifier = TabPFNClassifier(device="cpu").fit(X[:30], y[:30])  # loads what a fit needs
    with threadpool_limits(1):
        assert share_of_other_threads(lambda: classifier.fit(X, y).predict_proba(X_test)) < 0.03


@pytest.mark.parametrize("imports", ["pfnrt, threadpoolctl", "threadpoolctl, pfnrt"])
def test_either_may_be_imported_first(imports):
    script = f"""import {imports}
with threadpoolctl.threadpool_limits(1):
    print(pfnrt._runtime.usable_threads(0))"""
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"1"
