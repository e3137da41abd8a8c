"""Converts LightGBM's trees into the runtime's Forest."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt import _runtime
from pfnrt.fitting.binning import LAST_BIN, Binning
from pfnrt.fitting.tasks import Floats, Indices

GAP_LEFT, GAP_RIGHT, BYTES = 0, LAST_BIN + 1, 256
DEFAULT_LEFT, KNOWS_GAPS = 2, 8  # bits of a split's decision type. Else a gap is 0, and goes left


def _field(text: str, name: str, kind: Any = np.int64) -> NDArray[Any]:
    """Of all trees, one after another."""
    return np.array(" ".join(re.findall(f"\n{name}=(.*)", text)).split(), kind)


def _lay_out(text: str, leaf_counts: Indices) -> tuple[Indices, Indices, Indices]:
    """The places of the splits and the leaves among all nodes; and of each split's left child.

    The last count from the tree's root. Split i of a tree has its children at 2i + 1 and 2i + 2.
    """
    split_counts = leaf_counts - 1
    first_leaves, first_splits = (n.cumsum() - n for n in (leaf_counts, split_counts))
    roots = first_leaves + first_splits
    tree = np.repeat(np.arange(len(roots)), split_counts)
    lefts = 2 * (np.arange(len(tree)) - first_splits[tree]) + 1
    splits, leaves = roots[tree], np.repeat(roots, leaf_counts)
    for side, name in enumerate(("left_child", "right_child")):
        child, places = _field(text, name), roots[tree] + lefts + side
        is_leaf = child < 0  # then it is the complement of the leaf's number
        splits[(first_splits[tree] + child)[~is_leaf]] = places[~is_leaf]
        leaves[(first_leaves[tree] + ~child)[is_leaf]] = places[is_leaf]
    return splits, leaves, lefts


def to_forest(
    models: list[str], binnings: list[Binning], base: Floats, trees_a_round: int
) -> _runtime.Part:
    """The mean of the models, given as text, added to `base`. Their trees give its last outputs."""
    text = "".join(models)
    leaf_counts, columns = _field(text, "num_leaves"), _field(text, "split_feature")
    splits, leaves, lefts = _lay_out(text, leaf_counts)
    goes_right = _field(text, "decision_type") & (KNOWS_GAPS | DEFAULT_LEFT) == KNOWS_GAPS
    typical = np.array([binning.typical or -1 for binning in binnings])[columns]
    gaps = np.where(typical < 0, np.where(goes_right, GAP_RIGHT, GAP_LEFT), typical)
    # A forest input is a column and its gaps' byte. The first stands by for trees of one leaf.
    keys, inputs = np.unique(np.append(columns * BYTES + gaps, 0), return_inverse=True)
    used = [(binnings[key // BYTES], key % BYTES) for key in keys]
    cuts = np.clip(_field(text, "threshold", float), 0, LAST_BIN).astype(np.int64)
    nodes = np.zeros((3, len(splits) + len(leaves)), np.int64)
    nodes[:, splits] = inputs[:-1], lefts, cuts
    return _runtime.make_forest(
        inputs=[(binning.slot, binning.cuts, binning.bins, gap) for binning, gap in used],
        base=base,
        tree_sizes=2 * leaf_counts - 1,
        tree_outputs=np.arange(len(leaf_counts)) % trees_a_round + len(base) - trees_a_round,
        node_inputs=nodes[0],
        node_lefts=nodes[1],
        node_cuts=nodes[2],
        leaves=_field(text, "leaf_value", float)[leaves.argsort()] / len(models),
    )


def constant_forest(output: float) -> _runtime.Part:
    return _runtime.make_forest([], np.array([output]), *[np.empty(0)] * 6)
