"""One model's queue. Requests that arrive during a pass share the next: none waits on a timer."""

import asyncio
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pfnrt.predictor.predictor import Predictor, Results
from pfnrt.server.messages import MAX_ROWS, Refusal

MAX_QUEUED_REQUESTS = 256
MAX_QUEUED_ROWS = 5 * MAX_ROWS
# A pass that is sure to be shorter runs on the event loop. Handing it to a thread and back would
# add about a fifth of this.
QUICK_SECONDS = 500e-6


class Options(NamedTuple):
    """Only requests with the same options share a pass."""

    quantiles: tuple[float, ...] = ()
    reasons: bool = False


class Waiting(NamedTuple):
    features: NDArray[np.float64]
    options: Options
    future: asyncio.Future[Results]

    def settle(self, setter: Callable[[Any], object], outcome: Results | Exception) -> None:
        """From the model's thread. The request may have been cancelled meanwhile."""
        self.future.get_loop().call_soon_threadsafe(lambda: self.future.done() or setter(outcome))


def overloaded() -> Refusal:
    return Refusal(503, "The model's queue is full. Try again soon", {"Retry-After": "1"})


class Batcher:
    def __init__(self, predictor: Predictor, count_pass: Callable[[int], None]) -> None:
        self._predictor, self._count_pass = predictor, count_pass
        self._thread = ThreadPoolExecutor(1, "pfnrt-model")  # its own, so no other model delays it
        self._queue: list[Waiting] = []
        self._lock = threading.Lock()
        # Without and with reasons. No pass is quicker than one row, so these bound a row's time.
        self._shortest_pass = [math.inf, math.inf]

    async def answer(self, features: NDArray[np.float64], options: Options) -> Results:
        if len(features) * self._shortest_pass[options.reasons] < QUICK_SECONDS:
            return self._run(features, options)
        waiting = Waiting(features, options, asyncio.Future())
        with self._lock:
            if len(features) + sum(len(each.features) for each in self._queue) > MAX_QUEUED_ROWS:
                raise overloaded()
            if all(each.options != options for each in self._queue):
                self._thread.submit(self._next_pass, options)
            self._queue.append(waiting)
        return await waiting.future

    def _next_pass(self, options: Options) -> None:
        with self._lock:
            batch = [each for each in self._queue if each.options == options]
            self._queue = [each for each in self._queue if each.options != options]
        self._answer_together(batch)

    def _answer_together(self, batch: list[Waiting]) -> None:
        try:
            results = self._run(np.concatenate([each.features for each in batch]), batch[0].options)
        except Exception as error:
            if len(batch) == 1:
                return batch[0].settle(batch[0].future.set_exception, error)
            for each in batch:  # a pass that failed has counted nothing, so each may try alone
                self._answer_together([each])
            return
        rows = slice(0)
        for each in batch:
            rows = slice(rows.stop, rows.stop + len(each.features))
            each.settle(each.future.set_result, {key: results[key][rows] for key in results})

    def _run(self, features: NDArray[np.float64], options: Options) -> Results:
        start = time.perf_counter()
        results = self._predictor.results_for(features, list(options.quantiles), options.reasons)
        seconds = time.perf_counter() - start
        self._shortest_pass[options.reasons] = min(self._shortest_pass[options.reasons], seconds)
        self._count_pass(len(features))
        return results
