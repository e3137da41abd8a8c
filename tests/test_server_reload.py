"""Files that change under a server."""

import logging
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import pfnrt
from pfnrt.server import App, catalogue
from tests.support.served_models import RECORDS, X, models, predictor, sha256, y
from tests.support.service import eventually, hosting, serving
from tests.support.tables import assert_same


def put(name, path):
    shutil.copy(models() / f"{name}.pfn", path)
    return sha256(path)


def version(server, name="a"):
    return server.ask(f"/models/{name}/predict", RECORDS[0])[1].get("sha256")


def test_files_are_added_replaced_and_removed(tmp_path):
    for ignored in (".a.pfn", "a.pfn.partial", "notes.txt"):
        (tmp_path / ignored).write_text("not a model")
    with hosting(App(tmp_path)) as server:
        assert (server.ask("/v2/health/ready")[0], server.ask("/v2/health/live")[0]) == (503, 200)
        for name in ("churn", "value"):
            expected = put(name, tmp_path / "a.pfn")
            eventually(lambda: version(server) == expected)  # noqa: B023
        assert server.ask("/v2/health/ready")[0] == 200
        assert server.metric("pfnrt_model_load_failed") == 0
        (tmp_path / "a.pfn").unlink()
        eventually(lambda: version(server) is None)
        assert 'model="a"' not in server.ask("/metrics")[1]


@pytest.mark.parametrize("harm", ["cut", "flipped", "empty"])
def test_a_damaged_file_leaves_the_old_model_serving(tmp_path, caplog, harm):
    old, content = (
        put("churn", tmp_path / "a.pfn"),
        bytearray((models() / "value.pfn").read_bytes()),
    )
    half = len(content) // 2
    content[half] ^= 1
    with hosting(App(tmp_path / "a.pfn")) as server:
        (tmp_path / "a.pfn").write_bytes({"cut": content[:half], "flipped": content}.get(harm, b""))
        eventually(lambda: server.metric("pfnrt_model_load_failed", model="a") == 1)
        assert version(server) == old
        assert "'a' keeps its last version" in caplog.text
        new = put("value", tmp_path / "a.pfn")
        eventually(lambda: version(server) == new)
        eventually(lambda: server.metric("pfnrt_model_load_failed", model="a") == 0)


def test_no_request_is_lost_or_answered_by_half_of_each(tmp_path):
    names, stop = ("churn", "network"), threading.Event()
    expected = {put(n, tmp_path / "a.pfn"): predictor(n).predict_proba(RECORDS) for n in names}

    def client():
        while not stop.is_set():
            _, reply = server.ask("/models/a/predict", RECORDS)
            assert_same(reply["probabilities"], expected[reply["sha256"]], 1e-6)

    with serving(tmp_path) as server, ThreadPoolExecutor(3) as pool:
        clients = [pool.submit(client) for _ in range(3)]
        try:
            for name in names * 2:
                new = put(name, tmp_path / "a.pfn")
                eventually(lambda: version(server) == new)  # noqa: B023
        finally:
            stop.set()
        for each in clients:
            each.result()
        assert server.log().count("Loaded the model 'a'") == 5


def test_the_same_bytes_keep_their_drift_and_a_swapped_link_is_followed(tmp_path):
    """As Kubernetes updates a mounted volume."""
    for folder, name in (("..1", "churn"), ("..2", "value")):
        (tmp_path / folder).mkdir()
        put(name, tmp_path / folder / "a.pfn")
    put("churn", tmp_path / "b.pfn")
    (tmp_path / "..data").symlink_to("..1")
    (tmp_path / "a.pfn").symlink_to("..data/a.pfn")
    with hosting(App(tmp_path)) as server:
        assert version(server, "b")
        (tmp_path / "b.pfn").touch()
        for folder in ("..2", "..1"):
            (tmp_path / "..new").symlink_to(folder)
            (tmp_path / "..new").replace(tmp_path / "..data")
            eventually(lambda: version(server) == sha256(tmp_path / "a.pfn"))
        assert server.ask("/models/b/drift")[1]["(answers)"]["rows"] == 1


def test_a_model_that_is_slow_to_open_delays_no_other(tmp_path, monkeypatch):
    old, gate, open_fit = put("churn", tmp_path / "a.pfn"), threading.Event(), catalogue.open_fit

    def slowly(file, threads):
        assert file.stem != "a" or gate.wait(30)
        return open_fit(file, threads)

    with hosting(App(tmp_path)) as server:
        monkeypatch.setattr(catalogue, "open_fit", slowly)
        new = put("value", tmp_path / "a.pfn")
        put("network", tmp_path / "b.pfn")
        eventually(lambda: version(server, "b"))
        assert version(server) == old
        gate.set()
        eventually(lambda: version(server) == new)


def test_a_folder_that_is_away_or_a_bad_entry_removes_nothing(tmp_path, caplog):
    (folder := tmp_path / "models").mkdir()
    old = put("churn", folder / "a.pfn")
    (folder / "loop.pfn").symlink_to("loop.pfn")
    (folder / "folder.pfn").mkdir()
    os.mkfifo(folder / "pipe.pfn")
    put("churn", folder / os.fsdecode(b"caf\xe9.pfn"))
    with hosting(App(folder)) as server, caplog.at_level(logging.ERROR):
        assert version(server, "caf%E9") == old
        assert server.metric("pfnrt_model_load_failed", model="pipe") == 1
        folder.rename(tmp_path / "away")
        eventually(lambda: "stay as they are" in caplog.text)
        assert version(server) == old


def test_linked_weights_may_arrive_after_their_fit(tmp_path, paper_model):
    weights, folder = shutil.copytree(paper_model, tmp_path / "weights"), tmp_path / "models"
    folder.mkdir()
    fitted = pfnrt.TabPFNClassifier(weights, 1).fit(X[["spend", "plan"]], y)
    fitted.save(folder / "a.pfn", weights="linked")
    put("churn", folder / "b.pfn")
    weights.rename(tmp_path / "on its way")
    with serving(folder) as server:
        assert version(server) is None and "links to the weights" in server.log()
        (tmp_path / "on its way").rename(folder / "weights")
        eventually(lambda: version(server))
        found = server.ask("/models/a/predict", RECORDS)[1]["probabilities"]
    assert_same(found, fitted.predictor_.predict_proba(RECORDS), 1e-6)
