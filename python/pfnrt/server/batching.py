"""One model's queue. Requests that arrive during a pass share the next: none waits on a timer."""

import asyncio
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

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
    results: asyncio.Future[Results]


def overloaded() -> Refusal:
    return Refusal(503, "The model's queue is full. Try again soon", {"Retry-After": "1"})


class Batcher:
    """Its methods belong to the event loop, but for `_run`."""

    def __init__(self, predictor: Predictor, count_pass: Callable[[int], None]) -> None:
        self._predictor, self._count_pass = predictor, count_pass
        self._thread = ThreadPoolExecutor(1, "pfnrt-model")  # its own, so no other model delays it
        self._queue: list[Waiting] = []
        self._draining: asyncio.Task[None] | None = None
        # Without and with reasons. No pass is quicker than one row, so these bound a row's time.
        self._shortest_pass = [math.inf, math.inf]

    async def answer(self, features: NDArray[np.float64], options: Options) -> Results:
        if len(features) * self._shortest_pass[options.reasons] < QUICK_SECONDS:
            return self._run(features, options)
        if len(features) + sum(len(each.features) for each in self._queue) > MAX_QUEUED_ROWS:
            raise overloaded()
        waiting = Waiting(features, options, asyncio.Future())
        self._queue.append(waiting)
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return await waiting.results

    async def _drain(self) -> None:
        while self._queue:
            options = self._queue[0].options
            batch = [each for each in self._queue if each.options == options]
            self._queue = [each for each in self._queue if each.options != options]
            await self._answer_together(batch)

    async def _answer_together(self, batch: list[Waiting]) -> None:
        try:
            features = np.concatenate([each.features for each in batch])
            results = await asyncio.wrap_future(
                self._thread.submit(self._run, features, batch[0].options)
            )
        except Exception as error:
            if len(batch) > 1:  # a pass that failed has counted nothing, so each may try alone
                for each in batch:
                    await self._answer_together([each])
            elif not batch[0].results.cancelled():
                batch[0].results.set_exception(error)
            return
        start = 0
        for each in batch:
            rows = slice(start, start + len(each.features))
            if not each.results.cancelled():
                each.results.set_result({key: values[rows] for key, values in results.items()})
            start = rows.stop

    def _run(self, features: NDArray[np.float64], options: Options) -> Results:
        start = time.perf_counter()
        results = self._predictor.results_for(features, list(options.quantiles), options.reasons)
        seconds = time.perf_counter() - start
        self._shortest_pass[options.reasons] = min(self._shortest_pass[options.reasons], seconds)
        self._count_pass(len(features))
        return results
