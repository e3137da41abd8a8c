"""Dates as people write them. ISO 8601 needs none of this."""

import datetime
import re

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
VERSION = re.compile(r"\d\.\d\d?\.\d\d|\d\d\.\d\.\d\d")  # 1.2.11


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
    if not (match := DATE.fullmatch(text.lower())) or VERSION.fullmatch(text):
        return None
    try:
        day = _day(match.groups()[:3], order)
    except ValueError:
        return None
    hour, minute, second = (float(part or 0) for part in match.groups()[3:6])
    if half := match[7]:
        hour = hour % 12 + 12 * (half == "pm")
    return day.replace(tzinfo=datetime.UTC).timestamp() + 3600 * hour + 60 * minute + second
