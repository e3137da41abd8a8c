"""The training rows in one canonical form, which their order and their copies do not change."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pfnrt.fitting.tasks import Task
from pfnrt.support.statistics import Floats, Indices

MOST_REDUNDANCY = 8  # rows of one group that count as one
MOST_COPIES = 50_000  # chance repeats beyond these stay weights
LIKELY_REPEAT = 0.02  # from this chance up, equal rows need be no copies
CONTINUOUS_VALUES = 128  # past these, a value that one row has will not come again
CROWD = 10  # a row with so many times the copies of others like it is a common state, not one case
# Repeated rows are separate events if their targets differ this often, against shuffled targets.
MIXED_FRACTION, FEWEST_MIXED = 0.25, 5
FEW_KINDS = 32  # a table with no more different rows than these repeats them by nature


@dataclass(frozen=True)
class Rows:
    features: Floats  # rows × features
    task: Task
    weights: Floats  # positive
    groups: Indices  # from 0; the rows of a group are not independent evidence
    source: Indices  # each row's place in the table that was read

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, chosen: NDArray[Any]) -> Self:
        return replace(self, **{name: values[chosen] for name, values in vars(self).items()})

    def sample(self, most: int) -> Self:
        return self.take(np.arange(0, len(self), len(self) // most + 1))

    def redundancy(self) -> float:
        """How many rows are worth one independent row: the design effect of the groups."""
        if self.groups.max() + 1 == len(self):
            return 1.0
        values = self.task.outcomes()
        values -= values.mean(axis=0)
        of_groups = sum(np.square(np.bincount(self.groups, column)).sum() for column in values.T)
        effect = of_groups / max(np.square(values).sum(), 1e-12)
        return float(np.clip(effect, 1, MOST_REDUNDANCY))


def _absorb(keys: NDArray[np.uint64], values: NDArray[Any]) -> NDArray[np.uint64]:
    """Hashes the values' ranks into the keys, so that a column's unit does not matter."""
    ranks = np.unique(values, return_inverse=True)[1].astype(np.uint64)
    if not ranks.any():  # a constant column must change nothing
        return keys
    keys = (keys + ranks + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    keys = (keys ^ keys >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)
    return keys ^ keys >> np.uint64(29)


def _chance_of_repeat(columns: Iterable[Floats]) -> Floats:
    """For distinct rows: how many would equal each one if the columns were shuffled apart."""
    chance = np.ones(1)
    for column in columns:
        _, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
        is_continuous = len(counts) > CONTINUOUS_VALUES
        chance = chance * (counts[codes] - is_continuous) / len(column)
    return chance * len(chance)


def _independent_copies(counts: Floats, by_chance: NDArray[np.bool_]) -> Indices:
    shrink = min(1.0, MOST_COPIES / max(counts[by_chance].sum(), 1))
    return np.where(by_chance, np.ceil(counts * shrink), 1).astype(np.int64)


def _is_crowd(counts: Floats, strata: Indices) -> NDArray[np.bool_]:
    """Such as the customers who never did anything. Oversampling a class makes no crowd."""
    usual = np.exp(np.bincount(strata, np.log(counts)) / np.maximum(np.bincount(strata), 1))
    return np.asarray(counts >= CROWD * usual[strata])


def _repeats_are_events(counts: Floats, kinds: Indices, targets: NDArray[Any]) -> bool:
    """Copies of one case have one target. Events that share a place often have several."""
    fractions = np.bincount(np.unique(targets, return_inverse=True)[1], counts) / counts.sum()
    mixed_if_shuffled = 1 - (fractions @ fractions) ** (np.bincount(kinds, counts) - 1)
    mixed = np.count_nonzero(np.bincount(kinds) > 1)
    return bool(mixed >= max(MIXED_FRACTION * mixed_if_shuffled.sum(), FEWEST_MIXED))


def distinct_rows(
    features: Floats,
    task: Task,
    weights: Floats,
    groups: Indices | None = None,
    fingerprints: Sequence[Floats] = (),
) -> Rows:
    """Merges copies of a row into its weight. Whole weights count as copies.

    Rows that are alike by chance, as the columns' few values or their differing targets show, are
    independent evidence, and stay apart.
    `fingerprints` tell rows apart by what is not in `features`.
    """
    if groups is not None and groups.min() == groups.max():
        groups = None
    columns = [*features.T, *fingerprints]
    keys = np.zeros(len(weights), np.uint64)
    for values in columns if groups is None else [*columns, groups]:
        keys = _absorb(keys, values)
    _, source, merged = np.unique(_absorb(keys, task.targets), True, True)
    totals = np.bincount(merged, weights).astype(float)
    counts = totals if (totals == totals.round()).all() else np.bincount(merged).astype(float)

    # A kind is a distinct row of features, whatever its target.
    _, examples, kinds = np.unique(keys[source], True, True)
    by_chance = np.full(len(examples), len(examples) <= FEW_KINDS)
    if counts.sum() > len(examples):
        chances = _chance_of_repeat(values[source[examples]] for values in columns)
        by_chance |= chances >= LIKELY_REPEAT
        by_chance |= _repeats_are_events(counts, kinds, task.targets[source])
        by_chance[kinds[_is_crowd(counts, task.strata[source])]] = True
    copies = _independent_copies(counts, by_chance[kinds])
    kept = np.repeat(np.arange(len(copies)), copies)
    source, kinds, weights = source[kept], kinds[kept], (totals / copies)[kept]

    if groups is None:
        groups = np.where(by_chance[kinds], len(examples) + np.arange(len(kinds)), kinds)
    else:
        groups = groups[source]
    # Numbered by first row, so that the names of the groups do not matter.
    _, starts, codes = np.unique(groups, True, True)
    return Rows(features[source], task[source], weights, starts.argsort().argsort()[codes], source)
