"""Invents rows that could have come from the same table as some real ones."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pfnrt.compiler.neighbours import find_neighbours
from pfnrt.compiler.slots import Slots

NEIGHBOURS = 10
FAR_SHARE = 0.5  # of partners, which are any row instead of a neighbour
SWAPPED_SHARE = (0.1, 0.5)  # of a row's cells
PULL = (-0.15, 0.5)  # how far a number moves towards the other row's
DRIFT = 0.5  # and how far all move together, in steps between neighbours
GAPPED_ROWS, OUTLYING_ROWS = 0.08, 0.03
OUTLYING_SPANS = (0.4, 1.0)  # beyond each end of a number's range: where it gets knots
SECONDS_A_DAY = 86_400


@dataclass(frozen=True)
class Invented:
    features: NDArray[np.float64]  # rows × slots
    sources: NDArray[np.int32]  # rows × columns: the real row that each cell started from


class Values:
    """What one slot's numbers look like, so that moved ones can look the same."""

    def __init__(self, real: NDArray[np.float64], may_be_codes: bool) -> None:
        self.distinct, counts = np.unique(real[np.isfinite(real)], return_counts=True)
        # Good and Turing's estimate of how often a new row brings a new value.
        self.novelty = np.sum(counts == 1) / counts.sum()
        self.grain = next((g for g in (SECONDS_A_DAY, 1) if not np.any(self.distinct % g)), None)
        if may_be_codes and self.grain and 2 * len(counts) <= counts.sum():
            self.novelty = 0
        # A value that piles up at an end is a limit, and what was positive stays so.
        lowest, highest = self.distinct[[0, -1]]
        self.floor = -np.inf if lowest < 0 else lowest if self.grain else lowest / 2
        self.floor = lowest if counts[0] > 2 else self.floor
        self.ceiling = highest if counts[-1] > 2 else np.inf

    def outlying(self, spans: NDArray[np.float64]) -> NDArray[np.float64]:
        """Values that many times the range above its top, or if negative below its bottom."""
        lowest, highest = self.distinct[[0, -1]]
        with np.errstate(over="ignore"):
            beyond = np.where(spans < 0, lowest, highest) + spans * (highest - lowest)
        if self.grain:
            beyond = np.round(beyond / self.grain) * self.grain
        return np.nan_to_num(np.clip(beyond, self.floor, self.ceiling))

    def imitate(self, moved: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.float64]:
        """Teachers that use ranks jump at a repeated value, so rows must fall on those too."""
        between = self.distinct[:-1] / 2 + self.distinct[1:] / 2
        nearest = self.distinct[np.searchsorted(between, moved)]
        if self.grain:
            moved = np.round(moved / self.grain) * self.grain
        is_new = rng.random(len(moved)) < self.novelty
        return np.where(is_new, np.clip(moved, self.floor, self.ceiling), nearest)


class Inventor:
    """Each row is a real one with some cells from a partner, and its numbers moved a little."""

    def __init__(
        self, real: NDArray[np.float64], slots: Slots, may_be_codes: bool, rng: np.random.Generator
    ) -> None:
        """Where repeated whole numbers `may_be_codes`, no new ones are made up."""
        self._real, self._slots, self._rng = np.asfortranarray(real), slots, rng
        read = slots.read
        self._neighbours = find_neighbours(real[:, read], slots.levels[read] > 0, NEIGHBOURS, rng)
        movable = [j for j in slots.free if np.isfinite(real[:, j]).any()]
        self._values = {j: Values(real[:, j], may_be_codes) for j in movable}
        # Few rows leave much of their table's space empty, so invented ones must stray further.
        for_length = np.interp(np.log10(len(real)), [3, 4.3], [1, 0.5])
        for_width = np.interp(len(real) / len(read), [5, 30], [1.6, 1])
        self._spread = float(for_length * for_width)

    def rows(
        self, count: int, with_new_gaps: bool = False, with_outliers: bool = False
    ) -> Invented:
        rng, slots = self._rng, self._slots
        own = rng.integers(len(self._real), size=count, dtype=np.int32)
        is_far = rng.random(count) < FAR_SHARE * self._spread**2
        partner = np.where(is_far, rng.integers(len(self._real), size=count), self._near(own))
        beside_partner = self._near(partner)
        swapped_share = rng.uniform(*SWAPPED_SHARE, count) * self._spread
        drift = rng.uniform(-DRIFT, DRIFT, count) * self._spread
        reach = np.where(is_far, 0.5, 1) * self._spread
        is_swapped = rng.random((slots.columns, count), np.float32) < swapped_share
        sources = np.where(is_swapped, partner.astype(np.int32), own)

        features = np.empty((count, len(slots.owners)), order="F")
        for slot, column in enumerate(slots.owners):
            real = self._real[:, slot]
            features[:, slot] = start = real[sources[column]]
            if slot not in self._values:
                continue
            other = real[np.where(is_swapped[column], own, partner)]
            pull = rng.uniform(*PULL, count) * reach
            with np.errstate(invalid="ignore", over="ignore"):
                step = real[beside_partner] - real[partner]
                moved = start + pull * (other - start) + drift * step
                imitated = self._values[slot].imitate(moved, rng)
            features[:, slot] = np.where(np.isfinite(moved), imitated, start)
        if with_outliers:
            self._add_outliers(features)
        if with_new_gaps:
            self._add_gaps(features)
        return Invented(slots.rederive(features), sources.T)

    def unrelated_rows(self, count: int) -> NDArray[np.float64]:
        """Each cell is from a different invented row, so that no row resembles a real one."""
        slots = self._slots
        pool = self.rows(16 * count).features
        picks = self._rng.integers(len(pool), size=(count, slots.columns))
        return np.take_along_axis(pool, picks[:, slots.owners], axis=0)

    def outlying_knots(self) -> dict[int, NDArray[np.float64]]:
        """By slot. A number that takes no new values has none."""
        spans = np.outer([-1, 1], OUTLYING_SPANS).ravel()
        return {j: values.outlying(spans) for j, values in self._values.items() if values.novelty}

    def _near(self, rows: NDArray[np.integer]) -> NDArray[np.intp]:
        return self._neighbours[rows, self._rng.integers(self._neighbours.shape[1], size=len(rows))]

    def _add_outliers(self, features: NDArray[np.float64]) -> None:
        """A regression may follow a trend beyond the range of its rows."""
        slots = list(self.outlying_knots())
        for slot in slots:
            rows = np.flatnonzero(self._rng.random(len(features)) < OUTLYING_ROWS / len(slots))
            spans = OUTLYING_SPANS[-1] * self._rng.uniform(-1, 1, len(rows))
            features[rows, slot] = self._values[slot].outlying(spans)

    def _add_gaps(self, features: NDArray[np.float64]) -> None:
        """Most such rows lose a cell or two, and a few lose nearly all."""
        rng, slots = self._rng, self._slots
        rows = np.flatnonzero(rng.random(len(features)) < GAPPED_ROWS)
        lost_share = 1 / slots.columns + rng.random((len(rows), 1)) ** 6
        is_lost = rng.random((len(rows), slots.columns)) < lost_share
        features[rows] = np.where(is_lost[:, slots.owners], np.nan, features[rows])
