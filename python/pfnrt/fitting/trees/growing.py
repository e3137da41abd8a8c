"""Grows boosted trees, one model a fold, until the held-out rows stop gaining."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.optimize import minimize_scalar

from pfnrt import _runtime
from pfnrt.fitting.rows import Rows
from pfnrt.fitting.rows.folds import NEVER, deal_folds
from pfnrt.fitting.tasks import Classification
from pfnrt.fitting.trees.binning import find_binnings
from pfnrt.fitting.trees.boosting import Booster, StallError
from pfnrt.fitting.trees.forest import Forest, to_forest
from pfnrt.support.statistics import Floats, Indices


class TreeSize(NamedTuple):
    below_rows: float
    depth: int
    leaves: int  # also once it has deepened
    rate: float
    rounds: int
    row_fraction: float  # that a round learns from


TREE_SIZES = (
    TreeSize(2000, depth=4, leaves=16, rate=0.1, rounds=100, row_fraction=0.65),
    TreeSize(150_000, depth=5, leaves=56, rate=0.1, rounds=300, row_fraction=0.8),
    TreeSize(np.inf, depth=7, leaves=128, rate=0.2, rounds=150, row_fraction=0.8),
)
FEWEST_TREE_ROWS = 60
COLUMNS_A_NODE, COLUMN_FRACTIONS = 4.5, (0.3, 0.6)
# Each leaf scans every bin. All columns together get this many times the root of the rows.
BINS_A_ROOT, BINS_A_COLUMN = 24, (24, 256)
TREES_A_FULL_ROUND, FEWEST_ROUNDS = 3, 30  # many classes get fewer rounds
STRIDE = 10  # rounds between looks at the held-out loss
# Trees deepen if a stride after the first few still takes this fraction off the held-out loss.
SETTLING_ROUNDS, SETTLING_FRACTION, STEEP_GAIN, DEEP = 50, 0.25, 0.006, 8
LEAST_RELATIVE_GAIN, LEAST_GAIN = 2e-4, 1e-4
PATIENCE = 1.2  # times the best round. Also kept, since a mean of models overfits later than one
# A classifier whose trees stay shallow grows a second set, deep and narrow, from this many rows up
# to this many rows × trees a round.
SECOND_SET, SECOND_SET_ROWS, SECOND_SET_WORK = {"max_depth": DEEP, "num_leaves": 32}, 750, 20_000
USUAL_ADDED_WEIGHT, ADDED_WEIGHT_SPREAD = 0.4, 0.2  # the prior on an added forest's blend weight
LEAST_BLEND_WEIGHT = 0.08  # a part with less is not worth running
Report = Callable[[float], None]  # is told what fraction of the work is done


@dataclass(frozen=True)
class Trees:
    arrays: Forest  # the mean of the folds' models
    folds: Indices  # each row's
    held_out: Floats  # rows × outputs, each by the model that did not see it; else NaN
    gains: Floats  # what the splits on each feature gained

    @cached_property
    def forest(self) -> _runtime.Part:
        return self.arrays.native()

    def averaged_with(self, other: Forest, held_out: Floats, rows: Rows) -> Self:
        """The `other`, with its own held-out outputs, gets the weight that those rows give it."""
        is_held = self.folds != NEVER
        task, weights = rows.task[is_held], rows.weights[is_held]
        own, change = self.held_out[is_held], (held_out - self.held_out)[is_held]

        def loss(blend: float) -> float:
            surprise = (blend - USUAL_ADDED_WEIGHT) / ADDED_WEIGHT_SPREAD
            return float(weights.sum() * task.loss(own + blend * change, weights) + surprise**2 / 2)

        blend = float(minimize_scalar(loss, bounds=(0, 1)).x)
        if blend < LEAST_BLEND_WEIGHT:
            return self
        mean = self.held_out + blend * (held_out - self.held_out)
        return replace(self, arrays=self.arrays.mixed_with(other, blend), held_out=mean)


def _plan(rows: Rows, columns: int) -> tuple[dict[str, Any], int]:
    """LightGBM's parameters, and the most rounds."""
    size = next(size for size in TREE_SIZES if len(rows) < size.below_rows)
    bins = BINS_A_ROOT * np.sqrt(len(rows)) / columns
    drawn = np.clip(COLUMNS_A_NODE / columns, *COLUMN_FRACTIONS)
    parameters = {
        "max_depth": size.depth,
        "num_leaves": size.leaves,
        "learning_rate": size.rate,
        "max_bin": int(np.clip(bins, *BINS_A_COLUMN)),
        "bagging_fraction": size.row_fraction,
        "feature_fraction_bynode": float(drawn),
    }
    rounds = size.rounds // max(rows.task.trees_a_round // TREES_A_FULL_ROUND, 1)
    return parameters | rows.task.objective(), max(rounds, FEWEST_ROUNDS)


