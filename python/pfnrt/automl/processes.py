"""Runs a function in another process, so that a hang or a crash costs only its own result.

`multiprocessing.Process` would refuse to start inside a pool's worker, and without `fork` it would
run the user's script again.
"""

import gc
import os
import signal
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Collection
from contextlib import suppress
from multiprocessing import connection
from typing import Any, TypeVar

from pfnrt.automl.worker import Job, read_results, spawn, write_results


def fork(job: Job, deadline: float, alive: Any, results: list[Any]) -> Callable[[], None]:
    """The child starts at once with the parent's imports and data."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        pid = os.fork()  # a lock that another thread held is one more way to hang
    if pid == 0:
        try:  # it ends itself on time, even if its parent has been killed
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
            signal.setitimer(signal.ITIMER_REAL, max(deadline - time.perf_counter(), 1e-3))
            gc.disable()  # a collection would touch, and so copy, every page of objects
            write_results(job, file, deadline)
        finally:
            os._exit(0)  # never back into the caller's code, or its exit handlers
    alive.close()

    def stop() -> None:
        with suppress(ProcessLookupError, ChildProcessError):  # if SIGCHLD is ignored
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
        with file:
            file.seek(0)
            read_results(file, results)

    return stop


class Child:
    """Once it is stopped, `results` has what `job` yielded."""

    def __init__(self, job: Job, seconds: float) -> None:
        self.started, self.seconds = time.perf_counter(), seconds
        self.deadline = self.started + seconds
        self.results: list[Any] = []
        # macOS has the call, but its system libraries may crash in the child.
        start = fork if hasattr(os, "fork") and sys.platform != "darwin" else spawn
        ended, alive = connection.Pipe(duplex=False)  # `alive` closes when the job ends
        self._stop, self.ended = start(job, self.deadline, alive, self.results), ended

    def stop(self) -> None:
        if not self.ended.closed:
            self.ended.close()
            self._stop()


AnyChild = TypeVar("AnyChild", bound=Child)


def wait(children: Collection[AnyChild]) -> list[AnyChild]:
    """Until one ends or runs out of time. Those that did are stopped, and returned."""
    left = min(child.deadline for child in children) - time.perf_counter()
    ended = connection.wait([child.ended for child in children], max(left, 0))
    done = [c for c in children if c.ended in ended or c.deadline <= time.perf_counter()]
    for child in done:
        child.stop()
    return done
