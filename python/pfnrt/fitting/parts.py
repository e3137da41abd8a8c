"""The fitted parts, and how their scores are mixed."""

from dataclasses import dataclass

import numpy as np

from pfnrt import _runtime
from pfnrt.support.statistics import Floats
from pfnrt.tables.schema import Schema

COMMON_NEW_LEVELS = 0.02  # where more rows have a level of their own, an unseen one is usual


@dataclass(frozen=True)
class Parts:
    """scores = offsets + network_factor × the network's + tree_factor × the forest's"""

    context: _runtime.Context | None
    forest: _runtime.Part | None
    network_factor: float
    tree_factor: float
    offsets: Floats
    prior: Floats  # the scores of a row of which nothing is known
    blend_weights: dict[str, float]  # for the user
    large: tuple[float, float] = (0, 0)  # the shift and score of large predictions: see Mix

    def mix(self, importance: list[float]) -> _runtime.Mix:
        """A missing value moves an answer towards the prior, by its column's `importance`."""
        offsets, prior = self.offsets.tolist(), self.prior.tolist() if importance else []
        factors = self.network_factor, self.tree_factor
        return _runtime.Mix(*factors, offsets, importance, prior, *self.large)


def column_importance(schema: Schema, features: Floats, gains: Floats) -> list[float]:
    """Each column's fraction of the features' gains, or 0 if training showed it missing values."""
    # Squared, since trees gain a little from every column of noise.
    fractions = np.bincount(schema.owners, gains, schema.width).astype(float) ** 2
    fractions /= max(fractions.sum(), 1e-30)
    for j in np.flatnonzero(fractions):
        if np.isnan(features[:, j]).any():
            fractions[j] = 0
        elif schema.level_counts[j]:  # levels seen once tell how often a new one will come
            lone = (np.bincount(features[:, j].astype(int)) == 1).sum()
            fractions[j] *= lone <= COMMON_NEW_LEVELS * len(features)
    return list(fractions)
