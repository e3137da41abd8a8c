"""Works out how a file spells its numbers and dates, and turns its text into typed cells."""

import datetime
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt.cli import dates, numbers
from pfnrt.tables import cells
from pfnrt.tables.schema import Kind

EPOCH = datetime.datetime(1970, 1, 1)
FIRST_SECOND, LAST_SECOND = -62_135_596_800, 253_402_300_799  # of the years 1 and 9999


def _moment(seconds: float) -> datetime.datetime:
    return EPOCH + datetime.timedelta(seconds=min(max(seconds, FIRST_SECOND), LAST_SECOND))


@dataclass(frozen=True)
class Notation:
    """A way of writing values that has several styles, of which one column uses one."""

    parse: Callable[[str, str], float | None]
    styles: Sequence[str]  # that are tried unasked
    advice: str


NUMBERS = Notation(numbers.parse_number, numbers.MARKS, "--decimal . or --decimal ,")
DATES = Notation(dates.parse_date, ("dmy", "mdy"), "--date-order dmy or --date-order mdy")


def present(texts: Sequence[str]) -> list[str]:
    return [text for text in dict.fromkeys(texts) if text.lower() not in cells.MISSING_WORDS]


class Styles:
    """Chooses each column's style of one notation, in one file.

    A value such as 1.234 or 01/02/2024 has two readings. The style that the user has `given`
    settles it, or else the column's other values, the file's other columns, the style `trained`
    with, and last the one `presumed` for such a file. Where these conflict, it is an error.
    """

    def __init__(
        self,
        notation: Notation,
        file: str,
        given: str | None,
        trained: str | None,
        presumed: str | None = None,
    ) -> None:
        self._notation, self._file = notation, file
        self._given, self._trained, self._presumed = given, trained, presumed
        self._allowed = [given] if given else list(notation.styles)
        self._fitting: dict[str, list[str]] = {}

    def observe(self, column: str, values: list[str]) -> bool:
        """Whether these values, and the column's earlier ones, are all in one style."""
        earlier = self._fitting.get(column)
        if earlier and len(earlier) == 1:
            return True  # settled; `read` leaves a value that departs from it as a stray
        self._fitting[column] = [
            style
            for style in earlier or self._allowed
            if all(self._notation.parse(value, style) is not None for value in values)
        ]
        return bool(self._fitting[column])

    @property
    def shown(self) -> str | None:
        """The one style that the file's columns show, if there is one."""
        settled = {styles[0] for styles in self._fitting.values() if len(styles) == 1}
        return settled.pop() if len(settled) == 1 else self._given

    def read(self, column: str, values: list[str]) -> dict[str, float | None]:
        """None for a value that is not in the column's style."""

        def reading(style: str) -> dict[str, float | None]:
            return {value: self._notation.parse(value, style) for value in values}

        styles = self._fitting.get(column)
        if not styles:  # there is a stray value: go by the style that most others fit
            return min(map(reading, self._allowed), key=lambda r: list(r.values()).count(None))
        hints = {self.shown, self._trained or self._presumed} - {None}
        styles = [style for style in styles if style in hints] or styles
        if self._trained and not self._given and self._trained not in styles:
            styles = [*styles, self._trained]  # one typo must not give the rest another meaning
        first, *others = map(reading, styles)
        for other, value in itertools.product(others, values):
            if other[value] not in (None, first[value]):
                raise ValueError(
                    f"{self._file}: {value!r} in column {column!r} can be read in two ways. "
                    f"Say which with {self._notation.advice}"
                )
        return first


def typed_cells(texts: Sequence[str], meanings: dict[str, Any], kind: Kind) -> NDArray[Any]:
    """A text with no entry is missing. With the entry None it stays text, for the schema."""
    if kind == Kind.NUMBER and None not in meanings.values():
        return np.fromiter((meanings.get(text, np.nan) for text in texts), np.float64, len(texts))
    if kind == Kind.DATE:
        meanings = {
            text: None if seconds is None else _moment(seconds)
            for text, seconds in meanings.items()
        }
    known = {text: text if value is None else value for text, value in meanings.items()}
    return np.fromiter(map(known.get, texts), object, len(texts))
