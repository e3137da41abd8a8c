"""Reads a table file as a header and a stream of rows of text."""

import csv
import gzip
import io
import itertools
import re
import shutil
import sys
import tempfile
import warnings
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from pfnrt.tables.cells import tidy

DELIMITERS = ",;\t|"
SAMPLE_LINES = 200
Row = list[str]

csv.field_size_limit(1 << 24)


@dataclass(frozen=True)
class TextTable:
    name: str
    header: list[str]
    rows: Iterator[tuple[int, Row]]  # each with its line number
    delimiter: str = ","

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place, name in enumerate(self.header):
            places.setdefault(name, []).append(place)
        return places

    def matches(self, column: str) -> list[int]:
        """A name that differs only in case will do, if none matches exactly."""
        return self._places.get(column) or [
            j for j, name in enumerate(self.header) if _loosely(name) == _loosely(column)
        ]

    def position(self, column: str) -> int:
        places = self.matches(column)
        if len(places) > 1:
            raise ValueError(f"{self.name} has more than one column named {column!r}")
        if not places:
            shown = ", ".join(self.header[:20]) + (", ..." if len(self.header) > 20 else "")
            raise ValueError(f"{self.name} has no column {column!r}. Its columns are: {shown}")
        return places[0]


def _loosely(name: str) -> str:
    return tidy(name).casefold()


def _records(lines: Iterable[str], delimiter: str, strict: bool) -> Iterator[tuple[int, Row]]:
    """Rows with their cells stripped. Joined files have a byte-order mark where each began."""
    lines = (line.removeprefix("\ufeff") for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    start = 1
    try:
        for cells in reader:
            row = [cell.strip() for cell in cells]
            if row:
                yield start, row
            start = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(f"line {start}: {error}. Check its quotes") from None


def _usual_width(sample: list[str], delimiter: str) -> tuple[int, int]:
    """How many of the lines have the commonest number of cells, and that number."""
    widths = Counter(len(row) for _, row in _records(sample, delimiter, strict=False) if any(row))
    return max(((lines, width) for width, lines in widths.items()), default=(0, 0))


def _find_delimiter(sample: list[str]) -> str:
    """The one that splits the most lines evenly. Commas lose a tie: they may be decimal marks."""
    fits = {delimiter: _usual_width(sample, delimiter) for delimiter in DELIMITERS}
    return max(fits, key=lambda d: (fits[d][1] > 1, fits[d][0], d in ";\t", fits[d][1]))


def _header_place(rows: list[Row], width: int, expected: list[str]) -> int:
    """Titles and notes may stand above the header, bare or padded with empty cells."""
    for place, row in enumerate(rows):
        if expected and set(expected) <= set(row):
            return place
    filled = [sum(map(bool, row)) for row in rows]
    most = max(filled)
    fits = (i for i, row in enumerate(rows) if len(row) >= width and 2 * filled[i] > most)
    return next(fits, filled.index(most))


def _read_text(name: str, text: IO[str], delimiter: str | None, expected: list[str]) -> TextTable:
    sample = list(itertools.islice(text, SAMPLE_LINES))
    delimiter = delimiter or _find_delimiter(sample)
    records = _records(itertools.chain(sample, text), delimiter, strict=True)
    top = list(itertools.islice(records, SAMPLE_LINES))
    if not any(any(row) for _, row in top):
        raise ValueError(f"{name} is empty")
    place = _header_place([row for _, row in top], _usual_width(sample, delimiter)[1], expected)
    header = top[place][1]
    named = max(j for j, column in enumerate(header, 1) if column)

    def rows() -> Iterator[tuple[int, Row]]:
        skipped, noted = 0, False
        for line, row in itertools.chain(top[place + 1 :], records):
            if not any(row):
                skipped = line if len(row) == len(header) else skipped
                continue
            if skipped and not noted:  # unlike padding at the end, it may have been meant as a row
                noted = True
                warnings.warn(
                    f"{name}: empty rows are skipped, such as line {skipped}", stacklevel=2
                )
            if len(row) < named or any(row[len(header) :]):
                raise ValueError(
                    f"{name}, line {line}: the header has {len(header)} cells, and this {len(row)}"
                )
            if row[:named] != header[:named]:  # as where files were joined
                yield line, row

    return TextTable(name, header[:named], rows(), delimiter)


def _read_parquet(name: str, path: str) -> TextTable:
    """As text, so that every file takes the same way from here. Doubles survive that exactly."""
    import duckdb

    def records() -> Iterator[Row]:
        literal = [re.sub(r"([*?\[])", r"[\1]", path)]  # a name, not a pattern
        source = "read_parquet(?, hive_partitioning = false)"
        try:
            with duckdb.connect() as database:
                columns = database.execute(f"DESCRIBE SELECT * FROM {source}", literal).fetchall()
                yield [column[0].strip() for column in columns]
                casts = ", ".join(
                    f"#{place}::DOUBLE::VARCHAR" if column[1] == "FLOAT" else f"#{place}::VARCHAR"
                    for place, column in enumerate(columns, 1)
                )
                result = database.execute(f"SELECT {casts} FROM {source}", literal)
                while batch := result.fetchmany(4096):
                    yield from ([(cell or "").strip() for cell in row] for row in batch)
        except duckdb.Error as error:
            cause = str(error).splitlines()[0]
            raise ValueError(f"{name} is a damaged Parquet file: {cause}") from None

    rows = records()
    return TextTable(name, next(rows), enumerate(rows, 1))


@contextmanager
def open_table(
    path: Path, encoding: str | None, delimiter: str | None, expected: list[str]
) -> Iterator[TextTable]:
    """`-` is standard input. A line that holds all the `expected` names is taken as the header."""
    name = "standard input" if str(path) == "-" else str(path)
    delimiter = "\t" if delimiter in ("tab", "\\t") else delimiter
    if delimiter is not None and len(delimiter) != 1:
        raise ValueError(f"--delimiter takes one character, or 'tab'; not {delimiter!r}")
    with ExitStack() as stack:
        raw: Any = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
        start = raw.peek(8)
        if start.startswith(b"PAR1"):
            if not raw.seekable() or str(path) == "-":  # its index is at its end
                copy = stack.enter_context(tempfile.NamedTemporaryFile())
                shutil.copyfileobj(raw, copy)
                copy.flush()
                path = Path(copy.name)
            yield _read_parquet(name, str(path.absolute()))
            return
        if start.startswith(b"PK\x03\x04"):
            raise ValueError(f"{name} is a workbook or a zip archive: save the table as CSV")
        if start.startswith(b"PFNRT-F\n"):
            raise ValueError(f"{name} is a fitted model, but a table is needed here")
        if start.startswith(b"\x1f\x8b"):
            raw = gzip.GzipFile(fileobj=raw)
        try:
            text = io.TextIOWrapper(raw, encoding or "utf-8", newline="")
        except LookupError:
            raise ValueError(f"--encoding {encoding} is not a text encoding") from None
        try:
            yield _read_text(name, text, delimiter, expected)
        except UnicodeError:
            raise ValueError(
                f"{name} is not {encoding or 'UTF-8'} text: name its encoding with --encoding, "
                "such as cp1252 or utf-16"
            ) from None
        except csv.Error as error:
            raise ValueError(f"{name}, {error}") from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(f"{name} is a damaged gzip file: {error}") from None
