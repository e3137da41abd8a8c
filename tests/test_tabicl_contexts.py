"""TabICLv2's contexts on the native engine: long ones, stored ones, and those that cannot be."""

import signal
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import tabicl

from pfnrt import Predictor, TabPFNClassifier, _runtime
from pfnrt.engines.estimates import encoding_report
from tests.support.tabicl_checkpoints import SMALL, convert, write_checkpoint
from tests.support.tables import assert_same, blobs

pytestmark = pytest.mark.usefixtures("small_tabicl")


def fitted_to(X, y, members=2, **arguments):
    return TabPFNClassifier("tabicl-v2", members, "cpu", **arguments).fit(X, y)


def reports_while_opening(stored, precision):
    shares = []
    _runtime.Predictor(stored, precision, 1, shares.append)
    return shares


def test_a_context_whose_cells_are_too_many_to_keep(tmp_path):
    """They take 35 MB, so each passes through the column blocks a second time."""
    X, y, X_test, _ = blobs(3000, 120)
    checkpoint = write_checkpoint(tmp_path / "a.ckpt", **SMALL)
    theirs = tabicl.TabICLClassifier(1, model_path=checkpoint, kv_cache=True, device="cpu")
    ours = TabPFNClassifier(convert(checkpoint, tmp_path / "a"), 1, "cpu", random_state=42)
    expected = theirs.fit(X, y).predict_proba(X_test[:30])
    assert np.ptp(expected, axis=0).max() > 0.01
    assert_same(ours.fit(X, y).predict_proba(X_test[:30]), expected, 1e-4)


@pytest.mark.parametrize("precision", ["float32", "float16", "bfloat16", "int8"])
def test_precision_threads_and_batches(precision):
    X, y, X_test, _ = blobs(150, 11, gap=0.6)
    exact = fitted_to(X, y).predict_proba(X_test)
    one, two = (fitted_to(X, y, precision=precision, n_threads=count) for count in (1, 2))
    narrow = one.predict_proba(X_test)
    assert_same(narrow, exact, {"float32": 1e-5, "float16": 3e-3}.get(precision, 0.05))
    for rows in (slice(None), slice(3, 4), slice(5, 12)):
        assert_same(two.predict_proba(X_test[rows]), narrow[rows])


@pytest.mark.parametrize(("precision", "other"), [("float32", "int8"), ("int8", "float32")])
def test_a_file_holds_the_encoded_context_of_its_precision(precision, other, tmp_path):
    X, y, X_test, _ = blobs()
    fitted = fitted_to(X, y, precision=precision)
    fitted.save(path := tmp_path / "a.pfn")
    served = Predictor(path, device="cpu")
    assert_same(served.predict_proba(X_test), fitted.predict_proba(X_test), 0)
    assert not reports_while_opening(served.stored, precision)
    assert reports_while_opening(served.stored, other)
    expected = fitted_to(X, y, precision=other).predict_proba(X_test)
    assert_same(Predictor(path, device="cpu", precision=other).predict_proba(X_test), expected, 0)


def test_progress_rises_to_the_end_in_small_steps():
    shares = reports_while_opening(fitted_to(*blobs(100)[:2], 4).predictor_.stored, "float16")
    assert shares[-1] == pytest.approx(1)
    assert 0 < np.diff([0, *shares]).min() <= np.diff([0, *shares]).max() < 0.25


@pytest.mark.parametrize(("seconds", "lines"), [(30, 0), (600, 10)])
def test_a_long_encoding_logs_its_estimate(seconds, lines, caplog, monkeypatch):
    now = 0.0
    monkeypatch.setattr("pfnrt.engines.estimates.time", SimpleNamespace(monotonic=lambda: now))
    with encoding_report() as report:
        for done in np.arange(1, 101) / 100:
            now = done * seconds
            report(done)
    assert len(caplog.messages) == lines
    assert not lines or caplog.messages[0].endswith("1% done, about 10 min left")


def test_ctrl_c_stops_it_inside_one_member():
    stored, shares = fitted_to(*blobs(100)[:2], 1).predictor_.stored, []

    def interrupt(share):
        shares.append(share)
        signal.default_int_handler(signal.SIGINT, None)

    with pytest.raises(KeyboardInterrupt):
        _runtime.Predictor(stored, "float16", 2, interrupt)
    assert shares[-1] < 1


def test_past_the_memory_limit_it_says_what_would_fit():
    X, y, *_ = blobs(100_000, 30, classes=10)
    with pytest.raises(ValueError, match=r"over the limit of 16.0 GiB: use at most \d+ members"):
        fitted_to(X, y, 400)


def test_an_ordered_category_is_one_cell():
    X, y, X_test, _ = blobs(100)
    grades = [np.digitize(table[:, 0], [-1, 0, 1]) for table in (X, X_test)]
    ordered = [pd.Categorical.from_codes(codes, [*"dbca"], ordered=True) for codes in grades]
    tables = [
        pd.DataFrame({"x": t[:, 1], "grade": g}) for t, g in zip((X, X_test), ordered, strict=True)
    ]
    spelled = [
        table.assign(grade=[*map("abcd".__getitem__, table.grade.cat.codes)]) for table in tables
    ]
    expected = fitted_to(spelled[0], y).predict_proba(spelled[1])
    assert_same(fitted_to(tables[0], y).predict_proba(tables[1]), expected, 1e-4)
