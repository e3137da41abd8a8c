"""The steps of every fit, for both tasks and all models."""

from dataclasses import replace

import numpy as np

from pfnrt import _runtime
from pfnrt.fitting import settings
from pfnrt.fitting.additive import with_additive
from pfnrt.fitting.calibration import calibrated
from pfnrt.fitting.derived import add_derived
from pfnrt.fitting.hints import join_by_hints
from pfnrt.fitting.mixing import join_by_shares
from pfnrt.fitting.near_copies import warn_of_near_copies
from pfnrt.fitting.network import Network
from pfnrt.fitting.parts import assemble
from pfnrt.fitting.request import Request, read_table
from pfnrt.fitting.rows import distinct_rows
from pfnrt.fitting.screening import screen
from pfnrt.fitting.tasks import Classification, Regression
from pfnrt.fitting.trees import grow_trees
from pfnrt.fitting.weights import evened, repeated_rows, thinned
from pfnrt.support.progress import progress_bar


def fit(request: Request) -> _runtime.Fit:
    """A step is left out where the model's recipe cannot use it."""
    capabilities, seed = request.model.capabilities, request.options.seed
    if request.groups is not None and not capabilities.takes_groups:
        raise ValueError(
            f"A model of the {request.model.recipe} recipe takes no groups: use the default model"
        )

    # 1. Rows of next to no weight leave, before anything is learnt from them.
    given, request = request, request.reweighted(thinned(request.task, request.weights))
    task = request.task.standardised(request.weights, capabilities.even_quantiles)
    request = replace(request, task=task)

    # 2. Cells become numbers.
    table = read_table(request)

    # 3. Copies of a row become its weight, or else its weight becomes copies.
    if capabilities.takes_weights:
        texts = table.fingerprints()
        rows = distinct_rows(table.features, task, request.weights, request.groups, texts)
        rows, class_weights = evened(rows)
    else:
        rows, class_weights = repeated_rows(table.features, task, request.weights), np.ones(1)
    if capabilities.takes_groups and request.groups is None:
        warn_of_near_copies(rows, table.schema.level_counts)

    with progress_bar() as bar:
        step = bar.add_task("Fitting", total=1, visible=table.features.size > settings.LONG_CELLS)

        # 4. Dates, categories of many levels and free text give more slots.
        if capabilities.takes_scores:
            table, rows = add_derived(table, rows, seed)

        # 5. Slots of noise are screened out, and 6. trees are grown, one model a fold.
        network_slots, trees = None, None
        if capabilities.with_trees:
            network_slots, tree_slots = screen(rows, table.schema)
            trees = grow_trees(
                rows,
                table.schema.level_counts,
                tree_slots,
                seed,
                request.threads,
                report=lambda done: bar.update(step, completed=done),
            )
            if trees and isinstance(task, Classification):
                trees = with_additive(trees, rows, network_slots, table.schema.level_counts)

        # 7. The network's context is fitted, and joined to the trees.
        network = Network(request, table.schema, network_slots)
        if isinstance(task, Classification):
            parts = join_by_shares(network, rows, trees, task.factors * class_weights)
        else:
            parts = join_by_hints(network, rows, trees)

        # 8. A regression's totals are set right, and its intervals past the last date.
        native = task.native
        if isinstance(task, Regression):
            parts, native = calibrated(parts, table, network, given)

    # 9. The parts, a sample of the rows and the notes make the Fit.
    return assemble(parts, native, table, network, rows, trees)
