"""What `explain` finds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt.analysis.subjects import Floats


@dataclass(frozen=True)
class Reasons:
    """Each explained row's values for the positive class, or without one for its own prediction."""

    values: Floats  # (rows, features)
    errors: Floats
    baselines: Floats  # (rows,)
    answers: Floats  # (rows,): that class's probability, or the predicted number


@dataclass(frozen=True)
class Attributions:
    """For each row and class, `shapley_values` sum to `probabilities` less `baseline`.

    A regression has no axis of classes, and its values sum to `predictions` less `baseline`.
    """

    features: list[str]
    classes: NDArray[Any]
    importance: Floats  # (features,)
    rows: list[int]
    probabilities: Floats  # (rows, classes)
    baseline: Any  # (classes,): the mean answer for the background rows
    shapley_values: Floats  # (rows, features, classes)
    standard_errors: Floats  # of those
    cells: NDArray[np.object_]  # (rows, features); None where missing
    predictions: NDArray[Any]  # (rows,): labels or numbers
    positive: int | None = None  # a place in `classes`

    @property
    def is_regression(self) -> bool:
        return len(self.classes) == 0

    @property
    def reasons(self) -> Reasons:
        if self.is_regression:
            baselines = np.full(len(self.rows), self.baseline)
            return Reasons(self.shapley_values, self.standard_errors, baselines, self.predictions)
        rows, shown = np.arange(len(self.rows)), self.probabilities.argmax(axis=1)
        if self.positive is not None:
            shown = np.full(len(rows), self.positive)
        return Reasons(
            self.shapley_values[rows, :, shown],
            self.standard_errors[rows, :, shown],
            self.baseline[shown],
            self.probabilities[rows, shown],
        )
