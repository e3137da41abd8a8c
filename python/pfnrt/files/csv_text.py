"""Finds the table in a text file: its delimiter and header, and the line of a fault."""

import csv
import itertools
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pfnrt._runtime import is_missing_code

DELIMITERS = ",;\t|"
SAMPLE_LINES = 200
LONGEST_ROW = 16_000_000  # bytes
Row = list[str]
NUMBER_OR_DATE = re.compile(r"\W*\d[\d\W]*([eE][-+]?\d+)?")
TOTAL = re.compile(r"(?i)(grand |sub)?(totals?|sum)\W*")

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


def _are_units(first: Row, others: list[Row]) -> bool:
    """Whether a row has no number above any column of numbers, and nothing that other rows have."""
    rows = [row for row in others if len(row) >= len(first)]
    below = [{c for c in cells if not is_missing_code(c)} for cells in zip(*rows, strict=False)]
    columns = list(zip(first, below, strict=False))
    tops = [top for top, cells in columns if cells and all(map(NUMBER_OR_DATE.fullmatch, cells))]
    if any(map(NUMBER_OR_DATE.fullmatch, tops)) or all(map(is_missing_code, tops)):
        return False
    return not any(top in cells for top in first for cells in below)


@dataclass(frozen=True)
class Head:
    delimiter: str
    header: Row  # up to its last name
    lines: int  # up to and with the header
    cells: int  # in the header's line
    units_line: int | None  # of a row of units under it

    def has_trailing_gaps(self, block: str) -> bool:
        """Whether a line may end in an empty cell. This takes a third of a regex's time."""
        codes = np.frombuffer(f"..{block}\n".encode(), np.uint8)
        ends = np.flatnonzero(codes == ord("\n"))
        last, before = codes[ends - 1], codes[ends - 2]
        is_padded = any(code in last.tobytes() for code in f"{self.delimiter} \t".encode())
        return is_padded or bool(np.any((last == ord('"')) & (before == last)))

    def padded_width(self, block: str) -> int:
        """Room for the header's cells, and for the empty ones that trail any line of a block."""
        padding, widest = f'{self.delimiter} \t"', self.cells
        for line in block.split("\n"):
            if line.count(self.delimiter) >= widest or line.count('"') % 2:
                trailing = line[len(line.rstrip(padding)) :].count(self.delimiter)
                widest = max(widest, self.cells + trailing)
        return widest


def is_total(last_line: str, head: Head, sample: list[str]) -> bool:
    """Whether it has only numbers and the word for their sum, which no earlier line has."""
    cells = next(csv.reader([last_line], delimiter=head.delimiter), [])
    words = [cell.strip() for cell in cells if cell.strip() and not NUMBER_OR_DATE.fullmatch(cell)]
    if len(words) != 1 or not TOTAL.fullmatch(words[0]):
        return False
    earlier = [line for line in sample[head.lines :] if not line.startswith(last_line)]
    return len(earlier) > 1 and not any(words[0] in line for line in earlier)


def find_head(sample: list[str], delimiter: str | None, expected: Collection[str]) -> Head | None:
    """None for an empty file. The line that holds most of the `expected` names is the header."""
    delimiter = delimiter or _find_delimiter(sample)
    top = list(_records(sample, delimiter, strict=False))
    rows = [row for *_, row in top]
    if not any(map(any, rows)):
        return None
    place = _header_place(rows, _usual_width(sample, delimiter)[1], expected)
    (_, end, header), *body = top[place:]
    named = max(j for j, name in enumerate(header, 1) if name)
    has_units = body and _are_units(body[0][2], [row for row in rows[place + 2 :] if row != header])
    return Head(delimiter, header[:named], end, len(header), body[0][0] if has_units else None)


@dataclass(frozen=True)
class Body:
    """The lines under the header. DuckDB reads them; this slow walk is for messages only."""

    path: Path
    head: Head
    keeps_empty_rows: bool

    def _rows(self, strict: bool = False) -> Iterator[tuple[int, Row]]:
        with self.path.open(encoding="utf-8", newline="") as file:
            lines = itertools.chain("\n" * self.head.lines, file)  # so that they count as before
            for line, _, row in _records(lines, self.head.delimiter, strict):
                if row[: len(self.head.header)] != self.head.header:
                    yield line, row

    def locate(self, position: int) -> str:
        if not self.path.exists():  # a frame may outlive its table's copy
            return f"row {position + 1} under the header"
        width = len(self.head.header) if self.keeps_empty_rows else math.inf
        lines = (line for line, row in self._rows() if any(row) or len(row) >= width)
        return f"the row on line {next(itertools.islice(lines, position, None))}"

    def empty_line(self) -> int | None:
        """That of the first row of empty cells."""
        width = len(self.head.header)
        return next(
            (line for line, row in self._rows() if len(row) >= width and not any(row)), None
        )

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
