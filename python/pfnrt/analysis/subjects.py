"""A fitted model as a function of mixed rows, each cell of which may come from another row."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt import _runtime
from pfnrt.predictor.decisions import find_class
from pfnrt.predictor.predictor import Predictor
from pfnrt.support.statistics import Floats, Indices
from pfnrt.tables.frames import Frame, as_frame

MOST_KNOWN, FEW_KNOWN = 512, 20


@dataclass(frozen=True)
class Subject:
    """Rows are numbered in one pool: those of X, and then the `known` ones to compare them with."""

    table: Frame  # X, with a column for each of `names`
    names: list[str]
    used: list[int]  # the columns that the model reads
    classes: NDArray[Any]  # empty for a regression
    known_numbers: Floats  # the known rows, in any encoding: (known, anything)
    # From (rows, columns) of places in the pool, to probabilities or (rows, 1) of predictions.
    answer_mixed: Callable[[Indices], Floats]
    decision: _runtime.Decision

    @property
    def rows(self) -> int:
        return self.table.shape[0]

    @property
    def known(self) -> Indices:
        return self.rows + np.arange(len(self.known_numbers))

    @property
    def is_regression(self) -> bool:
        return len(self.classes) == 0

    def unmixed(self, rows: Indices) -> Indices:
        return np.repeat(rows[:, None], len(self.names), axis=1)

    def answer(self, rows: Indices) -> Floats:
        if len(rows) == 0:
            return np.empty((0, max(len(self.classes), 1)))
        return self.answer_mixed(self.unmixed(rows))


def known_targets(y: Any, classes: NDArray[Any], rows: int) -> NDArray[Any]:
    """Codes of a fitted model's `classes`; or numbers, if it has none."""
    labels = np.asarray(y, object)
    if labels.shape not in ((rows,), (rows, 1)):
        raise ValueError(f"X has {rows} rows, but y has {labels.size} labels")
    if len(classes) == 0:
        from pfnrt.estimators.targets import checked_targets

        return checked_targets(labels.ravel())
    given, places = labels.ravel().tolist(), {}
    for label in dict.fromkeys(given):
        if (place := find_class(classes, label)) is None:
            raise ValueError(
                f"The label {label!r} is not one of the classes, {classes.tolist()[:20]}"
            )
        places[label] = place
    return np.array([places[label] for label in given])


def _some_rows(count: int) -> Indices:
    """The same each time, so that no seed changes what a row is compared with."""
    return np.sort(np.random.default_rng(0).permutation(count)[:MOST_KNOWN])


def _with_unused_columns(predictor: Predictor, X: Any) -> Frame:
    """The predictor's frame has gaps in the columns that it does not read, which X may have."""
    read = predictor.frame(X)
    if len(getattr(X, "shape", ())) != 2:
        return read
    given, names = as_frame(X), predictor.columns
    by_name = given.names is not None and predictor.notes.names
    places = {str(name): j for j, name in enumerate(given.names or () if by_name else names)}
    unused = {j for j, name in enumerate(names) if name in places} - set(predictor.schema.used)
    return Frame(
        read.shape, lambda j: given.column(places[names[j]]) if j in unused else read.column(j)
    )


def _of_fit(predictor: Predictor, X: Any, background: Any) -> Subject:
    """A column's derived slots, such as a date's weekday, move with it."""
    known = predictor.stored.background if background is None else predictor.features(background)
    if len(known) == 0 and background is not None:
        raise ValueError("background has no rows")
    if len(known) == 0:  # a fit to constant columns, stored without its rows
        known = np.zeros((1, predictor.schema.width))
    if background is None and (weights := predictor.stored.background_weights) is not None:
        known = known[_runtime.weighted_rows(weights, MOST_KNOWN)]
    known = known[_some_rows(len(known))]
    pool = np.concatenate([predictor.features(X), known])
    owners = predictor.schema.owners

    def answer_mixed(sources: Indices) -> Floats:
        features = pool.take(sources[:, owners] * len(owners) + np.arange(len(owners)))
        return predictor.answers_for(features).astype(np.float64)

    used = predictor.schema.used
    table, numbers = _with_unused_columns(predictor, X), known[:, np.isin(owners, used)]
    return Subject(
        table, predictor.columns, used, predictor.labels, numbers, answer_mixed, predictor.decision
    )


