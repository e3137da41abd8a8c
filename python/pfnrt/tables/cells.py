"""What one cell of a column of objects means."""

import datetime
import decimal
import math
import numbers
import re
import unicodedata
from typing import Any

import numpy as np

# In lower case. The codes mean missing anywhere in a file; the words, among numbers or dates.
MISSING_CODES = frozenset(
    {"", "?", "\\n", "#n/a", "<na>", "n/a", "na", "nan", "nat", "null", "(null)"}
)
MISSING_WORDS = MISSING_CODES | {
    "-",
    "--",
    ".",
    "missing",
    "n.a.",
    "nil",
    "none",
    "\N{EN DASH}",
    "\N{EM DASH}",
}
TRUTH_WORDS = {"true": 1.0, "false": 0.0}
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
Number = numbers.Real | decimal.Decimal | np.bool_


def is_missing(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell
    return cell is None or type(cell).__name__ == "NAType" or bool(cell != cell)


def is_missing_word(cell: Any) -> bool:
    return isinstance(cell, str) and cell.strip().lower() in MISSING_WORDS


def to_number(cell: Any) -> float | None:
    if isinstance(cell, str):
        try:  # float() also reads 1_000, which is a code here
            return None if "_" in cell else float(cell)
        except ValueError:
            return TRUTH_WORDS.get(cell.strip().lower())
    if isinstance(cell, datetime.timedelta | np.timedelta64):
        return float(np.timedelta64(cell, "us") / np.timedelta64(1, "s"))
    if not isinstance(cell, Number):
        return None
    try:
        return float(cell)
    except OverflowError:
        return -math.inf if cell < 0 else math.inf


def to_seconds(cell: Any) -> float | None:
    """Since 1970. A time without a zone counts as UTC."""
    if isinstance(cell, str) and ISO_DATE.match(cell):
        try:
            cell = datetime.datetime.fromisoformat(cell)
        except ValueError:
            return None
    if isinstance(cell, np.datetime64):
        cell = cell.astype("datetime64[us]").item()
    if not isinstance(cell, datetime.date):
        return None
    if not isinstance(cell, datetime.datetime):
        cell = datetime.datetime(cell.year, cell.month, cell.day)
    return float((cell if cell.tzinfo else cell.replace(tzinfo=datetime.UTC)).timestamp())


def tidy(text: str) -> str:
    """Removes differences that nobody can see: how accents are composed, and kinds of space."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def to_category(cell: Any) -> str:
    """Equal numbers share a name, since one missing value turns a batch's integers into floats."""
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, Number) and not isinstance(cell, np.timedelta64):
        number: Any = cell
        whole = abs(number) < 2**64 and number == int(number)
        return str(int(number)) if whole else f"{to_number(number):.7g}"  # as float32 keeps it
    return tidy(str(cell))
