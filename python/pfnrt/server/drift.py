"""Drift over all the workers. Each leaves its counts in the folder where they share metrics."""

import os
import threading
from contextlib import suppress
from pathlib import Path

import msgspec

from pfnrt.predictor.drift_reports import Figures
from pfnrt.predictor.predictor import Predictor
from pfnrt.server.metrics import SHARED_FOLDER


class SharedDrift:
    def __init__(self, predictor: Predictor, version: str) -> None:
        """`version` is the same in each worker that serves this file under this name."""
        self._predictor, self._published, self._lock = predictor, b"", threading.Lock()
        folder = os.environ.get(SHARED_FOLDER) if predictor.stored.summary else None
        self._file = Path(folder, f"drift-{version}.{os.getpid()}") if folder else None

    def publish(self) -> None:
        with self._lock:
            counts = msgspec.json.encode(self._predictor.drift_counts()) if self._file else b""
            if self._file and counts != self._published:
                partial = self._file.with_name(f"partial-{self._file.name}")
                partial.write_bytes(counts)
                partial.replace(self._file)
                self._published = counts

    def withdraw(self) -> None:
        with self._lock:
            if self._file:
                self._file.unlink(missing_ok=True)
            self._file = None

    def report(self) -> dict[str, Figures]:
        """The recent rows are those of the worker that served last."""
        self.publish()
        if (own := self._file) is None:
            return self._predictor.drift()
        by_time = []
        for file in own.parent.glob(f"{own.stem}.*"):
            with suppress(FileNotFoundError):  # that worker has just reloaded the model
                by_time.append((file.stat().st_mtime_ns, file.read_bytes()))
        return self._predictor.drift_of(msgspec.json.decode(each) for _, each in sorted(by_time))
