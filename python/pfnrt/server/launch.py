"""Runs the application under uvicorn, in one process or several."""

import ipaddress
import logging
import os
import signal
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import uvicorn
from prometheus_client import disable_created_metrics
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from pfnrt import _runtime
from pfnrt.server.app import App
from pfnrt.server.metrics import SHARED_FOLDER

SETTINGS: dict[str, Any] = {
    "log_level": "warning",
    "access_log": False,
    "proxy_headers": False,
    "server_header": False,
    "timeout_keep_alive": 620,  # longer than a load balancer's, which would reuse one as it closes
}


def _make_app(path: Path, threads: int, api_key: str | None, hosts: list[str]) -> ASGIApp:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("pfnrt.server").setLevel(logging.INFO)
    disable_created_metrics()
    app = App(path, threads=threads, api_key=api_key)
    return TrustedHostMiddleware(app, hosts, www_redirect=False)


class Workers(Multiprocess):
    address = ""

    def init_processes(self) -> None:
        super().init_processes()
        for worker in self.processes:
            while not (worker.is_ready(timeout=1) or self.should_exit.wait(0.05)):
                self.handle_signals()
                if worker.exitcode is not None:
                    self.terminate_all()
                    raise ValueError("A worker did not start")
        if not self.should_exit.is_set():
            print(f"Listening at {self.address}", flush=True)


def launch(
    path: Path,
    host: str,
    port: int,
    threads: int | None,
    workers: int,
    key: str | None,
    no_auth: bool,
) -> None:
    # uvicorn raises the signal again once it has finished its requests, which is a success.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    config = uvicorn.Config(App, host, port, factory=True, workers=workers, **SETTINGS)
    listener = config.bind_socket()  # it takes no connection until the models are open
    ip, port, *_ = listener.getsockname()
    is_loopback = ipaddress.ip_address(ip).is_loopback
    if not (is_loopback or key or no_auth):
        raise ValueError(f"Other machines can reach {ip}. Set PFNRT_API_KEY, or pass --no-auth")
    name = f"[{host}]" if ":" in host else host
    # A web page could otherwise reach loopback, by pointing its own domain at it.
    hosts = ["localhost", "127.0.0.1", "[::1]", name] if is_loopback else ["*"]
    threads = threads or max(_runtime.usable_threads(0) // workers, 1)
    config.app = partial(_make_app, path, threads, key, hosts)
    if workers == 1:
        config.load()
        listener.listen()
        print(f"Listening at http://{name}:{port}", flush=True)
        uvicorn.Server(config).run([listener])
        return
    with TemporaryDirectory(prefix="pfnrt-serve-") as folder:
        os.environ[SHARED_FOLDER] = folder
        supervisor = Workers(config, sockets=[listener])
        supervisor.address = f"http://{name}:{port}"
        supervisor.run()
