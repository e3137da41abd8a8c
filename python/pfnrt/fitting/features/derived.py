"""Features for what a column's own number hides: a date's cycles, and target encodings."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from pfnrt.fitting.features.calendar_days import calendar_scores
from pfnrt.fitting.features.table import Table
from pfnrt.fitting.features.target_encoding import (
    MANY_LEVELS,
    SCORE_FOLDS,
    slopes,
    target_encoding,
    unexplained,
    word_scores,
)
from pfnrt.fitting.rows import Rows
from pfnrt.fitting.rows.folds import deal_groups
from pfnrt.support.statistics import Floats, Indices
from pfnrt.tables.inference import left_out
from pfnrt.tables.schema import CYCLES, DAY, Derivation, Derived, Kind, Schema
from pfnrt.tables.words import Words

MOST_WORDS = 30_000  # of one column, the commonest first


def _common_words(words: Words, rows: Rows) -> Words:
    counts = words.matrix[rows.source].sum(axis=0)
    commonest = np.argsort(-counts, kind="stable")[:MOST_WORDS]
    return words.keep(np.sort(commonest[counts[commonest] > 1]))


@dataclass(frozen=True)
class _Feature:
    derived: Derived
    served: Floats  # for the table's rows, as at predict
    learnt: Floats  # for the distinct rows, with nothing of their own targets


def _centred_outcomes(rows: Rows) -> Floats:
    values = rows.task.outcomes()
    return values - np.average(values, axis=0, weights=rows.weights)


def _schedule_step(dates: Floats) -> float:
    """The seconds between readings that keep to the clock, up to an hour. NaN if they do not."""
    times = dates[np.isfinite(dates)] % DAY
    if not times.any() or (times % 60).any():
        return np.nan
    return float(np.gcd.reduce(times.astype(int), initial=3600))


def _cycle_features(table: Table, rows: Rows, j: int) -> Iterator[_Feature]:
    """A cycle that the dates go through more than once says something that their order does not."""
    dates = table.features[:, [j]]
    local = table.schema.columns[j].local(dates)
    span = np.nanmax(dates) - np.nanmin(dates)
    for kind, period in CYCLES.items():
        alone = Schema([table.schema.columns[j]], [Derived(kind, 0)])
        values = alone.native.derive(dates)[:, 1]
        if span > 1.5 * period and np.nanmin(values) < np.nanmax(values):
            yield _Feature(
                Derived(kind, j, base=_schedule_step(local)), values, values[rows.source]
            )


def _calendar_features(
    table: Table, rows: Rows, j: int, cycles: list[_Feature], seed: int
) -> Iterator[_Feature]:
    """Scores of days, for what the plain columns and the date's cycles leave unexplained."""
    column, dates = table.schema.columns[j], table.features[:, [j]]
    plain = np.column_stack([rows.features, *(cycle.learnt for cycle in cycles)])
    level_counts = np.pad(table.schema.level_counts, (0, len(cycles)))
    values = unexplained(_centred_outcomes(rows), plain, level_counts)
    local = column.local(rows.features[:, j])
    for kind, scores, held_out in calendar_scores(local, values, rows.weights, seed):
        derived = Derived(kind, j, scores.tolist(), _schedule_step(local))
        served = Schema([column], [replace(derived, column=0)]).native.derive(dates)[:, 1]
        yield _Feature(derived, served, held_out)


def _level_features(
    table: Table, rows: Rows, j: int, values: Floats, folds: Indices
) -> Iterator[_Feature]:
    count = len(table.schema.columns[j].categories)
    codes = np.nan_to_num(table.features[:, j], nan=count).astype(int)
    scored = list(values.T)
    if len(scored) == 1:
        scored += slopes(rows.features[:, j], scored[0], rows.features, table.schema.level_counts)
    for column in scored:
        scores, held_out = target_encoding(rows.features[:, j], count, column, rows.weights, folds)
        derived = Derived(Derivation.LEVEL_SCORE, j, scores.tolist(), 0.0)
        yield _Feature(derived, np.append(scores, 0)[codes], held_out)


def _word_features(
    table: Table, rows: Rows, j: int, values: Floats, folds: Indices, words: Words
) -> Iterator[_Feature]:
    texts = sparse.diags_array(np.maximum(words.matrix.sum(axis=1), 1) ** -0.5) @ words.matrix
    missing = 0 * table.features[:, j]
    for column in values.T:
        scores, held_out = word_scores(texts[rows.source], column, rows.weights, folds)
        derived = Derived(Derivation.WORD_SCORE, j, scores.tolist(), 0.0)
        yield _Feature(derived, texts @ scores + missing, held_out + missing[rows.source])


def is_order(feature: Derived) -> bool:
    """Whether it holds the places of an ordered category's levels, which owe nothing to targets."""
    return feature.kind == Derivation.LEVEL_SCORE and bool(np.isnan(feature.base))


def add_derived(table: Table, rows: Rows, seed: int) -> tuple[Table, Rows]:
    """Widens the schema and both tables. The rows' weights must be near 1."""
    columns = list(table.schema.columns)
    added: list[_Feature] = []
    level_counts = table.schema.level_counts
    ordered = {feature.column for feature in table.schema.derived if is_order(feature)}
    if any(c.kind == Kind.TEXT or len(c.categories) > MANY_LEVELS for c in columns):
        values = _centred_outcomes(rows)
        left_over = unexplained(values, rows.features, level_counts)
        folds = deal_groups(rows, SCORE_FOLDS, seed + 1)
    for j, column in enumerate(table.schema.columns):
        if column.kind == Kind.DATE:
            cycles = list(_cycle_features(table, rows, j))
            added += [*cycles, *_calendar_features(table, rows, j, cycles, seed)]
        elif level_counts[j] > MANY_LEVELS and j not in ordered:
            added += _level_features(table, rows, j, left_over, folds)
        elif column.kind == Kind.TEXT and (words := _common_words(table.texts[j], rows)).vocabulary:
            columns[j] = replace(column, categories=words.vocabulary)
            added += _word_features(table, rows, j, values, folds, words)
        elif column.kind == Kind.TEXT:
            columns[j] = left_out(column.name, "ids or free text")
    if not added and columns == table.schema.columns:
        return table, rows
    schema = Schema(columns, [*table.schema.derived, *(feature.derived for feature in added)])
    served = np.column_stack([table.features, *(feature.served for feature in added)])
    learnt = np.column_stack([rows.features, *(feature.learnt for feature in added)])
    return replace(table, schema=schema, features=served), replace(rows, features=learnt)
