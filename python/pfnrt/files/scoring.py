"""Scores test files, in this process or on a Dask cluster. Each gives one Parquet part."""

import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt import _runtime
from pfnrt.files.arranging import chunks_for, needed_columns
from pfnrt.files.cluster import Shipment
from pfnrt.files.database import literal
from pfnrt.files.folders import partition_cells
from pfnrt.files.opening import Dialect, open_table
from pfnrt.files.reading import sizes_of
from pfnrt.files.tables import TableFile
from pfnrt.predictor.predictor import Predictor
from pfnrt.support.extras import require_extra
from pfnrt.tables.frames import Frame
from pfnrt.tables.schema import Schema
from pfnrt.tables.unseen import Sighting

CONNECT_SECONDS = 10

Answered = tuple[NDArray[Any], NDArray[Any]]  # a chunk's answers, and its reasons


@dataclass(frozen=True)
class Job:
    dialect: Dialect
    keep: Sequence[str] = ()
    quantiles: list[float] = field(default_factory=list)
    threads: int | None = None
    folder: Path | None = None  # that holds the files, if the user named one
    on_unseen: str = "warn"
    exposure: str | None = None
    explained: Sequence[str] = ()  # the fit's columns, if each is to get its reason

    @property
    def reason_names(self) -> list[str]:
        return ["base", *(f"reason_{name}" for name in self.explained)] if self.explained else []

    @property
    def exposure_columns(self) -> list[str]:
        return [self.exposure] if self.exposure else []

    def open(self, path: Path, expected: Sequence[str]) -> AbstractContextManager[TableFile]:
        partition = partition_cells(path, self.folder) if self.folder else None
        return open_table(
            path, self.dialect, expected, self.threads, partition, keeps_empty_rows=True
        )


def _explainer(predictor: Predictor) -> Callable[[Frame], NDArray[np.float64]]:
    base = predictor.info["reasons_base"]
    if base is None:
        raise ValueError("--reasons is for a compiled fit: see pfnrt compile, or pfnrt explain")
    twin = predictor.with_own_log()  # so that an unseen cell is counted once
    return lambda frame: np.insert(twin.reasons(frame), 0, base, axis=1)


@dataclass(frozen=True)
class Scorer:
    """Any model, as the command line needs it."""

    schema: Schema
    classes: NDArray[Any]  # empty for a regression
    answer: Callable[[Frame], NDArray[Any]]  # for a frame with the schema's columns
    task: _runtime.Task | None = None  # for a job with an exposure
    decision: _runtime.Decision = field(default_factory=_runtime.Decision)
    explain: Callable[[Frame], NDArray[np.float64]] | None = None  # gives a job's `reason_names`

    @classmethod
    def of(cls, predictor: Predictor, job: Job) -> "Scorer":
        if job.quantiles and not predictor.is_regression:
            raise ValueError("--quantiles is for a regression: fit with --task regression")
        predictor.unseen_log.policy = "error" if job.on_unseen == "error" else "ignore"
        quantiles = job.quantiles or None
        answer = partial(predictor.answers, levels=quantiles)
        explain = _explainer(predictor) if job.explained else None
        task, decision = predictor.stored.task, predictor.decision
        return cls(predictor.schema, predictor.labels, answer, task, decision, explain)


def _overlap(
    chunks: Iterator[tuple[Frame, Frame]],
    answer: Callable[[Frame, Frame], Answered],
    store: Callable[[NDArray[Any], NDArray[Any]], None],
    threads: int,
) -> None:
    """While a chunk is answered, one other thread stores the last and reads the next.

    `answer` must not use the database.
    """
    with ThreadPoolExecutor(1) as database_thread:
        upcoming = database_thread.submit(next, chunks, None)
        stored = database_thread.submit(lambda: None)
        while (chunk := upcoming.result()) is not None:
            upcoming = database_thread.submit(next, chunks, None)
            if threads == 1:
                wait([upcoming])
            answers, reasons = answer(*chunk)
            stored.result()
            stored = database_thread.submit(store, answers, reasons)
        stored.result()


