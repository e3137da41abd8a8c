"""A training table made ready for trials: sampled, encoded, and split for validation."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from pfnrt.estimators.encoder import TableEncoder
from pfnrt.estimators.training import labelled_frame

Rows = NDArray[np.intp]
# The most that is read for each second of the budget: more could not be fitted in that time.
ROWS_A_SECOND, CELLS_A_SECOND = 20_000, 400_000
FEWEST_ROWS = 200
FOLDS, FOLDED_ROWS = 3, 1500  # a longer table has one holdout instead
MOST_HELD_OUT = 3000


@dataclass(frozen=True)
class Task:
    """The rows are shuffled, except that one of each class leads and is never held out."""

    encoder: TableEncoder
    codes: NDArray[np.float64]
    for_pfn: NDArray[Any]  # the codes, and any free text
    dense: NDArray[np.float64]  # for everything else
    classes: NDArray[Any]
    targets: NDArray[np.intp]
    folds: list[tuple[Rows, Rows]]  # training rows, held-out rows

    @property
    def labels(self) -> NDArray[Any]:
        return self.classes[self.targets]

    @property
    def has_text(self) -> bool:
        return self.for_pfn.dtype.kind == "O"

    @property
    def held_out(self) -> NDArray[np.intp]:
        return self.targets[np.concatenate([held for _, held in self.folds])]

    def errors(self, probabilities: NDArray[Any]) -> NDArray[np.float64]:
        """Each held-out row's Brier score, which is steadier than accuracy, and bounded."""
        of_truth = probabilities[np.arange(len(probabilities)), self.held_out]
        return np.square(probabilities).sum(axis=1) - 2 * of_truth + 1

    def validate(
        self, model: Any, table: NDArray[Any], most_rows: int | None = None
    ) -> tuple[NDArray[np.float64], Any]:
        """Probabilities for the held-out rows, and the last fold's model."""
        parts, labels = [], self.labels
        for training, held in self.folds:
            rows = training[:most_rows]
            fitted = clone(model).fit(table[rows], labels[rows])
            parts.append(fitted.predict_proba(table[held]))
        probabilities = np.concatenate(parts, dtype=np.float64)
        if not np.isfinite(probabilities).all():
            raise ValueError("Its probabilities are not finite")
        return probabilities, fitted


def _order(targets: NDArray[np.intp], most: int, seed: int) -> Rows:
    shuffled = np.random.default_rng(seed).permutation(len(targets))
    firsts = np.unique(targets[shuffled], return_index=True)[1]
    return np.concatenate([shuffled[firsts], np.delete(shuffled, firsts)[:most]])


def _folds(targets: NDArray[np.intp], classes: int) -> list[tuple[Rows, Rows]]:
    rows = np.arange(len(targets))
    by_class = classes + np.argsort(targets[classes:], kind="stable")
    if len(by_class) == 0:  # one row of each class leaves nothing to hold out
        return [(rows, rows)]
    if len(rows) <= FOLDED_ROWS:
        parts = [by_class[fold::FOLDS] for fold in range(min(FOLDS, len(by_class)))]
    else:
        parts = [by_class[:: max(4, len(rows) // MOST_HELD_OUT)]]
    return [(np.delete(rows, held), held) for held in parts]


def prepare(X: Any, y: Any, categorical_features: Any, seconds: float, seed: int) -> Task:
    frame, classes, targets = labelled_frame(X, y)
    most = int(seconds * min(ROWS_A_SECOND, CELLS_A_SECOND / frame.shape[1]))
    rows = _order(targets, max(most, FEWEST_ROWS), seed)
    encoder = TableEncoder(categorical_features)
    codes = encoder.fit_codes(frame, rows)
    folds = _folds(targets[rows], len(classes))
    for_pfn = encoder.with_text(codes, frame.take(rows))
    return Task(encoder, codes, for_pfn, encoder.expand(codes), classes, targets[rows], folds)
