"""Which rows each fold trains on, and which it is scored on."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt.analysis.subjects import Indices


@dataclass(frozen=True)
class Fold:
    training: Indices
    held: Indices


def held_out_rows(targets: Indices, folds: int, seed: int) -> list[Indices]:
    """Each class is dealt in turn to the folds. A class's only row always stays in training."""
    counts = np.bincount(targets)
    if (second := np.sort(counts)[-2]) < folds:
        raise ValueError(
            f"{folds} folds need two classes with at least {folds} rows each, but the second "
            f"largest class has {second}"
        )
    if singles := int(np.sum(counts == 1)):
        warnings.warn(f"Classes with one row are not scored; there are {singles}", stacklevel=2)
    shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(counts[targets] > 1))
    by_class = shuffled[np.argsort(targets[shuffled], kind="stable")]
    return [by_class[fold::folds] for fold in range(folds)]


def _held_out_groups(groups: Indices, strata: Indices, folds: int, seed: int) -> list[Indices]:
    """Whole groups are dealt in turn, in the order of their rarest class and then of their size."""
    sizes = np.bincount(groups)
    if len(sizes) < folds:
        raise ValueError(f"{folds} folds need at least {folds} groups, but there are {len(sizes)}")
    commonness = np.bincount(strata).argsort(kind="stable").argsort()
    rarest = np.full(len(sizes), len(commonness))
    np.minimum.at(rarest, groups, commonness[strata])
    order = np.lexsort((np.random.default_rng(seed).random(len(sizes)), -sizes, rarest))
    fold_of_row = (order.argsort() % folds)[groups]
    return [np.flatnonzero(fold_of_row == fold) for fold in range(folds)]


def _later_rows(times: NDArray[np.float64], folds: int) -> list[Fold]:
    """One period more than folds, of about equal rows. Each is predicted from all before it."""
    distinct, moments, counts = np.unique(times, return_inverse=True, return_counts=True)
    if len(distinct) <= folds:
        raise ValueError(
            f"{folds} folds need at least {folds + 1} different times, but there are "
            f"{len(distinct)}"
        )
    rows_before, starts = counts.cumsum() - counts, [0]
    for left in range(folds, 0, -1):  # periods that come after this one
        first = starts[-1]
        wanted = rows_before[first] + (len(times) - rows_before[first]) / (left + 1)
        nearest = np.abs(rows_before - wanted).argmin()
        starts.append(int(np.clip(nearest, first + 1, len(distinct) - left)))
    periods = np.searchsorted(starts, moments, side="right") - 1
    return [
        Fold(np.flatnonzero(periods < period), np.flatnonzero(periods == period))
        for period in range(1, folds + 1)
    ]


def _learnable(folds: list[Fold], targets: Indices) -> list[Fold]:
    """Without the rows whose class their fold never trains on, and folds that learn one."""
    kept = []
    for fold in folds:
        learnt = np.unique(targets[fold.training])
        held = fold.held[np.isin(targets[fold.held], learnt)]
        if len(learnt) > 1 and len(held):
            kept.append(Fold(fold.training, held))
    if not kept:
        raise ValueError("No fold can be scored: the groups or times keep the classes apart")
    if lost := sum(len(fold.held) for fold in folds) - sum(len(fold.held) for fold in kept):
        warnings.warn(
            f"{lost} rows are not scored: their fold trains on no row of their class, or on only "
            "one class",
            stacklevel=2,
        )
    return kept


def make_folds(
    targets: NDArray[Any],
    is_regression: bool,
    count: int,
    seed: int,
    groups: Indices | None = None,
    times: NDArray[np.float64] | None = None,
) -> list[Fold]:
    rows = np.arange(len(targets))
    if is_regression and len(rows) < 2 * count:
        raise ValueError(f"{count} folds need at least {2 * count} rows, but there are {len(rows)}")
    if times is not None:
        folds = _later_rows(times, count)
    else:
        if groups is None and not is_regression:
            parts = held_out_rows(targets, count, seed)
        else:
            strata = np.zeros_like(rows) if is_regression else targets
            parts = _held_out_groups(rows if groups is None else groups, strata, count, seed)
        folds = [Fold(np.delete(rows, held), held) for held in parts]
    return folds if is_regression else _learnable(folds, targets)
