"""How a child process hands over a job's results. As a program, it serves spawning.py's jobs."""

import faulthandler
import os
import pickle
import signal
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, Any

Job = Callable[[], Iterator[Any]]
UNPICKLED_BYTES = 5e8  # a second, at the least
SHORTEST_TIME = 0.02  # seconds that reading a result may always take


def write_results(job: Job, file: IO[bytes], deadline: float) -> None:
    """None ends them. One that is too large to read by the deadline is left out."""
    warnings.simplefilter("ignore")
    for result in job():
        pickled = pickle.dumps(result, pickle.HIGHEST_PROTOCOL)
        if len(pickled) / UNPICKLED_BYTES < max(deadline - time.perf_counter(), SHORTEST_TIME):
            file.write(pickled)
            file.flush()
    pickle.dump(None, file)
    file.flush()


def read_results(file: IO[bytes], results: list[Any]) -> bool:
    """Appends those that the child lived to write, and says whether it finished."""
    with suppress(EOFError, pickle.UnpicklingError):
        while (result := pickle.load(file)) is not None:
            results.append(result)
        return True
    return False


def _serve() -> None:
    """Jobs come on standard input, and their results leave on standard output."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears it too, and ends this process
    replies, silence = os.fdopen(os.dup(1), "wb"), os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)  # what a library prints is no reply
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        deadline = pickle.load(sys.stdin.buffer)
        # It ends the process on time, even if a library holds the GIL or the parent is gone.
        left = max(deadline - time.perf_counter(), 1e-3)
        faulthandler.dump_traceback_later(left, file=silence, exit=True)
        write_results(pickle.load(sys.stdin.buffer), replies, deadline)
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    _serve()
