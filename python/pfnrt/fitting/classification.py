"""Fits the default classifier."""

from dataclasses import dataclass

import numpy as np

from pfnrt import _runtime
from pfnrt.estimators.training import Training
from pfnrt.fitting import trees
from pfnrt.fitting.mixing import Shares, find_shares
from pfnrt.fitting.network import Network
from pfnrt.fitting.preparation import prepare
from pfnrt.fitting.rows import Floats, Rows
from pfnrt.progress import progress_bar

# A context costs the cube of its rows. Beside trees that lead, a shorter one adds nearly as much.
TRIAL_ROWS, FULL_ROWS = 1536, 2560
TRIAL_WORK = 640**3
MOST_HELD_OUT = 8000
LONG_CELLS = 100_000  # a table that gets a progress bar


def _log_prior(rows: Rows) -> Floats:
    return np.log(np.bincount(rows.targets) / len(rows))


@dataclass(frozen=True)
class Parts:
    network: Network
    context: _runtime.Context | None
    grown: trees.Grown | None
    shares: Shares

    def assemble(self, factors: Floats) -> _runtime.Fit:
        """What the shares leave goes to the prior. A class's factor moves its logit alone."""
        prepared, shares, grown = self.network.prepared, self.shares, self.grown
        network_share = shares.network if self.context else 0.0
        of_network, of_trees = shares.sharpness * network_share, shares.sharpness * shares.trees
        prior, tilt = _log_prior(prepared.rows), np.log(factors * prepared.class_weights)
        offsets = tilt + (1 - of_network - of_trees) * prior
        reliance = prepared.reliance(grown.gains if grown else None)
        return prepared.training.assemble(
            self.network.task,
            self.context if of_network else None,
            grown.forest if grown and of_trees else None,
            _runtime.Mix(of_network, of_trees, offsets.tolist(), reliance, (prior + tilt).tolist()),
            shares={"network": network_share, "trees": shares.trees},
            repeated_rows=prepared.repeated_share,
        )


def _try_network(network: Network, grown: trees.Grown) -> tuple[Shares, _runtime.Context | None]:
    """The shares, from as many folds as are cheap; and a context that could be the final one."""
    rows, folds = network.prepared.rows, network.prepared.folds
    work = network.views * min(0.75 * len(rows), TRIAL_ROWS) ** 3
    held, logits = [], []
    for fold in range(int(np.clip(TRIAL_WORK // work, 1, folds.max() + 1))):
        context = network.fit(rows.take(folds != fold), TRIAL_ROWS)
        held.append(np.flatnonzero(folds == fold)[:MOST_HELD_OUT])
        logits.append(network.logits(context, rows.features[held[-1]]))
    scored = np.concatenate(held)
    prior = _log_prior(rows)
    shares = find_shares(
        np.vstack(logits), grown.held_out[scored], prior, rows.take(scored), len(rows)
    )
    return shares, context if 0.75 * len(rows) > TRIAL_ROWS else None


def fit_parts(training: Training, task: _runtime.Task) -> Parts:
    with progress_bar() as bar:
        step = bar.add_task("Fitting", total=1, visible=training.features.size > LONG_CELLS)
        prepared = prepare(training, training.targets, task.width)
        rows, network = prepared.rows, Network(prepared, task)
        shares, context = Shares(trees=0.0), None
        grown = prepared.grow_trees(
            task.width, lambda share: bar.update(step, completed=0.1 + 0.8 * share)
        )
        if grown:
            bar.update(step, completed=0.9)
            shares, context = _try_network(network, grown)
        if shares.network > 0.5 or (shares.network and not context):
            context = network.fit(rows, FULL_ROWS)
    return Parts(network, context, grown, shares)
