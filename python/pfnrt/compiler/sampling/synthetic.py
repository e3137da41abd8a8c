"""Makes rows that could have come from the same table as some real ones."""

from functools import cached_property

import numpy as np

from pfnrt.compiler.sampling.extrapolation import FUTURE_KNOTS, OUTER_KNOTS, Extrapolator
from pfnrt.compiler.sampling.roles import Roles
from pfnrt.compiler.sampling.values import Values
from pfnrt.compiler.teachers.teacher import Rows, Teacher
from pfnrt.support.statistics import Floats, Indices
from pfnrt.tables.neighbours import find_neighbours

NEIGHBOURS = 10
FAR_PARTNERS = 0.5  # the fraction that are any row instead of a neighbour
SWAPPED_CELLS = (0.1, 0.5)  # the fraction of a row's
PULL = (-0.15, 0.5)  # how far each number moves towards the other row's
ALONG_THE_LINE = (-0.5, 0.7)  # or all of them together
# Fractions of the training rows. The far ones, which are past the range in several numbers, are
# among those on a line.
LINED_ROWS, FAR_ROWS, FUTURE_ROWS, OUTLYING_ROWS, INCOMPLETE_ROWS = 0.3, 0.1, 0.1, 0.03, 0.08
MOST_ISOLATION = 20  # times the mean, so that one stray value does not take all the lined rows
JUST_PAST, WELL_PAST = 0.1, 0.5  # spans of a number's range


