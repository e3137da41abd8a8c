"""Moves synthetic rows past the range of the real ones, where later rows may well fall."""

import numpy as np

from pfnrt.compiler.sampling.values import Values
from pfnrt.support.statistics import Floats
from pfnrt.tables.schema import YEARS

FOLLOWS = 0.5  # the least correlation at which a number moves with another
SAMPLED_ROWS = 2000
# Where a number gets knots beyond each end, in spans of its range. Rows go as far as the last.
OUTER_KNOTS, FUTURE_KNOTS = (0.1, 0.3, 1.0), (0.1, 0.3, 1.0, 2.0, 3.0)


def _slopes(real: Floats, values: dict[int, Values]) -> Floats:
    """[i, j]: the spans by which number j moves for each span of number i, if it follows that."""
    sample = real[:: len(real) // SAMPLED_ROWS + 1]
    centred = np.zeros((len(values), len(sample)))
    with np.errstate(all="ignore"):
        for row, (j, own) in zip(centred, values.items(), strict=True):
            row[:] = (sample[:, j] - own.mean) / own.span
        # Whole numbers multiply exactly, so the result does not depend on the BLAS or its threads.
        centred = np.round(1000 * np.nan_to_num(centred, posinf=0, neginf=0))
        products = centred @ centred.T
        slopes = products / products.diagonal()[:, None]
        return np.where(slopes * slopes.T > FOLLOWS**2, slopes, 0)


class Extrapolator:
    """A row gets one number past an end of its range, alone or with those that go with that one:
    a very heavy person is also very wide, and a later date brings a higher price index.
    """

    def __init__(self, real: Floats, values: dict[int, Values], times: set[int]) -> None:
        """`times` are the features that are known to be dates or times. Years count too."""
        self._values = {j: own for j, own in values.items() if 0 < own.span < np.inf}
        self._places = {j: place for place, j in enumerate(self._values)}
        self._slopes = _slopes(real, self._values)
        self.times = [
            j
            for j, own in self._values.items()
            if j in times or YEARS[0] <= own.lowest <= own.highest <= YEARS[1]
        ]
        for j in self.times:
            values[j].ceiling = np.inf
        self._knots = {j: self._choose_knots(j) for j in self._values}
        self._open = [j for j, knots in self._knots.items() if len(knots)]

    def outer_knots(self, feature: int) -> Floats:
        """Rising, and all outside the real values."""
        return self._knots.get(feature, np.empty(0))

    def _choose_knots(self, feature: int) -> Floats:
        spans = np.outer([-1, 1], OUTER_KNOTS).ravel()
        for time in self.times:
            direction = np.sign(self._slopes[self._places[time], self._places[feature]])
            spans = np.append(spans, direction * np.array(FUTURE_KNOTS))
        return self._values[feature].outer_knots(spans[spans != 0])

    def move(
        self, rows: Floats, spans: Floats, rng: np.random.Generator, together: bool, in_time: bool
    ) -> None:
        """In place: each row by its `spans` above the top, or if negative below the bottom."""
        leaders = self.times if in_time else self._open
        if not leaders:
            return
        chosen = rng.choice([self._places[j] for j in leaders], len(rows))
        leads, distances = {}, np.zeros(len(rows))
        with np.errstate(all="ignore"):
            for place, (j, own) in enumerate(self._values.items()):
                is_leader = chosen == place
                leads[j] = own.beyond(spans[is_leader], rows[is_leader, j])
                distances[is_leader] = np.nan_to_num((leads[j] - rows[is_leader, j]) / own.span)
            for place, (j, own) in enumerate(self._values.items()):
                steps = together * self._slopes[chosen, place] * distances * own.span
                ends = [own.lowest, own.highest, *self._knots[j]]
                moves = np.flatnonzero((steps != 0) & np.isfinite(rows[:, j]))
                moved = np.clip(rows[moves, j] + steps[moves], min(ends), max(ends))
                rows[moves, j] = own.on_grid(moved, rows[moves, j])
                rows[chosen == place, j] = leads[j]
