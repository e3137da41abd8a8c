"""The fitted parts, and how they become a Fit."""

from dataclasses import dataclass, replace

import numpy as np

from pfnrt import _runtime
from pfnrt.fitting import settings
from pfnrt.fitting.network import Network
from pfnrt.fitting.request import Table
from pfnrt.fitting.rows import Rows
from pfnrt.fitting.tasks import Floats
from pfnrt.fitting.trees import Trees


@dataclass(frozen=True)
class Parts:
    """scores = offsets + network_factor × the network's + tree_factor × the forest's"""

    context: _runtime.Context | None
    forest: _runtime.Part | None
    network_factor: float
    tree_factor: float
    offsets: Floats
    prior: Floats  # the scores of a row of which nothing is known
    shares: dict[str, float]  # for the user
    large: tuple[float, float] = (0, 0)  # the shift and score of large amounts: see Mix


def _reliance(network: Network, rows: Rows, trees: Trees | None) -> list[float]:
    """Each column's share of the slots' gains, unless training showed it gaps.

    Without trees, the network's slots count alike.
    """
    schema, features = network.schema, rows.features
    if network.slots is None:
        return []
    gains = np.isin(np.arange(schema.width), network.slots).astype(float)
    if trees and trees.gains.any():
        gains = trees.gains
    # Squared, since trees gain a little from every column of noise.
    shares = np.bincount(schema.owners, gains, schema.width).astype(float) ** 2
    shares /= max(shares.sum(), 1e-30)
    for j in np.flatnonzero(shares):
        if np.isnan(features[:, j]).any():
            shares[j] = 0
        elif schema.level_counts[j]:  # levels seen once tell how often a new one will come
            lone = (np.bincount(features[:, j].astype(int)) == 1).sum()
            shares[j] *= lone <= settings.COMMON_NEW_LEVELS * len(features)
    return list(shares)


def assemble(
    parts: Parts,
    task: _runtime.Task,
    table: Table,
    network: Network,
    rows: Rows,
    trees: Trees | None,
) -> _runtime.Fit:
    reliance = _reliance(network, rows, trees)
    prior = parts.prior.tolist() if reliance else []
    offsets = parts.offsets.tolist()
    mix = _runtime.Mix(
        parts.network_factor, parts.tree_factor, offsets, reliance, prior, *parts.large
    )
    background = table.features[_runtime.background_rows(*table.features.shape)]
    left_out = {column.name: column.reason for column in table.schema.columns if column.reason}
    notes = replace(network.request.notes, left_out=left_out, extra={"shares": parts.shares})
    schema = table.schema.native
    return _runtime.Fit(schema, task, parts.context, parts.forest, mix, background, notes.to_json())
