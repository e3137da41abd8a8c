"""Single cells that are Python objects."""

import datetime
import decimal
import enum
import math
import numbers
import unicodedata
from functools import lru_cache
from typing import Any

import numpy as np

EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
# The runtime's own types. A tuple holds a moment's seconds since 1970.
Cell = None | bool | int | float | str | tuple[float]
Moment = tuple[float, str]  # on its way to the runtime, with its zone's name


class CellError(ValueError):
    """A cell is refused. Whoever knows where its row came from can say so in place of `row`."""

    def __init__(self, cause: str, row: int, has_another_spelling: bool = False) -> None:
        super().__init__(cause, row, has_another_spelling)
        self.cause, self.row, self.has_another_spelling = cause, row, has_another_spelling

    def __str__(self) -> str:
        return f"{self.cause} ({counted_from_zero(self.row)})"


def counted_from_zero(row: int) -> str:
    return f"row {row}, counting from 0"


def is_missing(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell
    if isinstance(cell, decimal.Decimal):
        return cell.is_nan()
    return cell is None or type(cell).__name__ in ("NAType", "MaskedConstant") or bool(cell != cell)


def _number(cell: Any) -> int | float | str:
    """An integer past 64 bits stays exact as text, in case it is a category."""
    whole = isinstance(cell, numbers.Integral) or (math.isfinite(cell) and cell == int(cell))
    if not whole:
        return float(cell)
    if abs(cell := int(cell)) < 2**63:
        return cell
    return str(cell) if abs(cell) < 10**309 else math.copysign(math.inf, (cell > 0) - 0.5)


@lru_cache(maxsize=256)
def _offset_name(offset: datetime.timedelta) -> str:
    return str(datetime.timezone(offset))  # which takes longer than a compiled model's answer


def zone_name(zone: datetime.tzinfo) -> str:
    """Such as UTC-05:00 or Asia/Tokyo. dateutil shows a zone as the path of its file."""
    if (offset := zone.utcoffset(None)) is not None:
        return _offset_name(offset)
    return str(zone).rpartition("zoneinfo/")[2].removeprefix("tzfile('").removesuffix("')")


def _moment(cell: datetime.date) -> Moment:
    if not isinstance(cell, datetime.datetime):
        cell = datetime.datetime(cell.year, cell.month, cell.day)
    if cell.tzinfo is None:
        return cell.replace(tzinfo=datetime.UTC).timestamp(), ""
    return cell.timestamp(), zone_name(cell.tzinfo)


def simplify(cell: Any, column: object) -> Cell | Moment:
    """The runtime calls this for a cell that is not of its own types."""
    if isinstance(cell, enum.Enum):
        return simplify(cell.value, column) if isinstance(cell, str | int) else str(cell)
    if isinstance(cell, list | tuple | dict | set | np.ndarray) and cell is not np.ma.masked:
        if isinstance(cell, tuple):
            return str(cell)
        raise TypeError(
            f"In column {column!r}, each argument must be a string, a date or a number, "
            f"not {type(cell).__name__}"
        )
    if is_missing(cell):
        return None
    if isinstance(cell, bool | np.bool_):
        return bool(cell)
    if isinstance(cell, datetime.date):
        return _moment(cell)
    if isinstance(cell, np.datetime64):
        return (float((cell - np.datetime64(0, "us")) / np.timedelta64(1, "s")), "")
    if isinstance(cell, datetime.timedelta):
        return cell.total_seconds()
    if isinstance(cell, np.timedelta64):
        return float(cell / np.timedelta64(1, "s"))
    if isinstance(cell, datetime.time):
        return 3600 * cell.hour + 60 * cell.minute + cell.second + cell.microsecond / 1e6
    if isinstance(cell, numbers.Real | decimal.Decimal):
        return _number(cell)
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if type(cell).__name__ == "Period":
        return _moment(cell.start_time)
    return "".join(str(cell))  # a plain str, even from a subclass of it


def tidy(text: str) -> str:
    """Removes differences that nobody can see: how accents are composed, and kinds of space."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def _fraction_name(number: float) -> str:
    """With the digits that any program keeps, or the few that a float32 was written with."""
    short = f"{number:.7g}"
    with np.errstate(over="ignore"):
        return short if float(np.float32(short)) == number else f"{number:.15g}"


def category_name(cell: Cell) -> str:
    """Equal numbers share a name, since one missing value turns a batch's integers into floats."""
    if isinstance(cell, tuple):
        moment = EPOCH + datetime.timedelta(seconds=cell[0])
        return str(moment.replace(tzinfo=None)).removesuffix(" 00:00:00")
    if isinstance(cell, float):
        whole = abs(cell) < 2**64 and cell.is_integer()
        return str(int(cell)) if whole else _fraction_name(cell)
    name = tidy(str(cell))
    return name.capitalize() if name.lower() in ("true", "false") else name
