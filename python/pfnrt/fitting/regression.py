"""Fits the default regressor: the trees' predictions are hints to the network's recipe."""

import numpy as np

from pfnrt import _runtime
from pfnrt.estimators.training import Training
from pfnrt.fitting import trees
from pfnrt.fitting.classification import LONG_CELLS
from pfnrt.fitting.folds import NEVER
from pfnrt.fitting.preparation import Prepared, prepare
from pfnrt.fitting.rows import Rows
from pfnrt.progress import progress_bar


def _marginal_scores(rows: Rows) -> list[float]:
    """The mean and quantiles of a model that knows no feature."""
    levels = _runtime.quantile_levels
    quantiles = np.quantile(rows.targets, levels, weights=rows.weights, method="inverted_cdf")
    return [float(np.average(rows.targets, weights=rows.weights)), *quantiles]


def _fit_context(prepared: Prepared, grown: trees.Grown | None) -> _runtime.Context | None:
    """Of a very long table only some rows are held out of the trees, and only they have hints."""
    training, rows, hints = prepared.training, prepared.rows, None
    if grown:
        hinted = prepared.folds != NEVER
        rows, hints = rows.take(hinted), grown.held_out[hinted, 0]
    slots = prepared.network_slots if len(prepared.network_slots) else prepared.tree_slots
    return _runtime.Context.fit(
        training.model,
        training.schema.native,
        rows.features,
        training.options,
        training.threads,
        targets=rows.targets,
        hints=hints,
        weights=rows.weights,
        groups=rows.groups,
        slots=slots,
    )


def fit_regression(training: Training, task: _runtime.Task) -> _runtime.Fit:
    """The training's targets are standardised."""
    with progress_bar() as bar:
        step = bar.add_task("Fitting", total=1, visible=training.features.size > LONG_CELLS)
        prepared = prepare(training, training.targets, 0)
        rows, grown, context = prepared.rows, None, None
        if task.scale > 0 and len(prepared.tree_slots):
            grown = prepared.grow_trees(
                0, lambda share: bar.update(step, completed=0.1 + 0.5 * share)
            )
            context = _fit_context(prepared, grown)
    marginal = _marginal_scores(rows)
    if context is None:
        return prepared.training.assemble(task, None, None, _runtime.Mix(1, 0, marginal))
    reliance = prepared.reliance(grown.gains if grown else None)
    mix = _runtime.Mix(1, 0, [0.0] * task.width, reliance, marginal)
    forest = grown.forest if grown else None
    return prepared.training.assemble(
        task, context, forest, mix, repeated_rows=prepared.repeated_share
    )
