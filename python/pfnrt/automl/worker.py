"""What a child process does with a job. As a program, it serves the jobs of spawning.py."""

import faulthandler
import json
import os
import pickle
import signal
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

Job = Callable[[], Iterator[Any]]


def write_results(job: Job, files: list[IO[bytes]]) -> None:
    warnings.simplefilter("ignore")
    for file, result in zip(files, job(), strict=False):
        pickle.dump(result, file, pickle.HIGHEST_PROTOCOL)
        file.flush()


def _serve() -> None:
    """An order is a line of standard input. One byte on standard output says that it is done."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears it too, and ends this process
    replies = os.dup(1)
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)  # what a library prints is no reply
    for line in sys.stdin:
        folder, result_names, deadline = json.loads(line)
        # It ends the process on time, even if a library holds the GIL or the parent is gone.
        left = max(deadline - time.perf_counter(), 1e-3)
        faulthandler.dump_traceback_later(left, file=silence, exit=True)
        with ExitStack() as stack:
            files: list[IO[bytes]] = [
                stack.enter_context(Path(folder, name).open("wb")) for name in result_names
            ]
            write_results(pickle.loads(Path(folder, "job").read_bytes()), files)
        faulthandler.cancel_dump_traceback_later()
        os.write(replies, b".")


if __name__ == "__main__":
    _serve()
