"""What each column is. The runtime applies a schema; runtime/src/schema/schema.h says how."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pfnrt import _runtime

DATE_ORDERS = ("", "dmy", "mdy", "ymd")  # by their stored values; the first is open


class Kind(IntEnum):
    NUMBER = 0
    CATEGORY = 1
    DATE = 2
    IGNORED = 3
    TEXT = 4


class Derivation(IntEnum):
    PRESENCE = 0
    HOUR = 1
    WEEKDAY = 2
    SEASON = 3
    LEVEL_SCORE = 4
    WORD_SCORE = 5
    DAY_OF_MONTH = 6
    MONTH_END = 7
    DAY_OF_YEAR = 8


DAY = 86_400.0
YEARS = (1800, 2200)  # a column of numbers that stays between these is taken for years
# A date's cycles, and the period of each in seconds.
CYCLES = {Derivation.HOUR: DAY, Derivation.WEEKDAY: 7 * DAY, Derivation.SEASON: 365 * DAY}


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    categories: list[str] = field(default_factory=list)  # for free text, the words with a score
    decimal_mark: str = ""  # empty where training showed none
    date_order: str = ""
    reason: str = field(default="", compare=False)  # why it is ignored
    zone: int = 0  # of the training table's times: see Zone in runtime/src/schema/cell.h
    is_ordered: bool = False  # whether the categories' order was declared
    # The rest are described in runtime/src/schema/column.h.
    clock_changes: Sequence[float] = field(default=(), compare=False)
    utc_offsets: Sequence[float] = field(default=(), compare=False)
    has_digit_dates: bool = False
    splits_letters: bool = False

    def local(self, seconds: NDArray[np.float64]) -> NDArray[np.float64]:
        """The readings of the column's clock at these instants."""
        passed = np.searchsorted(self.clock_changes, seconds, "right")
        return seconds + np.take(self.utc_offsets or [0], passed)


@dataclass(frozen=True)
class Derived:
    kind: Derivation
    column: int
    scores: Sequence[float] = ()  # one for each category or word
    base: float = math.nan


@dataclass(frozen=True)
class Schema:
    """A row's features are a slot for each column, and then the derived slots."""

    columns: list[Column]
    derived: list[Derived] = field(default_factory=list)
    only: list[int] | None = None  # the columns to read, if fewer than all that are not ignored

    @classmethod
    def of(cls, native: _runtime.Schema) -> Self:
        columns = [
            Column(name, Kind(kind), categories, mark, DATE_ORDERS[order], "", *others)  # type: ignore[arg-type]
            for name, kind, categories, mark, order, *others in native.columns()
        ]
        derived = [Derived(Derivation(kind), *fields) for kind, *fields in native.derived()]  # type: ignore[arg-type]
        return cls(columns, derived, native.used)

    @cached_property
    def native(self) -> _runtime.Schema:
        return _runtime.Schema(
            [
                (
                    c.name,
                    c.kind,
                    c.categories,
                    c.decimal_mark,
                    DATE_ORDERS.index(c.date_order),
                    c.zone,
                    c.is_ordered,
                    c.clock_changes,
                    c.utc_offsets,
                    c.has_digit_dates,
                    c.splits_letters,
                )
                for c in self.columns
            ],
            [(slot.kind, slot.column, list(slot.scores), slot.base) for slot in self.derived],
            list(range(len(self.columns))) if self.only is None else self.only,
        )

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def used(self) -> list[int]:
        return self.native.used

    @property
    def width(self) -> int:
        return len(self.columns) + len(self.derived)

    @property
    def owners(self) -> NDArray[np.intp]:
        """The column that each slot comes from."""
        return np.array([*range(len(self.columns)), *(slot.column for slot in self.derived)])

    @property
    def level_counts(self) -> NDArray[np.intp]:
        """Each slot's number of category codes, or 0."""
        own = [len(c.categories) * (c.kind == Kind.CATEGORY) for c in self.columns]
        return np.array(own + [0] * len(self.derived))

    def with_date_parts(self) -> Self:
        """Every date also gives its hour, weekday and season."""
        dates = [j for j, column in enumerate(self.columns) if column.kind == Kind.DATE]
        parts = [Derived(part, j) for j in dates for part in CYCLES]
        return replace(self, derived=[*self.derived, *parts])

    def __getstate__(self) -> dict[str, Any]:
        return {"columns": self.columns, "derived": self.derived, "only": self.only}
