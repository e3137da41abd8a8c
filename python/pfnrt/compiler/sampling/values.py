"""What one feature's real numbers look like, so that synthetic ones can look the same."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt.support.statistics import Floats
from pfnrt.tables.anonymity import rounded, two_digits
from pfnrt.tables.schema import DAY

MONTH = DAY * 365.2425 / 12
FEWEST_DAYS = 7  # dates that span as many move by whole days, and so keep their time of day
LATEST_DATE = 1e14  # seconds; NumPy's calendar overflows far beyond this
MOST_DECIMALS = 6
PILE = 3  # an end that is so many times as common as the values beside it is a limit


class Grid:
    """Values that lie whole steps apart. With a step of 0, any value will do."""

    def __init__(self, step: float = 0, decimals: int = MOST_DECIMALS) -> None:
        self.step, self.decimals = step, decimals

    def snap(self, moved: Floats, start: Floats) -> Floats:
        """The values nearest to `moved` that lie whole steps from the real values `start`."""
        if not self.step:
            return moved
        return np.round(start + np.round((moved - start) / self.step) * self.step, self.decimals)


def _month_of(seconds: Floats) -> NDArray[np.datetime64]:
    return np.floor(seconds).astype("datetime64[s]").astype("datetime64[M]")


def _start_of(months: NDArray[np.datetime64]) -> Floats:
    return months.astype("datetime64[s]").astype(np.float64)


class MonthGrid(Grid):
    """Dates on one day of the month, counted from its start (`edge` is 0) or its end (1)."""

    def __init__(self, months: int, edge: int) -> None:
        super().__init__(months * MONTH)
        self._months, self._edge = months, edge

    def snap(self, moved: Floats, start: Floats) -> Floats:
        edges = _month_of(start) + self._edge
        months = np.round((moved - start) / self.step).astype(np.int64) * self._months
        return start + _start_of(edges + months) - _start_of(edges)


def _common_step(whole: NDArray[Any]) -> int:
    return int(np.gcd.reduce(np.diff(whole.astype(np.int64))))


def _grid_of_numbers(distinct: Floats) -> Grid:
    for decimals in range(MOST_DECIMALS + 1):
        if np.abs(distinct).max() >= 2**52 / 10**decimals:
            break
        if (np.round(distinct, decimals) == distinct).all():
            step = _common_step(np.round(distinct * 10**decimals)) or 1
            return Grid(step / 10**decimals, decimals)
    return Grid()


def _grid_of_dates(distinct: Floats) -> Grid:
    if np.ptp(distinct) < FEWEST_DAYS * DAY or np.abs(distinct).max() > LATEST_DATE:
        return _grid_of_numbers(distinct)
    months = _month_of(distinct)
    for edge in (0, 1):
        if np.ptp((distinct - _start_of(months + edge)) // DAY) == 0:
            return MonthGrid(_common_step(months), edge)
    return Grid(DAY * _common_step(distinct // DAY))


def _piles_up(counts: NDArray[np.intp]) -> bool:
    """Whether the first value does. Each value of a flag counts as a limit."""
    return bool(len(counts) <= 2 or counts[0] >= PILE * counts[1:4].mean())


class Values:
    """
    lowest, highest, span, mean : of the real values.
    floor, ceiling : no synthetic value lies outside.
    novelty : Good and Turing's estimate of how often a new row brings a new value.
    """

    def __init__(self, real: Floats, is_date: bool, may_be_codes: bool) -> None:
        """Where repeated whole numbers `may_be_codes`, none are made up between the real ones."""
        self._distinct, counts = np.unique(real[np.isfinite(real)], return_counts=True)
        self.lowest, self.highest = map(float, self._distinct[[0, -1]])
        self.span = self.highest - self.lowest
        self.mean = float(np.sum(self._distinct * (counts / counts.sum())))
        self._round_ends = rounded(self._distinct[[0, -1]], real)
        self.grid = (_grid_of_dates if is_date else _grid_of_numbers)(self._distinct)
        self.novelty = np.sum(counts == 1) / counts.sum()
        if may_be_codes and self.grid.decimals == 0 and 2 * len(counts) <= counts.sum():
            self.novelty = 0
        # What was positive stays so.
        self.floor = -np.inf if self.lowest < 0 else two_digits(self.lowest / 2)
        self.floor = self.lowest if _piles_up(counts) else self.floor
        self.ceiling = self.highest if _piles_up(counts[::-1]) else np.inf

    def on_grid(self, moved: Floats, start: Floats) -> Floats:
        """What would leave the limits stops at the last real value."""
        with np.errstate(invalid="ignore", over="ignore"):
            snapped = self.grid.snap(moved, start)
        is_allowed = np.isfinite(snapped) & (self.floor <= snapped) & (snapped <= self.ceiling)
        return np.where(is_allowed, snapped, np.clip(moved, self.lowest, self.highest))

    def beyond(self, spans: Floats, start: Floats | None = None) -> Floats:
        """So many spans above the top, or if negative below the bottom, and a step at least."""
        end = np.where(spans < 0, self.lowest, self.highest)
        with np.errstate(invalid="ignore", over="ignore"):
            moved = end + np.sign(spans) * np.maximum(np.abs(spans) * self.span, self.grid.step)
        moved = np.nan_to_num(np.clip(moved, self.floor, self.ceiling))
        return self.on_grid(
            moved, end if start is None else np.where(np.isfinite(start), start, end)
        )

    def outer_knots(self, spans: Floats) -> Floats:
        """Where `beyond` leads, but from rounded ends, which would otherwise follow from them."""
        low, high = self._round_ends
        with np.errstate(over="ignore"):
            steps = np.maximum(np.abs(spans) * (high - low), self.grid.step)
            knots = np.where(spans < 0, low - steps, high + steps).clip(self.floor, self.ceiling)
        return np.unique(knots[(knots < self.lowest) | (knots > self.highest)])

    def imitate(self, moved: Floats, start: Floats, draws: Floats) -> Floats:
        """Teachers that use ranks jump at a repeated value, so rows must fall on those too.

        A cell takes the nearest real value unless its draw, from 0 to 1, is below the `novelty`.
        """
        between = self._distinct[:-1] / 2 + self._distinct[1:] / 2
        nearest = self._distinct[np.searchsorted(between, moved)]
        return np.where(draws < self.novelty, self.on_grid(moved, start), nearest)