class Sampler:
    """Each row is a real one with some cells from a partner, and its numbers moved a little."""

    def __init__(self, teacher: Teacher, roles: Roles, rng: np.random.Generator) -> None:
        real, read = teacher.real, roles.read
        seeds = np.setdiff1d(np.arange(len(real)), teacher.held_out)
        self._real, self._seeds = np.asfortranarray(real[seeds]), seeds.astype(np.int32)
        self.teacher, self.roles, self._rng = teacher, roles, rng
        self._neighbours = find_neighbours(self._real[:, read], roles.levels[read] > 0, NEIGHBOURS)
        self._values = {
            j: Values(real[:, j], j in roles.dates, teacher.is_foreign)
            for j in roles.free
            if np.isfinite(real[:, j]).any()
        }
        self.probed_rows = 0
        extended = self._accepted([*self._values]) if teacher.is_foreign else self._values
        walk = teacher.task.random_walk  # which widens the teacher's intervals along its feature
        times = roles.dates | ({walk.slot} if walk else set())
        self.extrapolator = Extrapolator(real, {j: self._values[j] for j in extended}, times)
        # Few rows leave much of their table's space empty, so synthetic ones must stray further.
        for_length = np.interp(np.log10(len(real)), [3, 4.3], [1, 0.5])
        for_width = np.interp(len(real) / len(read), [5, 30], [1.6, 1])
        self._spread = float(for_length * for_width)

    def typical_rows(self, count: int, weights: Floats | None = None) -> Rows:
        """With `weights` of the real rows, they stand for the same population as those."""
        chances = None if weights is None else weights / weights.sum()
        return self._derived(self._mixed(*self._rng.choice(len(self._real), (2, count), p=chances)))

    def training_rows(self, count: int) -> Rows:
        """Some are past the range, and some have missing values that real rows do not."""
        own, others = self._rng.integers(len(self._real), size=(2, count))
        lined = int(LINED_ROWS * count)
        own[:lined] = self._rng.choice(len(self._real), lined, p=self._isolation)
        rows = self._mixed(own, others, lined)
        far = rows.features[: int(FAR_ROWS * count)]
        ends = (count * np.cumsum([FUTURE_ROWS, OUTLYING_ROWS])).astype(int)
        future, outlying, _ = np.split(rows.features[lined:], ends)
        move, rng = self.extrapolator.move, self._rng
        move(outlying, OUTER_KNOTS[-1] * rng.uniform(-1, 1, len(outlying)), rng, False, False)
        # Cubed, so that most are near, where new rows are likeliest to fall.
        move(far, OUTER_KNOTS[-1] * rng.uniform(-1, 1, len(far)) ** 3, rng, True, False)
        move(future, FUTURE_KNOTS[-1] * rng.random(len(future)) ** 3, rng, True, True)
        if not self.teacher.is_foreign:
            self._add_missing(rows.features)
        return self._derived(rows)

    def just_past(self, rows: Rows) -> Rows:
        """A third each: one number just past its range, several well past, and a little later."""
        features = rows.features.copy()
        outlying, far, future = np.array_split(features, 3)
        move, rng = self.extrapolator.move, self._rng
        move(outlying, JUST_PAST * rng.uniform(-1, 1, len(outlying)), rng, False, False)
        move(far, WELL_PAST * rng.uniform(-1, 1, len(far)), rng, True, False)
        in_time = bool(self.extrapolator.times)
        move(future, JUST_PAST * rng.random(len(future)), rng, True, in_time)
        return self._derived(Rows(features, rows.sources))

    def _accepted(self, tried: list[int]) -> list[int]:
        """Those in which a foreign teacher can be given values beyond the range, and answers."""
        if not tried:
            return []
        starts = np.argmax(np.isfinite(self.teacher.real[:, tried]), axis=0)
        rows = self.teacher.real_rows(np.repeat(starts, 2))
        for features, j in zip(np.split(rows.features, len(tried)), tried, strict=True):
            features[:, j] = self._values[j].beyond(np.array([-1, 1]) * OUTER_KNOTS[-1])
        try:
            given = self.teacher.label(rows).features
        except ValueError:
            halves = (tried[: len(tried) // 2], tried[len(tried) // 2 :]) if len(tried) > 1 else ()
            return [j for half in halves for j in self._accepted(half)]
        self.probed_rows += len(given)
        return [
            j
            for j, pair in zip(tried, np.split(given, len(tried)), strict=True)
            if pair[0, j] != pair[1, j]
        ]

    def _derived(self, rows: Rows) -> Rows:
        """With date parts and level scores as the schema gives them for the columns' own cells."""
        free = self.roles.free  # which include all that comes from text
        features = self.teacher.schema.native.derive(rows.features[:, : self.roles.columns])
        features[:, free] = rows.features[:, free]
        return Rows(features, rows.sources)

    def _mixed(self, own: Indices, others: Indices, lined: int = 0) -> Rows:
        """Mixing loosens the ties between numbers, such as a fish's three lengths. So the first
        `lined` rows keep their cells, and only move along the line to a neighbour.
        """
        rng, roles, count = self._rng, self.roles, len(own)
        is_mixed = np.arange(count) >= lined
        is_far = is_mixed & (rng.random(count) < FAR_PARTNERS * self._spread**2)
        near = self._neighbours[own, rng.integers(self._neighbours.shape[1], size=count)]
        partner = np.where(is_far, others, near)
        swapped = is_mixed * rng.uniform(*SWAPPED_CELLS, count) * self._spread
        is_swapped = rng.random((roles.columns, count), np.float32) < swapped
        sources = np.where(is_swapped, partner, own)
        along = rng.uniform(*ALONG_THE_LINE, count)
        reach = np.where(is_far, 0.5, 1) * self._spread

        features = np.empty((count, len(roles.owners)), order="F")
        for j, column in enumerate(roles.owners):
            real = self._real[:, j]
            features[:, j] = start = real[sources[column]]
            if j not in self._values:
                continue
            other = real[np.where(is_swapped[column], own, partner)]
            pull = np.where(is_mixed, rng.uniform(*PULL, count) * reach, along)
            with np.errstate(invalid="ignore", over="ignore"):
                moved = start + pull * (other - start)
            rows = np.flatnonzero(np.isfinite(moved))
            draws = is_mixed[rows] * rng.random(len(rows))
            features[rows, j] = self._values[j].imitate(moved[rows], start[rows], draws)
        return Rows(features, self._seeds[sources.T])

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

    def _add_missing(self, features: Floats) -> None:
        """Most such rows lose a cell or two, and a few lose nearly all."""
        rng, roles = self._rng, self.roles
        rows = np.flatnonzero(rng.random(len(features)) < INCOMPLETE_ROWS)
        lost_share = 1 / roles.columns + rng.random((len(rows), 1)) ** 6
        is_lost = rng.random((len(rows), roles.columns)) < lost_share
        features[rows] = np.where(is_lost[:, roles.owners], np.nan, features[rows])
