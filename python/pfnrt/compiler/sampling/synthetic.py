"""Invents rows that could have come from the same table as some real ones."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pfnrt.compiler.sampling.extrapolation import FUTURE_KNOTS, OUTER_KNOTS, Extrapolator
from pfnrt.compiler.sampling.slots import Slots
from pfnrt.compiler.sampling.values import Floats, Values
from pfnrt.compiler.teachers.teacher import Rows, Teacher
from pfnrt.tables.neighbours import find_neighbours

NEIGHBOURS = 10
FAR_SHARE = 0.5  # of partners, which are any row instead of a neighbour
SWAPPED_SHARE = (0.1, 0.5)  # of a row's cells
PULL = (-0.15, 0.5)  # how far a number moves towards the other row's
DRIFT = 0.5  # and how far all move together, in steps between neighbours
GAPPED_ROWS = 0.08
# Of the rows, those with one number past its range, with several, and from the future.
OUTLYING_ROWS, FAR_ROWS, FUTURE_ROWS = 0.03, 0.1, 0.1
LINED_ROWS, ALONG_THE_LINE = 0.2, (-0.5, 0.7)  # from a row, in steps towards its neighbour
MOST_ISOLATION = 20  # times the mean, so that one stray value does not take all such rows
JUST_PAST, WELL_PAST = 0.1, 0.5  # spans of a number's range


class Inventor:
    """Each row is a real one with some cells from a partner, and its numbers moved a little."""

    def __init__(self, teacher: Teacher, slots: Slots, rng: np.random.Generator) -> None:
        real, read = teacher.real, slots.read
        seeds = np.setdiff1d(np.arange(len(real)), teacher.held_out)
        self._real, self._seeds = np.asfortranarray(real[seeds]), seeds.astype(np.int32)
        self._slots, self._rng, self._adds_gaps = slots, rng, not teacher.is_foreign
        self._neighbours = find_neighbours(self._real[:, read], slots.levels[read] > 0, NEIGHBOURS)
        self._values = {
            j: Values(real[:, j], j in slots.dates, teacher.is_foreign)
            for j in slots.free
            if np.isfinite(real[:, j]).any()
        }
        self.probed_rows = 0
        extended = list(self._values)
        if teacher.is_foreign:
            extended = self._accepted(teacher, extended)
        walk = teacher.task.random_walk  # which widens the teacher's intervals along its slot
        times = slots.dates | ({walk.slot} if walk else set())
        self.extrapolator = Extrapolator(real, {j: self._values[j] for j in extended}, times)
        # Few rows leave much of their table's space empty, so invented ones must stray further.
        for_length = np.interp(np.log10(len(real)), [3, 4.3], [1, 0.5])
        for_width = np.interp(len(real) / len(read), [5, 30], [1.6, 1])
        self._spread = float(for_length * for_width)

    def typical_rows(self, count: int, weights: Floats | None = None) -> Rows:
        """With `weights` of the real rows, they stand for the same population as those."""
        features, sources = self._mixed(count, weights)
        return Rows(self._slots.rederive(features), sources)

    def training_rows(self, count: int) -> Rows:
        """Some are past the range, and some have missing values that real rows do not."""
        features, sources = self._mixed(count)
        fractions = [OUTLYING_ROWS, FUTURE_ROWS, FAR_ROWS, LINED_ROWS]
        ends = (count * np.cumsum(fractions)).astype(int)
        lined = slice(ends[1], ends[3])
        features[lined], sources[lined] = self._lined(ends[3] - ends[1])
        outlying, future, far, *_ = np.split(features, ends)
        move, rng = self.extrapolator.move, self._rng
        move(outlying, OUTER_KNOTS[-1] * rng.uniform(-1, 1, len(outlying)), rng, False, False)
        # Cubed, so that most are near, where new rows are likeliest to fall.
        move(far, OUTER_KNOTS[-1] * rng.uniform(-1, 1, len(far)) ** 3, rng, True, False)
        move(future, FUTURE_KNOTS[-1] * rng.random(len(future)) ** 3, rng, True, True)
        if self._adds_gaps:
            self._add_gaps(features)
        return Rows(self._slots.rederive(features), sources)

    def just_past(self, rows: Rows) -> Rows:
        """A third each: one number just past its range, several well past, and a little later."""
        features = rows.features.copy()
        outlying, far, future = np.array_split(features, 3)
        move, rng = self.extrapolator.move, self._rng
        move(outlying, JUST_PAST * rng.uniform(-1, 1, len(outlying)), rng, False, False)
        move(far, WELL_PAST * rng.uniform(-1, 1, len(far)), rng, True, False)
        in_time = bool(self.extrapolator.times)
        move(future, JUST_PAST * rng.random(len(future)), rng, True, in_time)
        return Rows(self._slots.rederive(features), rows.sources)

    def _accepted(self, teacher: Teacher, slots: list[int]) -> list[int]:
        """Those in which a foreign teacher can be given values beyond the range, and answers."""
        if not slots:
            return []
        starts = np.argmax(np.isfinite(teacher.real[:, slots]), axis=0)
        rows = teacher.real_rows(np.repeat(starts, 2))
        for features, slot in zip(np.split(rows.features, len(slots)), slots, strict=True):
            features[:, slot] = self._values[slot].beyond(np.array([-1, 1]) * OUTER_KNOTS[-1])
        try:
            given = teacher.label(rows).features
        except ValueError:
            halves = (slots[: len(slots) // 2], slots[len(slots) // 2 :]) if len(slots) > 1 else ()
            return [slot for half in halves for slot in self._accepted(teacher, half)]
        self.probed_rows += len(given)
        return [
            slot
            for slot, pair in zip(slots, np.split(given, len(slots)), strict=True)
            if pair[0, slot] != pair[1, slot]
        ]

    def _mixed(self, count: int, weights: Floats | None = None) -> tuple[Floats, NDArray[np.int32]]:
        rng, slots = self._rng, self._slots
        chances = None if weights is None else weights / weights.sum()
        own, far = rng.choice(len(self._real), (2, count), p=chances).astype(np.int32)
        is_far = rng.random(count) < FAR_SHARE * self._spread**2
        partner = np.where(is_far, far, self._near(own))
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
            rows = np.flatnonzero(np.isfinite(moved))
            features[rows, slot] = self._values[slot].imitate(moved[rows], start[rows], rng)
        return features, self._seeds[sources.T]

    @cached_property
    def _isolation(self) -> Floats:
        """Chances that rise with a row's squared distance from its neighbours."""
        squares = np.full(len(self._real), 1e-12)
        for j, values in self._values.items():
            column = self._real[:, j]
            with np.errstate(all="ignore"):
                steps = (column[self._neighbours] - column[:, None]) / values.span
            squares += np.square(np.nan_to_num(steps, posinf=0, neginf=0)).mean(axis=1)
        squares = np.minimum(squares, MOST_ISOLATION * squares.mean())
        return squares / squares.sum()

    def _lined(self, count: int) -> tuple[Floats, NDArray[np.int32]]:
        """On the line through a row and a neighbour. Mixing loosens the ties between numbers, such
        as a fish's three lengths, and these rows keep them. Most start where real rows are sparse.
        """
        own = self._rng.choice(len(self._real), count, p=self._isolation)
        features, others = self._real[own], self._real[self._near(own)]
        along = self._rng.uniform(*ALONG_THE_LINE, count)
        for j, values in self._values.items():
            start = features[:, j]
            with np.errstate(invalid="ignore", over="ignore"):
                moved = start + along * (others[:, j] - start)
            rows = np.flatnonzero(np.isfinite(moved))
            features[rows, j] = values.imitate(moved[rows], start[rows], None)
        return features, self._seeds[own, None]

    def _near(self, rows: NDArray[np.integer]) -> NDArray[np.intp]:
        return self._neighbours[rows, self._rng.integers(self._neighbours.shape[1], size=len(rows))]

    def _add_gaps(self, features: Floats) -> None:
        """Most such rows lose a cell or two, and a few lose nearly all."""
        rng, slots = self._rng, self._slots
        rows = np.flatnonzero(rng.random(len(features)) < GAPPED_ROWS)
        lost_share = 1 / slots.columns + rng.random((len(rows), 1)) ** 6
        is_lost = rng.random((len(rows), slots.columns)) < lost_share
        features[rows] = np.where(is_lost[:, slots.owners], np.nan, features[rows])
