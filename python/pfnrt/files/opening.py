"""Opens a CSV or Parquet file as a query."""

import gzip
import io
import itertools
import re
import shutil
import sys
import warnings
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from pfnrt.files import csv_text
from pfnrt.files.database import file_literal, literal, scratch_database
from pfnrt.files.parquet import open_parquet
from pfnrt.files.tables import TableFile
from pfnrt.tables.spelling import Spelling

BLOCK_CHARACTERS = 1 << 18  # few enough to stay in cache while they are searched
BYTE_ORDER_MARK = "\ufeff"  # joined files have one where each began


@dataclass(frozen=True)
class Dialect:
    """What the user has said of a file's text. The rest is found from the file."""

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    date_order: str | None = None

    def __post_init__(self) -> None:
        if self.separator is not None and len(self.separator) != 1:
            raise ValueError(f"--delimiter takes one character, or 'tab'; not {self.delimiter!r}")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal takes . or , and not {self.decimal!r}")
        if self.date_order not in (None, "dmy", "mdy", "ymd"):
            raise ValueError(f"--date-order takes dmy, mdy or ymd, not {self.date_order!r}")

    @property
    def separator(self) -> str | None:
        return "\t" if self.delimiter in ("tab", "\\t") else self.delimiter

    def spelling(self, presumed: str = ".") -> Spelling:
        return Spelling(self.decimal or "", self.date_order or "", presumed, is_file=True)


def _rows_query(body: csv_text.Body, widest: int, has_quotes: bool, has_spaces: bool) -> str:
    """Padding makes a short row end in NULLs, and a spare column catches a long one.

    DuckDB pads in parallel only if no cell can hold a line break.
    """
    head = body.head
    named = [f"c{place}" for place in range(len(head.header))]
    spare = [f"c{place}" for place in range(head.cells, widest + 1)]
    every = [f"c{place}" for place in range(widest + 1)]
    # A quick test that most rows pass: no blank start, no header's end, and the right width.
    is_plain = f"unicode(c0) > 32 AND NOT contains({named[-1]}, {literal(head.header[-1])})"
    is_header = " AND ".join(
        f"trim({column}) = {literal(name)}" for column, name in zip(named, head.header, strict=True)
    )
    # DuckDB sees a quote after one space, but not after several.
    cells = (f"if(starts_with({c}, ' '), trim(trim({c}), '\"'), {c}) AS {c}" for c in named)
    return f"""
        SELECT {", ".join(cells if has_spaces else named)} FROM read_csv(
            {file_literal(body.path)}, columns = {dict.fromkeys(every, "VARCHAR")},
            delim = {literal(head.delimiter)}, quote = '"', escape = '"', header = false,
            auto_detect = false, nullstr = chr(1), null_padding = true,
            max_line_size = {csv_text.LONGEST_ROW}, buffer_size = {2 * csv_text.LONGEST_ROW},
            parallel = {not has_quotes})
        WHERE CASE
            WHEN {is_plain} AND {spare[0]} IS NULL THEN true
            WHEN {is_header} THEN false
            WHEN trim(concat({", ".join(every)}), ' \t') = ''
                THEN {body.keeps_empty_rows} AND {named[-1]} IS NOT NULL
            WHEN {named[-1]} IS NULL OR trim(concat({", ".join(spare)})) <> '' THEN error('ragged')
            ELSE true END"""


