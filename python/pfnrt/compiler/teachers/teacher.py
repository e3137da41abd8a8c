"""What a student learns from."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt import _runtime
from pfnrt.predictor.info import licence
from pfnrt.predictor.notes import Notes
from pfnrt.predictor.predictor import Predictor
from pfnrt.tables.anonymity import common_levels
from pfnrt.tables.frames import Frame
from pfnrt.tables.schema import Kind, Schema
from pfnrt.tables.words import read_words

# Core-seconds for a row, as measured on a 2 GHz Xeon. They only divide the time budget.
SAMPLING_A_FEATURE, TREES = 0.2e-6, 10e-6
PRODUCT, EXPERTS = 0.04e-9, 13e-9  # a multiply-add of the network, and a row of a member's experts
ROWS_THAT_COST = 4096


@dataclass(frozen=True)
class Rows:
    features: NDArray[np.float64]  # rows × features
    sources: NDArray[np.integer]  # rows × columns: the real row that each cell started from


@dataclass(frozen=True)
class Examples:
    features: NDArray[np.float64]
    # Probabilities; or the mean, and then any quantiles at `_runtime.quantile_levels`.
    answers: NDArray[Any]


@dataclass(frozen=True)
class Teacher:
    schema: Schema
    task: _runtime.Task
    decision: _runtime.Decision
    notes: Notes
    real: NDArray[np.float64]  # the features of real rows
    label: Callable[[Rows], Examples]
    seconds_a_row: float
    is_foreign: bool  # so it may refuse missing values, and whole numbers that no real row has
    common: dict[int, NDArray[np.bool_]]  # by column, which levels or words several rows have
    weights: NDArray[np.float64] | None = None  # of the real rows
    shared_bounds: Collection[float] = ()  # the task's bounds that several targets lie on
    # Real rows from which none may be made, and on which alone the student is then checked.
    held_out: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))

    @property
    def checked_rows(self) -> NDArray[np.intp]:
        return self.held_out if len(self.held_out) else np.arange(len(self.real))

    def real_rows(self, chosen: NDArray[np.intp]) -> Rows:
        shape = (len(chosen), len(self.schema.columns))
        return Rows(self.real[chosen], np.broadcast_to(chosen[:, None], shape))


def output_count(task: _runtime.Task) -> int:
    """Of a student whose teacher has this task. The teacher's own scores may differ."""
    if task.is_regression:
        return 1 + task.has_quantiles * len(_runtime.quantile_levels)
    return len(task.classes)


def answers_of(predictor: Predictor, features: NDArray[np.float64]) -> NDArray[Any]:
    """As `Examples` holds them."""
    has_quantiles = predictor.is_regression and predictor.stored.task.has_quantiles
    return predictor.answers_for(features, _runtime.quantile_levels if has_quantiles else None)


def check_row_count(rows: int) -> None:
    if rows < 2:
        raise ValueError(f"Compiling needs at least two rows to make more from, and has {rows}")


def _seconds_a_row(fit: _runtime.Fit, training_rows: int) -> float:
    seconds = 0.0
    if fit.part:
        seconds += TREES * (1 if fit.task.is_regression else max(fit.task.width / 3, 1))
    if fit.context:
        expert_rows = fit.context.members * min(training_rows, ROWS_THAT_COST)
        seconds += PRODUCT * fit.context.products + EXPERTS * expert_rows
    return seconds


def common_among(
    schema: Schema, features: NDArray[np.float64], frame: Frame | None
) -> dict[int, NDArray[np.bool_]]:
    """`features` are those of the `frame`, which is needed only for free text."""
    texts = {}
    for j in (j for j in schema.used if schema.columns[j].kind == Kind.TEXT):
        if frame is None:
            raise ValueError(
                "This fit is from a release that did not record which words are rare in "
                f"{schema.names[j]!r}, and a compiled model must not hold those: fit again, "
                "or pass the training rows as X"
            )
        texts[j] = read_words(frame.column(j))
    return common_levels(schema, features, texts, np.arange(len(features)))


def own_teacher(predictor: Predictor, X: Any) -> Teacher:
    """A pfnrt fit, which scores features directly."""
    fit = predictor.stored
    kept = fit.background
    if X is None and isinstance(fit.part, _runtime.Student):
        raise ValueError("This fit is already compiled, and has no real rows: pass some as X")
    real = kept if X is None else predictor.features(X)
    check_row_count(len(real))

    seconds = SAMPLING_A_FEATURE * real.shape[1] + _seconds_a_row(fit, len(kept))

    def label(rows: Rows) -> Examples:
        return Examples(rows.features, answers_of(predictor, rows.features))

    schema, notes, extra = predictor.schema, predictor.notes, predictor.notes.extra
    if "common" in extra:
        common = {int(j): np.array([*flags], str) == "1" for j, flags in extra["common"].items()}
    else:
        common = common_among(schema, real, None if X is None else predictor.frame(X))
    return Teacher(
        schema,
        fit.task,
        fit.decision,
        replace(notes, origin=notes.origin | {"licence": licence(fit, notes)}),
        real,
        label,
        seconds,
        is_foreign=False,
        common=common,
        weights=fit.background_weights if X is None else None,
        shared_bounds=extra.get("shared_bounds", ()),
    )
