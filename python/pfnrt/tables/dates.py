"""What a training column's dates show beyond their values: a time zone, or digits as 20240131."""

import re
import warnings
from bisect import bisect
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cache
from itertools import islice, pairwise
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
from numpy.typing import NDArray

from pfnrt._runtime import Source
from pfnrt.tables.schema import DATE_ORDERS, DAY

SAMPLED_ROWS = 500
FEWEST_DIGIT_DATES = 12  # different ones; fewer could be codes that read as dates by chance
WEEKS = range(0, int(130 * 365 * DAY), int(7 * DAY))  # 1970 to 2099. No offset lasts under a week
# One zone for each common way to change the clocks.
CHANGING_ZONES = (
    *("America/St_Johns", "America/Halifax", "America/New_York", "America/Chicago"),
    *("America/Denver", "America/Los_Angeles", "America/Anchorage", "America/Santiago"),
    *("Europe/London", "Europe/Berlin", "Europe/Athens", "Asia/Jerusalem", "Africa/Cairo"),
    *("Australia/Adelaide", "Australia/Sydney", "Pacific/Auckland"),
)
SHARED_NAMES = ({"AST"}, {"CST"})  # without their summer times, these could be in Asia
NAMED_ZONE = re.compile(r"(.*\d:\d\d\S*(?: [AP]M)?) ([A-Z]{1,4}T|[A-Z]\w+/[\w/-]+)")
Clock = tuple[Sequence[float], Sequence[float]]  # as in runtime/src/schema/dates.h


def _zone(name: str) -> ZoneInfo | None:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return None


def _in_zone(zone: ZoneInfo, seconds: float) -> datetime:
    return datetime.fromtimestamp(min(max(seconds, 0), WEEKS[-1]), zone)


def _offset(zone: ZoneInfo, seconds: float) -> float:
    offset = _in_zone(zone, seconds).utcoffset()
    return offset.total_seconds() if offset else 0.0


@cache
def _clock(zone: ZoneInfo) -> Clock:
    changes, offsets = [], [_offset(zone, 0)]
    for start, end in pairwise(WEEKS):
        if (offset := _offset(zone, end)) != offsets[-1]:
            unchanged = bisect(range(start, end), False, key=lambda t: _offset(zone, t) == offset)
            changes.append(float(start + unchanged))
            offsets.append(offset)
    return changes, offsets


def _unknown_zone(column: str, zone: str) -> ValueError:
    return ValueError(
        f"Column {column!r} has times in the zone {zone!r}, whose offset is not certain: write "
        "it as in +05:30, convert the column to times with a zone, or declare it as categorical"
    )


def clock_of(column: str, source: Source, order: str) -> Clock:
    """That of the zone which the times name, or whose offsets they all have. Otherwise UTC's."""
    sample = source.pick(np.arange(0, len(source), max(1, len(source) // SAMPLED_ROWS)))
    times = sample.zones(DATE_ORDERS.index(order))
    names = {name.rpartition("[")[2].removesuffix("]") for _, name, _ in times}
    offsets = {offset for *_, offset in times}
    name = min(names, default="")
    if len(names) == 1 and (offsets == {None} or "/" in name):
        return _clock(zone) if (zone := _zone(name)) else ((), ())
    if names in SHARED_NAMES:
        raise _unknown_zone(column, name)
    if None in offsets or offsets <= {0}:
        return (), ()
    for zone in filter(None, map(_zone, CHANGING_ZONES)):
        if all(_offset(zone, seconds) == offset for seconds, _, offset in times):
            if len(offsets) > 1 or _in_zone(zone, times[0][0]).tzname() == name:
                return _clock(zone)
            warnings.warn(
                f"The times in column {column!r} all have the offset {name}, so their hours are "
                f"read at that offset all year. If the clocks change there, as in {zone}, convert "
                "the column to times in that zone",
                stacklevel=2,
            )
            break
    return ((), [offsets.pop() or 0]) if len(offsets) == 1 else ((), ())


def refuse_unknown_zones(column: str, cells: Iterable[str]) -> None:
    """For a column that did not read as dates, which may be for its zone alone."""
    found = [NAMED_ZONE.fullmatch(cell[:80]) for cell in islice(cells, 20)]
    if not all(found):
        return
    times, zones = zip(*(match.groups() for match in found if match), strict=True)
    without_zones = Source.of_objects(times, column)
    if any(np.isfinite(without_zones.parse(True, "", order)[0]).all() for order in (1, 2)):
        raise _unknown_zone(column, " or ".join(sorted(set(zones))))


def are_digit_dates(numbers: NDArray[np.float64]) -> bool:
    if not 1900_00_00 < np.nanmin(numbers) <= np.nanmax(numbers) < 2200_00_00:
        return False
    distinct = np.unique(numbers[~np.isnan(numbers)])
    seconds = Source.of_numbers(distinct).parse(True, "", 0)[0]
    return len(distinct) >= FEWEST_DIGIT_DATES and bool(np.isfinite(seconds).all())
