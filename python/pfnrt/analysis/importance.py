"""Permutation importance: the rise in log loss when one column's cells are shuffled."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt.classifier import TabPFNClassifier

PREDICTIONS = 40_000  # in all; wide tables get fewer rows for each column
FEWEST_ROWS, MOST_REPEATS = 30, 5
SMALLEST = 1e-7  # float32 probabilities can be zero


def permutation_importance(
    classifier: TabPFNClassifier,
    codes: NDArray[Any],
    truth: NDArray[Any] | None,
    random: np.random.Generator,
    predictions: int = PREDICTIONS,
    donors: NDArray[Any] | None = None,
) -> NDArray[np.float64]:
    """`truth` is one-hot. Without it, the classifier's own probabilities stand in.

    Cells are swapped among the rows of `codes`, or else taken from those of `donors`.
    """
    predict, used = classifier._predictor.probabilities, classifier._layout.used
    count = max(FEWEST_ROWS, predictions // max(len(used), 1))
    rows = np.resize(random.permutation(len(codes)), min(count, MOST_REPEATS * len(codes)))
    sample = np.array(codes[rows], np.float64)
    before = predict(sample)
    weights = before if truth is None else truth[rows]

    def loss(probabilities: NDArray[Any]) -> float:
        logs = np.log(np.maximum(probabilities, SMALLEST), dtype=np.float64)
        return float(-(weights * logs).sum(axis=1).mean())

    rises = np.zeros(codes.shape[1])
    for j in used:
        cells = sample[:, j].copy()
        swapped = (
            random.permutation(cells) if donors is None else random.choice(donors[:, j], len(rows))
        )
        sample[:, j] = swapped
        rises[j] = loss(predict(sample)) - loss(before)
        sample[:, j] = cells
    return rises
