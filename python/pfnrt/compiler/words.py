"""Scores for the words of free text, from what a foreign teacher makes of each text."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

from pfnrt.tables.frames import Frame
from pfnrt.tables.schema import Derivation, Derived, Kind, Schema

MOST_TEXTS, MOST_WORDS, MOST_SCORES = 5000, 4096, 8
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


def add_word_scores(schema: Schema, frame: Frame, score: Scorer) -> Schema:
    columns, derived = list(schema.columns), list(schema.derived)
    rows = np.linspace(0, frame.shape[0] - 1, min(frame.shape[0], MOST_TEXTS), dtype=int)
    for j, column in enumerate(schema.columns):
        if column.kind != Kind.TEXT:
            continue
        vocabulary, offsets, words = frame.column(j).pick(rows).tokenise()
        kept = np.argsort(-np.bincount(words), kind="stable")[:MOST_WORDS]
        counts = csr_array((np.ones(len(words)), words, offsets))[:, kept]
        effects = _effects(score, rows, j, len(columns))
        ridge = Ridge(alpha=0.1).fit(normalize(counts), effects)
        columns[j] = replace(column, categories=[vocabulary[word] for word in kept])
        # Rounding hides the last bits, which may depend on the BLAS's threads.
        for scores in np.atleast_2d(ridge.coef_).round(5):
            derived.append(Derived(Derivation.WORD_SCORE, j, scores.tolist(), 0.0))
    return Schema(columns, derived)
