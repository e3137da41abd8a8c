"""Grows boosted trees, one model a fold, until the held-out rows stop gaining."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt import _runtime
from pfnrt.fitting import settings
from pfnrt.fitting.binning import Binning, find_binnings
from pfnrt.fitting.folds import NEVER, deal_folds
from pfnrt.fitting.forest import to_forest
from pfnrt.fitting.rows import Rows
from pfnrt.fitting.tasks import Floats, Indices


@dataclass(frozen=True)
class Trees:
    forest: Any  # a Part: the mean of the folds' models
    folds: Indices  # each row's
    held_out: Floats  # rows × outputs, each by the model that did not see it; else NaN
    gains: Floats  # each slot's share of what the splits gained


def _parameters(rows: int, columns: int, classes: int) -> tuple[dict[str, Any], int]:
    """XGBoost's parameters, and the most rounds. A short table's trees must be quick."""
    is_short, is_huge = rows < settings.SHORT_ROWS, rows >= settings.HUGE_ROWS
    parameters = {
        "objective": "reg:squarederror",
        "base_score": 0.0,
        "eta": 0.2 if is_huge else 0.1,
        "max_depth": 4 if is_short else 7 if is_huge else 5,
        "max_bin": int(np.clip(1024 // columns, 16, 256)) if is_short else 256,
        "subsample": 0.65 if is_short else 0.8,
        "colsample_bynode": float(np.clip(4.5 / columns, 0.3, 0.6)),
        "min_child_weight": 4.0,
        "reg_lambda": 10.0,
        "seed_per_iteration": True,  # or a fold's draws depend on which thread it shares
    }
    if classes == 2:
        parameters |= {"objective": "binary:logistic", "base_score": 0.5}
        parameters |= {"min_child_weight": 0.3, "reg_lambda": 2.0}
    if classes > 2:
        parameters |= {"objective": "multi:softprob", "num_class": classes, "eta": 0.3}
        parameters |= {"min_child_weight": 1 / classes, "reg_lambda": 2.0, "max_delta_step": 3.0}
    rounds = 100 if is_short else 150 if is_huge else 300
    return parameters, max(rounds // max(classes // 3, 1), 3 * settings.STRIDE)


class _Fold:
    """A booster of the rows outside one fold."""

    def __init__(
        self, rows: Rows, binned: Any, held: Any, base: Floats, parameters: dict[str, Any]
    ) -> None:
        import xgboost

        def matrix(kind: Any, chosen: NDArray[np.bool_], **options: int) -> Any:
            start = np.tile(np.float32(base[1:] if len(base) == 2 else base), (chosen.sum(), 1))
            weights = rows.weights[chosen] / rows.weights.mean()
            return kind(
                binned[chosen],
                rows.task.targets[chosen],
                weight=weights,
                base_margin=start,
                nthread=parameters["nthread"],
                **options,
            )

        self.held = held
        self.training = matrix(xgboost.QuantileDMatrix, ~held, max_bin=parameters["max_bin"])
        self.validation = matrix(xgboost.DMatrix, held)
        self.booster = xgboost.Booster(parameters, [self.training, self.validation])

    def advance(self, first_round: int) -> NDArray[np.float32]:
        """Adds a stride of rounds, and returns the held-out rows' outputs."""
        for number in range(first_round, first_round + settings.STRIDE):
            self.booster.update(self.training, number)
        margins = self.booster.predict(self.validation, output_margin=True)
        return margins.reshape(len(margins), -1)


def _slot_gains(models: list[Any], binnings: list[Binning], width: int) -> Floats:
    gains = np.zeros(width)
    for model in models:
        for name, gain in model.get_score(importance_type="total_gain").items():
            gains[binnings[int(name.removeprefix("f"))].slot] += gain
    return gains / max(gains.sum(), 1e-30)


def grow_trees(
    rows: Rows,
    level_counts: Indices,
    slots: Indices,
    seed: int,
    threads: int,
    report: Callable[[float], None],
) -> Trees | None:
    """None for a table that is too short for trees, or that has no slot or fold for them.

    `report` is told what share of the work is done.
    """
    folds, threads = deal_folds(rows, seed), _runtime.usable_threads(threads)
    if len(rows) < settings.FEWEST_TREE_ROWS or not len(slots) or folds.max() == NEVER:
        return None
    if np.ptp(rows.task.targets) == 0:
        return None
    classes = len(rows.task.native.classes)
    width = rows.features.shape[1]
    binnings = find_binnings(rows, slots, level_counts)
    binned = np.empty((len(rows), len(binnings)), np.float32)
    for column, binning in enumerate(binnings):
        binned[:, column] = binning.apply(rows.features)
    parameters, most_rounds = _parameters(*binned.shape, classes)
    count, base = folds.max() + 1, rows.task.constant(rows.weights)
    parameters["nthread"] = threads if count == 1 else 1
    fitting = [
        _Fold(rows, binned, folds == fold, base, parameters | {"seed": seed + fold})
        for fold in range(count)
    ]

    scored = folds != NEVER
    outputs = np.full((len(rows), len(base)), np.nan)
    outputs[scored] = base
    best_loss, best_rounds, best_outputs, rounds = np.inf, 0, outputs, 0
    with ThreadPoolExecutor(min(threads, count)) as pool:
        for_each: Any = pool.map if min(threads, count) > 1 else map
        while rounds < min(most_rounds, 1.2 * best_rounds + settings.STRIDE + 1):
            found = for_each(_Fold.advance, fitting, [rounds] * count)
            for fold, margins in zip(fitting, found, strict=True):
                outputs[fold.held, -margins.shape[1] :] = margins
            rounds += settings.STRIDE
            loss = rows.task[scored].loss(outputs[scored], rows.weights[scored])
            is_steep = loss < best_loss * (1 - settings.STEEP_GAIN)
            if (
                is_steep
                and rounds >= min(settings.SETTLING_ROUNDS, most_rounds / 4)
                and len(rows) >= settings.SHORT_ROWS
            ):
                for fold in fitting:
                    fold.booster.set_param({"max_depth": settings.DEEP})
            if loss < best_loss * 0.9998 - 1e-4:
                best_loss, best_rounds, best_outputs = loss, rounds, outputs.copy()
            report(rounds / most_rounds)
    # A mean of models overfits later than one of them does.
    kept_rounds = min(rounds, round(best_rounds * (1.2 if count > 1 else 1)))
    models = [fold.booster[:kept_rounds] for fold in fitting]
    forest = to_forest(models, binnings, base)
    return Trees(forest, folds, best_outputs, _slot_gains(models, binnings, width))
