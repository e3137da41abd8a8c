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

import numpy as np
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


class PredictionWriter:
    """Each row is the kept cells, the prediction, then a probability for each class."""

    def __init__(self, file: IO[str], classes: NDArray[Any], kept: Sequence[str] = ()) -> None:
        self._labels = [as_text(str(label)) for label in classes.tolist()]
        self._writer = csv.writer(file, lineterminator="\n")
        self._writer.writerow([*map(as_text, kept), "prediction", *self._labels])

    def write(self, probabilities: NDArray[Any], kept: Iterable[Sequence[str]]) -> None:
        winners = np.argmax(probabilities, axis=1).tolist()
        self._writer.writerows(
            [*map(as_text, cells), self._labels[winner], *(f"{p:.7g}" for p in row)]
            for cells, winner, row in zip(kept, winners, probabilities.tolist(), strict=True)
        )


def write_predictions(
    classifier: Any, chunks: Iterable[tuple[Any, Any]], output: Path | None, keep: Sequence[str]
) -> None:
    """Each chunk is a frame, and its rows' cells in the `keep` columns."""
    with whole_output(output) as file, progress_bar() as bar:
        writer = PredictionWriter(file, classifier.classes_, keep)
        task, rows = bar.add_task("Predicting", total=None), 0
        for frame, kept in chunks:
            writer.write(classifier.predict_proba(frame), kept)
            rows += len(kept)
            bar.update(task, description=f"Predicted {rows:,} rows")
