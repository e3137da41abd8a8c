"""Writes each test file's answers as a part, and joins the parts into one CSV or Parquet file."""

import re
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from numpy.typing import NDArray

from pfnrt.files.database import file_literal, literal, quoted, scratch_database
from pfnrt.files.job import Job
from pfnrt.files.tables import TableFile
from pfnrt.files.writing import FORMULA, SIGNED_NUMBER, as_text, csv_bytes, whole_output

SQL_TYPES = {"i": "BIGINT", "u": "UBIGINT", "f": "DOUBLE", "b": "BOOLEAN"}


def _header(classes: NDArray[Any], job: Job) -> list[str]:
    results = ["prediction", *map(str, classes.tolist()), *(f"q{q:g}" for q in job.quantiles)]
    results += job.reason_names
    names = [*job.keep, *results]
    if taken := [name for name in job.keep if name in results]:
        raise ValueError(f"--keep {taken[0]} would give the output two columns of that name")
    if job.is_parquet and len({name.lower() for name in names}) < len(names):
        raise ValueError(f"Parquet needs columns that differ by more than case, unlike {names}")
    return names


def _label_type(classes: NDArray[Any]) -> str:
    """Labels from a file are text, as it spelled them. Plain integers and booleans can go back."""
    labels = classes.tolist()
    if labels == ["false", "true"]:
        return "BOOLEAN"
    if all(isinstance(c, str) and re.fullmatch(r"0|-?[1-9]\d{0,17}", c) for c in labels):
        return "BIGINT"
    return SQL_TYPES.get(classes.dtype.kind, "VARCHAR")


def _safe_text(column: str) -> str:
    """As writing.as_text does."""
    text = f"nullif(trim({column}::VARCHAR), '')"
    runs = f"regexp_full_match({text}, {literal(FORMULA)})"
    is_number = f"regexp_full_match({text}, {literal(SIGNED_NUMBER)})"
    return f"if({runs} AND NOT {is_number}, '''' || {text}, {text})"


def write_part(
    table: TableFile, kept: list[int], classes: NDArray[Any], job: Job, part: Path
) -> None:
    """Of the `kept` places and the database's table `answers`. A part in CSV has no header."""
    columns = [f"c{place}" if job.is_parquet else _safe_text(f"c{place}") for place in kept]
    if len(classes):
        labels = (c if job.is_parquet else as_text(c) for c in map(str, classes.tolist()))
        kind = _label_type(classes) if job.is_parquet else "VARCHAR"
        columns.append(f"[{', '.join(map(literal, labels))}][winner + 1]::{kind}")
    columns.append("answers.* EXCLUDE (winner)")
    source = f"({table.query}) POSITIONAL JOIN answers" if kept else "answers"
    rows, form = f"SELECT {', '.join(columns)} FROM {source}", "FORMAT csv, HEADER false"
    if job.is_parquet:
        names = ", ".join(map(quoted, _header(classes, job)))
        rows, form = f"FROM ({rows}) AS named({names})", "FORMAT parquet"
    with table.explained():  # the kept columns are read only now
        table.database.execute(f"COPY ({rows}) TO {literal(part)} ({form})")


def _joined_parquet(parts: list[Path], threads: int | None) -> Path:
    whole, files = parts[0].with_name("whole"), ", ".join(map(file_literal, parts))
    with scratch_database(threads) as (database, _):
        rows = f"FROM read_parquet([{files}], union_by_name = true, hive_partitioning = false)"
        database.execute(f"COPY ({rows}) TO {literal(whole)} (FORMAT parquet)")
    return whole


@contextmanager
def _row_counter() -> Iterator[Callable[[int], None]]:
    if not sys.stderr.isatty():  # then the bar would be hidden, and rich is slow to import
        yield lambda rows: None
        return
    from pfnrt.support.progress import progress_bar

    with progress_bar() as bar:
        task = bar.add_task("Predicting", total=None)

        def advance(rows: int) -> None:
            done = int(bar.tasks[0].completed) + rows
            bar.update(task, completed=done, description=f"Predicted {done:,} rows")

        yield advance


@contextmanager
def collected(
    classes: NDArray[Any], job: Job
) -> Iterator[tuple[Callable[[], Path], Callable[[int], None]]]:
    """Gives what names the next part, and what counts rows. The output is written at the end."""
    header = _header(classes, job)
    parts: list[Path] = []
    with TemporaryDirectory(prefix="pfnrt-") as folder:

        def next_part() -> Path:
            parts.append(Path(folder, str(len(parts))))
            return parts[-1]

        with _row_counter() as advance:
            yield next_part, advance
        if job.is_parquet and len(parts) > 1:
            parts = [_joined_parquet(parts, job.threads)]
        with whole_output(job.output) as file:
            file.write(b"" if job.is_parquet else csv_bytes([map(as_text, header)]))
            for part in parts:
                with part.open("rb") as rows:
                    shutil.copyfileobj(rows, file)
