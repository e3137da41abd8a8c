"""The first use of TabICL's weights, from a stand-in for the Hugging Face hub."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from pfnrt import TabPFNClassifier, compat
from pfnrt.models import published
from pfnrt.models.finding import open_model
from tests.support.tabicl_checkpoints import TRAINED_CLASSIFIER, TRAINED_REGRESSOR, convert
from tests.support.tables import blobs

REVISION = "4dcd344ece2c00be9e831fdd35bed57b5ad83e19"
REGRESSOR_PATH = f"/jingang/TabICL/resolve/{REVISION}/tabicl-regressor-v2-20260212.ckpt"
# The hub's client reads its address when it is imported, so this is a process of its own.
FIRST_USE = """
import json, sys, pathlib
from concurrent.futures import ThreadPoolExecutor
import pfnrt
from pfnrt import compat
from pfnrt.models import published

X, y = [[0], [1], [2], [3]], [0, 0, 1, 1]
def outcome(estimator):
    try:
        return estimator.fit(X, y).predict(X).tolist()
    except (ConnectionError, ValueError) as error:
        return str(error)

found = {"altered": outcome(pfnrt.TabPFNRegressor("tabicl-v2"))}
version = compat.TabICLRegressor().checkpoint_version
published.TABICL_SHA256[version] = sys.argv[1]
with ThreadPoolExecutor(3) as pool:
    regressors = [pfnrt.TabPFNRegressor("tabicl-v2") for _ in range(3)]
    found["parallel"] = list(pool.map(outcome, regressors))
found["refused"] = outcome(pfnrt.TabPFNClassifier("tabicl-v2"))
found["forbidden"] = outcome(compat.TabICLClassifier(allow_auto_download=False))
published.copy_tabicl(version, pathlib.Path("a/b.ckpt"))
json.dump(found | {"torch": "torch" in sys.modules}, sys.stdout)
"""


class Hub(BaseHTTPRequestHandler):
    """It has the regressor alone."""

    def do_HEAD(self):
        content = TRAINED_REGRESSOR.read_bytes() if self.path == REGRESSOR_PATH else b""
        self.send_response(200 if content else 403)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("X-Repo-Commit", REVISION)
        self.end_headers()
        return content

    def do_GET(self):
        self.server.fetched.append(self.path)
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


def test_parallel_fits_download_and_convert_once_and_import_no_torch(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        hub.fetched = []
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        settings = {name: text for name, text in os.environ.items() if not name.startswith("HF_")}
        settings |= {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(tmp_path / "hub"),
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "PFNRT_CACHE": str(tmp_path / "cache"),
            "CUDA_VISIBLE_DEVICES": "",
            "no_proxy": "127.0.0.1",
        }
        digest = hashlib.sha256(TRAINED_REGRESSOR.read_bytes()).hexdigest()
        command = [sys.executable, "-c", FIRST_USE, digest]
        found = json.loads(subprocess.check_output(command, env=settings, cwd=tmp_path))
        hub.shutdown()
    assert hub.fetched.count(REGRESSOR_PATH) == 1
    assert f"its SHA-256 is {digest}, not 0db9cb53" in found["altered"]
    first, *others = found["parallel"]
    assert first[0] < first[3] and others == [first, first]
    assert open_model(tmp_path / "cache" / "tabicl-v2-regression").recipe == "tabicl-regression"
    assert "Could not download tabicl-classifier-v2-20260212.ckpt" in found["refused"]
    assert "downloads are not allowed" in found["forbidden"]
    assert (tmp_path / "a" / "b.ckpt").read_bytes() == TRAINED_REGRESSOR.read_bytes()
    assert not found["torch"]


def test_a_checkpoint_is_converted_once_for_its_content(tmp_path, monkeypatch, caplog):
    converted = []

    def export(command, **_):
        converted.append(convert(tmp_path / command[-3], tmp_path / command[-1]))
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setenv("PFNRT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(published.subprocess, "run", export)
    X, y, *_ = blobs(30)
    copy = shutil.copyfile(TRAINED_CLASSIFIER, tmp_path / "copy.ckpt")
    TabPFNClassifier(copy, device="cpu").fit(X, y)
    compat.TabICLClassifier(model_path=str(TRAINED_CLASSIFIER), device="cpu").fit(X, y)
    assert len(converted) == caplog.text.count("Converting copy.ckpt") == 1
    shutil.copyfile(TRAINED_REGRESSOR, copy)
    with pytest.raises(ValueError, match="predicts numbers"):
        TabPFNClassifier(copy).fit(X, y)
    with pytest.raises(ValueError, match="no checkpoint at"):
        compat.TabICLClassifier(model_path=tmp_path / "lost", allow_auto_download=False).fit(X, y)
