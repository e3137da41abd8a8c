"""Why a fitted classifier predicts what it does."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state, column_or_1d

from pfnrt.analysis.importance import permutation_importance
from pfnrt.classifier import TabPFNClassifier
from pfnrt.extras import require_extra
from pfnrt.parameters import positive

ROWS_TO_SHUFFLE = 20  # fewer would only swap cells among themselves, so training rows lend theirs


@dataclass(frozen=True)
class Explanation:
    """For each row and class, `shapley_values` sum to `probabilities` less `baseline`."""

    features: list[str]
    classes: NDArray[Any]
    importance: NDArray[np.float64]  # (features,)
    rows: list[int]
    probabilities: NDArray[np.float64]  # (rows, classes)
    baseline: NDArray[np.float64]  # (classes,): the mean probabilities of the background rows
    shapley_values: NDArray[np.float64]  # (rows, features, classes)

    def plot(self, path: str | os.PathLike[str] | None = None) -> Any:
        """A matplotlib figure. With a path, it is also saved, in the format of the suffix."""
        require_extra("report", "A plot")
        from pfnrt.analysis import plots

        figure = plots.explanation(self)
        if path is not None:
            plots.save(figure, path)
        return figure


def training_rows(classifier: TabPFNClassifier) -> NDArray[np.float64]:
    """Those that the fit keeps, as codes."""
    cells = classifier._fit.cells
    rows = np.zeros((max(cells.shape[1], 1), classifier.n_features_in_))
    rows[: cells.shape[1], classifier._layout.used] = cells.T
    return rows


def _one_hot(y: Any, classes: NDArray[Any], rows: int) -> NDArray[np.bool_]:
    labels = column_or_1d(np.asarray(y, object), warn=True).tolist()
    if len(labels) != rows:
        raise ValueError(f"X has {rows} rows, but y has {len(labels)} labels")
    places = {label: place for place, label in enumerate(classes.tolist())}
    if unknown := [label for label in labels if label not in places]:
        raise ValueError(f"The label {unknown[0]!r} is not one of the classes, {list(places)[:20]}")
    return np.eye(len(classes), dtype=bool)[[places[label] for label in labels]]


def _shapley_values(
    classifier: TabPFNClassifier,
    rows: Iterable[NDArray[Any]],
    background: NDArray[Any],
    permutations: int,
    seed: int,
) -> list[NDArray[np.float64]]:
    """Each row costs permutations × 2 × columns × background rows predictions."""
    require_extra("explain", "A Shapley value")
    from shap import PermutationExplainer

    used, predict = classifier._layout.used, classifier._predictor.probabilities

    # shap's own masker takes close values as equal, which would drop a column of timestamps.
    def mask(present: NDArray[np.bool_], row: NDArray[Any]) -> tuple[NDArray[Any]]:
        mixed = background.copy()
        mixed[:, used] = np.where(present, row, background[:, used])
        return (mixed,)

    found, state = [], np.random.get_state()  # shap seeds NumPy's global generator
    try:
        explainer = PermutationExplainer(lambda rows: predict(rows).astype(float), mask, seed=seed)
        for row in rows:
            found.append(np.zeros((len(row), len(classifier.classes_))))
            evaluations = permutations * (2 * len(used) + 1)
            explained = explainer(row[None, used], max_evals=evaluations, silent=True)
            found[-1][used] = explained.values[0]
    finally:
        np.random.set_state(state)
    return found


def explain_codes(
    classifier: TabPFNClassifier,
    codes: NDArray[Any],
    y: Any,
    rows: Sequence[int],
    background_rows: int,
    permutations: int,
    seed: int,
    importance: NDArray[np.float64] | None = None,
    track: Callable[[list[Any]], Iterable[Any]] = iter,
) -> Explanation:
    if len(codes) == 0:
        raise ValueError("The table to explain has no rows")
    random, known = np.random.default_rng(seed), training_rows(classifier)
    background = known[random.permutation(len(known))[:background_rows]]
    if importance is None:
        truth = None if y is None else _one_hot(y, classifier.classes_, len(codes))
        donors = known if len(codes) < ROWS_TO_SHUFFLE else None
        importance = permutation_importance(classifier, codes, truth, random, donors=donors)
    chosen = np.array(codes[list(rows)], np.float64)
    values = np.zeros((*chosen.shape, len(classifier.classes_)))
    if len(chosen) and classifier._layout.used:
        values[:] = _shapley_values(classifier, track([*chosen]), background, permutations, seed)
    predict = classifier._predictor.probabilities
    return Explanation(
        [column.name for column in classifier._layout.columns],
        classifier.classes_,
        importance,
        list(rows),
        predict(chosen).astype(float),
        predict(background).mean(axis=0, dtype=float),
        values,
    )


def explain(
    classifier: TabPFNClassifier,
    X: Any,
    y: Any = None,
    rows: Iterable[int] = (),
    *,
    background_rows: int = 16,
    permutations: int = 2,
    random_state: int | np.random.RandomState | None = 0,
) -> Explanation:
    """Permutation importance on X, and Shapley values for the `rows` of X, given by position.

    Use rows that the classifier was not fitted on. With `y`, importance is the rise in log loss;
    without, it is how far the probabilities move.
    """
    if not isinstance(classifier, TabPFNClassifier):
        raise ValueError(f"explain takes a TabPFNClassifier, not {type(classifier).__name__}")
    codes = classifier._encode(X)
    places = list(rows) if isinstance(rows, Iterable) else [rows]
    for row in places:
        whole = isinstance(row, int | np.integer) and not isinstance(row, bool)
        if not whole or not -len(codes) <= row < len(codes):
            raise ValueError(f"rows takes positions among the {len(codes)} rows of X, not {row!r}")
    return explain_codes(
        classifier,
        codes,
        y,
        [int(row) % len(codes) for row in places],
        positive("background_rows", background_rows),
        positive("permutations", permutations),
        check_random_state(random_state).randint(2**31),
    )
