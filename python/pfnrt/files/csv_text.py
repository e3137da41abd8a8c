"""Finds the table in a text file: its delimiter and header, and the line of a fault."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

DELIMITERS = ",;\t|"
SAMPLE_LINES = 200
LONGEST_ROW = 16_000_000  # bytes
Row = list[str]

csv.field_size_limit(2**31 - 1)


def _records(lines: Iterable[str], delimiter: str, strict: bool) -> Iterator[tuple[int, int, Row]]:
    """Each row's first and last line, and its stripped cells."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    start = 1
    try:
        for cells in reader:
            if cells:
                yield start, reader.line_num, [cell.strip() for cell in cells]
            start = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(f"line {start}: {error}. Check its quotes") from None


def _usual_width(sample: list[str], delimiter: str) -> tuple[int, int]:
    """How many of the lines have the commonest number of cells, and that number."""
    widths = Counter(len(row) for *_, row in _records(sample, delimiter, False) if any(row))
    return max(((lines, width) for width, lines in widths.items()), default=(0, 0))


def _find_delimiter(sample: list[str]) -> str:
    """The one that splits the most lines evenly. Commas lose a tie: they may be decimal marks."""
    fits = {delimiter: _usual_width(sample, delimiter) for delimiter in DELIMITERS}
    return max(fits, key=lambda d: (fits[d][1] > 1, fits[d][0], d in ";\t", fits[d][1]))


def _header_place(rows: list[Row], width: int, expected: Collection[str]) -> int:
    """Titles and notes may stand above the header, bare or padded with empty cells."""
    named = [len(set(expected).intersection(row)) for row in rows]
    if 2 * max(named) > len(expected):
        return named.index(max(named))
    filled = [sum(map(bool, row)) for row in rows]
    most = max(filled)
    fits = (i for i, row in enumerate(rows) if len(row) >= width and 2 * filled[i] > most)
    return next(fits, filled.index(most))


@dataclass(frozen=True)
class Head:
    delimiter: str
    header: Row  # up to its last name
    lines: int  # up to and with the header
    cells: int  # in the header's line

    def padded_width(self, block: str) -> int:
        """Room for the header's cells, and for the empty ones that trail any line of a block."""
        padding, widest = f'{self.delimiter} \t"', self.cells
        block += "\n"
        # Line breaks are rare, so they are sought first, and then what precedes them.
        if not re.search(rf'\n(?:(?<=[{re.escape(self.delimiter)} \t]\n)|(?<=""\n))', block):
            return widest  # without the walk, which takes half as long as reading the rows
        for line in block.split("\n"):
            if line.count(self.delimiter) >= widest or line.count('"') % 2:
                trailing = line[len(line.rstrip(padding)) :].count(self.delimiter)
                widest = max(widest, self.cells + trailing)
        return widest


def find_head(sample: list[str], delimiter: str | None, expected: Collection[str]) -> Head | None:
    """None for an empty file. The line that holds most of the `expected` names is the header."""
    delimiter = delimiter or _find_delimiter(sample)
    top = list(_records(sample, delimiter, strict=False))
    rows = [row for *_, row in top]
    if not any(map(any, rows)):
        return None
    _, end, header = top[_header_place(rows, _usual_width(sample, delimiter)[1], expected)]
    named = max(j for j, name in enumerate(header, 1) if name)
    return Head(delimiter, header[:named], end, len(header))


@dataclass(frozen=True)
class Body:
    """The lines under the header. DuckDB reads them; this slow walk is for messages only."""

    path: Path
    head: Head

    def _rows(self, strict: bool = False) -> Iterator[tuple[int, Row]]:
        with self.path.open(encoding="utf-8", newline="") as file:
            lines = itertools.chain("\n" * self.head.lines, file)  # so that they count as before
            for line, _, row in _records(lines, self.head.delimiter, strict):
                if row[: len(self.head.header)] != self.head.header:
                    yield line, row

    def line_of(self, position: int) -> int:
        lines = (line for line, row in self._rows() if any(row))
        return next(itertools.islice(lines, position, None))

    def skipped_line(self) -> int | None:
        """Unlike padding at the end, a row of empty cells among others may have been meant."""
        skipped = None
        for line, row in self._rows():
            if skipped and any(row):
                return skipped
            if not any(row) and len(row) == self.head.cells:
                skipped = skipped or line
        return None

    def fault(self) -> str | None:
        cells = self.head.cells
        try:
            for line, row in self._rows(strict=True):
                if (size := sum(len(cell.encode()) + 1 for cell in row)) > LONGEST_ROW:
                    return f"line {line}: its {size:,} bytes are over the limit of {LONGEST_ROW:,}"
                if any(row) and (len(row) < len(self.head.header) or any(row[cells:])):
                    return f"line {line}: the header has {cells} cells, and this {len(row)}"
        except csv.Error as error:
            return str(error)
        return None
