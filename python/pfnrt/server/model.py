"""One version of one model. A request keeps the version that it found, whatever is reloaded."""

import asyncio
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt.predictor.predictor import Predictor, Results
from pfnrt.server.batching import MAX_QUEUED_REQUESTS, Batcher, Options, overloaded
from pfnrt.server.drift import SharedDrift
from pfnrt.server.messages import MAX_EXTRA_KEYS, Refusal
from pfnrt.server.metrics import REQUESTS, ROWS, UNSEEN
from pfnrt.tables.cells import CellError

LARGE_BODY_BYTES = 2**14  # a larger body is read in a thread, so that the event loop goes on

Table = list[dict[str, Any]] | NDArray[Any]


class Model:
    def __init__(self, name: str, sha256: str, predictor: Predictor) -> None:
        if predictor.unseen_log.policy == "warn":  # the warning would quote the cell
            predictor.unseen_log.policy = "ignore"
        self.name, self.sha256, self.predictor = name, sha256, predictor
        self.info, self.identity = predictor.info, {"name": name, "sha256": sha256}
        self.columns_read = {c["name"]: c["kind"] for c in self.info["schema"] if c["read"]}
        REQUESTS.labels(name)  # so that its series starts at 0
        self.drift = SharedDrift(predictor, f"{sha256}-{zlib.crc32(name.encode())}")
        self._batcher = Batcher(predictor, ROWS.labels(name).observe)
        self._open_requests = 0

    async def answer(self, parse: Callable[[], Table], size: int, options: Options) -> Results:
        """For the table that `parse` makes of a body of `size` bytes.

        Its cells become features before they join a batch, so that bad input fails alone.
        """
        if self._open_requests >= MAX_QUEUED_REQUESTS:
            raise overloaded()
        self._open_requests += 1
        try:
            if size > LARGE_BODY_BYTES:
                features = await asyncio.to_thread(self._read, parse)
            else:
                features = self._read(parse)
            return await self._batcher.answer(features, options)
        finally:
            self._open_requests -= 1

    def _read(self, parse: Callable[[], Table]) -> NDArray[np.float64]:
        try:
            return self._features(parse())
        except ValueError as error:
            raise Refusal(400, str(error)) from None

    def _features(self, table: Table) -> NDArray[np.float64]:
        if len(table) == 0:
            raise ValueError("The request has no rows")
        if max(map(len, table)) > len(self.info["columns"]) + MAX_EXTRA_KEYS:
            raise ValueError(f"A row may have at most {MAX_EXTRA_KEYS:,} more cells than columns")
        try:
            features, unseen = self.predictor.read(table)
        except ValueError as error:
            if isinstance(table, list) and not isinstance(error, CellError):
                self._find_bad_record(table)
            raise
        if unseen:
            for column, count, *_ in unseen:
                UNSEEN.labels(self.name, self.info["columns"][column]).inc(count)
            self.predictor.unseen_log.report(unseen)
        return features

    def _find_bad_record(self, records: list[dict[str, Any]]) -> None:
        """Raises again, with its row, an error that names none, such as that of a misspelt key."""
        for row, record in enumerate(records):
            try:
                self.predictor.read(record)
            except ValueError as error:
                cause = error.cause if isinstance(error, CellError) else str(error)
                raise CellError(cause, row) from None
