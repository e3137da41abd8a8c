import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from pfnrt import TabPFNClassifier
from pfnrt.models import published
from tests.support.tables import assert_same, blobs


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) * server.resumes
        server.starts.append(start)
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(server.content) - start))
        self.end_headers()
        self.wfile.write(server.content[start : server.cut])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(checkpoint, tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.content, server.cut = checkpoint.read_bytes(), None
        server.starts, server.resumes = [], True
        blob = subprocess.check_output(["git", "hash-object", checkpoint], text=True).strip()
        monkeypatch.setattr(published, "URL", f"http://127.0.0.1:{server.server_port}/model")
        monkeypatch.setattr(published, "BLOB_ID", blob)
        monkeypatch.setenv("PFNRT_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_an_interrupted_download_resumes_and_is_exported_once(server, paper_model):
    X, y, X_test, _ = blobs()
    server.cut = 100_000
    with pytest.raises(ConnectionError, match="Try again to resume"):
        TabPFNClassifier("tabpfn-v1").fit(X, y)
    server.cut = None
    expected = TabPFNClassifier(paper_model).fit(X, y).predict_proba(X_test)
    for _ in range(2):
        assert_same(TabPFNClassifier("tabpfn-v1").fit(X, y).predict_proba(X_test), expected)
    assert server.starts == [0, 99_999]


def test_a_server_that_cannot_resume_starts_again(server, tmp_path):
    server.resumes = False
    (tmp_path / "file.partial").write_bytes(server.content[:999])
    published._download(tmp_path / "file.cpkt")
    assert (tmp_path / "file.cpkt").read_bytes() == server.content


def test_an_error_page_is_refused_and_not_kept(server):
    server.content = b"<html>Rate limit</html>"
    for _ in range(2):
        with pytest.raises(ValueError, match="not the published checkpoint"):
            TabPFNClassifier("tabpfn-v1").fit(*blobs()[:2])
    assert server.starts == [0, 0]
