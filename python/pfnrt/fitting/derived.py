"""Slots for what a column's own number hides: a date's cycles, and scores of levels and words."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from pfnrt.estimators.training import Training
from pfnrt.fitting.binning import MANY_LEVELS
from pfnrt.fitting.folds import deal_groups
from pfnrt.fitting.rows import Floats, Indices, Rows, outcomes
from pfnrt.fitting.scores import level_scores, slopes, unexplained, word_scores
from pfnrt.tables.inference import left_out
from pfnrt.tables.schema import Derivation, Derived, Kind, Schema

DAY = 86_400.0
# A cycle shorter than half of the dates' span says something that their order does not.
CYCLES = {Derivation.HOUR: DAY, Derivation.WEEKDAY: 7 * DAY, Derivation.SEASON: 365 * DAY}
# With more folds, a row's target shows in how its score differs from its level's usual one.
SCORE_FOLDS = 5
MOST_WORDS = 30_000


@dataclass(frozen=True)
class Words:
    """A column of free text."""

    vocabulary: list[str]  # sorted
    matrix: Any  # sparse, rows × vocabulary: 1 where a row has the word

    def keep(self, chosen: Indices) -> "Words":
        return Words([self.vocabulary[i] for i in chosen], self.matrix[:, chosen].sorted_indices())


def read_words(training: Training) -> dict[int, Words]:
    found = {}
    for j, column in enumerate(training.schema.columns):
        if column.kind == Kind.TEXT:
            vocabulary, starts, indices = training.frame.column(j).tokenise()
            shape = len(starts) - 1, len(vocabulary)
            matrix = sparse.csr_array((np.ones(len(indices)), indices, starts), shape)
            found[j] = Words(vocabulary, matrix).keep(np.argsort(np.array(vocabulary, object)))
    return found


def fingerprints(texts: dict[int, Words]) -> Floats | None:
    """A number that differs between rows with different words."""
    rng = np.random.default_rng(0)
    parts = [words.matrix @ rng.random(len(words.vocabulary)) for words in texts.values()]
    return np.sum(parts, axis=0) if parts else None


def _common_words(words: Words, rows: Rows) -> Words:
    counts = words.matrix[rows.source].sum(axis=0)
    commonest = np.argsort(-counts, kind="stable")[:MOST_WORDS]
    return words.keep(np.sort(commonest[counts[commonest] > 1]))


@dataclass(frozen=True)
class _Slot:
    derived: Derived
    served: Floats  # for the table's rows, as at predict
    learnt: Floats  # for the distinct rows, with nothing of their own targets


def _cycle_slots(training: Training, rows: Rows, j: int) -> Iterator[_Slot]:
    dates = training.features[:, [j]]
    span = np.nanmax(dates) - np.nanmin(dates)
    for kind, period in CYCLES.items():
        alone = Schema([training.schema.columns[j]], [Derived(kind, 0)])
        values = alone.native.derive(dates)[:, 1]
        if span > 1.5 * period and np.nanmin(values) < np.nanmax(values):
            yield _Slot(Derived(kind, j), values, values[rows.source])


def _level_slots(
    training: Training, rows: Rows, j: int, values: Floats, folds: Indices
) -> Iterator[_Slot]:
    count = len(training.schema.columns[j].categories)
    codes = np.nan_to_num(training.features[:, j], nan=count).astype(int)
    scored = list(values.T)
    if len(scored) == 1:
        scored += slopes(rows.features[:, j], scored[0], rows.features, training.schema.levels)
    for column in scored:
        scores, held_out = level_scores(rows.features[:, j], count, column, rows.weights, folds)
        derived = Derived(Derivation.LEVEL_SCORE, j, scores.tolist(), 0.0)
        yield _Slot(derived, np.append(scores, 0)[codes], held_out)


def _word_slots(
    training: Training, rows: Rows, j: int, values: Floats, folds: Indices, words: Words
) -> Iterator[_Slot]:
    texts = sparse.diags_array(np.maximum(words.matrix.sum(axis=1), 1) ** -0.5) @ words.matrix
    gaps = 0 * training.features[:, j]
    for column in values.T:
        scores, held_out = word_scores(texts[rows.source], column, rows.weights, folds)
        derived = Derived(Derivation.WORD_SCORE, j, scores.tolist(), 0.0)
        yield _Slot(derived, texts @ scores + gaps, held_out + gaps[rows.source])


def is_order(slot: Derived) -> bool:
    """Whether it holds the places of an ordered category's levels, which owe nothing to targets."""
    return slot.kind == Derivation.LEVEL_SCORE and bool(np.isnan(slot.base))


def add_derived(
    training: Training, rows: Rows, texts: dict[int, Words], classes: int, seed: int
) -> tuple[Training, Rows]:
    """Widens the schema and both tables. The rows' weights must be near 1."""
    columns = list(training.schema.columns)
    slots: list[_Slot] = []
    levels = training.schema.levels
    ordered = {slot.column for slot in training.schema.derived if is_order(slot)}
    if any(c.kind == Kind.TEXT or len(c.categories) > MANY_LEVELS for c in columns):
        values = outcomes(rows, classes)
        values -= np.average(values, axis=0, weights=rows.weights)
        left_over = unexplained(values, rows.features, levels)
        folds = deal_groups(rows, classes, SCORE_FOLDS, seed + 1)
    for j, column in enumerate(training.schema.columns):
        if column.kind == Kind.DATE:
            slots += _cycle_slots(training, rows, j)
        elif levels[j] > MANY_LEVELS and j not in ordered:
            slots += _level_slots(training, rows, j, left_over, folds)
        elif column.kind == Kind.TEXT and (words := _common_words(texts[j], rows)).vocabulary:
            columns[j] = replace(column, categories=words.vocabulary)
            slots += _word_slots(training, rows, j, values, folds, words)
        elif column.kind == Kind.TEXT:
            columns[j] = left_out(column.name, "ids or free text")
    if not slots and columns == training.schema.columns:
        return training, rows
    schema = Schema(columns, [*training.schema.derived, *(slot.derived for slot in slots)])
    served = np.column_stack([training.features, *(slot.served for slot in slots)])
    learnt = np.column_stack([rows.features, *(slot.learnt for slot in slots)])
    return replace(training, schema=schema, features=served), replace(rows, features=learnt)
