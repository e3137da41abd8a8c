"""On a real cluster of two worker processes, which listens on the loopback interface alone."""

import logging
import os
import signal
import socket
from collections import Counter

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, SchedulerPlugin, WorkerPlugin

from pfnrt import TabPFNClassifier, TabPFNRegressor, predict_dask
from pfnrt.files import scoring
from tests.support.tables import assert_same, customers

X, y = customers(1300)
TEST = X[100:].assign(id=np.arange(1200) * 7)


class Restores(logging.FileHandler):
    def emit(self, record):
        if record.getMessage().startswith("Restored"):
            self.stream.write(f"{os.getpid()}\n")
            self.flush()


class Saboteur(WorkerPlugin):
    """Records each process that restores a model, and kills the first to finish three parts."""

    name = "saboteur"

    def __init__(self, folder):
        self.folder, self.finished = folder, 0

    def setup(self, worker):
        logging.getLogger("pfnrt").setLevel(logging.INFO)
        logging.getLogger("pfnrt").handlers = [Restores(self.folder / "restored")]

    def transition(self, key, start, finish, **_):
        self.finished += (start, finish) == ("executing", "memory") and "score" in str(key)
        if self.finished == 3:
            try:
                (self.folder / "killed").touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)


class Interrupter(SchedulerPlugin):
    """Sends news to all clients just as the next one is being greeted."""

    has_interrupted = False

    def add_client(self, scheduler, client):
        if not self.has_interrupted:
            self.has_interrupted = True
            scheduler.loop.add_callback(scheduler.report, {"op": "cancelled-keys", "keys": []})


@pytest.fixture(scope="module")
def client():
    local = LocalCluster(
        n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    )
    with local, Client(local) as client:
        yield client


@pytest.fixture
def sabotaged(client, tmp_path):
    client.wait_for_workers(2)
    client.register_plugin(Saboteur(tmp_path))
    yield client
    client.unregister_worker_plugin(Saboteur.name)
    assert (tmp_path / "killed").exists()
    assert set(Counter((tmp_path / "restored").read_text().split()).values()) == {1}


@pytest.fixture
def folder(tmp_path):
    (parts := tmp_path / "parts").mkdir()
    for part in range(24):
        TEST[50 * part :][:50].to_parquet(parts / f"part.{part}.parquet")
    (parts / "_SUCCESS").touch()
    return parts


def test_no_row_is_lost_or_doubled_when_a_worker_dies(sabotaged):
    fitted = TabPFNClassifier().fit(X[:100], y[:100])
    found = predict_dask(fitted, dd.from_pandas(TEST, npartitions=24), keep=["id"]).compute()
    assert list(found.columns) == ["id", "prediction", "leaves", "stays"]
    pd.testing.assert_series_equal(found.id, TEST.id)
    assert_same(found[["leaves", "stays"]], fitted.predict_proba(X[100:]))
    assert list(found.prediction) == list(fitted.predict(X[100:]))


def test_the_command_line_survives_it_too(sabotaged, run, folder, tmp_path):
    TabPFNClassifier(random_state=1).fit(X[:100], y[:100]).save(saved := tmp_path / "a.pfn")
    alone = run("predict", saved, folder, "--keep", "id").table()
    address = sabotaged.scheduler.address
    shared = run("predict", saved, folder, "--keep", "id", "--scheduler", address).table()
    assert list(alone.id) == list(TEST.id)
    pd.testing.assert_frame_equal(shared, alone, atol=1e-5)


def test_a_folder_with_an_empty_part(client, folder):
    TEST[:0].to_parquet(folder / "part.24.parquet")
    fitted = TabPFNClassifier().fit(X[:100], y[:100])
    assert_same(
        predict_dask(fitted, folder)[["leaves", "stays"]].compute(), fitted.predict_proba(X[100:])
    )


def test_text_labels_reach_parquet_and_left_out_columns_are_not_needed(client, tmp_path):
    with pytest.warns(UserWarning, match="'id' is left out"):
        fitted = TabPFNClassifier().fit(X[:100].assign(id=range(100)), y[:100].astype(object))
    fitted.save(saved := tmp_path / "a.pfn")
    for model in (fitted, saved):
        scored = predict_dask(model, dd.from_pandas(X[100:], npartitions=3))
        scored.to_parquet(tmp_path / "scored", overwrite=True)
        assert list(pd.read_parquet(tmp_path / "scored").prediction) == list(fitted.predict(TEST))