def score_table(
    scorer: Scorer, table: TableFile, job: Job, part: Path, advance: Callable[[int], None]
) -> None:
    """The part has the kept columns k0, k1..., the answers a0..., reasons r0... and `winner`."""
    sizes = [table.position(name) for name in job.exposure_columns]
    kept = [table.position(name) for name in job.keep]
    database = table.database
    width, classifies = len(scorer.classes) or 1 + len(job.quantiles), len(scorer.classes) > 0
    columns = [f"a{j} {'FLOAT' if classifies else 'DOUBLE'}" for j in range(width)]
    columns += [f"r{j} DOUBLE" for j in range(len(job.reason_names))]
    database.execute(f"CREATE TABLE answers (winner INTEGER, {', '.join(columns)})")

    def answer(features: Frame, others: Frame) -> Answered:
        try:
            answers = scorer.answer(features)
        except ValueError as error:
            raise ValueError(f"{table.name}: {error}") from None
        reasons = scorer.explain(features) if scorer.explain else np.empty((len(answers), 0))
        if job.exposure and scorer.task:
            exposures = sizes_of(table, "exposure", others)
            answers = scorer.task.for_exposures(answers, exposures, job.quantiles)
            return answers, reasons * exposures[:, None]
        return answers, reasons

    def store(answers: NDArray[Any], reasons: NDArray[Any]) -> None:
        chunk = {f"a{j}": np.ascontiguousarray(answers[:, j]) for j in range(width)}
        chunk |= {f"r{j}": np.ascontiguousarray(column) for j, column in enumerate(reasons.T)}
        winners = scorer.decision.choose(answers) if classifies else np.zeros(len(answers), int)
        database.register("chunk", {"winner": winners, **chunk})
        database.execute("INSERT INTO answers SELECT * FROM chunk")
        advance(len(answers))

    chunks = chunks_for(table, scorer.schema, sizes, kept, is_part=job.folder is not None)
    _overlap(chunks, answer, store, _runtime.usable_threads(job.threads or 0))
    copied = "".join(f"c{place} AS k{j}, " for j, place in enumerate(kept))
    source = "staged POSITIONAL JOIN answers" if kept else "answers"
    database.execute(
        f"COPY (SELECT {copied}answers.* FROM {source}) TO {literal(part)} (FORMAT parquet)"
    )


def score_file(
    scorer: Scorer, path: Path, job: Job, part: Path, advance: Callable[[int], None]
) -> None:
    with job.open(path, needed_columns(scorer.schema)) as table:
        score_table(scorer, table, job, part, advance)


def _score_on_worker(model: Shipment, path: Path, job: Job) -> tuple[bytes, int, list[Sighting]]:
    """The part, its number of rows, and its unseen categories."""
    predictor, counted = model.open().with_own_log(), [0]
    with tempfile.TemporaryDirectory() as folder:
        part = Path(folder, "part.parquet")
        score_file(Scorer.of(predictor, job), path, job, part, counted.append)
        return part.read_bytes(), sum(counted), predictor.unseen_log.sightings()


def _connect(address: str, attempts: int = 3) -> Any:
    from distributed import Client

    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except Exception as error:  # each kind of address fails in its own way
        # Dask asserts that its greeting comes alone, but a busy scheduler may add other news to it.
        if isinstance(error, AssertionError) and attempts > 1:
            return _connect(address, attempts - 1)
        cause = str(error) or type(error).__name__
        raise OSError(f"No Dask scheduler answers at {address!r}: {cause}") from None


def score_on_cluster(
    predictor: Predictor, paths: Sequence[Path], job: Job, address: str
) -> Iterator[tuple[bytes, int]]:
    """A task a file. Each part, with its rows, comes once and in order, however often it ran."""
    require_extra("dask", "--scheduler")
    from distributed import Future, KilledWorker

    if any(str(path) == "-" for path in paths):
        raise ValueError("Workers cannot read standard input: name a file or folder that they see")
    with _connect(address) as client:
        model = client.compute(Shipment.of(predictor).task())
        pending: deque[Future] = deque()

        def take() -> tuple[bytes, int]:
            content, rows, unseen = pending.popleft().result()
            predictor.unseen_log.report(unseen)
            return content, rows

        try:
            for path in paths:
                pending.append(client.submit(_score_on_worker, model, path.absolute(), job))
                if len(pending) > 2 * max(1, sum(client.nthreads().values())):  # bounds the memory
                    yield take()
            while pending:
                yield take()
        except KilledWorker as error:
            raise OSError(f"Several workers died on one file. {error}") from None
