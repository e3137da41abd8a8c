"""Scores test files, in this process or on a Dask cluster. Each gives one part of the output."""

import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt import _runtime
from pfnrt.files.arranging import chunks_for, needed_columns
from pfnrt.files.cluster import Shipment
from pfnrt.files.job import Job
from pfnrt.files.predictions import write_part
from pfnrt.files.reading import sizes_of
from pfnrt.files.tables import TableFile
from pfnrt.predictor.predictor import Predictor
from pfnrt.support.extras import require_extra
from pfnrt.tables.frames import Frame
from pfnrt.tables.schema import Schema
from pfnrt.tables.unseen import Sighting

CONNECT_SECONDS = 10

Chunk = tuple[Frame, NDArray[np.float64] | None]  # features, and perhaps exposures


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


def _read_ahead(chunks: Iterator[Chunk], threads: int | None) -> Iterator[Chunk]:
    """While a chunk is answered, another thread reads the next."""
    with ThreadPoolExecutor(1) as reader:
        upcoming = reader.submit(next, chunks, None)
        while (chunk := upcoming.result()) is not None:
            upcoming = reader.submit(next, chunks, None)
            if _runtime.usable_threads(threads or 0) == 1:
                wait([upcoming])
            yield chunk


def score_table(
    scorer: Scorer, table: TableFile, job: Job, part: Path, advance: Callable[[int], None]
) -> None:
    sizes = [table.position(name) for name in job.exposure_columns]
    kept = [table.position(name) for name in job.keep]
    database = table.database
    width, classifies = len(scorer.classes) or 1 + len(job.quantiles), len(scorer.classes) > 0
    columns = [f"a{j} {'FLOAT' if classifies else 'DOUBLE'}" for j in range(width)]
    columns += [f"r{j} DOUBLE" for j in range(len(job.reason_names))]
    database.execute(f"CREATE TABLE answers (winner INTEGER, {', '.join(columns)})")

    chunks = (
        (features, sizes_of(table, "exposure", others) if sizes else None)
        for features, others in chunks_for(table, scorer.schema, sizes, job.folder is not None)
    )
    for features, exposures in _read_ahead(chunks, job.threads):
        try:
            answers = scorer.answer(features)
        except ValueError as error:
            raise ValueError(f"{table.name}: {error}") from None
        reasons = scorer.explain(features) if scorer.explain else np.empty((len(answers), 0))
        if exposures is not None and scorer.task:
            answers = scorer.task.for_exposures(answers, exposures, job.quantiles)
            reasons = reasons * exposures[:, None]
        chunk = {f"a{j}": np.ascontiguousarray(answers[:, j]) for j in range(width)}
        chunk |= {f"r{j}": np.ascontiguousarray(column) for j, column in enumerate(reasons.T)}
        winners = scorer.decision.choose(answers) if classifies else np.zeros(len(answers), int)
        database.register("chunk", {"winner": winners, **chunk})
        database.execute("INSERT INTO answers SELECT * FROM chunk")
        advance(len(answers))
    write_part(table, kept, scorer.classes, job, part)


def score_file(
    scorer: Scorer, path: Path, job: Job, part: Path, advance: Callable[[int], None]
) -> None:
    with job.open(path, needed_columns(scorer.schema)) as table:
        score_table(scorer, table, job, part, advance)


def _score_on_worker(model: Shipment, path: Path, job: Job) -> tuple[bytes, int, list[Sighting]]:
    """The part, its number of rows, and its unseen categories."""
    predictor, counted = model.open().with_own_log(), [0]
    with tempfile.TemporaryDirectory() as folder:
        part = Path(folder, "part")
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
