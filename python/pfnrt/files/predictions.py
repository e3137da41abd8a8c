"""Joins scored parts into the one CSV or Parquet file that the user asked for."""

import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from pfnrt.files.database import file_literal, literal, quoted, scratch_database
from pfnrt.files.scoring import Job
from pfnrt.files.writing import FORMULA, SIGNED_NUMBER, as_text, csv_bytes, whole_output
from pfnrt.support.progress import progress_bar

SQL_TYPES = {"i": "BIGINT", "u": "UBIGINT", "f": "DOUBLE", "b": "BOOLEAN"}


def _header(classes: NDArray[Any], job: Job, is_parquet: bool) -> list[str]:
    results = ["prediction", *map(str, classes.tolist()), *(f"q{q:g}" for q in job.quantiles)]
    results += job.reason_names
    names = [*job.keep, *results]
    if taken := [name for name in job.keep if name in results]:
        raise ValueError(f"--keep {taken[0]} would give the output two columns of that name")
    if is_parquet and len({name.lower() for name in names}) < len(names):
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


def _columns(classes: NDArray[Any], job: Job, is_parquet: bool) -> list[str]:
    kept = [f"k{j}" if is_parquet else _safe_text(f"k{j}") for j in range(len(job.keep))]
    reasons = [f"r{j}" for j in range(len(job.reason_names))]
    if len(classes) == 0:
        return [*kept, *(f"a{j}" for j in range(1 + len(job.quantiles))), *reasons]
    labels = (str(label) if is_parquet else as_text(str(label)) for label in classes.tolist())
    kind = _label_type(classes) if is_parquet else "VARCHAR"
    prediction = f"[{', '.join(map(literal, labels))}][winner + 1]::{kind}"
    return [*kept, prediction, *(f"a{j}" for j in range(len(classes))), *reasons]


@contextmanager
def collected(
    classes: NDArray[Any], job: Job, output: Path | None
) -> Iterator[tuple[Callable[[], Path], Callable[[int], None]]]:
    """Gives what names the next part, and what counts rows. The output is written at the end."""
    is_parquet = output is not None and output.suffix.lower() == ".parquet"
    header, columns = _header(classes, job, is_parquet), _columns(classes, job, is_parquet)
    if is_parquet:
        columns = [f"{c} AS {quoted(name)}" for c, name in zip(columns, header, strict=True)]
    parts: list[Path] = []
    with scratch_database(job.threads) as (database, folder):
        whole = folder / "whole"

        def next_part() -> Path:
            parts.append(folder / f"{len(parts)}.parquet")
            return parts[-1]

        with progress_bar() as bar:
            task = bar.add_task("Predicting", total=None)

            def advance(rows: int) -> None:
                done = int(bar.tasks[0].completed) + rows
                bar.update(task, completed=done, description=f"Predicted {done:,} rows")

            yield next_part, advance
        source = f"read_parquet([{', '.join(map(file_literal, parts))}], union_by_name = true)"
        form = "FORMAT parquet" if is_parquet else "FORMAT csv, HEADER false"
        database.execute(
            f"COPY (SELECT {', '.join(columns)} FROM {source}) TO {literal(whole)} ({form})"
        )
        with whole_output(output) as file, whole.open("rb") as rows:
            file.write(b"" if is_parquet else csv_bytes([map(as_text, header)]))
            shutil.copyfileobj(rows, file)
