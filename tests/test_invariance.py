"""What a prediction must not depend on, and how the runtime behaves among threads and signals."""

import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pfnrt import TabPFNClassifier, _runtime
from tests.support.tables import assert_same, blobs

RUNNERS = [("native", p) for p in ("float32", "float16", "bfloat16", "int8")]
RUNNERS += [("onnxruntime", "float32")]


@st.composite
def tables(draw):
    classes = draw(st.integers(2, 12))
    X, y, X_test, _ = blobs(
        draw(st.integers(30, 300)), draw(st.integers(1, 40)), classes, draw(st.integers(0, 99))
    )
    X[draw(st.floats(1, 5)) < X] = np.nan
    return X, y, X_test


@pytest.mark.parametrize(("engine", "precision"), RUNNERS)
@settings(max_examples=8)
@given(tables(), st.integers(1, 5), st.integers(1, 30))
def test_threads_batch_size_and_row_order_change_nothing(
    answering, engine, precision, table, members, batch
):
    X, y, X_test = table
    arguments = {"n_estimators": members, "device": "cpu", "engine": engine, "precision": precision}
    one, many = (answering(X, y, n_threads=threads, **arguments) for threads in (1, 2))
    expected = one(X_test)
    assert np.isfinite(expected).all()
    chosen = np.random.default_rng(batch).permutation(len(X_test))[:batch]
    with_outlier = np.vstack([X_test[chosen], np.full(X.shape[1], 1e9)])
    assert_same(many(X_test[chosen]), expected[chosen])
    assert_same(many(with_outlier)[:-1], expected[chosen])


@given(tables(), st.sampled_from([1e-9, 0.1, 1e12]))
def test_units_and_the_order_of_training_rows_hardly_matter(table, unit):
    X, y, X_test = table
    expected = TabPFNClassifier(device="cpu").fit(X, y).predict_proba(X_test)
    changed = TabPFNClassifier(device="cpu").fit(X[::-1] * unit, y[::-1])
    assert_same(changed.predict_proba(X_test * unit), expected, 2e-3)


def test_chunks_join_up():
    X, y, X_test, _ = blobs(50)
    fitted = TabPFNClassifier(device="cpu").fit(X, y)
    many = fitted.predict_proba(np.tile(X_test, (100, 1)))
    assert_same(many, np.tile(fitted.predict_proba(X_test), (100, 1)), 0)


def test_the_seed_chooses_the_members(paper_model):
    X, y, *_ = blobs()
    first, again, other = (
        TabPFNClassifier(paper_model, random_state=seed).fit(X, y).predict_proba(X)
        for seed in (1, 1, 2)
    )
    assert_same(first, again, 0)
    assert np.abs(first - other).max() > 0.01


@pytest.mark.parametrize("engine", ["native", "onnxruntime"])
def test_many_callers_share_one_fit(engine):
    X, y, X_test, _ = blobs(200)
    fitted = TabPFNClassifier(engine=engine).fit(X, y)
    expected = fitted.predict_proba(X_test)
    with ThreadPoolExecutor(6) as pool:
        for rows, result in enumerate(
            pool.map(fitted.predict_proba, (X_test[:i] for i in range(99)))
        ):
            assert_same(result, expected[:rows])


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("engine", ["native", "onnxruntime"])
def test_a_forked_child_can_predict(engine):
    X, y, X_test, _ = blobs(300)
    fitted = TabPFNClassifier(engine=engine, device="cpu").fit(X, y)
    expected = fitted.predict_proba(X_test)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_same(fitted.predict_proba(X_test), expected), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="Linux only")
def test_threads_honour_the_affinity(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    allowed = os.sched_getaffinity(0)
    assert _runtime.usable_threads(0) == _runtime.usable_threads(999) == len(allowed)
    try:
        os.sched_setaffinity(0, [min(allowed)])
        assert _runtime.usable_threads(0) == 1
    finally:
        os.sched_setaffinity(0, allowed)


@pytest.mark.parametrize("step", ["fit", "predict"])
def test_ctrl_c_stops_long_work(step):
    """Either job takes minutes if the signal waits for its end, or if the timer lacks the GIL."""
    X, y, *_ = blobs(3000, 20, 400 if step == "fit" else 2)
    classifier = TabPFNClassifier(device="cpu", n_estimators=500)
    if step == "fit":
        job = lambda: classifier.fit(np.tile(X, (12, 1)), np.tile(y, 12))  # noqa: E731
    else:
        classifier.fit(X, y)
        job = lambda: classifier.predict(np.broadcast_to(X[0], (5_000_000, 20)))  # noqa: E731
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(1, signal.raise_signal, [signal.SIGINT]).start()
    began = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        job()
    signal.signal(signal.SIGINT, previous)
    assert time.monotonic() - began < 20
