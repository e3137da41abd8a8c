"""Works out how a file spells its numbers and dates, and turns its text into typed cells."""

import datetime
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt.cli import dates, numbers
from pfnrt.tables import cells
from pfnrt.tables.schema import Kind

EPOCH = datetime.datetime(1970, 1, 1)


@dataclass(frozen=True)
class Notation:
    """A way of writing values that has several styles, of which one column uses one."""

    kind: Kind
    parse: Callable[[str, str], float | None]
    fitting: Callable[[list[str]], Sequence[str]]
    advice: str


NUMBERS = Notation(
    Kind.NUMBER, numbers.parse_number, numbers.fitting_marks, "--decimal . or --decimal ,"
)
DATES = Notation(
    Kind.DATE, dates.parse_date, dates.fitting_orders, "--date-order dmy or --date-order mdy"
)


def present(texts: Sequence[str]) -> list[str]:
    return [text for text in dict.fromkeys(texts) if text.lower() not in cells.MISSING_WORDS]


class Styles:
    """Chooses each column's style of one notation, in one file.

    A value such as 1.234 or 01/02/2024 has two readings. The option that the user gave settles it,
    then the column's other values, then the file's other columns, then the fallback.
    """

    def __init__(self, notation: Notation, file: str, given: str | None, fallback: str | None):
        self.notation = notation
        self._file, self._given, self._fallback = file, given, fallback
        self._fitting: dict[str, Sequence[str]] = {}

    def observe(self, column: str, values: list[str]) -> bool:
        """Whether these values, and the column's earlier ones, are all in one style."""
        if len(self._fitting.get(column, ())) == 1:
            return True  # settled; `read` reports a value that departs from it
        fitting = self.notation.fitting(values)
        self._fitting[column] = [s for s in fitting if s in self._fitting.get(column, fitting)]
        return bool(self._fitting[column])

    @property
    def usual(self) -> str | None:
        settled = {styles[0] for styles in self._fitting.values() if len(styles) == 1}
        return self._given or (settled.pop() if len(settled) == 1 else self._fallback)

    def read(self, column: str, values: list[str]) -> dict[str, float | None]:
        """None for a value that is not in the column's style."""
        styles = self._fitting.get(column) or self.notation.fitting([])
        styles = [style for style in styles if style == self.usual] or styles
        first, *others = ({v: self.notation.parse(v, style) for v in values} for style in styles)
        if not self._fitting.get(column):  # a stray value: blame it by the style that most fit
            return min([first, *others], key=lambda read: list(read.values()).count(None))
        for other in others:
            for value in values:
                if first[value] != other[value]:
                    raise ValueError(
                        f"{self._file}: {value!r} in column {column!r} can be read in two ways. "
                        f"Say which with {self.notation.advice}"
                    )
        return first


def typed_cells(texts: Sequence[str], meanings: dict[str, Any], kind: Kind) -> NDArray[Any]:
    """A text with no entry is missing. With the entry None it stays text, for the schema."""
    if kind == Kind.NUMBER and None not in meanings.values():
        return np.fromiter((meanings.get(text, np.nan) for text in texts), np.float64, len(texts))
    if kind == Kind.DATE:
        meanings = {
            text: None if seconds is None else EPOCH + datetime.timedelta(seconds=seconds)
            for text, seconds in meanings.items()
        }
    known = {text: text if value is None else value for text, value in meanings.items()}
    return np.fromiter(map(known.get, texts), object, len(texts))