def _stacked(upper: Any, lower: Any) -> Any:
    import narwhals.stable.v2 as nw

    if isinstance(upper, np.ndarray):
        return np.concatenate([upper, lower])
    if hasattr(upper, "toarray"):
        return type(upper)(np.concatenate([upper.toarray(), lower.toarray()]))
    # Tables that were read apart may differ in their types, and in their sets of categories.
    frames = [nw.from_native(upper), nw.from_native(lower)]
    types = frames[1].schema
    numbers = [n for n, t in frames[0].schema.items() if t != types[n] and types[n].is_numeric()]
    frames = [f.with_columns(f[n].cast(nw.Float64) for n in numbers) for f in frames]
    both = nw.maybe_reset_index(nw.concat(frames))
    lost = [n for n, t in both.schema.items() if t != types[n] == nw.Categorical]
    return both.with_columns(both[n].cast(nw.Categorical) for n in lost).to_native()


def _ranks(frame: Frame) -> Floats:
    """Each cell's place among its column's values: numbers in their order, and then the rest."""
    ranks = np.empty(frame.shape)
    for j in range(frame.shape[1]):
        cells, places = frame.column(j).factorise()
        keys = [(0, c) if isinstance(c, int | float) else (1, str(c)) for c in cells]
        ranks[:, j] = np.argsort(sorted(range(len(keys)), key=keys.__getitem__))[places]
    return ranks


def _check_background(table: Any, known: Any) -> None:
    if type(known) is not type(table) or as_frame(known).shape[1] != as_frame(table).shape[1]:
        raise ValueError("background must be a table of the same type and columns as X")
    if as_frame(known).names != as_frame(table).names:
        raise ValueError("background must have the columns of X, in their order")


def _of_estimator(estimator: Any, X: Any, background: Any) -> Subject:
    """Such as a Pipeline: it gets tables of X's own type, so the reasons are X's own columns."""
    from pfnrt.compiler.teachers.tables import RealTable

    given = RealTable(X)
    others = given if background is None else RealTable(background)
    advice = "pass some of its training rows as background"
    if others.shape[0] < 2:
        raise ValueError(f"A {type(estimator).__name__} keeps no rows to compare X with: {advice}")
    if background is None and given.shape[0] < FEW_KNOWN:
        warnings.warn(f"X's few rows are compared only with each other: {advice}", stacklevel=4)
    rows, known = given.rows(np.arange(given.shape[0])), others.rows(_some_rows(others.shape[0]))
    _check_background(rows, known)
    pool = RealTable(_stacked(rows, known))
    classes = np.asarray(getattr(estimator, "classes_", ()))
    predict = estimator.predict_proba if len(classes) else estimator.predict

    def answer_mixed(sources: Indices) -> Floats:
        answers = np.asarray(predict(pool.remix(sources)), np.float64)
        if answers.size != len(sources) * max(len(classes), 1):
            raise ValueError(f"This {type(estimator).__name__} predicts more than one target")
        return answers.reshape(len(sources), -1)

    table = as_frame(rows)
    names = [str(name) for name in table.names or range(table.shape[1])]
    used = list(range(len(names)))
    last = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
    decision = last.predictor_.decision if hasattr(last, "predictor_") else _runtime.Decision()
    return Subject(table, names, used, classes, _ranks(as_frame(known)), answer_mixed, decision)


def subject_of(model: Any, X: Any, background: Any = None) -> Subject:
    predictor = getattr(model, "predictor_", model)
    if isinstance(predictor, Predictor):
        return _of_fit(predictor, X, background)

    from sklearn.utils.validation import check_is_fitted

    if isinstance(model, type) or not hasattr(model, "predict"):
        raise ValueError(f"explain takes a fitted model or a Pipeline, not {model!r:.60}")
    check_is_fitted(model)
    if hasattr(model, "classes_") and not hasattr(model, "predict_proba"):
        raise ValueError(f"This {type(model).__name__} has no predict_proba to explain")
    return _of_estimator(model, X, background)
