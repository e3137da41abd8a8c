"""Measures one choice. It runs as a program, so that the memory is that choice's alone."""

import pickle
import re
import sys
import time
from collections.abc import Callable, Iterator
from itertools import cycle, islice, repeat
from pathlib import Path
from typing import Any

import numpy as np

from pfnrt._runtime import Source
from pfnrt.analysis.benchmark.rows import batch_size
from pfnrt.predictor.predictor import Predictor
from pfnrt.tables.frames import Frame

# Single rows and batches take turns, so that a busy moment does not spoil all of either.
ROUNDS, ROUND_SECONDS, FEWEST_SINGLE_ROWS = 3, 0.12, 10
COMPARED_QUANTILES = [0.05, 0.95]  # a regression's network may shape its intervals alone


def _timings(answer: Callable[[Any], Any], inputs: Iterator[Any], fewest: int) -> list[float]:
    seconds: list[float] = []
    end = time.perf_counter() + ROUND_SECONDS
    while len(seconds) < fewest or time.perf_counter() < end:
        rows, start = next(inputs), time.perf_counter()
        answer(rows)
        seconds.append(time.perf_counter() - start)
    return seconds


def _frame(rows: list[tuple[Any, ...]]) -> Frame:
    """Its cells are ready to be read in place, as those of an array or an Arrow table are."""
    columns = [Source.of_objects(cells, j) for j, cells in enumerate(zip(*rows, strict=True))]
    return Frame((len(rows), len(columns)), columns.__getitem__)


def _peak_bytes() -> int | None:
    """On Linux only. A child inherits the figure of getrusage from its parent."""
    status = Path("/proc/self/status")
    found = status.exists() and re.search(r"VmHWM:\s*(\d+)", status.read_text())
    return 1024 * int(found[1]) if found else None


def measure(
    model: Path, arguments: dict[str, Any], rows: list[tuple[Any, ...]], folder: Path
) -> dict[str, Any]:
    started = time.perf_counter()
    predictor = Predictor(model, **arguments, on_unseen="ignore", on_drift="ignore")
    open_seconds = time.perf_counter() - started
    answer = predictor.predict if predictor.is_regression else predictor.predict_proba
    names, size = predictor.columns, batch_size(predictor.stored)
    batch = _frame([*islice(cycle(rows), size)])
    takes_records = len(set(names)) == len(names)
    records = [dict(zip(names, row, strict=True)) if takes_records else row for row in rows[:1000]]

    has_quantiles = predictor.is_regression and predictor.stored.task.has_quantiles
    answers = predictor.answers(_frame(rows), COMPARED_QUANTILES if has_quantiles else None)
    answer(records[0])
    singles, batches, next_records = [], [], cycle(records)
    for _ in range(ROUNDS):
        singles.append(_timings(answer, next_records, FEWEST_SINGLE_ROWS))
        batches.append(np.median(_timings(answer, repeat(batch), 1)) / size)
    p50, p99 = np.percentile(np.concatenate(singles), [50, 99]).tolist()
    memory, saved = _peak_bytes(), folder / "saved.pfn"
    predictor.save(saved)
    figures = {
        "p50_seconds": p50,
        "p99_seconds": p99,
        "timed_calls": sum(map(len, singles)),
        "rows_per_second": 1 / float(np.median(batches)),
        "batch_rows": size,
        "open_seconds": open_seconds,
        "memory_bytes": memory,
        "file_bytes": saved.stat().st_size,
    }
    rounds = {"one_row": [np.median(each) for each in singles], "batch": batches}
    unit = float(answers[:, 0].std()) if predictor.is_regression else 1.0  # of the tolerance
    return {"figures": figures, "rounds": rounds, "answers": answers, "unit": unit}


if __name__ == "__main__":
    report = Path(sys.argv[1])  # an engine's library may print to standard output
    model, arguments, rows = pickle.load(sys.stdin.buffer)
    report.write_bytes(pickle.dumps(measure(model, arguments, rows, report.parent)))
