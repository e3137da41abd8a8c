"""Moves invented rows past the range of the real ones, where later rows may well fall."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pfnrt.compiler.sampling.values import Floats, Values
from pfnrt.tables.schema import YEARS

IN_ROW_ORDER, FOLLOWS_TIME = 0.9, 0.7  # the least correlations
FEWEST_PAIRS = 10
# Where a number gets knots beyond each end, in spans of its range. Rows go as far as the last.
OUTER_KNOTS, FUTURE_KNOTS = (0.3, 1.0), (0.03, 0.1, 0.3, 0.6, 1.0)
CALENDAR_SPANS = 3  # stretches the future of dates, of years, and of all that follows them


@dataclass(frozen=True)
class Clock:
    """A slot that moves with time, and by slot how far others move for each unit of it."""

    slot: int
    direction: float
    slopes: dict[int, float]


def _correlation_and_slope(cause: Floats, effect: Floats) -> tuple[float, float]:
    is_pair = np.isfinite(cause) & np.isfinite(effect)
    if is_pair.sum() < FEWEST_PAIRS:
        return 0, 0
    with np.errstate(all="ignore"):
        x, y = (values[is_pair] - values[is_pair].mean() for values in (cause, effect))
        xx, xy, yy = (x * x).sum(), (x * y).sum(), (y * y).sum()
        found = np.nan_to_num([xy / np.sqrt(xx * yy), xy / xx], posinf=0, neginf=0)
    return found[0], found[1]


def _are_years(values: Values) -> bool:
    return YEARS[0] <= values.lowest and values.highest <= YEARS[1]


def _clock(real: Floats, slots: list[int], slot: int, direction: float) -> Clock:
    fits = {j: _correlation_and_slope(real[:, slot], real[:, j]) for j in slots if j != slot}
    slopes = {j: slope for j, (r, slope) in fits.items() if abs(r) > FOLLOWS_TIME}
    return Clock(slot, direction, slopes)


class Extrapolator:
    """Time is told by dates and years, or failing those by the number that best follows the order
    of the rows. A row from the future has moved in all that follows time; an outlier in one number.
    """

    def __init__(self, real: Floats, values: dict[int, Values], times: set[int]) -> None:
        """`times` are the slots that are known to be dates or times."""
        self._values = {j: own for j, own in values.items() if own.span}
        slots = list(self._values)
        calendars = [j for j in slots if j in times or _are_years(values[j])]
        self._future_spans = CALENDAR_SPANS if calendars else 1
        self._clocks = [_clock(real, slots, j, 1) for j in calendars]
        for j in calendars:
            values[j].ceiling = np.inf
        if slots and not calendars:
            order = np.arange(len(real), dtype=np.float64)
            fits = {j: _correlation_and_slope(order, real[:, j])[0] for j in slots}
            best = max(slots, key=lambda j: abs(fits[j]))
            if abs(fits[best]) > IN_ROW_ORDER:
                self._clocks = [_clock(real, slots, best, np.sign(fits[best]))]
        self._open = [j for j in slots if len(self.outer_knots(j))]

    @property
    def clock_slots(self) -> list[int]:
        return [clock.slot for clock in self._clocks]

    def outer_knots(self, slot: int) -> Floats:
        """Rising, and all outside the real values."""
        if slot not in self._values:
            return np.empty(0)
        values, spans = self._values[slot], np.outer([-1, 1], OUTER_KNOTS).ravel()
        for clock in self._clocks:
            slope = 1 if slot == clock.slot else clock.slopes.get(slot, 0)
            if direction := np.sign(clock.direction * slope):
                future = direction * self._future_spans * np.array(FUTURE_KNOTS)
                spans = np.append(spans[spans * direction < 0], future)
        knots = np.unique(values.beyond(spans))
        return knots[(knots < values.lowest) | (knots > values.highest)]

    def make_outliers(
        self, features: Floats, rows: NDArray[np.intp], spans: float, rng: np.random.Generator
    ) -> None:
        """Each of `rows` gets one number that is up to `spans` beyond either end."""
        turns = rng.integers(max(len(self._open), 1), size=len(rows))
        for turn, slot in enumerate(self._open):
            own = rows[turns == turn]
            reach = spans * rng.uniform(-1, 1, len(own))
            features[own, slot] = self._values[slot].beyond(reach, features[own, slot])

    def make_future(
        self, features: Floats, rows: NDArray[np.intp], spans: Floats, rng: np.random.Generator
    ) -> None:
        """Each of `rows` moves past the end of a clock, by its own number of `spans`."""
        turns = rng.integers(max(len(self._clocks), 1), size=len(rows))
        for turn, clock in enumerate(self._clocks):
            is_chosen = (turns == turn) & np.isfinite(features[rows, clock.slot])
            own, reach = rows[is_chosen], clock.direction * spans[is_chosen]
            before = features[own, clock.slot]
            features[own, clock.slot] = self._values[clock.slot].beyond(reach, before)
            for slot, slope in clock.slopes.items():
                values, start = self._values[slot], features[own, slot]
                moved = start + slope * (features[own, clock.slot] - before)
                ends = [values.lowest, values.highest, *self.outer_knots(slot)]
                features[own, slot] = values.on_grid(np.clip(moved, min(ends), max(ends)), start)

    def future_spans(self, count: int, rng: np.random.Generator) -> Floats:
        """Most are near, where rows are likeliest to come from."""
        return self._future_spans * rng.random(count) ** 3
