"""The training rows in one canonical form, which their order and their copies do not change."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pfnrt.fitting.twins import chance_of_repeat, find_twins

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

MOST_COPIES = 50_000  # chance repeats beyond these stay weights
LIKELY_REPEAT = 0.02
CROWD = 10  # a row with so many times the copies of others like it is a common state, not one case
FEW_KINDS = 32  # a table with no more different rows than these repeats them by nature


@dataclass(frozen=True)
class Rows:
    features: Floats  # rows × slots
    targets: NDArray[Any]  # class codes, or floats for a regression
    weights: Floats  # positive
    groups: Indices  # 0 .. groups - 1; the rows of a group are not independent evidence
    source: Indices  # each row's place in the table that was given
    copied: NDArray[np.bool_]  # whether it stands for several of that table's rows

    def __len__(self) -> int:
        return len(self.targets)

    def take(self, chosen: NDArray[Any]) -> Self:
        return replace(self, **{name: values[chosen] for name, values in vars(self).items()})


def _absorb(keys: NDArray[np.uint64], values: NDArray[Any]) -> NDArray[np.uint64]:
    """Hashes the values' ranks into the keys, so that a column's unit does not matter."""
    ranks = np.unique(values, return_inverse=True)[1].astype(np.uint64)
    keys = (keys + ranks + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    keys = (keys ^ keys >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)
    return keys ^ keys >> np.uint64(29)


def _independent_copies(counts: Floats, by_chance: NDArray[np.bool_]) -> Indices:
    shrink = min(1.0, MOST_COPIES / max(counts[by_chance].sum(), 1))
    return np.where(by_chance, np.ceil(counts * shrink), 1).astype(np.int64)


def _is_crowd(counts: Floats, targets: NDArray[Any]) -> NDArray[np.bool_]:
    """Such as the customers who never did anything. Oversampling a class makes no crowd."""
    strata = np.zeros(len(targets), int) if targets.dtype.kind == "f" else targets
    usual = np.exp(np.bincount(strata, np.log(counts)) / np.maximum(np.bincount(strata), 1))
    return np.asarray(counts >= CROWD * usual[strata])


def distinct_rows(
    features: Floats,
    targets: NDArray[Any],
    weights: Floats | None = None,
    groups: NDArray[Any] | None = None,
    levels: Indices | None = None,
    fingerprints: Floats | None = None,
) -> Rows:
    """Merges copies of a row into its weight, and finds the groups if none are given.

    Whole weights count as copies. Rows that the columns' few values make alike by chance are
    independent evidence, and stay apart. `levels` counts each slot's categories, and
    `fingerprints` tell rows apart by what is not in `features`.
    """
    weights = np.ones(len(targets)) if weights is None else np.asarray(weights, np.float64)
    kept = np.flatnonzero(weights > 0)
    keys = np.zeros(len(kept), np.uint64)
    for values in (*features.T, *(v for v in (fingerprints, groups) if v is not None)):
        keys = _absorb(keys, values[kept])
    _, first, merged = np.unique(_absorb(keys, targets[kept]), True, True)
    source, totals = kept[first], np.bincount(merged, weights[kept]).astype(float)
    counts = totals if (totals == totals.round()).all() else np.bincount(merged).astype(float)

    # A kind is a distinct row of features, whatever its target.
    _, examples, kinds = np.unique(keys[first], True, True)
    by_chance = np.full(len(examples), len(examples) <= FEW_KINDS)
    if counts.sum() > len(examples):
        extra = [] if fingerprints is None else [fingerprints]
        columns = (values[source[examples]] for values in (*features.T, *extra))
        by_chance |= chance_of_repeat(columns) >= LIKELY_REPEAT
        by_chance[kinds[_is_crowd(counts, targets[source])]] = True
    copies = _independent_copies(counts, by_chance[kinds])
    kept = np.repeat(np.arange(len(copies)), copies)
    source, kinds, weights = source[kept], kinds[kept], (totals / copies)[kept]
    copied = (np.bincount(merged) > copies)[kept]
    features, targets = features[source], targets[source]

    if groups is not None:
        groups = groups[source]
    elif by_chance.mean() > 0.5 or (groups := find_twins(features, targets, levels)) is None:
        groups = np.where(by_chance[kinds], len(examples) + np.arange(len(kinds)), kinds)
    # Numbered by first row, so that the names of the groups do not matter.
    _, starts, codes = np.unique(groups, True, True)
    return Rows(features, targets, weights, starts.argsort().argsort()[codes], source, copied)


def outcomes(rows: Rows, classes: int) -> Floats:
    """What is averaged to score a set of rows: the target, or indicators of the classes.

    Two classes need one indicator, and of very many only the commonest 16 get one.
    """
    if classes == 0:
        return rows.targets[:, None].astype(float)
    commonest = np.argsort(-np.bincount(rows.targets), kind="stable")[:16]
    return (rows.targets[:, None] == ([1] if classes == 2 else np.sort(commonest))).astype(float)


def redundancy(rows: Rows, classes: int) -> float:
    """How many rows are worth one independent row: the design effect of the groups."""
    if rows.groups.max() + 1 == len(rows):
        return 1.0
    values = outcomes(rows, classes)
    values -= values.mean(axis=0)
    of_groups = sum(np.square(np.bincount(rows.groups, column)).sum() for column in values.T)
    return float(np.clip(of_groups / max(np.square(values).sum(), 1e-12), 1, 8))
