"""Joins a classifier's parts: weighs their logits, by rows that neither has seen."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from pfnrt import _runtime
from pfnrt.fitting.network import Network
from pfnrt.fitting.parts import Parts
from pfnrt.fitting.rows import Rows
from pfnrt.fitting.rows.folds import FOLDS
from pfnrt.fitting.trees.growing import LEAST_BLEND_WEIGHT, Trees
from pfnrt.support.statistics import Floats

# A context costs the cube of its rows. Where the trees lead, a shorter one adds nearly as much.
TRIAL_ROWS, FULL_ROWS, TRIAL_WORK, MOST_TRIAL_HELD_OUT = 1536, 2560, 640**3, 8000
# From so many rows on, it is kept only if it saves its price in log loss, plus a standard error.
FEWEST_JUDGED_ROWS, NETWORK_PRICE = 750, 0.002 / 500_000  # by the multiply-add: 0.002 for 10 µs
JUDGING_WORK, ENOUGH_HELD_OUT, CLEAR_GAIN = 2 * TRIAL_ROWS**3, 1000, 2.5  # that end its trials
# What is believed before any row is seen, and how firmly. A few rows should move little.
USUAL_TREE_WEIGHTS = {150: 0.03, 400: 0.2, 2000: 0.35, 5000: 0.75}  # by the table's rows
WEIGHT_SPREAD, SHARPNESS_SPREAD, SHARPNESS_RANGE = 0.12, 0.05, (0.5, 1.5)


@dataclass(frozen=True)
class Blend:
    """logits = prior + sharpness × (the weighted mean of the parts' logits − prior)"""

    trees: float
    sharpness: float = 1.0

    def logits(self, network: Floats, trees: Floats, prior: Floats) -> Floats:
        return prior + self.sharpness * (network + self.trees * (trees - network) - prior)


def _log_prior(rows: Rows) -> Floats:
    return np.log(np.bincount(rows.task.targets) / len(rows))


def find_blend(network: Floats, trees: Floats, prior: Floats, held: Rows, rows: int) -> Blend:
    """`network` and `trees` are the logits of the `held` rows, among a table's `rows`."""
    by_rows = USUAL_TREE_WEIGHTS
    usual = [np.interp(rows, list(by_rows), list(by_rows.values())), 1]
    spreads = np.array([WEIGHT_SPREAD, SHARPNESS_SPREAD])

    def loss_and_slopes(point: Floats) -> tuple[float, Floats]:
        weight, sharpness = point
        mixed = network + weight * (trees - network) - prior
        logits = prior + sharpness * mixed
        errors = softmax(logits, axis=1)
        errors[np.arange(len(held)), held.task.targets] -= 1
        errors *= held.weights[:, None]
        slopes = np.array([sharpness * (errors * (trees - network)).sum(), (errors * mixed).sum()])
        surprise = (point - usual) / spreads
        loss = held.weights.sum() * held.task.loss(logits, held.weights) + surprise @ surprise / 2
        return loss, slopes + surprise / spreads

    bounds = [(0, 1), SHARPNESS_RANGE]
    weight, sharpness = minimize(loss_and_slopes, usual, jac=True, bounds=bounds).x
    if min(weight, 1 - weight) < LEAST_BLEND_WEIGHT:
        weight = round(weight)
    return Blend(float(weight), float(sharpness))


def network_gain(
    blend: Blend, network: Floats, trees: Floats, prior: Floats, held: Rows
) -> tuple[float, float]:
    """The log loss a row that the mix saves against the trees alone, and its standard error."""
    mixed, alone = (
        log_softmax(each.logits(network, trees, prior), axis=1)[range(len(held)), held.task.targets]
        for each in (blend, replace(blend, trees=1))
    )
    weights = held.weights / held.weights.sum()
    gain = np.average(mixed - alone, weights=weights)
    by_group = np.bincount(held.groups, weights * (mixed - alone - gain))
    return float(gain), float(np.sqrt(np.square(by_group).sum()))


def _try_network(
    network: Network, rows: Rows, trees: Trees
) -> tuple[Blend, _runtime.Context | None]:
    """The blend, from as many folds as it needs; and a context that could be the final one.

    Its regressions take several times as long as the trees to answer, so they must gain their price
    beyond noise. On a short table no gain could show so clearly, and it usually has one.
    """
    fold_rows, prior = len(rows) * (1 - 1 / FOLDS), _log_prior(rows)
    work = network.subsamples * min(fold_rows, TRIAL_ROWS) ** 3
    is_judged = len(rows) >= FEWEST_JUDGED_ROWS
    price = NETWORK_PRICE * network.work_a_row(min(len(rows), TRIAL_ROWS))
    affordable = (JUDGING_WORK if is_judged else TRIAL_WORK) // work
    scored, logits = np.empty(0, np.int64), np.empty((0, len(prior)))
    for fold in range(int(np.clip(affordable, 1, trees.folds.max() + 1))):
        context = network.fit(rows.take(trees.folds != fold), TRIAL_ROWS)
        chosen = np.flatnonzero(trees.folds == fold)[:MOST_TRIAL_HELD_OUT]
        scored = np.append(scored, chosen)
        logits = np.vstack([logits, network.scores(context, rows.features[chosen])])
        evidence = logits, trees.held_out[scored], prior, rows.take(scored)
        blend = find_blend(*evidence, len(rows))
        gain, error = network_gain(blend, *evidence)
        surplus = gain - price
        is_clear = not -error < surplus < CLEAR_GAIN * error
        if is_judged and (is_clear or len(scored) >= ENOUGH_HELD_OUT):
            break
    if is_judged and surplus < error:
        blend = replace(blend, trees=1.0)
    return blend, context if fold_rows > TRIAL_ROWS else None


def blended(network: Network, rows: Rows, trees: Trees | None, factors: Floats) -> Parts:
    """What the blend leaves goes to the prior. A class's factor moves its logit alone."""
    if trees and len(rows) >= FEWEST_JUDGED_ROWS:
        network = replace(network, options=network.options.with_fitted_gates())
    blend, context = _try_network(network, rows, trees) if trees else (Blend(trees=0.0), None)
    if blend.trees == 1:
        context = None
    elif blend.trees < 0.5 or context is None:
        context = network.fit(rows, FULL_ROWS if network.is_hybrid else None)

    network_weight = 1 - blend.trees if context else 0.0
    of_network, of_trees = blend.sharpness * network_weight, blend.sharpness * blend.trees
    prior, tilt = _log_prior(rows), np.log(factors)
    offsets = tilt + (1 - of_network - of_trees) * prior
    forest = trees.forest if trees and of_trees else None
    shown = {"network": network_weight, "trees": blend.trees}
    return Parts(context, forest, of_network, of_trees, offsets, prior + tilt, shown)
