"""Results as CSV, written whole or not at all."""

import csv
import io
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

from numpy.typing import NDArray

from pfnrt.cli.numbers import fitting_marks
from pfnrt.cli.options import progress_bar

FORMULA = re.compile(r"[=+\-@\t\n].", re.DOTALL)


def as_text(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running a cell. Signed numbers need none."""
    cell = cell.replace("\r\n", "\n").replace("\r", "\n")  # csv would not quote a lone CR
    return f"'{cell}" if FORMULA.match(cell) and not fitting_marks([cell]) else cell


def refuse_to_overwrite(output: Path | None, *inputs: Path) -> None:
    if output and output.exists() and any(p.exists() and output.samefile(p) for p in inputs):
        raise ValueError(f"{output} is also an input: choose another name for the output")


def check_csv_name(output: Path | None) -> None:
    if output and output.suffix.lower() in (".parquet", ".xlsx", ".gz", ".json", ".pfn"):
        raise ValueError(f"The output is CSV, so {output} would mislead: choose another name")


@contextmanager
def whole_output(path: Path | None) -> Iterator[IO[str]]:
    """A file that reaches `path`, or standard output, only if the block ends without an error."""
    path = None if str(path) == "-" else path
    if path is None or (path.exists() and not path.is_file()):  # a device must not be replaced
        with tempfile.TemporaryFile() as spool:
            text = io.TextIOWrapper(spool, encoding="utf-8", newline="")
            yield text
            text.seek(0)
            with path.open("wb") if path else nullcontext(sys.stdout.buffer) as stream:
                shutil.copyfileobj(spool, stream)
                stream.flush()
        return
    if not path.parent.is_dir():
        raise ValueError(f"{path} cannot be written: there is no folder {path.parent}")
    path = path.resolve()
    partial = path.with_name(f".pfnrt-{os.getpid()}")
    try:
        with partial.open("w", encoding="utf-8", newline="") as file:
            if path.exists():
                shutil.copymode(path, partial)
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def csv_text(rows: Iterable[Iterable[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def prediction_lines(
    classifier: Any, chunks: Iterable[tuple[Any, Any]]
) -> Iterator[tuple[int, str]]:
    """From each frame with its kept cells, the number of rows and their CSV."""
    labels = [as_text(str(label)) for label in classifier.classes_.tolist()]
    for frame, kept in chunks:
        probabilities = classifier.predict_proba(frame)
        rows = zip(kept, probabilities.argmax(axis=1).tolist(), probabilities.tolist(), strict=True)
        lines = csv_text(
            [*map(as_text, cells), labels[winner], *(f"{p:.7g}" for p in row)]
            for cells, winner, row in rows
        )
        yield len(kept), lines


def write_predictions(
    parts: Iterable[tuple[int, str]], classes: NDArray[Any], keep: Sequence[str], path: Path | None
) -> None:
    results = ["prediction", *map(str, classes.tolist())]
    if taken := [name for name in keep if name in results]:
        raise ValueError(f"--keep {taken[0]} would give the output two columns of that name")
    with whole_output(path) as file, progress_bar() as bar:
        file.write(csv_text([map(as_text, [*keep, *results])]))
        task, rows = bar.add_task("Predicting", total=None), 0
        for count, lines in parts:
            file.write(lines)
            rows += count
            bar.update(task, description=f"Predicted {rows:,} rows")
