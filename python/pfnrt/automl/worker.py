"""How a child process hands over a job's results, and the child for systems that cannot fork.

That child runs this module. It takes seconds to import what a trial needs, so it serves many jobs.
"""

import faulthandler
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from subprocess import PIPE, Popen
from typing import IO, Any

Job = Callable[[], Iterator[Any]]
UNPICKLED_BYTES = 5e8  # a second, at the least
SHORTEST_TIME = 0.02  # seconds that reading a result may always take
THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_idle = threading.local()  # so that one search's end leaves the interpreters of another alone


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


def _idle_interpreters() -> list[Popen[bytes]]:
    return vars(_idle).setdefault("interpreters", [])


def _start_interpreter() -> Popen[bytes]:
    settings = dict.fromkeys(THREAD_COUNTS, "1")
    settings["PYTHONPATH"] = os.pathsep.join(str(Path(path).absolute()) for path in sys.path)
    command = [sys.executable, "-P", "-m", __name__]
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
