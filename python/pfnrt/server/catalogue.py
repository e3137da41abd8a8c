"""The models of a file or a folder, kept in step with the disk."""

import hashlib
import logging
import math
import os
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path

from pfnrt.predictor.predictor import Predictor, open_fit
from pfnrt.server.model import Model

# Polling works alike on network disks, mounted volumes and swapped links, where events do not.
POLL_SECONDS = 0.25
LOADERS = 8  # so that a model that is slow to open does not delay the others

log = logging.getLogger("pfnrt.server")


def _stamp(file: Path) -> object:
    try:
        status = file.stat()
    except OSError as error:  # opening the file will report it
        return error.errno
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Catalogue:
    def __init__(self, path: Path, threads: int | None) -> None:
        self.models: dict[str, Model] = {}
        self.errors: dict[str, str] = {}  # by model, why its present file did not open
        self.closed = threading.Event()
        self._path, self._is_folder, self._threads = path.absolute(), path.is_dir(), threads
        self._loads: dict[str, Future[tuple[object, float]]] = {}  # each model's latest
        self._loaders = ThreadPoolExecutor(LOADERS, "pfnrt-load")
        path.stat()  # it must exist at the start
        self._refresh()
        wait(self._loads.values())
        if not self.models and self.errors:
            raise ValueError("\n".join(self.errors.values()))
        threading.Thread(target=self._watch, name="pfnrt-watch", daemon=True).start()

    def _watch(self) -> None:
        while not self.closed.wait(POLL_SECONDS):
            try:
                self._refresh()
                for model in self.models.copy().values():
                    model.drift.publish()
            except Exception as error:  # a disk that is away for a moment has removed no model
                log.error("The models stay as they are: %s", error)
                self.closed.wait(1)

    def _files(self) -> dict[str, Path]:
        if self._is_folder:  # copying tools hide their partial files
            files = [f for f in self._path.iterdir() if f.suffix == ".pfn" and f.name[0] != "."]
        else:
            files = [self._path] if self._path.exists() else []
        return {os.fsencode(file.stem).decode(errors="replace"): file for file in files}

    def _refresh(self) -> None:
        """While a name's load runs, only that changes the name's entries."""
        files = self._files()
        running = {name for name, load in self._loads.items() if not load.done()}
        for name in self._loads.keys() - files.keys() - running:
            del self._loads[name]
            self.errors.pop(name, None)
            if removed := self.models.pop(name, None):
                removed.drift.withdraw()
                log.info("Removed the model %r", name)
        for name in files.keys() - running:
            stamp, retry_at = self._loads[name].result() if name in self._loads else (None, 0)
            if stamp != _stamp(files[name]) or time.monotonic() > retry_at:
                self._loads[name] = self._loaders.submit(self._try_loading, name, files[name])

    def _try_loading(self, name: str, file: Path) -> tuple[object, float]:
        """The stamp of the file that it tried, and when to try that again."""
        start, stamp = time.monotonic(), _stamp(file)
        try:
            self._load(name, file, stamp)
        except Exception as error:
            if self.errors.get(name) != str(error):
                outcome = "keeps its last version" if name in self.models else "is not served"
                log.error("The model %r %s, as its file did not open: %s", name, outcome, error)
            self.errors[name] = str(error)
            # Its linked weights may yet arrive. Trying again takes under a tenth of the time.
            return stamp, time.monotonic() + 1 + 10 * (time.monotonic() - start)
        self.errors.pop(name, None)
        return stamp, math.inf

    def _load(self, name: str, file: Path, stamp: object) -> None:
        fit = open_fit(file, self._threads)
        with file.open("rb") as content:
            sha256 = hashlib.file_digest(content, "sha256").hexdigest()
        if _stamp(file) != stamp:  # so the hash may be of another file than the fit
            raise ValueError(f"{file} changed while it was read")
        old = self.models.get(name)
        if old is None or old.sha256 != sha256:
            self.models[name] = Model(
                name, sha256, Predictor(fit, self._threads, on_drift="ignore")
            )
            log.info("Loaded the model %r, with the SHA-256 %s", name, sha256)
            if old:
                old.drift.withdraw()
