"""Permutation importance: the rise in log loss, or in RMSE, when one column is shuffled."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt.analysis.subjects import Floats, Subject

PREDICTIONS = 40_000  # in all; wide tables get fewer rows for each column
FEWEST_ROWS, MOST_REPEATS = 30, 5
ROWS_TO_SHUFFLE = 20  # fewer would only swap cells among themselves, so known rows lend theirs
SMALLEST = 1e-7  # float32 probabilities can be zero


def _losses(subject: Subject, answers: Floats, expected: Floats) -> Floats:
    if subject.is_regression:
        return np.square(answers - expected)[:, 0]
    return -(expected * np.log(np.maximum(answers, SMALLEST))).sum(axis=1)


def permutation_importance(
    subject: Subject,
    targets: NDArray[Any],
    random: np.random.Generator,
    weights: Floats | None = None,
    predictions: int = PREDICTIONS,
) -> Floats:
    """`targets` has a class code or a number for each row. Rows that have NaN are left out.

    If all have, the model's own answers stand in.
    """
    labelled = np.flatnonzero(~np.isnan(targets))
    rows = labelled if len(labelled) else np.arange(subject.rows)
    count = max(FEWEST_ROWS, predictions // max(len(subject.used), 1))
    chosen = np.resize(random.permutation(rows), min(count, MOST_REPEATS * len(rows)))
    sources = subject.unmixed(chosen)
    before = subject.answer_mixed(sources)
    if len(labelled) == 0:
        expected = before
    elif subject.is_regression:
        expected = targets[chosen, None]
    else:
        expected = targets[chosen, None] == np.arange(len(subject.classes))

    def loss(answers: Floats) -> float:
        losses = _losses(subject, answers, expected)
        mean = np.average(losses, weights=None if weights is None else weights[chosen])
        return float(np.sqrt(mean) if subject.is_regression else mean)

    rises, unshuffled = np.zeros(len(subject.names)), loss(before)
    for j in subject.used:
        if len(rows) < ROWS_TO_SHUFFLE:
            sources[:, j] = random.choice(subject.known, len(chosen))
        else:
            sources[:, j] = random.permutation(sources[:, j])
        rises[j] = loss(subject.answer_mixed(sources)) - unshuffled
        sources[:, j] = chosen
    return rises
