"""Vectors for rows, none of which carries its own target.

The network has seen the training rows' targets. So such a row gets its vector from a context that
is fitted again without the row's fold, and a model on those vectors validates as it will score.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt import _runtime
from pfnrt.fitting.features.table import Table
from pfnrt.fitting.network import Network
from pfnrt.fitting.rows import Rows
from pfnrt.fitting.rows.folds import deal_groups
from pfnrt.fitting.tasks import Classification, Regression, Task, standardised
from pfnrt.predictor.predictor import Predictor, start
from pfnrt.support.parameters import thread_limit
from pfnrt.support.statistics import Floats, Indices

FOLDS = 5  # each costs a fit of the network
ANCHORS, PENALTY = 1000, 0.01  # rows that align two fits' vectors; and of their mean variance


def training_notes(table: Table, rows: Rows) -> Floats:
    """For each background row: its target, its group, and its out-of-fold derived features.

    A row that was merged into a copy has NaN.
    """
    derived = rows.features[:, len(table.schema.columns) :]
    notes = np.full((len(table.features), 2 + derived.shape[1]), np.nan)
    notes[rows.source] = np.column_stack([rows.task.targets, rows.groups, derived])
    return notes[_runtime.background_rows(*table.features.shape)]


def _places_among(known: Floats, asked: Floats) -> Indices:
    """Of each asked row, or -1. They are compared as float32, in which they may have come."""

    def keys(features: Floats) -> list[bytes]:
        with np.errstate(over="ignore"):
            cells = np.nan_to_num(features.astype(np.float32) + 0, nan=np.pi)
        return [row.tobytes() for row in cells]

    places = {key: place for place, key in enumerate(keys(known))}
    return np.array([places.get(key, -1) for key in keys(asked)], np.int64)


def _training_rows(fit: _runtime.Fit, model: _runtime.Model) -> Rows:
    """Their `source` is their place in the background."""
    notes = fit.training_notes.reshape(len(fit.background), -1).astype(float)
    source = np.flatnonzero(np.isfinite(notes[:, 0]))
    targets, groups, derived = notes[source, 0], notes[source, 1], notes[source, 2:]
    features = np.hstack([fit.background[source, : len(fit.schema.names)], derived])
    weights, classes = np.ones(len(source)), fit.task.classes
    task: Task = Classification(targets.astype(int), classes, np.ones(len(classes)))
    if fit.task.is_regression:
        task = standardised(Regression(targets), weights, model)
    return Rows(features, task, weights, groups.astype(int), source)


def _aligned(refitted: Predictor, whole: Predictor, anchors: Floats, features: Floats) -> Floats:
    """A new fit may order its inputs otherwise, so its vectors are mapped to the whole fit's."""
    from sklearn.linear_model import Ridge  # slow to import, and every fit imports this module

    source, target = (each.vectors_for(anchors).astype(float) for each in (refitted, whole))
    penalty = PENALTY * source.var(axis=0).mean() * len(source) + 1e-9
    vectors = refitted.vectors_for(features)
    return np.asarray(vectors + Ridge(penalty).fit(source, target - source).predict(vectors))


def embed(
    predictor: Predictor, X: Any, options: _runtime.Options, settings: dict[str, Any]
) -> NDArray[np.float32]:
    """`options` and `settings` are those of the fit and of its engine."""
    fit, schema, features = predictor.stored, predictor.schema, predictor.features(X)
    vectors, read = predictor.vectors_for(features), np.isin(schema.owners, schema.used)
    assert fit.context is not None
    if (_places_among(fit.background[:, read], features[:, read]) < 0).all():
        return vectors
    if not fit.training_notes.size:
        raise ValueError(
            "Some of these rows were training rows, so their vectors would carry their targets. "
            "This fit is from C or an earlier release, and cannot leave them out: fit it again"
        )
    model, threads = fit.context.model, thread_limit(settings["n_threads"])
    rows = _training_rows(fit, model)
    places = _places_among(fit.background[rows.source][:, read], features[:, read])
    folds = deal_groups(rows, FOLDS, options.seed)
    network = Network(model, options, threads, schema, rows.task, np.unique(fit.context.features))
    for fold in np.unique(folds[places[places >= 0]]):
        is_kept = folds != fold
        is_kept |= ~np.isin(rows.task.strata, rows.task.strata[is_kept])  # no class may vanish
        if context := network.fit(rows.take(is_kept)):
            alone = _runtime.Fit(
                fit.schema, fit.task, context, None, fit.mix, np.empty(0), fit.notes
            )
            asked = (places >= 0) & (folds[places] == fold)
            anchors = rows.take(is_kept).sample(ANCHORS).features
            refitted = start(alone, settings, may_fall_back=True)
            vectors[asked] = _aligned(refitted, predictor, anchors, rows.features[places[asked]])
    return vectors
