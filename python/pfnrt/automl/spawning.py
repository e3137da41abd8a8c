"""A job in another interpreter, for systems that cannot fork.

An interpreter takes seconds to import what a trial needs, so one that has finished serves again.
"""

import os
import pickle
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any

from pfnrt.automl.worker import Job, read_results

THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_idle = threading.local()  # so that one search's end leaves the interpreters of another alone


def _idle_interpreters() -> list[Popen[bytes]]:
    return vars(_idle).setdefault("interpreters", [])


def _start_interpreter() -> Popen[bytes]:
    settings = dict.fromkeys(THREAD_COUNTS, "1")
    settings["PYTHONPATH"] = os.pathsep.join(str(Path(path).absolute()) for path in sys.path)
    command = [sys.executable, "-P", "-m", "pfnrt.automl.worker"]
    return Popen(command, stdin=PIPE, stdout=PIPE, env=os.environ | settings)


def end_idle_interpreters() -> None:
    while _idle_interpreters():
        with _idle_interpreters().pop() as process:
            process.kill()


def spawn(job: Job, deadline: float, alive: Connection, results: list[Any]) -> Callable[[], None]:
    """The deadline's clock is the same in every process."""
    order = pickle.dumps(deadline) + pickle.dumps(job, pickle.HIGHEST_PROTOCOL)
    process = _idle_interpreters().pop() if _idle_interpreters() else _start_interpreter()
    finished = threading.Event()

    def exchange() -> None:
        assert process.stdin and process.stdout
        with alive, suppress(OSError):  # from a dead process
            process.stdin.write(order)
            process.stdin.flush()
            if read_results(process.stdout, results):
                finished.set()

    def stop() -> None:
        if finished.is_set():
            _idle_interpreters().append(process)
        else:
            with suppress(OSError), process:  # closes the pipes, and waits
                process.kill()
                listener.join()

    listener = threading.Thread(target=exchange)  # Windows cannot poll the process's pipe
    listener.start()
    return stop
