"""Joins a regression's parts: the network's recipe reads the trees' predictions."""

import numpy as np

from pfnrt.fitting.network import Network
from pfnrt.fitting.parts import Parts
from pfnrt.fitting.rows import Rows
from pfnrt.fitting.rows.folds import NEVER
from pfnrt.fitting.tasks import Regression
from pfnrt.fitting.trees.growing import Trees


def stacked(network: Network, rows: Rows, trees: Trees | None) -> Parts:
    """Of a very long table only some rows are held out of the trees, and the recipe takes those."""
    assert isinstance(rows.task, Regression)
    marginal, context = rows.task.marginal_scores(rows.weights), None
    if trees:
        is_held = trees.folds != NEVER
        context = network.fit(rows.take(is_held), out_of_fold=trees.held_out[is_held, 0])
    elif rows.task.native.scale > 0:
        context = network.fit(rows)
    if context is None:
        return Parts(None, None, 1, 0, marginal, marginal, {"network": 0.0, "trees": 0.0})
    forest, weight = (trees.forest, round(context.tree_weight, 2)) if trees else (None, 0.0)
    weights = {"network": round(1 - weight, 2), "trees": weight}
    return Parts(context, forest, 1, 0, np.zeros_like(marginal), marginal, weights)
