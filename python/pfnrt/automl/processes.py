"""Runs a function in another process, so that a hang or a crash costs only its own result."""

import os
import pickle
import sys
import time
from collections.abc import Collection
from typing import Any

from pfnrt.automl.forking import Forked
from pfnrt.automl.spawning import Spawned
from pfnrt.automl.worker import Job


def _can_fork() -> bool:
    """macOS has the call, but its system libraries may crash in the child."""
    return hasattr(os, "fork") and sys.platform != "darwin"


class Child:
    """`job` yields up to two results. Each waits in a temporary file until it is asked for."""

    def __init__(self, job: Job, seconds: float) -> None:
        self.started, self.seconds = time.perf_counter(), max(seconds, 1e-3)
        self._process = (Forked if _can_fork() else Spawned)(job, self.seconds)

    @property
    def deadline(self) -> float:
        return self.started + self.seconds

    def size(self, index: int) -> int:
        return os.fstat(self._process.files[index].fileno()).st_size

    def result(self, index: int) -> Any:
        """None if the child did not live to write it all."""
        file = self._process.files[index]
        file.seek(0)
        try:
            return pickle.load(file)
        except (EOFError, pickle.UnpicklingError):
            return None

    def close(self) -> None:
        self._process.close()


def wait(children: Collection[Child]) -> list[Child]:
    """Until one ends or runs out of time. Those that did are stopped, and returned."""
    processes: list[Any] = [child._process for child in children]  # all of one kind
    left = min(child.deadline for child in children) - time.perf_counter()
    ended = type(processes[0]).wait(processes, max(left, 0))
    done = [c for c in children if c._process in ended or c.deadline <= time.perf_counter()]
    for child in done:
        child._process.stop()
    return done