def _boost(
    boosters: list[Booster], rows: Rows, most_rounds: int, threads: int, report: Report
) -> tuple[int, Floats]:
    """The rounds to keep, and the held-out outputs at the best of them."""
    held = np.concatenate([np.flatnonzero(booster.held) for booster in boosters])
    task, weights = rows.task[held], rows.weights[held]
    best_loss, best_rounds, rounds = np.inf, 0, 0
    best_outputs = np.full((len(rows), boosters[0].outputs.shape[1]), np.nan)
    may_deepen = len(rows) >= TREE_SIZES[0].below_rows
    settled = min(SETTLING_ROUNDS, most_rounds * SETTLING_FRACTION)
    with ThreadPoolExecutor(threads) as pool:
        for_each: Any = pool.map if threads > 1 else map
        while rounds < min(most_rounds, PATIENCE * best_rounds + STRIDE + 1):
            list(for_each(lambda booster: booster.advance(STRIDE), boosters))
            rounds += STRIDE
            outputs = np.vstack([booster.outputs for booster in boosters])
            loss = task.loss(outputs, weights)
            if may_deepen and rounds >= settled and loss < best_loss * (1 - STEEP_GAIN):
                may_deepen = False
                for booster in boosters:
                    booster.depth = DEEP
            if loss < best_loss * (1 - LEAST_RELATIVE_GAIN) - LEAST_GAIN:
                best_loss, best_rounds, best_outputs[held] = loss, rounds, outputs
            report(rounds / most_rounds)
    return round(best_rounds * (PATIENCE if len(boosters) > 1 else 1)), best_outputs


def grow_trees(
    rows: Rows, level_counts: Indices, feature_ids: Indices, seed: int, threads: int, report: Report
) -> Trees | None:
    """None for a table that is too short for trees, or that gives them nothing to learn."""
    if len(rows) < FEWEST_TREE_ROWS or not len(feature_ids) or np.ptp(rows.task.targets) == 0:
        return None
    folds, threads = deal_folds(rows, seed), _runtime.usable_threads(threads)
    if not (count := folds.max() - NEVER):
        return None
    binnings = find_binnings(rows, feature_ids, level_counts)
    binned = np.empty((len(rows), len(binnings)), np.float32)
    for column, binning in enumerate(binnings):
        binned[:, column] = binning.apply(rows.features)
    parameters, most_rounds = _plan(rows, len(binnings))
    parameters["force_col_wise" if count == 1 else "force_row_wise"] = True
    base = rows.task.constant(rows.weights)

    def grow(shape: dict[str, int], first_seed: int, threads: int) -> tuple[Trees, int]:
        """Also the depth that they came to."""
        # Threads split a lone model by columns, which gives the same trees on any number of them.
        shared = parameters | shape | {"num_threads": threads if count == 1 else 1}
        own = [shared | {"seed": (first_seed + k) % 2**31} for k in range(count)]
        boosters = [Booster(rows, binned, folds == k, base, own[k]) for k in range(count)]
        try:
            rounds, held_out = _boost(boosters, rows, most_rounds, min(threads, count), report)
        except StallError:
            return grow(shape, first_seed, 1)
        models = [booster.model.model_to_string(rounds) for booster in boosters]
        forest = to_forest(models, binnings, base, rows.task.trees_a_round)
        gains = np.sum([each.model.feature_importance("gain", rounds) for each in boosters], axis=0)
        by_feature = np.bincount([b.source[0] for b in binnings], gains, len(level_counts))
        return Trees(forest, folds, held_out, by_feature.astype(float)), boosters[0].depth

    trees, depth = grow({}, seed, threads)
    work = len(rows) * rows.task.trees_a_round
    suits_size = len(rows) >= SECOND_SET_ROWS and work <= SECOND_SET_WORK
    if isinstance(rows.task, Classification) and suits_size and depth < DEEP:
        second, _ = grow(SECOND_SET, seed + count, threads)
        trees = trees.averaged_with(second.arrays, second.held_out, rows)
    return trees
