"""Scores for the words of free text, from what a foreign teacher makes of each text."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

from pfnrt.tables.anonymity import FEWEST_ROWS
from pfnrt.tables.frames import Frame
from pfnrt.tables.schema import Derivation, Derived, Kind, Schema
from pfnrt.tables.words import read_words

MOST_TEXTS, MOST_WORDS, MOST_SCORES = 5000, 4096, 8
HELD_OUT_SHARE, FEWEST_TO_HOLD_OUT = 0.1, 100
SETTINGS = 3  # rows whose other cells each text is tried with

# From each cell's row in the real table, to the teacher's scores.
Scorer = Callable[[NDArray[np.intp]], NDArray[np.float64]]


def _effects(score: Scorer, rows: NDArray[np.intp], column: int, columns: int) -> NDArray[Any]:
    """What the text of each row does to the scores, along the directions in which they differ."""
    trials = []
    for setting in rows[np.linspace(0, len(rows) - 1, SETTINGS, dtype=int)]:
        sources = np.full((len(rows), columns), setting)
        sources[:, column] = rows
        trials.append(score(sources))
    effects = np.mean(trials, axis=0)
    if (outputs := effects.shape[1]) > 1:  # logits, of which only differences count
        effects -= effects.mean(axis=1, keepdims=True)
    directions = np.linalg.svd(effects - effects.mean(axis=0), full_matrices=False).Vh
    return effects @ directions[: np.clip(outputs - 1, 1, MOST_SCORES)].T


def rows_to_hold_out(schema: Schema, rows: int) -> NDArray[np.intp]:
    """Synthetic rows reuse real texts, so only texts that are kept apart show how new ones fare."""
    has_text = any(column.kind == Kind.TEXT for column in schema.columns)
    count = int(HELD_OUT_SHARE * rows) if has_text and rows >= FEWEST_TO_HOLD_OUT else 0
    return np.random.default_rng(0).permutation(rows)[:count]


def add_word_scores(
    schema: Schema, frame: Frame, held_out: NDArray[np.intp], score: Scorer
) -> Schema:
    columns, derived = list(schema.columns), list(schema.derived)
    rows = np.setdiff1d(np.arange(frame.shape[0]), held_out)
    rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), MOST_TEXTS), dtype=int)]
    for j, column in enumerate(schema.columns):
        if column.kind != Kind.TEXT:
            continue
        words = read_words(frame.column(j).pick(rows))
        counts = words.matrix.sum(axis=0)
        commonest = np.argsort(-counts, kind="stable")[:MOST_WORDS]
        words = words.keep(commonest[counts[commonest] >= FEWEST_ROWS])
        if not words.vocabulary:
            continue
        effects = _effects(score, rows, j, len(columns))
        # A teacher's effects have no noise, so they are shrunk far less than a fit's word scores.
        ridge = Ridge(alpha=0.1).fit(normalize(words.matrix), effects)
        columns[j] = replace(column, categories=words.vocabulary)
        # Rounding hides the last bits, which may depend on the BLAS's threads.
        for scores in np.atleast_2d(ridge.coef_).round(5):
            derived.append(Derived(Derivation.WORD_SCORE, j, scores.tolist(), 0.0))
    return Schema(columns, derived)
