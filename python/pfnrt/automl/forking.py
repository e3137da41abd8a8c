"""A job in a forked process, which starts at once with the parent's imports and data."""

import gc
import os
import select
import signal
import tempfile
import warnings
from collections.abc import Collection
from contextlib import suppress
from typing import IO, NoReturn

from pfnrt.automl.worker import Job, write_results


def _serve(job: Job, files: list[IO[bytes]], seconds: float) -> NoReturn:
    """The child ends itself on time, even if its parent has been killed."""
    try:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
        signal.setitimer(signal.ITIMER_REAL, seconds)
        gc.disable()  # a collection would touch, and so copy, every page of objects
        write_results(job, files)
    finally:
        os._exit(0)  # never back into the caller's code, or its exit handlers


class Forked:
    def __init__(self, job: Job, seconds: float) -> None:
        self.files: list[IO[bytes]] = [tempfile.TemporaryFile() for _ in range(2)]  # noqa: SIM115
        self._ended, alive = os.pipe()
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            self._pid = os.fork()  # a lock that another thread held is one more way to hang
        if self._pid == 0:
            _serve(job, self.files, seconds)
        os.close(alive)

    @staticmethod
    def wait(processes: Collection["Forked"], seconds: float) -> list["Forked"]:
        poll = select.poll()
        for process in processes:
            poll.register(process._ended, select.POLLIN)
        ended = dict(poll.poll(seconds * 1000))
        return [process for process in processes if process._ended in ended]

    def stop(self) -> None:
        if self._pid:
            with suppress(ProcessLookupError, ChildProcessError):  # if SIGCHLD is ignored
                os.kill(self._pid, signal.SIGKILL)
                os.waitpid(self._pid, 0)
            os.close(self._ended)
            self._pid = 0

    def close(self) -> None:
        self.stop()
        for file in self.files:
            file.close()
