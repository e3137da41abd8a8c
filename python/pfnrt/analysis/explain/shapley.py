"""One row's Shapley values, sampled until they hold still.

A sweep walks from each background row to the explained row, a column at a time, in a random order
and again in its reverse. That pair is exact wherever no three columns interact, and every sweep
sums to the row's answer less the background's mean answer.
"""

from dataclasses import dataclass
from math import comb

import numpy as np

from pfnrt.analysis.subjects import Floats, Indices, Subject

MOST_EXACT_COLUMNS = 7  # all their subsets cost as much as ten sweeps
FEWEST_SWEEPS, MOST_SWEEPS, MOST_PREDICTIONS = 2, 32, 100_000
CHUNK_CELLS = 1 << 20
# Shares of the row's largest value.
LARGEST_ERROR, NEGLIGIBLE_ERROR = 0.02, 0.002
RANKED, CLEAR_GAP = 3, 3  # so many of the largest must be so many standard errors apart


@dataclass(frozen=True)
class Walks:
    subject: Subject
    background: Indices
    starts: Floats  # the background's answers
    row: int
    end: Floats  # its answer

    def _along(self, turns: Indices, steps: int) -> Floats:
        """The answers after each of the first `steps`: (walks, steps, outputs).

        `turns` is (walks, columns): when each walk takes the row's cell in each column in use.
        """
        every_turn = np.zeros((len(turns), len(self.subject.names)), np.int32)
        every_turn[:, self.subject.used] = turns
        origins = np.resize(self.background, len(turns))
        answers = np.empty((len(turns) * steps, len(self.end)))
        size = max(CHUNK_CELLS // every_turn.shape[1], 1)
        for first in range(0, len(answers), size):
            walk, step = np.divmod(np.arange(first, min(first + size, len(answers))), steps)
            sources = np.where(every_turn[walk] <= step[:, None], self.row, origins[walk, None])
            answers[first : first + size] = self.subject.answer_mixed(sources)
        return answers.reshape(len(turns), steps, len(self.end))

    def sweep(self, random: np.random.Generator) -> Floats:
        """What each column added: (background rows, columns in use, outputs)."""
        count, columns = len(self.background), len(self.subject.used)
        forward = random.permuted(np.tile(np.arange(columns), (count, 1)), axis=1)
        turns = np.concatenate([forward, columns - 1 - forward])
        path = np.empty((2 * count, columns + 1, len(self.end)))
        path[:, 0], path[:, -1] = np.tile(self.starts, (2, 1)), self.end
        path[:, 1:-1] = self._along(turns, columns - 1)
        gains = np.take_along_axis(np.diff(path, axis=1), turns[:, :, None], axis=1)
        return (gains[:count] + gains[count:]) / 2

    def exact(self) -> Floats:
        """From every subset of the columns in use: (those columns, outputs)."""
        columns = len(self.subject.used)
        is_member = np.arange(2**columns)[:, None] >> np.arange(columns) & 1 == 1
        # Each walk takes a whole subset in its first step.
        answers = self._along(np.where(is_member, 0, 1).repeat(len(self.background), 0), 1)
        worths = answers.reshape(len(is_member), len(self.background), -1).mean(axis=1)
        # The chance that a random order puts just one given set, of each size, before a column.
        chances = np.array([1 / (columns * comb(columns - 1, size)) for size in range(columns)])
        values = np.empty((columns, len(self.end)))
        for j in range(columns):
            before = np.flatnonzero(~is_member[:, j])
            gains = worths[before + 2**j] - worths[before]
            values[j] = chances[is_member[before].sum(axis=1)] @ gains
        return values


def is_stable(values: Floats, errors: Floats) -> bool:
    """Whether every error is small, and the order of the largest values is beyond doubt."""
    order = np.argsort(-np.abs(values))[: RANKED + 1]
    sizes, largest = np.abs(values[order]), np.abs(values).max()
    gap_errors = np.hypot(errors[order[:-1]], errors[order[1:]])
    is_settled = (-np.diff(sizes) >= CLEAR_GAP * gap_errors) | (
        gap_errors <= NEGLIGIBLE_ERROR * largest
    )
    return bool(errors.max() <= LARGEST_ERROR * largest and is_settled.all())


def shapley_values(
    walks: Walks, sweeps: int | None, seed: int, positive: int | None = None
) -> tuple[Floats, Floats]:
    """The values and their standard errors, each (columns in use, outputs).

    With no number of `sweeps`, they are exact for few columns, and otherwise it goes on until those
    of the positive class, or the likeliest, are stable.
    """
    if sweeps is None and len(walks.subject.used) <= MOST_EXACT_COLUMNS:
        values = walks.exact()
        return values, np.zeros_like(values)
    random = np.random.default_rng(seed)
    watched = walks.end.argmax() if positive is None else positive
    count, columns = len(walks.background), len(walks.subject.used)
    affordable = MOST_PREDICTIONS // (2 * count * columns)
    most = sweeps or int(np.clip(affordable, FEWEST_SWEEPS, MOST_SWEEPS))

    # Welford's running mean and squares, for each background row apart: these rows are fixed, so
    # only the orders add error.
    means = walks.sweep(random)
    squares, errors = np.zeros_like(means), np.full(means.shape[1:], np.nan)
    for done in range(2, most + 1):
        step = walks.sweep(random) - means
        means += step / done
        squares += step**2 * (1 - 1 / done)
        errors = np.sqrt(squares.sum(axis=0) / (done * (done - 1))) / count
        if sweeps is None and is_stable(means.mean(axis=0)[:, watched], errors[:, watched]):
            break
    return means.mean(axis=0), errors
