"""An open table file, whose columns DuckDB hands over as Arrow buffers."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from pfnrt import _runtime
from pfnrt.tables.cells import tidy
from pfnrt.tables.frames import Frame, Typed
from pfnrt.tables.matching import listing, suggestion
from pfnrt.tables.spelling import Spelling

CHUNK_CELLS = 1_000_000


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
    order: Callable[[int], list[str] | None] = lambda _: None  # of a categorical column's levels
    zones: Mapping[int, str] = field(default_factory=dict)  # which DuckDB replaces with its own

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

    def require_rows(self, count: int) -> None:
        if count == 0:
            raise ValueError(f"{self.name} has a header, but no rows")

    def read(self, places: Sequence[int]) -> Frame:
        with self.explained():
            return self._frame(
                _runtime.read_arrow(self.database.sql(self._selection(places))), places
            )

    def chunks(self, places: Sequence[int]) -> Iterator[Frame]:
        """DuckDB streams them, in batches of 131,072 rows. The database is free meanwhile."""
        rows = 1 + CHUNK_CELLS // max(len(places), 1)
        with self.explained(), self.database.cursor() as cursor:
            reader, done = _runtime.ArrowReader(cursor.sql(self._selection(places))), 0
            while len((columns := reader.read(rows))[0]):
                yield self._frame(columns, places, done)
                done += len(columns[0])

    def _selection(self, places: Sequence[int]) -> str:
        selected = ", ".join(f"c{place}" for place in places) or "1"  # or there would be no rows
        return f"SELECT {selected} FROM ({self.query})"

    def _frame(
        self, columns: Sequence[_runtime.Source], places: Sequence[int], first: int = 0
    ) -> Frame:
        def column(j: int) -> _runtime.Source:
            zone = self.zones.get(places[j])
            return columns[j] if zone is None else columns[j].in_zone(zone)

        def typed() -> Typed:
            return {j: self.order(at) for j, at in enumerate(places) if at in self.categorical}

        names: list[Any] = [self.header[place] for place in places]
        shape = (len(columns[0]), len(places))
        return Frame(
            shape, column, names, typed, self.spelling, locate=partial(self._locate, first)
        )

    def _locate(self, first: int, row: int) -> str:
        return self.locate(first + row)

    @contextmanager
    def explained(self) -> Iterator[None]:
        import duckdb

        try:
            yield
        except (duckdb.Error, ValueError, OSError) as error:
            cause = str(error).splitlines()[0]
            if "Out of Memory" in cause or "No space left" in cause:
                raise MemoryError(f"{self.name} is too large for this machine: {cause}") from None
            raise ValueError(self.explain_failure(cause)) from None
