"""Servers on a free port of the loopback interface."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from threading import Thread


@dataclass
class Server:
    port: int
    process: subprocess.Popen | None = None
    log_file: Path | None = None

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def log(self):
        return self.log_file.read_text()

    def connect(self):
        return closing(HTTPConnection("127.0.0.1", self.port, timeout=60))

    def ask(self, path, body=None, headers=None, connection=None):
        """The status, and the JSON or text that came back. A dict or a list is sent as JSON."""
        if connection is None:
            with self.connect() as connection:
                return self.ask(path, body, headers, connection)
        content = json.dumps(body).encode() if isinstance(body, dict | list) else body
        connection.request("GET" if body is None else "POST", path, content, headers or {})
        response = connection.getresponse()
        is_json = response.headers["content-type"] == "application/json"
        return response.status, json.load(response) if is_json else response.read().decode()

    def metric(self, name, **labels):
        """The sum of the series that have these labels, or None if there is none."""
        from prometheus_client.parser import text_string_to_metric_families

        values = [
            sample.value
            for family in text_string_to_metric_families(self.ask("/metrics")[1])
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None


@contextmanager
def running(command, folder=None, **environment):
    """Any server whose first line of output ends with its port."""
    inherited = {name: value for name, value in os.environ.items() if name != "PFNRT_API_KEY"}
    with (
        tempfile.NamedTemporaryFile("w") as log,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=log, cwd=folder, env=inherited | environment
        ) as process,
    ):
        try:
            address = process.stdout.readline()
            assert address, Path(log.name).read_text()
            yield Server(int(address.rpartition(b":")[2]), process, Path(log.name))
        finally:
            process.terminate()
            try:
                process.wait(30)
            finally:
                process.kill()


def serving(path, *options, python=sys.executable, **environment):
    return running([python, "-m", "pfnrt", "serve", path, "--port", "0", *options], **environment)


@contextmanager
def hosting(app):
    """An ASGI application in a thread of this process, where a test can reach into it."""
    import uvicorn

    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := Thread(target=server.run, args=[[listener]], daemon=True)).start()
        try:
            eventually(lambda: server.started)
            yield Server(listener.getsockname()[1])
        finally:
            server.should_exit = True
            thread.join(30)
            if hasattr(app, "close"):
                app.close()


def records_of(table):
    return json.loads(table.to_json(orient="records", date_format="iso", double_precision=15))


def eventually(condition, seconds=20):
    """Returns how long it took."""
    start = time.perf_counter()
    while not condition():
        assert time.perf_counter() - start < seconds
        time.sleep(0.02)
    return time.perf_counter() - start
