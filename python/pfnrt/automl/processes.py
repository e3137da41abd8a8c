"""Runs a function in a forked process, so that a hang or a crash costs only its own result."""

import gc
import os
import pickle
import select
import signal
import tempfile
import time
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import IO, Any, NoReturn

Job = Callable[[], Iterator[Any]]


def _serve(job: Job, files: list[IO[bytes]], seconds: float) -> NoReturn:
    """The child ends itself on time, even if its parent has been killed."""
    try:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
        signal.setitimer(signal.ITIMER_REAL, seconds)
        warnings.simplefilter("ignore")
        gc.disable()  # a collection would touch, and so copy, every page of objects
        for file, result in zip(files, job(), strict=False):
            pickle.dump(result, file, pickle.HIGHEST_PROTOCOL)
            file.flush()
    finally:
        os._exit(0)  # never back into the caller's code, or its exit handlers


class Child:
    """`job` yields up to two results. Each waits in a nameless file until it is asked for."""

    def __init__(self, job: Job, seconds: float) -> None:
        self.started, self.seconds = time.perf_counter(), max(seconds, 1e-3)
        self._files: list[IO[bytes]] = [tempfile.TemporaryFile() for _ in range(2)]  # noqa: SIM115
        self._ended, alive = os.pipe()
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            self._pid = os.fork()  # a lock that another thread held is one more way to hang
        if self._pid == 0:
            _serve(job, self._files, self.seconds)
        os.close(alive)

    @property
    def deadline(self) -> float:
        return self.started + self.seconds

    def fileno(self) -> int:
        return self._ended

    def stop(self) -> None:
        if self._pid:
            with suppress(ProcessLookupError, ChildProcessError):  # if SIGCHLD is ignored
                os.kill(self._pid, signal.SIGKILL)
                os.waitpid(self._pid, 0)
            os.close(self._ended)
            self._pid = 0

    def size(self, index: int) -> int:
        return os.fstat(self._files[index].fileno()).st_size

    def result(self, index: int) -> Any:
        """None if the child did not live to write it all."""
        self._files[index].seek(0)
        try:
            return pickle.load(self._files[index])
        except (EOFError, pickle.UnpicklingError):
            return None

    def close(self) -> None:
        self.stop()
        for file in self._files:
            file.close()


def wait(children: Collection[Child]) -> list[Child]:
    """Until one ends or runs out of time. Those that did are stopped, and returned."""
    poll = select.poll()
    for child in children:
        poll.register(child, select.POLLIN)
    left = min(child.deadline for child in children) - time.perf_counter()
    ended = dict(poll.poll(max(left, 0) * 1000))
    done = [c for c in children if c.fileno() in ended or c.deadline <= time.perf_counter()]
    for child in done:
        child.stop()
    return done
