"""Converts XGBoost's trees into the runtime's Forest."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt import _runtime
from pfnrt.fitting.binning import LAST_BIN, Binning
from pfnrt.fitting.tasks import Floats

GAP_LEFT, GAP_RIGHT = 0, LAST_BIN + 1


def _joined(models: list[Any]) -> dict[str, NDArray[Any]]:
    """The nodes of all trees, one array a field, with each tree's size and output."""
    fields: dict[str, list[NDArray[Any]]] = {}
    for model in models:
        dumped = json.loads(model.save_raw("json"))["learner"]["gradient_booster"]["model"]
        trees = dumped["trees"]
        found = {
            name: np.concatenate([tree[name] for tree in trees])
            for name in ("left_children", "split_indices", "split_conditions", "default_left")
        }
        found["sizes"] = np.array([len(tree["left_children"]) for tree in trees])
        found["outputs"] = np.array(dumped["tree_info"])
        for name, values in found.items():
            fields.setdefault(name, []).append(values)
    return {name: np.concatenate(parts) for name, parts in fields.items()}


def to_forest(models: list[Any], binnings: list[Binning], base: Floats) -> _runtime.Part:
    """The mean of the boosters, added to `base`. One output of two classes is the second's."""
    trees = _joined(models)
    is_leaf = trees["left_children"] < 0
    columns = trees["split_indices"][~is_leaf]
    typical = np.array([binning.typical or -1 for binning in binnings])[columns]
    learnt = np.where(trees["default_left"][~is_leaf], GAP_LEFT, GAP_RIGHT)
    gaps = np.where(typical < 0, learnt, typical)
    # A forest input is a column and its gaps' byte. The first stands by for trees of one leaf.
    keys, inputs = np.unique(np.append(columns * 256 + gaps, 0), return_inverse=True)
    node_inputs = np.zeros(len(is_leaf), np.uint16)
    node_inputs[~is_leaf] = inputs[:-1]
    used = [(binnings[key // 256], key % 256) for key in keys]
    return _runtime.make_forest(
        inputs=[(binning.slot, binning.cuts, binning.bins, gap) for binning, gap in used],
        base=base,
        tree_sizes=trees["sizes"],
        tree_outputs=trees["outputs"] + (len(base) == 2),
        node_inputs=node_inputs,
        node_lefts=np.maximum(trees["left_children"], 0),
        node_cuts=np.clip(np.ceil(trees["split_conditions"]) - 1, 0, LAST_BIN),
        leaves=trees["split_conditions"][is_leaf] / len(models),
    )


def constant_forest(output: float) -> _runtime.Part:
    return _runtime.make_forest([], np.array([output]), *[np.empty(0)] * 6)
