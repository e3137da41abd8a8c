"""Output files, written whole or not at all, in which users' text stays text."""

import csv
import io
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO

# What a spreadsheet would run, and the signed numbers that only look so. DuckDB uses both too.
FORMULA = r"(?s)[=+\-@\t\r\n].+"
SIGNED_NUMBER = r"[+-][ $€£]*([0-9.,' ]*[0-9]([eE][+-]?[0-9]+)?|inf)[ %$€£]*"


def as_text(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running a cell. Signed numbers need none."""
    cell = cell.replace("\r\n", "\n").replace("\r", "\n")  # csv would not quote a lone CR
    runs = re.fullmatch(FORMULA, cell) and not re.fullmatch(SIGNED_NUMBER, cell)
    return f"'{cell}" if runs else cell


def check_output_name(output: Path | None, takes_parquet: bool = False) -> None:
    misleading = (".xlsx", ".gz", ".json", ".pfn") + (".parquet",) * (not takes_parquet)
    if output and output.suffix.lower() in misleading:
        formats = "CSV or Parquet" if takes_parquet else "CSV"
        raise ValueError(f"The output is {formats}, so {output} would mislead: choose another name")


@contextmanager
def whole_output(path: Path | None) -> Iterator[IO[bytes]]:
    """Standard output, or a file that reaches `path` only if the block ends without an error."""
    path = None if str(path) == "-" else path
    if path is None or (path.exists() and not path.is_file()):  # a device must not be replaced
        with path.open("wb") if path else nullcontext(sys.stdout.buffer) as stream:
            yield stream
            stream.flush()
        return
    path = path.resolve()
    partial = path.with_name(f".pfnrt-{os.getpid()}")
    try:
        with partial.open("wb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def csv_bytes(rows: Iterable[Iterable[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()
