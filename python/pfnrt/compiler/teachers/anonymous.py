"""A teacher as its student sees it: without the levels and words that only a few rows have."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt.compiler.teachers.teacher import Examples, Rows, Teacher
from pfnrt.support.statistics import Floats
from pfnrt.tables.anonymity import FEWEST_ROWS, UNSEEN
from pfnrt.tables.schema import Derivation, Kind, Schema


def _narrowed(schema: Schema, kept: dict[int, NDArray[np.intp]]) -> Schema:
    """Every feature keeps its place. A category that has no level left is not read."""
    columns, derived = list(schema.columns), list(schema.derived)
    for j, codes in kept.items():
        columns[j] = replace(columns[j], categories=[columns[j].categories[c] for c in codes])
    for place, feature in enumerate(derived):
        if len(feature.scores) and feature.column in kept:  # a date scores only common days
            scores = np.take(feature.scores, kept[feature.column])
            derived[place] = replace(feature, scores=scores.tolist())
    used = [j for j in schema.used if columns[j].kind != Kind.CATEGORY or columns[j].categories]
    return Schema(columns, derived, used)


def _recoded(features: Floats, tables: dict[int, NDArray[Any]], schema: Schema) -> Floats:
    """By column, `tables` gives each code's new one, which is `schema`'s."""
    recoded = features.copy()
    for j, table in tables.items():
        is_known = ~np.isnan(features[:, j])
        recoded[is_known, j] = table[features[is_known, j].astype(int)]
    for j, feature in enumerate(schema.derived, len(schema.columns)):
        if feature.kind == Derivation.LEVEL_SCORE:
            recoded[np.isnan(recoded[:, feature.column]), j] = feature.base
        elif feature.kind == Derivation.PRESENCE:
            recoded[:, j] = ~np.isnan(recoded[:, feature.column])
    return recoded


def anonymous(teacher: Teacher) -> Teacher:
    """A rare level becomes an unseen one, for which our own fits have an answer.

    A foreign teacher may have none, so it is shown another row's level instead: a rare one if
    several rows have those, so that the student learns their mean.
    """
    kept = {j: np.flatnonzero(flags) for j, flags in teacher.common.items()}
    schema = _narrowed(teacher.schema, kept)
    old_codes = {j: codes for j, codes in kept.items() if teacher.schema.level_counts[j]}
    new_codes = {
        j: np.where(teacher.common[j], teacher.common[j].cumsum() - 1, UNSEEN) for j in old_codes
    }
    real = _recoded(teacher.real, new_codes, schema)
    is_rare = np.isnan(real) & ~np.isnan(teacher.real)
    rng = np.random.default_rng(0)

    def label(rows: Rows) -> Examples:
        sources = rows.sources.copy()
        for j in old_codes if teacher.is_foreign else ():
            is_pooled = is_rare[:, j].sum() >= min(FEWEST_ROWS, len(real))
            donors = np.flatnonzero(is_rare[:, j] == is_pooled)
            is_hidden = is_rare[sources[:, j], j]
            sources[is_hidden, j] = rng.choice(donors, is_hidden.sum())
        found = teacher.label(Rows(_recoded(rows.features, old_codes, teacher.schema), sources))
        return Examples(_recoded(found.features, new_codes, schema), found.answers)

    return replace(teacher, schema=schema, real=real, label=label)
