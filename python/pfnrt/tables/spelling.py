"""Works out how a table's text spells its numbers and dates."""

from collections.abc import Sequence
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt._runtime import Source
from pfnrt.tables.schema import DATE_ORDERS, Column, Kind

STYLES = {Kind.NUMBER: (".", ","), Kind.DATE: ("dmy", "mdy")}  # that are tried unasked
FIRST_ROWS = 200
FLAGS = {
    Kind.NUMBER: "--decimal . or --decimal ,",
    Kind.DATE: "--date-order dmy or --date-order mdy",
}


class Outcome(IntEnum):
    """How a cell took to being read."""

    GAP = 0
    TYPED = 1
    SPELLED = 2
    ZERO_PADDED = 3
    STRAY = 4


class AmbiguousError(ValueError):
    """A value has two readings, and nothing says which is meant."""


class Readings:
    """One column, read as one kind, in each style that is asked for."""

    def __init__(self, name: str, source: Source, kind: Kind) -> None:
        self.name, self.source, self.kind = name, source, kind
        self.zone = 0  # of the dates that have been read
        self._read: dict[str, tuple[NDArray[np.float64], NDArray[np.uint8]]] = {}

    def __getitem__(self, style: str) -> tuple[NDArray[np.float64], NDArray[np.uint8]]:
        """Each row's value and its Outcome."""
        if style not in self._read:
            is_date = self.kind == Kind.DATE
            mark, order = ("", DATE_ORDERS.index(style)) if is_date else (style, 0)
            values, outcomes, zone = self.source.parse(is_date, mark, order)
            self._read[style], self.zone = (values, outcomes), max(self.zone, zone)
        return self._read[style]

    def strays(self, style: str) -> NDArray[np.intp]:
        return np.flatnonzero(self[style][1] == Outcome.STRAY)

    def fits(self, style: str) -> bool:
        """Strays are slow to read, and the wrong style usually meets one in the first rows."""
        if len(self.source) > FIRST_ROWS and style not in self._read:
            first = Readings(self.name, self.source.pick(np.arange(FIRST_ROWS)), self.kind)
            if not first.fits(style):
                return False
            if self._holds_only_digits:
                return True
        return not len(self.strays(style))

    @cached_property
    def _holds_only_digits(self) -> bool:
        """Such numbers never show a style, so each chunk of a file would be read in both."""
        return self.kind == Kind.NUMBER and self.source.holds_only_digits()


class Styles:
    """Chooses each column's style of numbers, or of dates, in one table.

    A value such as 1.234 or 01/02/2024 has two readings. The style that the user has `given`
    settles it, or else the column's other values, the table's other columns, the style that it was
    trained with, and last the one `presumed` for such a table. A conflict is an error.
    """

    def __init__(self, kind: Kind, given: str, presumed: str, advice: str) -> None:
        self._given, self._presumed, self._advice = given, presumed, advice
        self.allowed = [given] if given else list(STYLES[kind])
        self._fitting: dict[str, list[str]] = {}

    def observe(self, readings: Readings) -> bool:
        """Whether this column, with its earlier chunks, is all in one style."""
        earlier = self._fitting.get(readings.name)
        if not earlier or len(earlier) > 1:  # once it is settled, what departs from it is a stray
            candidates = earlier or self.allowed
            self._fitting[readings.name] = [s for s in candidates if readings.fits(s)]
        return bool(self._fitting[readings.name])

    def has_observed(self, name: str) -> bool:
        return name in self._fitting

    @property
    def shown(self) -> str:
        """The one style that the table's columns show, if there is one."""
        settled = {styles[0] for styles in self._fitting.values() if len(styles) == 1}
        return settled.pop() if len(settled) == 1 else self._given

    def closest(self, readings: Readings) -> str:
        return min(self.allowed, key=lambda style: len(readings.strays(style)))

    def choose(self, readings: Readings, trained: str = "") -> str:
        """After every column has been observed. Empty if each style would read it alike."""
        fitting = self._fitting.get(readings.name)
        if not fitting:
            return self.closest(readings)
        hints = {self.shown, trained or self._presumed}
        first, *rivals = [style for style in fitting if style in hints] or fitting
        if trained and not self._given and trained != first:
            rivals.append(trained)  # one typo must not give the rest another meaning
        for rival in rivals:
            differing = np.flatnonzero(np.abs(readings[rival][0] - readings[first][0]) > 0)
            if len(differing):
                raise AmbiguousError(
                    f"{readings.source.describe(differing[0])} in column {readings.name!r} can be "
                    f"read in two ways. {self._advice}"
                )
        return first if len(fitting) == 1 or first == self.shown or first == trained else ""


class Spelling:
    """What is known of one table's styles. It remembers from one chunk of a file to the next."""

    def __init__(
        self, decimal: str = "", date_order: str = "", presumed: str = ".", is_file: bool = False
    ) -> None:
        self.is_file = is_file
        settings = {Kind.NUMBER: (decimal, presumed), Kind.DATE: (date_order, "")}
        self.styles = {
            kind: Styles(kind, given, usual, self._advice(kind))
            for kind, (given, usual) in settings.items()
        }

    def _advice(self, kind: Kind) -> str:
        if self.is_file:
            return f"Say which with {FLAGS[kind]}"
        return f"Convert the column to {kind.name.lower()}s"

    def notations(self, columns: Sequence[Column], sources: list[Any]) -> list[tuple[str, int]]:
        """For a fit's columns, how to read these sources: a decimal mark and a date order each."""
        measured = {
            j: Readings(column.name, source, column.kind)
            for j, (column, source) in enumerate(zip(columns, sources, strict=True))
            if source is not None and column.kind in STYLES
        }
        for readings in measured.values():
            self.styles[readings.kind].observe(readings)
        notations = [("", 0)] * len(columns)
        for j, readings in measured.items():
            styles = self.styles[readings.kind]
            if readings.kind == Kind.NUMBER:
                notations[j] = (styles.choose(readings, columns[j].decimal_mark), 0)
            else:
                order = styles.choose(readings, columns[j].date_order)
                notations[j] = ("", DATE_ORDERS.index(order))
        return notations
