"""What a Parquet file's writer noted beside the columns, which DuckDB does not apply."""

import base64
import json
import struct
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

INTEGER_TYPE, TIMESTAMP_TYPE, DURATION_TYPE = 2, 10, 18
# The places of a Field's parts, in Arrow's Schema.fbs.
NAME, TYPE_TAG, TYPE, DICTIONARY, METADATA = 0, 2, 3, 4, 6
MICROSECONDS_A_TICK = ("1000000", "1000", "1", "0.001")  # by Arrow's TimeUnit


@dataclass(frozen=True)
class _Table:
    """A table in a FlatBuffer: its fields are found through a list of offsets."""

    buffer: bytes
    at: int

    def _read(self, form: str, at: int) -> int:
        return int(struct.unpack_from(form, self.buffer, at)[0])

    def _field(self, index: int) -> int | None:
        offsets, entry = self.at - self._read("<i", self.at), 4 + 2 * index
        offset = self._read("<H", offsets + entry) if entry < self._read("<H", offsets) else 0
        return self.at + offset if offset else None

    def _follow(self, at: int) -> "_Table":
        return _Table(self.buffer, at + self._read("<I", at))

    def has(self, index: int) -> bool:
        return self._field(index) is not None

    def number(self, index: int, form: str, default: int = 0) -> int:
        at = self._field(index)
        return default if at is None else self._read(form, at)

    def table(self, index: int) -> "_Table":
        return self._follow(self._field(index) or 0)

    def text(self, index: int) -> bytes:
        if not self.has(index):
            return b""
        start = self.table(index).at
        return self.buffer[start + 4 : start + 4 + self._read("<I", start)]

    def tables(self, index: int) -> Iterator["_Table"]:
        if not self.has(index):
            return iter(())
        start = self.table(index).at
        return (self._follow(start + 4 + 4 * i) for i in range(self._read("<I", start)))


def _polars_levels(listed: bytes) -> list[str]:
    """Each follows its size and a semicolon."""
    levels, start = [], 0
    while start < len(listed):
        first = listed.index(b";", start) + 1
        start = first + abs(int(listed[start : first - 1]))
        levels.append(listed[first:start].decode())
    return levels


@dataclass
class ParquetNotes:
    """Columns go by their position."""

    path: Path
    index: list[str] = field(default_factory=list)  # the columns that were pandas' index
    categorical: set[int] = field(default_factory=set)
    ordered: dict[int, str] = field(default_factory=dict)  # the column's name
    levels: dict[int, list[str]] = field(default_factory=dict)  # where the notes list them
    durations: dict[int, str] = field(default_factory=dict)  # microseconds a tick
    zones: dict[int, str] = field(default_factory=dict)
    periods: dict[int, str] = field(default_factory=dict)  # the frequency
    integers: dict[int, bool] = field(default_factory=dict)  # whether they have a sign

    def order(self, place: int) -> list[str] | None:
        """pandas keeps it only in the column's dictionary page, which DuckDB does not show."""
        if place in self.levels or place not in self.ordered:
            return self.levels.get(place)
        name = self.ordered[place]
        if not find_spec("pyarrow"):
            warnings.warn(
                f"Column {name!r} has ordered categories: install pyarrow to use their order",
                stacklevel=2,
            )
            return None
        from pyarrow.parquet import ParquetFile

        with ParquetFile(self.path) as file:
            first = next(file.iter_batches(1, columns=[name])).column(0)
        return first.dictionary.to_pylist() if hasattr(first, "dictionary") else None

    def add(self, place: int, column: _Table) -> None:
        metadata = {pair.text(0): pair.text(1) for pair in column.tables(METADATA)}
        if column.has(DICTIONARY):
            self.categorical.add(place)
            if column.table(DICTIONARY).number(2, "<B"):
                self.ordered[place] = column.text(NAME).decode()
            if listed := metadata.get(b"_PL_ENUM_VALUES2") or metadata.get(b"_PL_ENUM_VALUES"):
                self.levels[place] = _polars_levels(listed)
        elif metadata.get(b"ARROW:extension:name") == b"pandas.period":
            self.periods[place] = json.loads(metadata[b"ARROW:extension:metadata"])["freq"]
        elif column.number(TYPE_TAG, "<B") == INTEGER_TYPE:
            self.integers[place] = bool(column.table(TYPE).number(1, "<B"))
        elif column.number(TYPE_TAG, "<B") == DURATION_TYPE:
            self.durations[place] = MICROSECONDS_A_TICK[column.table(TYPE).number(0, "<h", 1)]
        elif column.number(TYPE_TAG, "<B") == TIMESTAMP_TYPE:
            self.zones[place] = column.table(TYPE).text(1).decode()


def read_notes(path: Path, metadata: dict[bytes, bytes]) -> ParquetNotes:
    notes = ParquetNotes(path)
    if b"pandas" in metadata:
        index = json.loads(metadata[b"pandas"]).get("index_columns", ())
        notes.index = [name for name in index if isinstance(name, str)]
    if b"ARROW:schema" in metadata:
        message = base64.b64decode(metadata[b"ARROW:schema"]).removeprefix(b"\xff" * 4)[4:]
        schema = _Table(message, struct.unpack_from("<I", message)[0]).table(2)
        for place, column in enumerate(schema.tables(1)):
            notes.add(place, column)
    return notes
