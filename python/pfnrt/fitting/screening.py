"""Which of a wide table's slots say anything about the target, alone or in pairs."""

import numpy as np
from scipy.special import chdtrc

from pfnrt.fitting.rows import Floats, Indices, Rows, outcomes, redundancy

NARROW = 32  # slots: so few are all kept
WIDE = 100  # up to here, slots are dropped only if most are plainly noise
FEWEST_KEPT = 8
FALSE_SHARE = 0.5  # of the slots kept, the share that may be noise
SPARSE = 0.05  # where so few slots tell, each one of noise among them costs more
SAMPLED_ROWS, PAIRED_SLOTS, PARTS = 10_000, 512, 4


def _independence(codes: Indices, values: Floats) -> float:
    """The chance that the parts' mean `values`, which are standardised, differ so much by luck."""
    sizes = np.bincount(codes)
    sums = np.array([np.bincount(codes, column) for column in values.T])[:, sizes > 0]
    degrees = max(sums.shape[1] - 1, 1) * len(sums)
    return float(chdtrc(degrees, (sums**2 / sizes[sizes > 0]).sum()))


def _alone(column: Floats, is_category: bool, values: Floats) -> tuple[float, Floats]:
    """A slot's p-value, by a trend and by its quarters or levels; and its standardised ranks."""
    _, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
    places = (counts.cumsum() - counts / 2)[codes] / len(column)
    ranks = (places - 0.5) / max(places.std(), 1e-12)
    if is_category or len(counts) <= 2:
        return _independence(codes, values), ranks
    trend = chdtrc(values.shape[1], np.square(ranks @ values).sum() / len(ranks))
    parts = np.where(np.isnan(column), PARTS, places * PARTS).astype(int)
    return min(1.25 * trend, 5 * _independence(parts, values), 1.0), ranks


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
    return max(int(np.flatnonzero(passed).max(initial=0)) + 1, FEWEST_KEPT)


def choose_slots(rows: Rows, slots: Indices, levels: Indices, classes: int, most: int) -> Indices:
    """At most `most` of `slots`, in order."""
    if len(slots) <= NARROW:
        return slots
    sample = rows.take(np.arange(0, len(rows), len(rows) // SAMPLED_ROWS + 1))
    values = outcomes(sample, classes)
    values = (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-12)
    values /= np.sqrt(redundancy(sample, classes))

    def test(slot: int) -> tuple[float, Floats]:
        return _alone(sample.features[:, slot], levels[slot] > 0, values)

    chances = np.array([test(slot)[0] for slot in slots])
    paired = np.argsort(chances, kind="stable")[:PAIRED_SLOTS]
    ranks = np.column_stack([test(slot)[1] for slot in slots[paired]])
    chances[paired] = np.minimum(chances[paired], 10 * _in_pairs(ranks, values[:, :4]))

    order = np.argsort(chances, kind="stable")
    count = _discoveries(chances[order], FALSE_SHARE)
    if len(slots) > WIDE and count < SPARSE * len(slots):
        count = _discoveries(chances[order], FALSE_SHARE / 2)
    if len(slots) <= WIDE and count > len(slots) / 4:
        return slots
    return np.sort(slots[order[: min(count, most)]])
