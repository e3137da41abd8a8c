"""The steps before any model is fitted, for classes and for numbers alike."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt import _runtime
from pfnrt.estimators.training import Training
from pfnrt.fitting import trees
from pfnrt.fitting.derived import add_derived, fingerprints, is_order, read_words
from pfnrt.fitting.folds import deal_folds
from pfnrt.fitting.rows import Floats, Indices, Rows, distinct_rows, redundancy
from pfnrt.fitting.screening import choose_slots
from pfnrt.tables.schema import Derivation, Schema

FEWEST_ROWS = 60  # for trees to be tried
LIGHTEST, HEAVIEST = 1e-3, 50  # of a row, against the mean: kernel ridge works in float32
NETWORK_SLOTS, TREE_SLOTS = 512, 2000
MOST_INDICATORS = 64  # a category of more levels reaches the network by its scores alone
COMMON_NEW_LEVELS = 0.02


@dataclass(frozen=True)
class Prepared:
    training: Training  # with the derived slots, as a prediction sees them
    rows: Rows  # distinct, with held-out derived slots; every class has the same mean weight
    class_weights: Floats  # what was taken out of each class's weights to make it so
    folds: Indices
    tree_slots: Indices
    network_slots: Indices

    @property
    def levels(self) -> Indices:
        return self.training.schema.levels

    @property
    def repeated_share(self) -> float:
        """The share of the table's rows that have a copy, or another row in their group."""
        alone = (np.bincount(self.rows.groups) == 1)[self.rows.groups] & ~self.rows.copied
        return float(1 - alone.sum() / max(len(self.training.targets), len(self.rows)))

    def grow_trees(self, classes: int, report: Callable[[float], None]) -> trees.Grown | None:
        """None for a table that is too short for trees, or that has no slot or fold for them."""
        if len(self.rows) < FEWEST_ROWS or not len(self.tree_slots) or self.folds.max() < 0:
            return None
        seed, threads = self.training.options.seed, _runtime.usable_threads(self.training.threads)
        return trees.grow(
            self.rows, self.levels, self.folds, classes, seed, threads, self.tree_slots, report
        )

    def reliance(self, gains: Floats | None) -> list[float]:
        """For `Mix`: each column's share of the slots' `gains`, unless training showed it gaps.

        Without gains, the slots count alike.
        """
        schema, features = self.training.schema, self.rows.features
        if gains is None or not gains.any():
            gains = np.isin(np.arange(schema.width), self.network_slots).astype(float)
        # Squared, since trees gain a little from every column of noise.
        shares = np.bincount(schema.owners, gains, schema.width).astype(float) ** 2
        shares /= max(shares.sum(), 1e-30)
        for j in np.flatnonzero(shares):
            if np.isnan(features[:, j]).any():
                shares[j] = 0
            elif self.levels[j]:  # levels seen once tell how often a new one will come
                lone = (np.bincount(features[:, j].astype(int)) == 1).sum()
                shares[j] *= lone <= COMMON_NEW_LEVELS * len(features)
        return list(shares)


def _even_weights(rows: Rows, classes: int) -> tuple[Rows, Floats]:
    """Weights that add up to the number of independent rows, with no class heavier than another."""
    labels = rows.targets if classes else np.zeros(len(rows), int)
    means = np.bincount(labels, rows.weights) / np.bincount(labels)
    weights = np.clip(rows.weights / means[labels], LIGHTEST, HEAVIEST)
    weights *= (np.bincount(labels) / np.bincount(labels, weights))[labels]
    return replace(rows, weights=weights / redundancy(rows, classes)), means


def _varying_slots(training: Training, features: Floats) -> Indices:
    varies = np.fmin.reduce(features, axis=0) < np.fmax.reduce(features, axis=0)
    return np.flatnonzero(varies & np.isin(training.schema.owners, training.schema.used))


def _suits_network(schema: Schema) -> NDArray[np.bool_]:
    """A category comes as indicators or as scores. Side by side, they would give targets away."""
    has_indicators = schema.levels[: len(schema.columns)] <= MOST_INDICATORS
    derived = [
        slot.kind != Derivation.LEVEL_SCORE or is_order(slot) or not has_indicators[slot.column]
        for slot in schema.derived
    ]
    return np.array([*has_indicators, *derived])


def prepare(training: Training, targets: NDArray[Any], classes: int) -> Prepared:
    """`classes` is 0 for a regression, whose `targets` are standardised floats."""
    seed, texts = training.options.seed, read_words(training)
    groups = training.groups if training.groups is not None and training.groups.any() else None
    rows = distinct_rows(
        training.features,
        targets,
        training.weights,
        groups,
        training.schema.levels,
        fingerprints(texts),
    )
    rows, class_weights = _even_weights(rows, classes)
    training, rows = add_derived(training, rows, texts, classes, seed)
    slots, levels = _varying_slots(training, rows.features), training.schema.levels
    tree_slots = slots
    if len(slots) > NETWORK_SLOTS // 4:
        tree_slots = choose_slots(rows, slots, levels, classes, TREE_SLOTS)
    plain = slots[_suits_network(training.schema)[slots]]
    network_slots = choose_slots(rows, plain, levels, classes, NETWORK_SLOTS)
    folds = deal_folds(rows, classes, seed)
    return Prepared(training, rows, class_weights, folds, tree_slots, network_slots)
