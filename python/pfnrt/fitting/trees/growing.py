"""Grows boosted trees, one model a fold, until the held-out rows stop gaining."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize_scalar

from pfnrt import _runtime
from pfnrt.fitting import settings
from pfnrt.fitting.binning import find_binnings
from pfnrt.fitting.boosting import Booster, StallError
from pfnrt.fitting.folds import NEVER, deal_folds
from pfnrt.fitting.forest import Forest, to_forest
from pfnrt.fitting.pairs import find_pairs
from pfnrt.fitting.rows import Rows
from pfnrt.fitting.tasks import Classification, Floats, Indices

Report = Callable[[float], None]  # is told what share of the work is done


@dataclass(frozen=True)
class Trees:
    arrays: Forest  # the mean of the folds' models
    folds: Indices  # each row's
    held_out: Floats  # rows × outputs, each by the model that did not see it; else NaN
    gains: Floats  # what the splits on each slot gained

    @cached_property
    def forest(self) -> _runtime.Part:
        return self.arrays.native()

    def averaged_with(self, other: Forest, held_out: Floats, rows: Rows) -> Self:
        """The `other`, with its own held-out outputs, gets the share that those rows give it."""
        is_held = self.folds != NEVER
        task, weights = rows.task[is_held], rows.weights[is_held]
        own, change = self.held_out[is_held], (held_out - self.held_out)[is_held]

        def loss(share: float) -> float:
            surprise = (share - settings.USUAL_ADDED_SHARE) / settings.ADDED_SHARE_SPREAD
            return float(weights.sum() * task.loss(own + share * change, weights) + surprise**2 / 2)

        share = float(minimize_scalar(loss, bounds=(0, 1)).x)
        if share < settings.LEAST_SHARE:
            return self
        mean = self.held_out + share * (held_out - self.held_out)
        return replace(self, arrays=self.arrays.mixed_with(other, share), held_out=mean)


def _plan(rows: Rows, columns: int) -> tuple[dict[str, Any], int]:
    """LightGBM's parameters, and the most rounds."""
    size = next(size for size in settings.TREE_SIZES if len(rows) < size.below_rows)
    bins = settings.BINS_A_ROOT * np.sqrt(len(rows)) / columns
    drawn = np.clip(settings.COLUMNS_A_NODE / columns, *settings.COLUMN_SHARES)
    parameters = {
        "max_depth": size.depth,
        "num_leaves": size.leaves,
        "learning_rate": size.rate,
        "max_bin": int(np.clip(bins, *settings.BINS_A_COLUMN)),
        "bagging_fraction": size.row_share,
        "feature_fraction_bynode": float(drawn),
    }
    rounds = size.rounds // max(rows.task.trees_a_round // settings.TREES_A_FULL_ROUND, 1)
    return parameters | rows.task.objective(), max(rounds, settings.FEWEST_ROUNDS)


def _boost(
    boosters: list[Booster], rows: Rows, most_rounds: int, threads: int, report: Report
) -> tuple[int, Floats]:
    """The rounds to keep, and the held-out outputs at the best of them."""
    held = np.concatenate([np.flatnonzero(booster.held) for booster in boosters])
    task, weights = rows.task[held], rows.weights[held]
    best_loss, best_rounds, rounds = np.inf, 0, 0
    best_outputs = np.full((len(rows), boosters[0].outputs.shape[1]), np.nan)
    may_deepen = len(rows) >= settings.TREE_SIZES[0].below_rows
    settled = min(settings.SETTLING_ROUNDS, most_rounds * settings.SETTLING_SHARE)
    with ThreadPoolExecutor(threads) as pool:
        for_each: Any = pool.map if threads > 1 else map
        while rounds < min(most_rounds, settings.PATIENCE * best_rounds + settings.STRIDE + 1):
            list(for_each(lambda booster: booster.advance(settings.STRIDE), boosters))
            rounds += settings.STRIDE
            outputs = np.vstack([booster.outputs for booster in boosters])
            loss = task.loss(outputs, weights)
            if may_deepen and rounds >= settled and loss < best_loss * (1 - settings.STEEP_GAIN):
                may_deepen = False
                for booster in boosters:
                    booster.depth = settings.DEEP
            if loss < best_loss * (1 - settings.LEAST_RELATIVE_GAIN) - settings.LEAST_GAIN:
                best_loss, best_rounds, best_outputs[held] = loss, rounds, outputs
            report(rounds / most_rounds)
    return round(best_rounds * (settings.PATIENCE if len(boosters) > 1 else 1)), best_outputs


def grow_trees(
    rows: Rows, level_counts: Indices, slots: Indices, seed: int, threads: int, report: Report
) -> Trees | None:
    """None for a table that is too short for trees, or that gives them nothing to learn."""
    if len(rows) < settings.FEWEST_TREE_ROWS or not len(slots) or np.ptp(rows.task.targets) == 0:
        return None
    folds, threads = deal_folds(rows, seed), _runtime.usable_threads(threads)
    if not (count := folds.max() - NEVER):
        return None
    binnings = find_binnings(rows, slots, level_counts)
    binned = np.empty((len(rows), len(binnings)), np.float32)
    for column, binning in enumerate(binnings):
        binned[:, column] = binning.apply(rows.features)
    classifies = isinstance(rows.task, Classification)
    if classifies and (pairs := find_pairs(rows, slots, level_counts, binned, seed)):
        binnings += [binning for binning, _ in pairs]
        binned = np.column_stack([binned, *(held_out_bins for _, held_out_bins in pairs)])
    parameters, most_rounds = _plan(rows, len(binnings))
    parameters["force_col_wise" if count == 1 else "force_row_wise"] = True
    base = rows.task.constant(rows.weights)

    def boosters_on(each: int, shape: dict[str, int], first_seed: int) -> list[Booster]:
        """Threads share a model by columns, which gives the same trees on any number of them."""
        own = [
            shape | {"seed": (first_seed + k) % 2**31, "num_threads": each} for k in range(count)
        ]
        return [Booster(rows, binned, folds == k, base, parameters | own[k]) for k in range(count)]

    def grow(shape: dict[str, int], first_seed: int) -> tuple[Trees, int]:
        """Also the depth that they came to."""
        try:
            boosters = boosters_on(threads if count == 1 else 1, shape, first_seed)
            rounds, held_out = _boost(boosters, rows, most_rounds, min(threads, count), report)
        except StallError:
            boosters = boosters_on(1, shape, first_seed)
            rounds, held_out = _boost(boosters, rows, most_rounds, 1, report)
        models = [booster.model.model_to_string(rounds) for booster in boosters]
        forest = to_forest(models, binnings, base, rows.task.trees_a_round)
        gains = np.sum([each.model.feature_importance("gain", rounds) for each in boosters], axis=0)
        by_slot = np.zeros(len(level_counts))
        for binning, gain in zip(binnings, gains, strict=True):
            by_slot[[slot for slot, _ in binning.sources]] += gain / len(binning.sources)
        return Trees(forest, folds, held_out, by_slot), boosters[0].depth

    trees, depth = grow({}, seed)
    work = len(rows) * rows.task.trees_a_round
    suits_size = len(rows) >= settings.FEWEST_JUDGED_ROWS and work <= settings.SECOND_SET_WORK
    if classifies and suits_size and depth < settings.DEEP:
        second, _ = grow(settings.SECOND_SET, seed + count)
        trees = trees.averaged_with(second.arrays, second.held_out, rows)
    return trees
