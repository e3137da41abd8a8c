"""Joins a regression's parts: the trees' predictions are hints to the network's recipe."""

import numpy as np

from pfnrt import _runtime
from pfnrt.fitting import settings
from pfnrt.fitting.folds import NEVER
from pfnrt.fitting.forest import constant_forest
from pfnrt.fitting.network import Network
from pfnrt.fitting.parts import Parts
from pfnrt.fitting.rows import Rows
from pfnrt.fitting.tasks import Regression
from pfnrt.fitting.trees import Trees


def _tree_share(network: Network, context: _runtime.Context, rows: Rows) -> float:
    """How far the mean follows its hint. The recipe has weighed that by held-out rows."""
    features, step = rows.sample(settings.PROBED_ROWS).features, settings.PROBED_HINT
    low, high = (network.scores(context, features, constant_forest(hint)) for hint in (0, step))
    return round(float(np.clip((high - low)[:, 0].mean() / step, 0, 1)), 2)


def join_by_hints(network: Network, rows: Rows, trees: Trees | None) -> Parts:
    """Of a very long table only some rows are held out of the trees, and only they have hints."""
    assert isinstance(rows.task, Regression)
    marginal, context = rows.task.marginal_scores(rows.weights), None
    if trees:
        hinted = trees.folds != NEVER
        context = network.fit(rows.take(hinted), hints=trees.held_out[hinted, 0])
    elif rows.task.native.scale > 0:
        context = network.fit(rows)
    if context is None:
        return Parts(None, None, 1, 0, marginal, marginal, {"network": 0.0, "trees": 0.0})
    forest, share = (trees.forest, _tree_share(network, context, rows)) if trees else (None, 0.0)
    shares = {"network": round(1 - share, 2), "trees": share}
    return Parts(context, forest, 1, 0, np.zeros_like(marginal), marginal, shares)
