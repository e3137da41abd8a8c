"""Slots for what a column's own number hides: a date's cycles, and scores of levels and words."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from pfnrt.fitting import settings
from pfnrt.fitting.folds import deal_groups
from pfnrt.fitting.request import Table, Words
from pfnrt.fitting.rows import Rows
from pfnrt.fitting.scores import level_scores, slopes, unexplained, word_scores
from pfnrt.fitting.tasks import Floats, Indices
from pfnrt.tables.inference import left_out
from pfnrt.tables.schema import CYCLES, DAY, Derivation, Derived, Kind, Schema


def _common_words(words: Words, rows: Rows) -> Words:
    counts = words.matrix[rows.source].sum(axis=0)
    commonest = np.argsort(-counts, kind="stable")[: settings.MOST_WORDS]
    return words.keep(np.sort(commonest[counts[commonest] > 1]))


@dataclass(frozen=True)
class _Slot:
    derived: Derived
    served: Floats  # for the table's rows, as at predict
    learnt: Floats  # for the distinct rows, with nothing of their own targets


def _schedule_step(dates: Floats) -> float:
    """The seconds between readings that keep to the clock, up to an hour. NaN if they do not."""
    times = dates[np.isfinite(dates)] % DAY
    if not times.any() or (times % 60).any():
        return np.nan
    return float(np.gcd.reduce(times.astype(int), initial=3600))


def _cycle_slots(table: Table, rows: Rows, j: int) -> Iterator[_Slot]:
    """A cycle that the dates go through more than once says something that their order does not."""
    dates = table.features[:, [j]]
    span = np.nanmax(dates) - np.nanmin(dates)
    for kind, period in CYCLES.items():
        alone = Schema([table.schema.columns[j]], [Derived(kind, 0)])
        values = alone.native.derive(dates)[:, 1]
        if span > 1.5 * period and np.nanmin(values) < np.nanmax(values):
            yield _Slot(Derived(kind, j, base=_schedule_step(dates)), values, values[rows.source])


def _level_slots(
    table: Table, rows: Rows, j: int, values: Floats, folds: Indices
) -> Iterator[_Slot]:
    count = len(table.schema.columns[j].categories)
    codes = np.nan_to_num(table.features[:, j], nan=count).astype(int)
    scored = list(values.T)
    if len(scored) == 1:
        scored += slopes(rows.features[:, j], scored[0], rows.features, table.schema.level_counts)
    for column in scored:
        scores, held_out = level_scores(rows.features[:, j], count, column, rows.weights, folds)
        derived = Derived(Derivation.LEVEL_SCORE, j, scores.tolist(), 0.0)
        yield _Slot(derived, np.append(scores, 0)[codes], held_out)


def _word_slots(
    table: Table, rows: Rows, j: int, values: Floats, folds: Indices, words: Words
) -> Iterator[_Slot]:
    texts = sparse.diags_array(np.maximum(words.matrix.sum(axis=1), 1) ** -0.5) @ words.matrix
    gaps = 0 * table.features[:, j]
    for column in values.T:
        scores, held_out = word_scores(texts[rows.source], column, rows.weights, folds)
        derived = Derived(Derivation.WORD_SCORE, j, scores.tolist(), 0.0)
        yield _Slot(derived, texts @ scores + gaps, held_out + gaps[rows.source])


def is_order(slot: Derived) -> bool:
    """Whether it holds the places of an ordered category's levels, which owe nothing to targets."""
    return slot.kind == Derivation.LEVEL_SCORE and bool(np.isnan(slot.base))


def add_derived(table: Table, rows: Rows, seed: int) -> tuple[Table, Rows]:
    """Widens the schema and both tables. The rows' weights must be near 1."""
    columns = list(table.schema.columns)
    slots: list[_Slot] = []
    level_counts = table.schema.level_counts
    ordered = {slot.column for slot in table.schema.derived if is_order(slot)}
    if any(c.kind == Kind.TEXT or len(c.categories) > settings.MANY_LEVELS for c in columns):
        values = rows.task.outcomes()
        values -= np.average(values, axis=0, weights=rows.weights)
        left_over = unexplained(values, rows.features, level_counts)
        folds = deal_groups(rows, settings.SCORE_FOLDS, seed + 1)
    for j, column in enumerate(table.schema.columns):
        if column.kind == Kind.DATE:
            slots += _cycle_slots(table, rows, j)
        elif level_counts[j] > settings.MANY_LEVELS and j not in ordered:
            slots += _level_slots(table, rows, j, left_over, folds)
        elif column.kind == Kind.TEXT and (words := _common_words(table.texts[j], rows)).vocabulary:
            columns[j] = replace(column, categories=words.vocabulary)
            slots += _word_slots(table, rows, j, values, folds, words)
        elif column.kind == Kind.TEXT:
            columns[j] = left_out(column.name, "ids or free text")
    if not slots and columns == table.schema.columns:
        return table, rows
    schema = Schema(columns, [*table.schema.derived, *(slot.derived for slot in slots)])
    served = np.column_stack([table.features, *(slot.served for slot in slots)])
    learnt = np.column_stack([rows.features, *(slot.learnt for slot in slots)])
    return replace(table, schema=schema, features=served), replace(rows, features=learnt)
