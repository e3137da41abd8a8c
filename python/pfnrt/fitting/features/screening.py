"""Which of a wide table's slots say anything about the target, alone or in pairs."""

import numpy as np
from scipy.special import chdtrc

from pfnrt.fitting import settings
from pfnrt.fitting.derived import is_order
from pfnrt.fitting.rows import Rows, mid_ranks
from pfnrt.fitting.tasks import Floats, Indices
from pfnrt.tables.schema import Derivation, Schema


def _independence(codes: Indices, values: Floats) -> float:
    """The chance that the parts' mean `values`, which are standardised, differ so much by luck."""
    sizes = np.bincount(codes)
    sums = np.array([np.bincount(codes, column) for column in values.T])[:, sizes > 0]
    degrees = max(sums.shape[1] - 1, 1) * len(sums)
    return float(chdtrc(degrees, (sums**2 / sizes[sizes > 0]).sum()))


def _alone(column: Floats, is_category: bool, values: Floats) -> tuple[float, Floats]:
    """A slot's p-value, by a trend and by its quarters or levels; and its standardised ranks."""
    places, codes, counts = mid_ranks(column)
    ranks = (places - 0.5) / max(places.std(), 1e-12)
    if is_category or len(counts) <= 2:
        return _independence(codes, values), ranks
    trend = chdtrc(values.shape[1], np.square(ranks @ values).sum() / len(ranks))
    parts = np.where(np.isnan(column), 1, places) * settings.SCREENED_PARTS
    by_parts = _independence(parts.astype(int), values)
    return min(settings.TREND_COST * trend, settings.PARTS_COST * by_parts, 1.0), ranks


def _in_pairs(ranks: Floats, values: Floats) -> Floats:
    """For each slot, the p-value of its best product with another, given how many were tried."""
    statistics = np.zeros((ranks.shape[1],) * 2)
    for column in values.T:
        terms = ranks * column[:, None]
        statistics += np.square(ranks.T @ terms) / np.maximum(ranks.T**2 @ terms**2, 1e-12)
    np.fill_diagonal(statistics, 0)
    return chdtrc(values.shape[1], statistics.max(axis=1)) * len(statistics)


def _discoveries(ascending: Floats, false_share: float) -> int:
    """How many of the smallest p-values to keep, by Benjamini and Hochberg's rule."""
    passed = ascending <= false_share * np.arange(1, len(ascending) + 1) / len(ascending)
    return max(int(np.flatnonzero(passed).max(initial=0)) + 1, settings.FEWEST_KEPT)


def _choose(rows: Rows, slots: Indices, level_counts: Indices, most: int) -> Indices:
    """At most `most` of `slots`, in order."""
    if len(slots) <= settings.NARROW:
        return slots
    sample = rows.sample(settings.SCREENED_ROWS)
    values = sample.task.outcomes()
    values = (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-12)
    values /= np.sqrt(sample.redundancy())

    def test(slot: int) -> tuple[float, Floats]:
        return _alone(sample.features[:, slot], level_counts[slot] > 0, values)

    chances = np.array([test(slot)[0] for slot in slots])
    paired = np.argsort(chances, kind="stable")[: settings.PAIRED_SLOTS]
    ranks = np.column_stack([test(slot)[1] for slot in slots[paired]])
    in_pairs = _in_pairs(ranks, values[:, : settings.PAIRED_OUTCOMES])
    chances[paired] = np.minimum(chances[paired], settings.PAIR_COST * in_pairs)

    order = np.argsort(chances, kind="stable")
    count = _discoveries(chances[order], settings.FALSE_SHARE)
    if len(slots) > settings.WIDE and count < settings.SPARSE * len(slots):
        count = _discoveries(chances[order], settings.FALSE_SHARE / 2)
    if len(slots) <= settings.WIDE and count > len(slots) / 4:
        return slots
    return np.sort(slots[order[: min(count, most)]])


def _suits_network(schema: Schema) -> list[bool]:
    """A category comes as indicators or as scores. Side by side, they would give targets away."""
    has_indicators = schema.level_counts[: len(schema.columns)] <= settings.MOST_INDICATORS
    derived = [
        slot.kind != Derivation.LEVEL_SCORE or is_order(slot) or not has_indicators[slot.column]
        for slot in schema.derived
    ]
    return [*has_indicators, *derived]


def screen(rows: Rows, schema: Schema) -> tuple[Indices, Indices]:
    """The network's slots, and the trees'."""
    varies = np.fmin.reduce(rows.features, axis=0) < np.fmax.reduce(rows.features, axis=0)
    varies &= np.isin(schema.owners, schema.used)
    for_trees, for_network = np.flatnonzero(varies), np.flatnonzero(varies & _suits_network(schema))
    if len(for_trees) > settings.UNSCREENED_TREE_SLOTS:
        for_trees = _choose(rows, for_trees, schema.level_counts, settings.TREE_SLOTS)
    return _choose(rows, for_network, schema.level_counts, settings.NETWORK_SLOTS), for_trees