def test_a_regression_with_quantiles(client):
    fitted = TabPFNRegressor().fit(X[:100].drop(columns="visits"), X.visits[:100])
    found = predict_dask(fitted, dd.from_pandas(TEST, npartitions=2), quantiles=[0.9]).compute()
    rows = TEST.drop(columns=["visits", "id"])
    assert_same(found.prediction, fitted.predict(rows), 1e-4)
    assert_same(found[["q0.9"]], fitted.predict_quantiles(rows, [0.9]), 1e-4)


def test_columns_in_folder_names_are_read(client, run, tmp_path):
    fitted = TabPFNClassifier().fit(X[:100], y[:100])
    fitted.save(saved := tmp_path / "a.pfn")
    table = TEST.dropna(subset="plan")
    table.to_parquet(hive := tmp_path / "hive", partition_cols=["plan", "active"], index=False)
    expected = fitted.predict_proba(table.drop(columns="id"))
    for found in (
        predict_dask(fitted, hive, keep=["id"]).compute(),
        run("predict", saved, hive, "--keep", "id").table(),
        run(
            "predict", saved, hive, "--keep", "id", "--scheduler", client.scheduler.address
        ).table(),
    ):
        assert_same(found.sort_values("id")[["leaves", "stays"]], expected)


def test_a_bad_scheduler_address_gets_one_message(run, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(scoring, "CONNECT_SECONDS", 0.3)
    TabPFNClassifier().fit(X[:100], y[:100]).save(saved := tmp_path / "a.pfn")
    with socket.socket() as ours:  # bound, and never listening
        ours.bind(("127.0.0.1", 0))
        port = ours.getsockname()[1]
        for address in (f"tcp://127.0.0.1:{port}", f"pigeon://127.0.0.1:{port}"):
            assert run("predict", saved, folder, "--scheduler", address).fails_with(address)


def test_a_scheduler_that_times_out_is_named_with_the_cause(run, folder, tmp_path, monkeypatch):
    def time_out(*_, **__):
        raise TimeoutError  # as asyncio raises it, with no words

    monkeypatch.setattr("distributed.Client", time_out)
    TabPFNClassifier("compact", 1).fit(X[:100], y[:100]).save(saved := tmp_path / "a.pfn")
    outcome = run("predict", saved, folder, "--scheduler", "busy")
    assert outcome.fails_with("'busy': TimeoutError")


def test_news_that_comes_with_the_greeting_does_not_stop_a_connection(client):
    client.cluster.scheduler.add_plugin(Interrupter())
    with scoring._connect(client.scheduler.address) as connected:
        assert connected.status == "running"


def test_mistakes_are_named(client, run, folder, tmp_path):
    fitted, table = TabPFNClassifier().fit(X[:100], y[:100]), dd.from_pandas(TEST, npartitions=2)
    with pytest.raises(ValueError, match="no column 'plan'"):
        predict_dask(fitted, table.drop(columns="plan"))
    with pytest.raises(ValueError, match="differ in name"):
        predict_dask(fitted, table.assign(stays=1), keep=["stays"])
    with pytest.raises(ValueError, match="Dask DataFrame"):
        predict_dask(fitted, TEST)
    fitted.save(saved := tmp_path / "a.pfn")
    TEST.drop(columns="plan").to_parquet(folder / "part.7.parquet")
    outcome = run("predict", saved, folder, "--scheduler", client.scheduler.address)
    assert outcome.fails_with("part.7.parquet", "plan")


def test_parts_are_found_by_content_and_named_in_errors(run, folder, tmp_path):
    TabPFNClassifier().fit(X[:100], y[:100]).save(saved := tmp_path / "a.pfn")
    (folder / "part.23.parquet").rename(folder / "part.23")
    (folder / "notes.txt").write_text("Scored weekly")
    outcome = run("predict", saved, folder, "--keep", "id")
    assert list(outcome.table().id) == list(TEST.id)
    assert "notes.txt" in outcome.err
    assert run("predict", saved, folder, "--keep", "prediction").fails_with("two columns")
    assert run("evaluate", saved, "-t", "churn").fails_with("fitted model")
    TEST.assign(spend="oops").to_parquet(folder / "part.7.parquet")
    assert run("predict", saved, folder).fails_with("part.7.parquet", "'oops'")
