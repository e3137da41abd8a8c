"""Works out how a table's text spells its numbers and dates."""

import numpy as np
from numpy.typing import NDArray

from pfnrt._runtime import Source
from pfnrt.tables.schema import DATE_ORDERS, Column, Kind

STYLES = {Kind.NUMBER: (".", ","), Kind.DATE: ("dmy", "mdy")}  # that are tried unasked
FIRST_ROWS = 200
EITHER_MARK = (
    "?"  # the runtime then refuses a number with two readings, as an open order does a date
)
FILE_ADVICE = "Say how it is spelled, with --decimal or --date-order"
FRAME_ADVICE = "Convert the column to numbers or dates"
Notation = tuple[str, int]  # a decimal mark and a date order, as the runtime takes them


class Outcome:
    """How a cell took to being read. NumPy compares with plain integers sooner than with enums."""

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
        return not len(self.strays(style))

    def differing(self, style: str, other: str) -> NDArray[np.intp]:
        return np.flatnonzero(np.abs(self[style][0] - self[other][0]) > 0)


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

    def settle(self, readings: Readings) -> bool:
        """Observes a chunk of a file to predict on. False if later rows must say what it means."""
        if len(self._fitting.get(readings.name, ())) == 1:
            return True
        if readings.kind == Kind.NUMBER and readings.source.is_unmarked():
            return True  # such as integers, which are not worth reading in both styles
        if not self.observe(readings):  # the runtime will name the stray
            self._fitting[readings.name] = [self.closest(readings)]
        first, *rivals = self._fitting[readings.name]
        return not any(len(readings.differing(first, rival)) for rival in rivals)

    def _likeliest(self, fitting: list[str], trained: str = "") -> list[str]:
        hints = {self.shown, trained or self._presumed}
        return [style for style in fitting if style in hints] or fitting

    def choose(self, readings: Readings) -> str:
        """After every column has been observed. Empty if each style would read it alike."""
        fitting = self._fitting.get(readings.name)
        if not fitting:
            return self.closest(readings)
        first, *rivals = self._likeliest(fitting)
        for rival in rivals:
            if len(differing := readings.differing(first, rival)):
                raise AmbiguousError(
                    f"{readings.source.describe(differing[0])} in column {readings.name!r} can be "
                    f"read in two ways. {self._advice}"
                )
        return first if len(fitting) == 1 or first == self.shown else ""

    def of_column(self, name: str, trained: str) -> str:
        """The style of a fit's column in this table. Empty if its cells must each show theirs."""
        if self._given or trained not in ("", *self.allowed):
            return self._given or trained
        first, *rivals = self._likeliest(self._fitting.get(name) or self.allowed, trained)
        # One typo must not give the other rows another meaning than they had in training.
        return "" if rivals or trained not in ("", first) else first


class Spelling:
    """What is known of one table's styles."""

    def __init__(
        self, decimal: str = "", date_order: str = "", presumed: str = ".", is_file: bool = False
    ) -> None:
        self.is_file = is_file
        advice = FILE_ADVICE if is_file else FRAME_ADVICE
        self.styles = {
            Kind.NUMBER: Styles(Kind.NUMBER, decimal, presumed, advice),
            Kind.DATE: Styles(Kind.DATE, date_order, "", advice),
        }

    def notation(self, name: str, column: Column) -> Notation:
        """How to read a fit's `column`, which this table calls `name`."""
        if column.kind == Kind.DATE:
            return "", DATE_ORDERS.index(self.styles[Kind.DATE].of_column(name, column.date_order))
        return self.styles[Kind.NUMBER].of_column(name, column.decimal_mark) or EITHER_MARK, 0
