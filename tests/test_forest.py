"""The forest's kernel, and what a classifier's forest holds beside boosted trees."""

import numpy as np
import pytest
from scipy.special import softmax

from pfnrt import TabPFNClassifier, _runtime
from pfnrt.fitting.blending import Blend, network_gain
from pfnrt.fitting.trees.forest import Forest, table_forest
from pfnrt.tables.schema import Column, Kind, Schema
from tests.support.tables import assert_same, rows_of


def scores_of(forest, X):
    classes = len(forest.base)
    schema = Schema([Column(str(j), Kind.NUMBER) for j in range(X.shape[1])]).native
    task = _runtime.Task.classification([str(c) for c in range(classes)])
    fit = _runtime.Fit(
        schema, task, None, forest.native(), _runtime.Mix(0, 1, [0] * classes), [], ""
    )
    return _runtime.Predictor(fit, None, 1).scores(X)


def random_forest(rng, leaf_counts):
    """Of three slots, and a pair of the first and last."""
    cuts = [(slot, np.sort(rng.normal(size=size))) for slot, size in enumerate([253, 0, 9])]
    sources = [[cuts[0]], [cuts[0]], [cuts[1]], [cuts[2]], [cuts[0], cuts[2]]]
    cells = [np.prod([len(between) + 1 for _, between in each]) for each in sources]
    inputs = [
        (each, rng.integers(256, size=size, dtype=np.uint8), int(rng.integers(256)))
        for each, size in zip(sources, cells, strict=True)
    ]
    lefts = []
    for count in leaf_counts:
        tree = [0]
        for _ in range(count - 1):
            tree[rng.choice(np.flatnonzero(np.array(tree) == 0))] = len(tree)
            tree += [0, 0]
        lefts += tree
    nodes = np.array([rng.integers(5, size=len(lefts)), lefts, rng.integers(256, size=len(lefts))])
    sizes, outputs = 2 * np.array(leaf_counts) - 1, rng.integers(3, size=len(leaf_counts))
    return Forest(
        inputs, rng.normal(size=3), sizes, outputs, nodes, rng.normal(size=sum(leaf_counts))
    )


def walked(forest, row):
    """As docs/maintainers/formats.md says."""
    of_input = []
    for sources, bins, gap in forest.inputs:
        places = [np.count_nonzero(cuts < row[slot]) for slot, cuts in sources]
        byte = bins.reshape([len(cuts) + 1 for _, cuts in sources])[tuple(places)]
        of_input.append(gap if any(np.isnan(row[slot]) for slot, _ in sources) else byte)
    (inputs, lefts, cuts), scores = forest.nodes, forest.base.copy()
    leaf_numbers, roots = np.cumsum(lefts == 0) - 1, forest.tree_sizes.cumsum() - forest.tree_sizes
    for root, output in zip(roots, forest.tree_outputs, strict=True):
        node = root
        while lefts[node]:
            node = root + lefts[node] + (of_input[inputs[node]] > cuts[node])
        scores[output] += forest.leaves[leaf_numbers[node]]
    return scores


@pytest.mark.parametrize("most_leaves", [256, 257])  # the second is too many for the kernel
@pytest.mark.parametrize("isa", _runtime.instruction_sets())
def test_every_batch_reaches_the_leaves_that_a_walk_does(isa, most_leaves, monkeypatch):
    monkeypatch.setenv("PFNRT_ISA", isa)
    rng = np.random.default_rng(most_leaves)
    forest = random_forest(rng, [1, 2, 31, 32, 33, 64, 65, most_leaves, 5, 1, 9])
    X = np.where(rng.random((200, 3)) < 0.1, np.nan, rng.normal(size=(200, 3)))
    X[:3, 0] = np.inf, -np.inf, forest.inputs[0][0][0][1][7]
    whole = scores_of(forest, X)
    assert_same(whole, np.array([walked(forest, row) for row in X]))
    for rows in (1, 9, 17, 33, 65, 129, 192):
        assert_same(scores_of(forest, X[:rows]), whole[:rows], 0)


def test_tables_become_trees_that_add_them_up():
    rng = np.random.default_rng(0)
    sources = [(1, np.arange(6) + 0.5), (0, np.empty(0))]
    tables = [rng.normal(size=(8, 2)), rng.normal(size=(2, 2))]
    X = np.column_stack([[np.nan, 3] * 4, [np.nan, *range(7)]])
    expected = np.array([1, 2]) + tables[0] + np.tile(tables[1], (4, 1))
    summed, other = table_forest(sources, tables, np.array([1.0, 2])), random_forest(rng, [4])
    assert_same(scores_of(summed, X), expected)
    three = table_forest(sources, tables, np.array([5.0, 1, 2]))
    X = np.column_stack([X, X[:, 1]])
    mixed = 0.75 * scores_of(other, X) + 0.25 * np.column_stack([np.full(8, 5), expected])
    assert_same(scores_of(other.mixed_with(three, 0.25), X), mixed)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_additive_model_smooths_the_trees_steps(classes, monkeypatch):
    monkeypatch.setattr("pfnrt.fitting.blending.NETWORK_PRICE", 1)  # which no gain can pay
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 10))
    logits = X @ rng.normal(0, 0.5, (10, classes))
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    truth = softmax(logits[1000:], axis=1)

    def error():
        fitted = TabPFNClassifier().fit(X[:1000], y[:1000])
        return np.abs(fitted.predict_proba(X[1000:]) - truth).mean()

    smoothed = error()
    monkeypatch.setattr("pfnrt.fitting.trees.additive.ADDITIVE_WORK", 0)
    assert smoothed < 0.8 * error()


def test_a_network_that_gains_nothing_is_not_stored():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 6))
    y = rng.random(1500) < np.where(np.floor(2 * X[:, 0]) % 2, 0.9, 0.1)
    fitted = TabPFNClassifier().fit(X, y)
    assert fitted.predictor_.stored.context is None
    assert fitted.shares_ == {"network": 0, "trees": 1}


def test_a_network_that_gains_clearly_is_kept():
    X = np.random.default_rng(0).normal(size=(1000, 6))
    y = X[:, :3].sum(axis=1) * X[:, 3:].sum(axis=1) > 0
    assert TabPFNClassifier().fit(X, y).shares_["network"] > 0.5


def test_rows_of_one_group_are_less_evidence_of_a_gain():
    rng = np.random.default_rng(0)
    network, trees = np.repeat(rng.normal(size=(2, 200, 2)), 4, axis=1)
    held = rows_of(np.arange(800.0)[:, None], np.repeat(rng.integers(2, size=200), 4))
    logits = network[held.source], trees[held.source], np.zeros(2)
    gain, error = network_gain(Blend(0.5), *logits, held)
    grouped = type(held)(held.features, held.task, held.weights, held.source // 4, held.source)
    assert network_gain(Blend(0.5), *logits, grouped) == pytest.approx((gain, 2 * error))