def _open_text(
    name: str,
    text: IO[str],
    dialect: Dialect,
    expected: Collection[str],
    scratch: Any,
    keeps_empty_rows: bool,
) -> TableFile:
    """DuckDB gets a copy of the rows alone, in UTF-8 and with one kind of line end."""
    database, folder = scratch
    sample = [
        line.replace(BYTE_ORDER_MARK, "") for line in itertools.islice(text, csv_text.SAMPLE_LINES)
    ]
    head = csv_text.find_head(sample, dialect.separator, expected)
    if head is None:
        raise ValueError(f"{name} is empty")
    if head.units_line:
        raise ValueError(
            f"{name}: line {head.units_line} looks like a row of units, not of data. Delete it, or "
            "write NA for its missing numbers"
        )
    body = csv_text.Body(folder / "rows.csv", head, keeps_empty_rows)
    empty_row = head.delimiter * max(head.cells - 1, 1)
    has_empty_rows = has_quotes = has_spaces = False
    widest, last_line = head.cells, ""
    blocks = iter(lambda: text.read(BLOCK_CHARACTERS) + text.readline(), "")
    with body.path.open("w", encoding="utf-8", newline="") as copy:
        for block in itertools.chain(["".join(sample[head.lines :])], blocks):
            if head.cells == 1:  # there a blank line is a missing value, which DuckDB would skip
                block = re.sub(r"(?m)^\n", " \n", block)
            copy.write(block.replace(BYTE_ORDER_MARK, ""))
            if head.has_trailing_gaps(block):
                has_empty_rows = has_empty_rows or f"\n{empty_row}" in f"\n{block}"
                widest = max(widest, head.padded_width(block))
            has_quotes = has_quotes or '"' in block
            has_spaces = has_spaces or " " in block
            last_line = block.rstrip(f"{head.delimiter} \n").rpartition("\n")[2] or last_line
    if csv_text.is_total(last_line, head, sample):
        raise ValueError(f"{name} ends in a row of totals, not of data. Delete {last_line!r:.80}")
    if has_empty_rows and (line := body.empty_line()):
        fate = "count as rows of missing values" if keeps_empty_rows else "are skipped"
        warnings.warn(f"{name}: rows of empty cells {fate}, such as line {line}", stacklevel=2)
    # Semicolons often go with decimal commas, so in those files the point is not presumed.
    spelling = dialect.spelling("" if head.delimiter == ";" else ".")
    return TableFile(
        name,
        head.header,
        database,
        _rows_query(body, widest, has_quotes, has_spaces),
        spelling,
        body.locate,
        lambda cause: f"{name}, {body.fault() or cause}",
    )


@contextmanager
def _decoded(name: str, raw: Any, encoding: str | None) -> Iterator[IO[str]]:
    if raw.peek(2).startswith(b"\x1f\x8b"):
        raw = gzip.GzipFile(fileobj=raw)
    try:
        with io.TextIOWrapper(raw, encoding or "utf-8") as text:
            yield text
    except LookupError:
        raise ValueError(f"--encoding {encoding} is not a text encoding") from None
    except UnicodeError:
        raise ValueError(
            f"{name} is not {encoding or 'UTF-8'} text: name its encoding with --encoding, "
            "such as cp1252 or utf-16"
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"{name} is a damaged gzip file: {error}") from None


@contextmanager
def open_table(
    path: Path,
    dialect: Dialect,
    expected: Collection[str] = (),
    threads: int | None = None,
    partition: Mapping[str, str | None] | None = None,
    keeps_empty_rows: bool = False,
) -> Iterator[TableFile]:
    """`-` is standard input. `expected` names help to find the header.

    A Parquet file also has the columns of its `partition`. Whoever answers row by row
    `keeps_empty_rows` of a CSV file, so that each answer stays beside its row.
    """
    is_stdin = str(path) == "-"
    name = "standard input" if is_stdin else str(path)
    with ExitStack() as stack:
        raw: Any = sys.stdin.buffer if is_stdin else stack.enter_context(path.open("rb"))
        start = raw.peek(8)
        if start.startswith(b"PK\x03\x04"):
            raise ValueError(f"{name} is a workbook or a zip archive: save the table as CSV")
        if start.startswith(b"PFNRT-F\n"):
            raise ValueError(f"{name} is a fitted model, but a table is needed here")
        database, folder = scratch = stack.enter_context(scratch_database(threads))
        if start.startswith(b"PAR1"):
            if is_stdin or not raw.seekable():  # its index is at its end
                with (path := folder / "input.parquet").open("wb") as copy:
                    shutil.copyfileobj(raw, copy)
            table = open_parquet(name, path, dialect.spelling(), database, partition or {})
        else:
            with _decoded(name, raw, dialect.encoding) as text:
                table = _open_text(name, text, dialect, expected, scratch, keeps_empty_rows)
        yield table
