"""Dates as people write them. ISO 8601 needs none of this."""

import datetime
import re
from collections.abc import Iterable

from pfnrt.tables.cells import to_seconds

ORDERS = ("dmy", "mdy", "ymd")
MONTHS = "january february march april may june july august september october november december"
MONTH_NUMBERS = {
    spelling: number
    for number, name in enumerate(MONTHS.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
PART = r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
DATE = re.compile(
    rf"(?:[a-z]{{3,9}},\s)?{PART}[-/., ]+{PART}[-/., ]+(\d{{1,4}})"
    r"(?:[t, ]+(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?\s*([ap]m)?\s*(?:z|utc)?)?"
)


def _day(parts: tuple[str, ...], order: str) -> datetime.datetime:
    named = [place for place, part in enumerate(parts) if part in MONTH_NUMBERS]
    if len(parts[0]) == 4 and parts[0].isdigit():
        order = "ymd"
    elif named:
        order = "mdy" if named == [0] else "dmy"
    day, month, year = (parts[order.index(letter)] for letter in "dmy")
    if len(year) not in (2, 4):
        raise ValueError(year)
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900  # as strptime does
    return datetime.datetime(century + int(year), MONTH_NUMBERS.get(month) or int(month), int(day))


def parse_date(text: str, order: str) -> float | None:
    """Seconds since 1970. `order` matters only where a date is all digits with no year in front."""
    if (seconds := to_seconds(text)) is not None:
        return seconds
    if not (match := DATE.fullmatch(text.lower())):
        return None
    try:
        day = _day(match.groups()[:3], order)
    except ValueError:
        return None
    hour, minute, second = (float(part or 0) for part in match.groups()[3:6])
    if half := match[7]:
        hour = hour % 12 + 12 * (half == "pm")
    return to_seconds(day + datetime.timedelta(hours=hour, minutes=minute, seconds=second))


def fitting_orders(texts: Iterable[str]) -> list[str]:
    """The orders with which all the texts are dates. A short year in front comes last."""
    orders = list(ORDERS)
    for text in texts:
        orders = [order for order in orders if parse_date(text, order) is not None]
        if not orders:
            break
    return orders[:-1] if len(orders) > 1 and orders[-1] == "ymd" else orders
