"""The steps of every fit, for both tasks and all models."""

import warnings
from dataclasses import replace

import numpy as np

from pfnrt import _runtime
from pfnrt.fitting.background import common_in, shared_bounds, synthetic_rows, typical_rows
from pfnrt.fitting.blending import blended
from pfnrt.fitting.embedding import training_notes
from pfnrt.fitting.features.derived import add_derived
from pfnrt.fitting.features.screening import screen
from pfnrt.fitting.features.table import read_table
from pfnrt.fitting.network import Network
from pfnrt.fitting.parts import column_importance
from pfnrt.fitting.regression.calibration import calibrated
from pfnrt.fitting.regression.stacking import stacked
from pfnrt.fitting.request import Request
from pfnrt.fitting.rows import distinct_rows
from pfnrt.fitting.rows.related import related_groups
from pfnrt.fitting.rows.weights import evened, repeated_rows, thinned
from pfnrt.fitting.tasks import Classification, standardised
from pfnrt.fitting.trees.additive import with_additive
from pfnrt.fitting.trees.growing import grow_trees
from pfnrt.predictor.predictor import Predictor, start
from pfnrt.support.progress import progress_bar
from pfnrt.tables.inference import declared_positions, infer_schema

LONG_CELLS = 100_000  # a table that gets a progress bar
RELATED = (
    "The {:,} rows look like those of {:,} people or things: they have near copies with like "
    "targets, as after a join. The fit is validated across those, which suits new ones. To decide "
    "this yourself, pass groups= or --group, with a value for each source or for each row"
)


def fit(request: Request) -> Predictor:
    """Only a hybrid recipe takes weights, groups, derived features and trees."""
    given, model, threads = request.examples, request.model, request.threads
    recipe, seed = model.capabilities.kind, request.options.seed
    is_hybrid = recipe == _runtime.RecipeKind.hybrid
    if given.groups is not None and not is_hybrid:
        raise ValueError(
            f"A model of the {model.recipe} recipe takes no groups: use the default model"
        )

    # 1. Rows of next to no weight leave, before anything is learnt from them.
    kept = given.reweighted(thinned(given.task, given.weights))
    task = standardised(kept.task, kept.weights, model)

    # 2. Cells become numbers.
    schema = request.schema or infer_schema(kept.frame, request.categorical_features, is_hybrid)
    table = read_table(kept.frame, schema, recipe)

    # 3. Copies of a row become its weight, and related rows a group. Or weights become copies.
    if is_hybrid:
        rows = distinct_rows(table.features, task, kept.weights, kept.groups, table.fingerprints())
        related = related_groups(rows, table.schema.level_counts) if kept.groups is None else None
        if related is not None:
            warnings.warn(RELATED.format(len(rows), related.max() + 1), stacklevel=3)
            rows = replace(rows, groups=related)
        rows, class_weights = evened(rows)
    else:
        rows, class_weights = repeated_rows(table.features, task, kept.weights), np.ones(1)
        related = None

    with progress_bar() as bar:
        step = bar.add_task("Fitting", total=1, visible=table.features.size > LONG_CELLS)
        for_network, trees = None, None
        if is_hybrid:
            # 4. Dates, categories of many levels and free text give more features.
            table, rows = add_derived(table, rows, seed)
            level_counts = table.schema.level_counts

            # 5. Features of noise are screened out.
            for_network, for_trees = screen(rows, table.schema)

            # 6. Trees are grown, one model a fold.
            trees = grow_trees(
                rows,
                level_counts,
                for_trees,
                seed,
                threads,
                report=lambda done: bar.update(step, completed=done),
            )
            if trees and isinstance(task, Classification):
                trees = with_additive(trees, rows, for_network, level_counts)

        # 7. The network's context is fitted, and joined to the trees.
        declared = declared_positions(kept.frame, request.categorical_features)
        declared |= kept.frame.typed().keys()
        network = Network(
            model,
            request.options,
            threads,
            table.schema,
            task,
            for_network,
            declared,
            request.settings,
        )
        if isinstance(task, Classification):
            parts, native = blended(network, rows, trees, task.factors * class_weights), task.native
        else:
            # 8. A regression's totals are set right, and its intervals past the last date.
            parts, native = calibrated(stacked(network, rows, trees), network, table, kept, given)

    # 9. The parts, a sample of the rows and the notes make the Fit.
    schema, importance = table.schema, []
    if for_network is not None:
        alike = np.isin(np.arange(schema.width), for_network).astype(float)
        gains = trees.gains if trees and trees.gains.any() else alike
        importance = column_importance(schema, rows.features, gains)
    real, weights = typical_rows(table, kept.task, kept.weights)
    common = common_in(table, rows)
    # A network needs its training rows, but trees do not.
    background = real if parts.context else synthetic_rows(schema, real, weights, common)
    extra = {
        "shares": parts.blend_weights,
        "common": {j: "".join(np.where(flags, "1", "0")) for j, flags in common.items()},
        "shared_bounds": shared_bounds(native, kept.task.targets),
    }
    notes = replace(
        request.notes,
        left_out={column.name: column.reason for column in schema.columns if column.reason},
        extra=request.notes.extra | extra,
    )
    fitted = _runtime.Fit(
        schema.native,
        native,
        parts.context,
        parts.forest,
        parts.mix(importance),
        background,
        notes.to_json(),
        decision=request.decision,
        background_weights=weights,
        training_notes=training_notes(table, rows) if parts.context else None,
    )

    # 10. Its engine starts, and its answers for some of the rows are what drift is measured from.
    # scikit-learn's tools ask about synthetic rows, which are no sign of drift.
    predictor = start(fitted, notes.parameters | {"on_drift": "ignore"}, may_fall_back=False)
    groups = None if given.groups is None and related is None else len(np.unique(rows.groups))
    return predictor.summarised(real, groups, weights)
