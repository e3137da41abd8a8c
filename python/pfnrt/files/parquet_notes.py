"""What a Parquet file's writer noted beside the columns, which DuckDB does not apply."""

import base64
import json
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field

DURATION_TYPE = 18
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

    def tables(self, index: int) -> Iterator["_Table"]:
        start = self.table(index).at
        return (self._follow(start + 4 + 4 * i) for i in range(self._read("<I", start)))


@dataclass
class ParquetNotes:
    index: list[str] = field(default_factory=list)  # the columns that were pandas' index
    categorical: list[int] = field(default_factory=list)
    durations: dict[int, str] = field(default_factory=dict)  # microseconds a tick, by position


def read_notes(metadata: dict[bytes, bytes]) -> ParquetNotes:
    notes = ParquetNotes()
    if b"pandas" in metadata:
        index = json.loads(metadata[b"pandas"]).get("index_columns", ())
        notes.index = [name for name in index if isinstance(name, str)]
    if b"ARROW:schema" in metadata:
        message = base64.b64decode(metadata[b"ARROW:schema"]).removeprefix(b"\xff" * 4)[4:]
        schema = _Table(message, struct.unpack_from("<I", message)[0]).table(2)
        for place, column in enumerate(schema.tables(1)):
            if column.has(4):  # a dictionary
                notes.categorical.append(place)
            elif column.number(2, "<B") == DURATION_TYPE:
                notes.durations[place] = MICROSECONDS_A_TICK[column.table(3).number(0, "<h", 1)]
    return notes
