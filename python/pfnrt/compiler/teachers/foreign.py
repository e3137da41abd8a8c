"""Any fitted estimator in scikit-learn's style, as a teacher."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from pfnrt import _runtime
from pfnrt.compiler.teachers.tables import RealTable
from pfnrt.compiler.teachers.targets import scores_of
from pfnrt.compiler.teachers.teacher import Examples, Rows, Teacher, check_row_count, common_among
from pfnrt.compiler.teachers.thresholds import decision_of
from pfnrt.compiler.teachers.words import add_word_scores, rows_to_hold_out
from pfnrt.estimators.labels import class_names
from pfnrt.estimators.layout import naming_of
from pfnrt.predictor.notes import Notes, origin_of
from pfnrt.tables.frames import Frame, as_frame
from pfnrt.tables.inference import infer_schema
from pfnrt.tables.reading import training_features
from pfnrt.tables.schema import Kind, Schema

# Guesses, as the true speed must not change the file.
SECONDS_A_ROW, AUTOML_SECONDS_A_ROW, SECONDS_A_CELL = 25e-6, 120e-6, 0.5e-6
SMALLEST_PROBABILITY = 1e-7
SAMPLED_ROWS = 1000


def _check_estimator(estimator: Any) -> None:
    title = type(estimator).__name__
    if isinstance(estimator, type) or not hasattr(estimator, "predict"):
        raise TypeError(f"compile takes a fitted classifier or regressor, not {estimator!r:.60}")
    if isinstance(estimator, BaseEstimator):
        check_is_fitted(estimator, msg="This %(name)s is not fitted: call fit before compile")
        if get_tags(estimator).estimator_type not in ("classifier", "regressor", None):
            raise TypeError(f"A {title} is neither a classifier nor a regressor")
    if len(getattr(estimator, "classes_", ())) and not hasattr(estimator, "predict_proba"):
        raise ValueError(
            f"This {title} has no predict_proba, and a student learns from probabilities: "
            "wrap it in sklearn.calibration.CalibratedClassifierCV"
        )


def _check_columns(estimator: Any, frame: Frame) -> None:
    fitted = list(getattr(estimator, "feature_names_in_", ()))
    if fitted and naming_of(frame) == "text" and fitted != frame.names:
        raise ValueError(f"The teacher was fitted on the columns {fitted}, but X has {frame.names}")
    count = getattr(estimator, "n_features_in_", 0)
    if count and count != frame.shape[1]:
        raise ValueError(f"The teacher was fitted on {count} columns, but X has {frame.shape[1]}")


def _ask(method: Callable[[Any], Any], table: Any) -> NDArray[np.float64]:
    """Shape (rows, outputs)."""
    try:
        answers = np.asarray(method(table), np.float64)
    except Exception as error:
        raise ValueError(f"The teacher's {method.__name__} failed on rows of X: {error}") from error
    if not np.isfinite(answers).all():
        raise ValueError(f"The teacher's {method.__name__} gave NaN or infinity on rows like X's")
    return answers.reshape(table.shape[0], -1)


def _answers(estimator: Any, table: Any) -> NDArray[np.float64]:
    """As `Examples` holds them."""
    if not hasattr(estimator, "predict_proba"):
        return _ask(estimator.predict, table)
    chances = np.maximum(_ask(estimator.predict_proba, table), SMALLEST_PROBABILITY)
    return chances / chances.sum(axis=1, keepdims=True)


def _classification(estimator: Any, sample: Any) -> tuple[_runtime.Task, _runtime.Decision, Notes]:
    probabilities = _ask(estimator.predict_proba, sample)
    classes = getattr(estimator, "classes_", range(probabilities.shape[1]))
    is_one_target = all(np.ndim(label) == 0 for label in classes)
    if not is_one_target or len(classes) != probabilities.shape[1] or len(classes) < 2:
        raise ValueError("The teacher must have one target, and two or more classes")
    if (probabilities < 0).any() or not np.allclose(probabilities.sum(axis=1), 1, atol=1e-2):
        raise ValueError("The teacher's probabilities do not add up to 1 in each row")
    labels = np.asarray(classes)
    if labels.dtype.kind == "O" and not isinstance(labels[0], str):
        labels = np.array(labels.tolist())
    _runtime.check_limits(0, 0, len(labels))
    task = _runtime.Task.classification(class_names(labels))
    decision = decision_of(estimator, sample, labels, probabilities)
    return task, decision, Notes(class_type=labels.dtype.str)


def _regression(estimator: Any, sample: Any) -> tuple[_runtime.Task, _runtime.Decision, Notes]:
    values = _ask(estimator.predict, sample)
    if values.shape[1] != 1:
        raise ValueError(f"The teacher must have one target, but has {values.shape[1]}")
    centre, scale = float(values.mean()), float(values.std()) or 1.0
    task = _runtime.Task.regression(centre, scale, has_quantiles=False)
    return task, _runtime.Decision(), Notes()


def foreign_teacher(estimator: Any, X: Any) -> Teacher:
    _check_estimator(estimator)
    if X is None:
        title = type(estimator).__name__
        raise ValueError(f"A {title} does not keep its rows: pass some, as compile(teacher, X)")
    table = RealTable(X)
    rows, columns = table.shape
    check_row_count(rows)
    frame = as_frame(table.rows(np.arange(rows)))
    _check_columns(estimator, frame)
    sample = table.rows(np.arange(0, rows, max(rows // SAMPLED_ROWS, 1)))
    is_classifier = hasattr(estimator, "predict_proba")
    task, decision, notes = (_classification if is_classifier else _regression)(estimator, sample)

    def score(sources: NDArray[np.intp]) -> NDArray[np.float64]:
        return scores_of(task, _answers(estimator, table.remix(sources)))

    schema = getattr(estimator, "schema", None)  # AutoClassifier has settled how it reads columns
    seconds = AUTOML_SECONDS_A_ROW if isinstance(schema, Schema) else SECONDS_A_ROW
    held_out = np.empty(0, np.intp)
    if not isinstance(schema, Schema):
        schema = infer_schema(frame, reads_words=True).with_date_parts()
        held_out = rows_to_hold_out(schema, rows)
        schema = add_word_scores(schema, frame, held_out, score)
    seconds += SECONDS_A_CELL * columns
    real = training_features(schema, frame)
    movable = (Kind.NUMBER, Kind.DATE) if table.moves_dates else (Kind.NUMBER,)
    is_movable = np.array(
        [column.kind in movable and not column.has_digit_dates for column in schema.columns]
    )

    def label(synthetic: Rows) -> Examples:
        cells = synthetic.features[:, :columns]
        started = np.take_along_axis(real[:, :columns], synthetic.sources, axis=0)
        is_moved = is_movable & (cells != started) & ~np.isnan(cells)
        moves = {j: (np.flatnonzero(m), cells[:, j]) for j, m in enumerate(is_moved.T) if m.any()}
        remixed = table.remix(synthetic.sources, moves)
        # Read again, since not every move fits the column's own type.
        features = training_features(schema, as_frame(remixed))
        return Examples(features, _answers(estimator, remixed))

    left_out = {column.name: column.reason for column in schema.columns if column.reason}
    origin = origin_of(type(estimator).__name__, rows)
    notes = replace(notes, origin=origin, names=naming_of(frame), left_out=left_out)
    return Teacher(
        schema,
        task,
        decision,
        notes,
        real,
        label,
        seconds,
        is_foreign=True,
        common=common_among(schema, real, frame),
        held_out=held_out,
    )
