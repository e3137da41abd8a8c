"""Joins a classifier's parts: weighs their logits, by rows that neither has seen."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from pfnrt import _runtime
from pfnrt.fitting import settings
from pfnrt.fitting.network import Network
from pfnrt.fitting.parts import Parts
from pfnrt.fitting.rows import Rows
from pfnrt.fitting.tasks import Floats
from pfnrt.fitting.trees import Trees


@dataclass(frozen=True)
class Shares:
    """logits = prior + sharpness × (the weighted mean of the parts' logits − prior)"""

    trees: float
    sharpness: float = 1.0

    def logits(self, network: Floats, trees: Floats, prior: Floats) -> Floats:
        return prior + self.sharpness * (network + self.trees * (trees - network) - prior)


def _log_prior(rows: Rows) -> Floats:
    return np.log(np.bincount(rows.task.targets) / len(rows))


def find_shares(network: Floats, trees: Floats, prior: Floats, held: Rows, rows: int) -> Shares:
    """`network` and `trees` are the logits of the `held` rows, among a table's `rows`."""
    by_rows = settings.USUAL_TREE_SHARES
    usual = [np.interp(rows, list(by_rows), list(by_rows.values())), 1]
    spreads = np.array([settings.SHARE_SPREAD, settings.SHARPNESS_SPREAD])

    def loss_and_slopes(point: Floats) -> tuple[float, Floats]:
        share, sharpness = point
        mixed = network + share * (trees - network) - prior
        logits = prior + sharpness * mixed
        errors = softmax(logits, axis=1)
        errors[np.arange(len(held)), held.task.targets] -= 1
        errors *= held.weights[:, None]
        slopes = np.array([sharpness * (errors * (trees - network)).sum(), (errors * mixed).sum()])
        surprise = (point - usual) / spreads
        loss = held.weights.sum() * held.task.loss(logits, held.weights) + surprise @ surprise / 2
        return loss, slopes + surprise / spreads

    bounds = [(0, 1), settings.SHARPNESS_RANGE]
    share, sharpness = minimize(loss_and_slopes, usual, jac=True, bounds=bounds).x
    if min(share, 1 - share) < settings.LEAST_SHARE:
        share = round(share)
    return Shares(float(share), float(sharpness))


def network_gain(
    shares: Shares, network: Floats, trees: Floats, prior: Floats, held: Rows
) -> tuple[float, float]:
    """The log loss a row that the mix saves against the trees alone, and its standard error."""
    mixed, alone = (
        log_softmax(each.logits(network, trees, prior), axis=1)[range(len(held)), held.task.targets]
        for each in (shares, replace(shares, trees=1))
    )
    weights = held.weights / held.weights.sum()
    gain = np.average(mixed - alone, weights=weights)
    by_group = np.bincount(held.groups, weights * (mixed - alone - gain))
    return float(gain), float(np.sqrt(np.square(by_group).sum()))


def _try_network(
    network: Network, rows: Rows, trees: Trees
) -> tuple[Shares, _runtime.Context | None]:
    """The shares, from as many folds as they need; and a context that could be the final one.

    The network takes some thirty times as long as the trees to answer, so it must gain its price
    beyond noise. On a short table no gain could show so clearly, and it usually has one.
    """
    fold_rows, prior = len(rows) * (1 - 1 / settings.FOLDS), _log_prior(rows)
    work = network.views * min(fold_rows, settings.TRIAL_ROWS) ** 3
    is_judged = len(rows) >= settings.FEWEST_JUDGED_ROWS
    price = settings.NETWORK_PRICE * network.work_a_row(min(len(rows), settings.TRIAL_ROWS))
    affordable = (settings.JUDGING_WORK if is_judged else settings.TRIAL_WORK) // work
    scored, logits = np.empty(0, np.int64), np.empty((0, len(prior)))
    for fold in range(int(np.clip(affordable, 1, trees.folds.max() + 1))):
        context = network.fit(rows.take(trees.folds != fold), settings.TRIAL_ROWS)
        chosen = np.flatnonzero(trees.folds == fold)[: settings.MOST_TRIAL_HELD_OUT]
        scored = np.append(scored, chosen)
        logits = np.vstack([logits, network.scores(context, rows.features[chosen])])
        evidence = logits, trees.held_out[scored], prior, rows.take(scored)
        shares = find_shares(*evidence, len(rows))
        gain, error = network_gain(shares, *evidence)
        surplus = gain - price
        is_clear = not -error < surplus < settings.CLEAR_GAIN * error
        if is_judged and (is_clear or len(scored) >= settings.ENOUGH_HELD_OUT):
            break
    if is_judged and surplus < error:
        shares = replace(shares, trees=1.0)
    return shares, context if fold_rows > settings.TRIAL_ROWS else None


def join_by_shares(network: Network, rows: Rows, trees: Trees | None, factors: Floats) -> Parts:
    """What the shares leave goes to the prior. A class's factor moves its logit alone."""
    request, context = network.request, None
    if trees is None:
        shares = Shares(trees=0.0)
    elif request.tree_share is None:
        shares, context = _try_network(network, rows, trees)
    else:
        shares = Shares(request.tree_share)
    if shares.trees == 1:
        context = None
    elif shares.trees < 0.5 or context is None:
        most_rows = settings.FULL_ROWS if request.model.capabilities.with_trees else None
        context = network.fit(rows, most_rows)

    network_share = 1 - shares.trees if context else 0.0
    of_network, of_trees = shares.sharpness * network_share, shares.sharpness * shares.trees
    prior, tilt = _log_prior(rows), np.log(factors)
    offsets = tilt + (1 - of_network - of_trees) * prior
    forest = trees.forest if trees and of_trees else None
    shown = {"network": network_share, "trees": shares.trees}
    return Parts(context, forest, of_network, of_trees, offsets, prior + tilt, shown)
