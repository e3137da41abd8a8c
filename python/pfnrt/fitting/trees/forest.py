"""The runtime's Forest as arrays, made from LightGBM's trees or from tables of scores."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt import _runtime
from pfnrt.fitting.trees.binning import LAST_BIN, Binning, CutFeature
from pfnrt.support.statistics import Floats, Indices

MISSING_LEFT, MISSING_RIGHT, BYTES = 0, LAST_BIN + 1, 256
# Bits of a split's decision type. Without the second, a missing value is 0, and goes left.
DEFAULT_LEFT, KNOWS_MISSING = 2, 8


@dataclass(frozen=True)
class Forest:
    """As in runtime/src/parts/forest/forest.h."""

    inputs: list[tuple[list[CutFeature], NDArray[np.uint8], int]]  # sources, bins, NaN's byte
    base: Floats
    tree_sizes: Indices
    tree_outputs: Indices
    nodes: Indices  # 3 × nodes: inputs, left children and cuts
    leaves: Floats

    def native(self) -> _runtime.Part:
        inputs, lefts, cuts = self.nodes
        trees = self.tree_sizes, self.tree_outputs
        return _runtime.make_forest(
            self.inputs, self.base, *trees, inputs, lefts, cuts, self.leaves
        )

    def mixed_with(self, other: "Forest", weight: float) -> "Forest":
        """Whose outputs are the weighted mean, with this `weight` for the other."""
        other_nodes = other.nodes + np.array([[len(self.inputs)], [0], [0]])
        return Forest(
            self.inputs + other.inputs,
            (1 - weight) * self.base + weight * other.base,
            np.append(self.tree_sizes, other.tree_sizes),
            np.append(self.tree_outputs, other.tree_outputs),
            np.hstack([self.nodes, other_nodes]),
            np.append((1 - weight) * self.leaves, weight * other.leaves),
        )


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
) -> Forest:
    """The mean of the models, given as text, added to `base`. Their trees give its last outputs."""
    text = "".join(models)
    leaf_counts, columns = _field(text, "num_leaves"), _field(text, "split_feature")
    splits, leaves, lefts = _lay_out(text, leaf_counts)
    goes_right = _field(text, "decision_type") & (KNOWS_MISSING | DEFAULT_LEFT) == KNOWS_MISSING
    typical = np.array([binning.typical or -1 for binning in binnings])[columns]
    missing = np.where(typical < 0, np.where(goes_right, MISSING_RIGHT, MISSING_LEFT), typical)
    # A forest input is a column and its byte for NaN. The first serves trees of one leaf.
    keys, inputs = np.unique(np.append(columns * BYTES + missing, 0), return_inverse=True)
    used = [(binnings[key // BYTES], key % BYTES) for key in keys]
    cuts = np.clip(_field(text, "threshold", float), 0, LAST_BIN).astype(np.int64)
    nodes = np.zeros((3, len(splits) + len(leaves)), np.int64)
    nodes[:, splits] = inputs[:-1], lefts, cuts
    return Forest(
        inputs=[([binning.source], binning.bins, byte) for binning, byte in used],
        base=base,
        tree_sizes=2 * leaf_counts - 1,
        tree_outputs=np.arange(len(leaf_counts)) % trees_a_round + len(base) - trees_a_round,
        nodes=nodes,
        leaves=_field(text, "leaf_value", float)[leaves.argsort()] / len(models),
    )


def _search_tree(size: int) -> tuple[Indices, Indices]:
    """A balanced tree with a leaf for each byte below `size`: its left children and its cuts.

    A leaf's cut is its byte.
    """
    spans, lefts, cuts = [(0, size - 1)], [], []
    for first, last in spans:  # which grow meanwhile
        cuts.append((first + last) // 2)
        lefts.append(len(spans) if first < last else 0)
        if first < last:
            spans += [(first, cuts[-1]), (cuts[-1] + 1, last)]
    return np.array(lefts), np.array(cuts)


def table_forest(sources: list[CutFeature], tables: list[Floats], base: Floats) -> Forest:
    """The sum of a table for each feature: (missing, and then its places) × the last outputs."""
    inputs, outputs, nodes, leaves = [], [], [], []
    for place, (source, table) in enumerate(zip(sources, tables, strict=True)):
        inputs.append(([source], np.arange(1, len(table), dtype=np.uint8), MISSING_LEFT))
        lefts, cuts = _search_tree(len(table))
        for output, scores in enumerate(table.T, len(base) - table.shape[1]):
            outputs.append(output)
            nodes.append(np.stack([np.full(len(lefts), place), lefts, cuts]))
            leaves.append(scores[cuts[lefts == 0]])
    sizes = np.array([tree.shape[1] for tree in nodes])
    return Forest(inputs, base, sizes, np.array(outputs), np.hstack(nodes), np.concatenate(leaves))
