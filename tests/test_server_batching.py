"""The queue. Passes wait at a gate, so nothing here depends on how long they take."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from pfnrt import Predictor
from pfnrt.server import App
from tests.support.served_models import RECORDS, X_NEW, models, predictor
from tests.support.service import eventually, hosting
from tests.support.tables import assert_same

VALUE = "/models/value/predict"


@pytest.fixture
def held(monkeypatch):
    """A server whose model "value" is busy with one row until the gate opens."""
    state = SimpleNamespace(gate=threading.Event(), passes=[], reads=0)
    results_for, read = Predictor.results_for, Predictor.read

    def gated(self, features, *options):
        if self.is_regression:
            state.passes.append(len(features))
            assert state.gate.wait(30)
            time.sleep(0.001)  # so that it never passes for quick
            if (features[:, 0] == 666).any():
                raise ValueError(f"Too much: {features[:, 0].max()}")
        return results_for(self, features, *options)

    def counted(self, X):
        state.reads += 1
        return read(self, X)

    def send(*requests):
        """Returns once all of them wait in the queue."""
        expected = state.reads + len(requests)
        replies = [pool.submit(state.server.ask, *request) for request in requests]
        eventually(lambda: state.reads >= expected)
        return replies

    monkeypatch.setattr(Predictor, "results_for", gated)
    monkeypatch.setattr(Predictor, "read", counted)
    with hosting(App(models())) as state.server, ThreadPoolExecutor(300) as pool:
        state.send = send
        [first] = send((VALUE, RECORDS[0]))
        eventually(lambda: state.passes)
        try:
            yield state
        finally:
            state.gate.set()
        assert first.result()[0] == 200


def rows_counted(server):
    return server.ask("/models/value/drift")[1]["(answers)"]["rows"]


def test_requests_that_wait_share_a_pass_and_get_their_own_answers(held):
    passes = held.server.metric("pfnrt_batch_rows_count", model="value")
    parts = [slice(0, 1), slice(1, 8), slice(8, 9), slice(9, 40)]
    replies = held.send(*[(VALUE, RECORDS[part]) for part in parts])
    with_quantiles = held.send(*[(f"{VALUE}?quantiles=0.2", RECORDS[i]) for i in range(2)])
    held.gate.set()
    served = predictor("value")
    for part, reply in zip(parts, replies, strict=True):
        assert_same(reply.result()[1]["predictions"], served.predict(X_NEW[part]), 1e-6)
    for record, reply in zip(RECORDS, with_quantiles, strict=False):
        assert_same(reply.result()[1]["quantiles"], served.predict_quantiles(record, 0.2), 1e-6)
    assert held.passes == [1, 40, 2]
    assert held.server.metric("pfnrt_batch_rows_count", model="value") == passes + 3


def test_no_cell_is_read_in_the_light_of_another_requests(held):
    records = [{"spend": "1.200"}, {"spend": "3,5"}]
    served = predictor("value")
    with pytest.raises(ValueError, match="two ways"):
        served.predict(records)
    replies = held.send(*[(VALUE, record) for record in records])
    held.gate.set()
    found = [reply.result()[1]["predictions"] for reply in replies]
    assert_same(found, [served.predict(record) for record in records], 1e-6)


def test_bad_input_fails_at_once_and_alone(held):
    [good] = held.send((VALUE, RECORDS[:5]))
    status, reply = held.server.ask(VALUE, [RECORDS[0], {"spend": "much"}])
    assert status == 400 and "row 1," in reply["error"]
    held.gate.set()
    assert good.result()[0] == 200
    assert rows_counted(held.server) == 6


def test_a_request_that_breaks_a_pass_fails_alone_and_no_row_counts_twice(held, caplog):
    replies = held.send((VALUE, RECORDS[:5]), (VALUE, {"spend": 666}), (VALUE, RECORDS[:2]))
    held.gate.set()
    assert [reply.result()[0] for reply in replies] == [200, 500, 200]
    assert rows_counted(held.server) == 8
    assert "ValueError" in caplog.text and "666.0" not in caplog.text


def test_a_busy_model_holds_up_nothing_else(held):
    assert held.server.ask("/models/network/predict", RECORDS)[0] == 200
    for path in ("/v2/health/live", "/v2/health/ready", "/metrics", "/models/value/drift"):
        assert held.server.ask(path)[0] == 200
    assert held.passes == [1]


@pytest.mark.parametrize(("requests", "rows"), [(255, 1), (5, 10_000)])
def test_a_full_queue_refuses_at_once_and_recovers(held, monkeypatch, requests, rows):
    monkeypatch.setattr(Predictor, "answers_for", lambda _, X, levels: np.zeros((len(X), 1)))
    replies = held.send(*[(VALUE, [{"spend": 1}] * rows)] * requests)
    time.sleep(0.5 * (rows > 1))  # large bodies join the queue from another thread
    assert held.server.ask(VALUE, RECORDS[0])[0] == 503
    held.gate.set()
    assert {reply.result()[0] for reply in replies} == {200}
    assert held.server.ask(VALUE, RECORDS[0])[0] == 200


def test_a_quick_model_stays_on_the_event_loop_but_for_many_rows(monkeypatch):
    threads, results_for = [], Predictor.results_for

    def noted(*arguments):
        threads.append(threading.current_thread().name)
        return results_for(*arguments)

    monkeypatch.setattr(Predictor, "results_for", noted)
    with hosting(App(models() / "fast-churn.pfn")) as server:
        for body in [RECORDS[0]] * 20 + [RECORDS * 100]:
            assert server.ask("/models/fast-churn/predict", body)[0] == 200
    assert [name.startswith("pfnrt-model") for name in threads[-2:]] == [False, True]
