"""Why a fitted model predicts what it does."""

import os
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt.analysis import BACKGROUND_ROWS
from pfnrt.analysis.explain.attributions import Attributions
from pfnrt.analysis.explain.background import representatives
from pfnrt.analysis.explain.importance import permutation_importance
from pfnrt.analysis.explain.shapley import Walks, shapley_values
from pfnrt.analysis.subjects import Floats, Subject, known_targets, subject_of
from pfnrt.predictor.decisions import positive_class
from pfnrt.support.extras import require_extra
from pfnrt.support.parameters import positive as positive_integer
from pfnrt.support.progress import progress_bar
from pfnrt.tables.cells import category_name
from pfnrt.tables.frames import Frame

ROWS_FOR_A_BAR = 5


class Explanation(Attributions):
    def plot(self, path: str | os.PathLike[str] | None = None) -> Any:
        """Returns a matplotlib figure, and saves it if it is given a `path`, such as why.svg."""
        require_extra("report", "A plot")
        from pfnrt.analysis.report.plots import reasons, style

        figure = reasons.explanation(self)
        if path is not None:
            style.save(figure, path)
        return figure


def _cells(table: Frame) -> NDArray[np.object_]:
    cells = np.empty(table.shape, object)
    for j in range(table.shape[1]):
        distinct, places = table.column(j).factorise()
        shown = [category_name(c) if isinstance(c, tuple) else c for c in distinct]  # moments
        cells[:, j] = [None if shown[place] == "" else shown[place] for place in places]
    return cells


def explained_class(subject: Subject, label: Any) -> int | None:
    if label is not None:
        return positive_class(subject.classes, label)
    return subject.decision.positive if subject.decision.is_named else None


def explain_rows(
    subject: Subject,
    importance: Floats,
    rows: Sequence[int],
    background_rows: int,
    permutations: int | None,
    seed: int,
    positive: int | None,
) -> Explanation:
    """Every row gets the same orders, so its values do not depend on what else is explained."""
    known_answers = subject.answer(subject.known)
    chosen = representatives(subject.known_numbers, known_answers, background_rows)
    background, starts = subject.known[chosen], known_answers[chosen]
    places = np.array(rows, np.intp)
    answers = subject.answer(places)
    values, errors = np.zeros((2, len(rows), len(subject.names), answers.shape[1]))
    with progress_bar() as bar:
        task = bar.add_task("Shapley values", total=len(rows), visible=len(rows) >= ROWS_FOR_A_BAR)
        for i, row in enumerate(rows if subject.used else ()):
            walks = Walks(subject, background, starts, row, answers[i])
            found = shapley_values(walks, permutations, seed, positive)
            values[i, subject.used], errors[i, subject.used] = found
            bar.advance(task)

    if subject.is_regression:
        probabilities, predictions = answers[:, :0], answers[:, 0]
        baseline, values, errors = starts.mean(), values[..., 0], errors[..., 0]
    else:
        probabilities, predictions = answers, subject.classes[subject.decision.choose(answers)]
        baseline = starts.mean(axis=0)
    return Explanation(
        subject.names, subject.classes, importance, list(rows), probabilities, baseline,
        values, errors, _cells(subject.table.take(places)), predictions, positive,
    )  # fmt: skip


def _positions(rows: Any, count: int) -> list[int]:
    places = list(rows) if isinstance(rows, Iterable) else [rows]
    for row in places:
        whole = isinstance(row, Integral) and not isinstance(row, bool)
        if not whole or not -count <= row < count:
            raise ValueError(f"rows takes positions among the {count} rows of X, not {row!r}")
    return [int(row) % count for row in places]


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, np.random.RandomState):
        return random_state.randint(2**31)
    if random_state is None:
        return np.random.randint(2**31)  # the global generator, as in scikit-learn
    if not isinstance(random_state, Integral) or int(random_state) < 0:
        raise ValueError(f"random_state must be a whole number from 0, not {random_state!r}")
    return int(random_state)


def explain(
    classifier: Any,
    X: Any,
    y: Any = None,
    rows: Iterable[int] = (),
    *,
    background: Any = None,
    background_rows: int = BACKGROUND_ROWS,
    permutations: int | None = None,
    positive: Any = None,
    random_state: int | np.random.RandomState | None = 0,
) -> Explanation:
    """Finds each column's permutation importance on X, and Shapley values for some of its rows.

    Parameters
    ----------
    classifier : This is a fitted classifier or regressor, a `Predictor` or a Pipeline.
    X, y : These should be held-out rows. Importance is the rise in log loss or RMSE when a column
        is shuffled. Without y, the model's own answers stand in for it.
    rows : These are the positions in X, from 0, of the rows that get Shapley values.
    background : The rows are compared with these. None takes the fit's own, or X for a Pipeline.
    background_rows : This many rows are chosen to stand for the background.
    permutations, random_state : These set how many pairs of feature orders are sampled for each
        background row, and seed them. None samples until the values are stable.
    positive : `reasons` and the plot are for this class. None takes the one that the fit was given,
        or else each row's predicted class.
    """
    seed = seed_of(random_state)
    background_rows = positive_integer("background_rows", background_rows)
    sweeps = None if permutations is None else positive_integer("permutations", permutations)
    subject = subject_of(classifier, X, background)
    if subject.rows == 0:
        raise ValueError("The table to explain has no rows")
    places = _positions(rows, subject.rows)
    unknown = np.full(subject.rows, np.nan)
    targets = unknown if y is None else known_targets(y, subject.classes, subject.rows)
    random, towards = np.random.default_rng(seed), explained_class(subject, positive)
    importance = permutation_importance(subject, targets, random)
    return explain_rows(subject, importance, places, background_rows, sweeps, seed, towards)
