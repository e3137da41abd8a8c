"""A job in another interpreter, for systems that cannot fork.

An interpreter takes seconds to import what a trial needs, so one that has finished serves again.
"""

import json
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Collection
from concurrent import futures
from contextlib import suppress
from pathlib import Path
from typing import IO

from pfnrt.automl.worker import Job

RESULT_NAMES = ("first", "second")
THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class _Interpreter:
    def __init__(self) -> None:
        settings = dict.fromkeys(THREAD_COUNTS, "1")
        settings["PYTHONPATH"] = os.pathsep.join(str(Path(path).absolute()) for path in sys.path)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "pfnrt.automl.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | settings,
        )
        self._listener = futures.ThreadPoolExecutor(1)  # Windows cannot poll a pipe

    def order(self, folder: str, deadline: float) -> futures.Future[bytes]:
        """The future holds a byte once the job is done, or none if the process has died."""
        assert self._process.stdin and self._process.stdout
        with suppress(OSError):  # from a dead process
            self._process.stdin.write(f"{json.dumps([folder, RESULT_NAMES, deadline])}\n".encode())
            self._process.stdin.flush()
        return self._listener.submit(self._process.stdout.read, 1)

    def end(self) -> None:
        self._process.kill()
        self._listener.shutdown()
        with suppress(OSError), self._process:  # closes the pipes, and waits
            pass


class _Idle(threading.local):
    """Each thread has its own, so that one search's end leaves another's alone."""

    def __init__(self) -> None:
        self.interpreters: list[_Interpreter] = []


_idle = _Idle()


def end_idle_interpreters() -> None:
    while _idle.interpreters:
        _idle.interpreters.pop().end()


class Spawned:
    def __init__(self, job: Job, seconds: float) -> None:
        deadline = time.perf_counter() + seconds  # that clock is the same in every process
        self._folder = tempfile.TemporaryDirectory(prefix="pfnrt-", ignore_cleanup_errors=True)
        Path(self._folder.name, "job").write_bytes(pickle.dumps(job, pickle.HIGHEST_PROTOCOL))
        self.files: list[IO[bytes]] = [
            Path(self._folder.name, name).open("w+b")  # noqa: SIM115
            for name in RESULT_NAMES
        ]
        interpreter = _idle.interpreters.pop() if _idle.interpreters else _Interpreter()
        self._reply = interpreter.order(self._folder.name, deadline)
        self._interpreter: _Interpreter | None = interpreter

    @staticmethod
    def wait(processes: Collection["Spawned"], seconds: float) -> list["Spawned"]:
        replies = [process._reply for process in processes]
        futures.wait(replies, seconds, futures.FIRST_COMPLETED)
        return [process for process in processes if process._reply.done()]

    def stop(self) -> None:
        interpreter, self._interpreter = self._interpreter, None
        if interpreter is None:
            return
        if self._reply.done() and self._reply.result():
            _idle.interpreters.append(interpreter)
        else:
            interpreter.end()

    def close(self) -> None:
        self.stop()
        for file in self.files:
            file.close()
        self._folder.cleanup()
