"""Which of a wide table's features say anything about the target, alone or in pairs."""

import numpy as np
from scipy.special import chdtrc

from pfnrt.fitting.features.derived import is_order
from pfnrt.fitting.rows import Rows
from pfnrt.support.statistics import Floats, Indices, mid_ranks
from pfnrt.tables.schema import Derivation, Schema

NETWORK_FEATURES, TREE_FEATURES, UNSCREENED_TREE_FEATURES = 512, 2000, 128
MOST_INDICATORS = 64  # a category of more levels reaches the network by its target encoding alone
NARROW = 32  # features: so few are all kept
WIDE = 100  # up to here, features are dropped only if most are plainly noise
FEWEST_KEPT = 8
FALSE_DISCOVERY_RATE = 0.5  # of the features kept, the fraction that may be noise
SPARSE = 0.05  # where so few features tell, each one of noise among them costs more
SCREENED_ROWS, PAIRED_FEATURES, PAIRED_OUTCOMES, SCREENED_PARTS = 10_000, 512, 4, 4
TREND_COST, PARTS_COST, PAIR_COST = 1.25, 5, 10  # each test's p-value is multiplied so


def _independence(codes: Indices, values: Floats) -> float:
    """The chance that the parts' mean `values`, which are standardised, differ so much by luck."""
    sizes = np.bincount(codes)
    sums = np.array([np.bincount(codes, column) for column in values.T])[:, sizes > 0]
    degrees = max(sums.shape[1] - 1, 1) * len(sums)
    return float(chdtrc(degrees, (sums**2 / sizes[sizes > 0]).sum()))


def _alone(column: Floats, is_category: bool, values: Floats) -> tuple[float, Floats]:
    """A feature's p-value, by a trend and by its quarters or levels; and its standardised ranks."""
    places, codes, counts = mid_ranks(column)
    ranks = (places - 0.5) / max(places.std(), 1e-12)
    if is_category or len(counts) <= 2:
        return _independence(codes, values), ranks
    trend = chdtrc(values.shape[1], np.square(ranks @ values).sum() / len(ranks))
    parts = np.where(np.isnan(column), 1, places) * SCREENED_PARTS
    by_parts = _independence(parts.astype(int), values)
    return min(TREND_COST * trend, PARTS_COST * by_parts, 1.0), ranks


def _in_pairs(ranks: Floats, values: Floats) -> Floats:
    """For each feature, the p-value of its best product with another, given how many were tried."""
    statistics = np.zeros((ranks.shape[1],) * 2)
    for column in values.T:
        terms = ranks * column[:, None]
        statistics += np.square(ranks.T @ terms) / np.maximum(ranks.T**2 @ terms**2, 1e-12)
    np.fill_diagonal(statistics, 0)
    return chdtrc(values.shape[1], statistics.max(axis=1)) * len(statistics)


def _discoveries(ascending: Floats, false_rate: float) -> int:
    """How many of the smallest p-values to keep, by Benjamini and Hochberg's rule."""
    passed = ascending <= false_rate * np.arange(1, len(ascending) + 1) / len(ascending)
    return max(int(np.flatnonzero(passed).max(initial=0)) + 1, FEWEST_KEPT)


def _choose(rows: Rows, feature_ids: Indices, level_counts: Indices, most: int) -> Indices:
    """At most `most` of `feature_ids`, in order."""
    if len(feature_ids) <= NARROW:
        return feature_ids
    sample = rows.sample(SCREENED_ROWS)
    values = sample.task.outcomes()
    values = (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-12)
    values /= np.sqrt(sample.redundancy())

    def test(feature: int) -> tuple[float, Floats]:
        return _alone(sample.features[:, feature], level_counts[feature] > 0, values)

    chances = np.array([test(feature)[0] for feature in feature_ids])
    paired = np.argsort(chances, kind="stable")[:PAIRED_FEATURES]
    ranks = np.column_stack([test(feature)[1] for feature in feature_ids[paired]])
    in_pairs = _in_pairs(ranks, values[:, :PAIRED_OUTCOMES])
    chances[paired] = np.minimum(chances[paired], PAIR_COST * in_pairs)

    order = np.argsort(chances, kind="stable")
    count = _discoveries(chances[order], FALSE_DISCOVERY_RATE)
    if len(feature_ids) > WIDE and count < SPARSE * len(feature_ids):
        count = _discoveries(chances[order], FALSE_DISCOVERY_RATE / 2)
    if len(feature_ids) <= WIDE and count > len(feature_ids) / 4:
        return feature_ids
    return np.sort(feature_ids[order[: min(count, most)]])


def _suits_network(schema: Schema) -> list[bool]:
    """A category comes as indicators or as scores. Side by side, they would give targets away."""
    has_indicators = schema.level_counts[: len(schema.columns)] <= MOST_INDICATORS
    derived = [
        feature.kind != Derivation.LEVEL_SCORE
        or is_order(feature)
        or not has_indicators[feature.column]
        for feature in schema.derived
    ]
    return [*has_indicators, *derived]


def screen(rows: Rows, schema: Schema) -> tuple[Indices, Indices]:
    """The network's features, and the trees'."""
    varies = np.fmin.reduce(rows.features, axis=0) < np.fmax.reduce(rows.features, axis=0)
    varies &= np.isin(schema.owners, schema.used)
    for_trees, for_network = np.flatnonzero(varies), np.flatnonzero(varies & _suits_network(schema))
    if len(for_trees) > UNSCREENED_TREE_FEATURES:
        for_trees = _choose(rows, for_trees, schema.level_counts, TREE_FEATURES)
    return _choose(rows, for_network, schema.level_counts, NETWORK_FEATURES), for_trees
