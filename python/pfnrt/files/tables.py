"""An open table file, whose columns DuckDB hands over as Arrow buffers."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pfnrt import _runtime
from pfnrt.tables.cells import tidy
from pfnrt.tables.frames import Frame
from pfnrt.tables.matching import listing, suggestion
from pfnrt.tables.spelling import Spelling

CHUNK_CELLS = 1_000_000
BASE_MEGABYTES = 256  # that staged rows may take before they spill to disk; and one a column


@dataclass(frozen=True)
class TableFile:
    name: str
    header: list[str]
    database: Any
    query: str  # its columns are c0, c1 and so on
    spelling: Spelling
    locate: Callable[[int], str]  # where a row is, for a message
    explain_failure: Callable[[str], str]
    index: Collection[str] = ()  # columns that are no features
    categorical: Collection[int] = ()

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place, name in enumerate(self.header):
            places.setdefault(name, []).append(place)
        return places

    def matches(self, column: str) -> list[int]:
        """A name that differs only in case will do, if none matches exactly."""
        loose = tidy(column).casefold()
        return self._places.get(column) or [
            j for j, name in enumerate(self.header) if tidy(name).casefold() == loose
        ]

    def position(self, column: str) -> int:
        places = self.matches(column)
        if len(places) > 1:
            raise ValueError(f"{self.name} has more than one column named {column!r}")
        if not places:
            hint = suggestion(column, self.header) or "."
            columns = listing(self.header)
            raise ValueError(
                f"{self.name} has no column {column!r}{hint} Its columns are: {columns}"
            )
        return places[0]

    def read(self, places: Sequence[int]) -> Frame:
        with self._explained():
            return self._frame(f"({self.query})", places)

    def stage(self, places: Sequence[int]) -> int:
        """Copies these columns into the table `staged`, and counts its rows."""
        columns = ", ".join(f"c{place}" for place in dict.fromkeys(places or [0]))
        self.database.execute(f"SET memory_limit = '{BASE_MEGABYTES + len(self.header)}MB'")
        with self._explained():
            staging = f"CREATE TABLE staged AS SELECT {columns} FROM ({self.query})"
            return int(self.database.execute(staging).fetchone()[0])

    def chunks(self, places: Sequence[int], rows: int) -> Iterator[Frame]:
        """Of the staged rows."""
        size = 1 + CHUNK_CELLS // max(len(places), 1)
        for first in range(0, rows, size):
            source = f"staged WHERE rowid >= {first} AND rowid < {first + size}"
            yield self._frame(source, places)

    def _frame(self, source: str, places: Sequence[int]) -> Frame:
        selected = ", ".join(f"c{place}" for place in places) or "1"  # or there would be no rows
        relation = self.database.sql(f"SELECT {selected} FROM {source}")
        columns = _runtime.ArrowReader(relation).read()
        typed = {j: None for j, place in enumerate(places) if place in self.categorical}
        names: list[Any] = [self.header[place] for place in places]
        shape = (len(columns[0]), len(places))
        return Frame(shape, columns.__getitem__, names, lambda: typed, self.spelling)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        import duckdb

        try:
            yield
        except (duckdb.Error, ValueError, OSError) as error:
            raise ValueError(self.explain_failure(str(error).splitlines()[0])) from None
