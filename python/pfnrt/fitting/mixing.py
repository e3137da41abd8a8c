"""Weighs the network's logits against the trees', by rows that neither has seen."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from pfnrt.fitting.rows import Floats, Rows
from pfnrt.fitting.trees import mean_loss

# What is believed before any row is seen, and how firmly: a few rows should move little.
SHARE_SPREAD, SHARPNESS_SPREAD = 0.12, 0.05
USUAL_TREE_SHARES = {150: 0.03, 400: 0.2, 2000: 0.35, 5000: 0.75}  # by the table's rows
LEAST_SHARE = 0.08  # a part with less is not worth running


@dataclass(frozen=True)
class Shares:
    """logits = prior + sharpness × (the weighted mean of the parts' logits − prior)"""

    trees: float
    sharpness: float = 1.0

    @property
    def network(self) -> float:
        return 1 - self.trees


def find_shares(network: Floats, trees: Floats, prior: Floats, held: Rows, rows: int) -> Shares:
    """`network` and `trees` are the logits of the `held` rows, among a table's `rows`."""
    usual = np.interp(rows, list(USUAL_TREE_SHARES), list(USUAL_TREE_SHARES.values()))
    total = held.weights.sum()

    def loss_and_slopes(point: Floats) -> tuple[float, Floats]:
        share, sharpness = point
        mixed = network + share * (trees - network) - prior
        logits = prior + sharpness * mixed
        errors = softmax(logits, axis=1)
        errors[np.arange(len(held)), held.targets] -= 1
        errors *= held.weights[:, None]
        slopes = np.array([sharpness * (errors * (trees - network)).sum(), (errors * mixed).sum()])
        spreads = np.array([SHARE_SPREAD, SHARPNESS_SPREAD])
        surprise = (point - [usual, 1]) / spreads
        loss = total * mean_loss(logits, held.targets, held.weights) + surprise @ surprise / 2
        return loss, slopes + surprise / spreads

    start, bounds = [usual, 1], [(0, 1), (0.5, 1.5)]
    share, sharpness = minimize(loss_and_slopes, start, jac=True, bounds=bounds).x
    if min(share, 1 - share) < LEAST_SHARE:
        share = round(share)
    return Shares(float(share), float(sharpness))
