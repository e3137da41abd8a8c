"""pandas' periods, which Arrow and Parquet hold as a count of months, say, since 1970."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
DAYS_FROM_MONDAY_TO_1970 = 3
DAY = 86_400_000_000
# By the names of pandas 2.2, and those before it.
MICROSECONDS = {"D": DAY, "B": DAY, "h": DAY / 24, "min": 6e7, "s": 1e6, "ms": 1e3, "us": 1}
MICROSECONDS |= {"ns": 1e-3, "H": DAY / 24, "T": 6e7, "S": 1e6, "L": 1e3, "U": 1, "N": 1e-3}
MONTHS_LONG = {"M": 1, "ME": 1, "Q": 3, "QE": 3, "Y": 12, "YE": 12, "A": 12}


@dataclass(frozen=True)
class Periods:
    """Period n starts `first + n * length` months, or microseconds, after 1970 did."""

    in_months: bool
    length: float
    first: float = 0
    skips_weekends: bool = False

    @classmethod
    def of(cls, frequency: str, column: str) -> Self:
        """A multiple such as 2M is counted in its unit, M."""
        unit, _, end = re.sub(r"^\d+", "", frequency).partition("-")
        if unit in MONTHS_LONG and (end or "DEC") in MONTHS:
            return cls(True, MONTHS_LONG[unit], MONTHS.index(end or "DEC") + 1 - 12)
        if unit == "W" and (end or "SUN") in WEEKDAYS:  # week 1 starts on that Monday, or after it
            first_day = WEEKDAYS.index(end or "SUN") - DAYS_FROM_MONDAY_TO_1970 - 7
            return cls(False, 7 * DAY, first_day * DAY)
        if unit in MICROSECONDS:
            return cls(False, MICROSECONDS[unit], skips_weekends=unit == "B")
        raise ValueError(f"Column {column!r} has periods of an unknown frequency, {frequency!r}")

    def starts(self, counts: NDArray[np.float64]) -> NDArray[Any]:
        """As datetime64. NaN is a gap."""
        weekends = (counts + DAYS_FROM_MONDAY_TO_1970) // 5 if self.skips_weekends else 0
        steps = np.round(self.first + (counts + 2 * weekends) * self.length)
        return steps.astype("datetime64[M]" if self.in_months else "datetime64[us]")

    def starts_in_sql(self, counts: str) -> str:
        weekends = (
            f"floor(({counts} + {DAYS_FROM_MONDAY_TO_1970}) / 5)" if self.skips_weekends else 0
        )
        steps = f"{self.first} + ({counts}::DOUBLE + 2 * {weekends}) * {self.length}"
        if self.in_months:
            return f"(DATE '1970-01-01' + to_months(({steps})::INTEGER))::DATE"
        return f"make_timestamp(({steps})::BIGINT)"
