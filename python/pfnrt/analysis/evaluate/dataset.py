"""A table to validate on. Its columns' kinds are settled once, for all folds to read alike."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt._runtime import Source
from pfnrt.analysis.subjects import Floats, Indices, known_targets
from pfnrt.estimators.labels import encode_labels
from pfnrt.estimators.targets import checked_targets, rates_and_exposures
from pfnrt.estimators.training import (
    check_target_rows,
    group_codes,
    row_cells,
    row_weights,
    training_frame,
)
from pfnrt.predictor.predictor import Predictor
from pfnrt.tables import measures
from pfnrt.tables.frames import Frame
from pfnrt.tables.inference import infer_schema
from pfnrt.tables.matching import suggestion
from pfnrt.tables.reading import training_features
from pfnrt.tables.schema import Kind, Schema
from pfnrt.tables.spelling import Spelling


@dataclass(frozen=True)
class Dataset:
    """Rows of no weight or exposure are already gone."""

    source: Indices  # each row's place in X
    places: list[int]  # each column's
    frame: Frame  # typed as `schema` says
    schema: Schema
    codes: Floats  # a number for each cell: NaN for a gap
    classes: NDArray[Any]  # empty for a regression
    targets: NDArray[Any]  # class codes, or numbers
    weights: Floats
    is_weighted: bool  # else they are all 1
    exposures: Floats | None
    groups: Indices | None = None
    times: Floats | None = None

    @property
    def is_regression(self) -> bool:
        return len(self.classes) == 0

    @property
    def measured(self) -> list[int]:
        """The columns whose codes say something: not free text, nor those left out."""
        return [j for j in self.schema.used if self.schema.columns[j].kind != Kind.TEXT]

    def as_rates(self) -> "Dataset":
        """For methods that take no exposures: these become the weights of targets for one unit."""
        if self.exposures is None:
            return self
        rates, weights = self.targets / self.exposures, self.exposures * self.weights
        return replace(self, targets=rates, weights=weights, is_weighted=True, exposures=None)


def _position(frame: Frame, name: str, role: str) -> int:
    names = frame.names or []
    if name not in names:
        raise ValueError(f"No column {name!r} is there to give the {role}{suggestion(name, names)}")
    return names.index(name)


def _read_times(frame: Frame, time: Any, rows: Indices) -> Floats:
    if isinstance(time, str):
        name, source = time, frame.column(_position(frame, time, "times"))
    else:
        name, source = "time", row_cells("time", time, frame.shape[0])
    spelling = frame.spelling or Spelling()
    readings = measures.observe(name, source, spelling)
    measure = measures.settle(readings, spelling) if readings else None
    if measure is None:
        raise ValueError(
            f"The times in {name!r} must be dates or numbers, but the first is {source.describe(0)}"
        )
    times = measure.values[rows]
    if len(gaps := rows[np.isnan(times)]):
        raise ValueError(
            f"The time is missing in {len(gaps)} rows, first in row {gaps[0] + 1} (counting from "
            "1): leave those rows out"
        )
    return times


def _typed(frame: Frame, schema: Schema, codes: Floats) -> Frame:
    """A fold's few rows could suggest another kind, or spelling, than the whole column does."""
    orders = frame.typed()
    kinds = [column.kind for column in schema.columns]

    def column(j: int) -> Source:
        if kinds[j] == Kind.TEXT:
            return frame.column(j)
        if kinds[j] == Kind.NUMBER:
            return Source.of_numbers(codes[:, j])
        is_gap = np.isnan(codes[:, j]) | (kinds[j] == Kind.IGNORED)
        source = frame.column(j)
        if kinds[j] == Kind.DATE:
            local = schema.columns[j].local(np.where(is_gap, 0, codes[:, j]))
            milliseconds = np.round(1000 * local).astype(np.int64)
            source = Source.of_ticks(milliseconds, 1000, True)
        return source.pick(np.where(is_gap, -1, np.arange(len(codes))))

    categories = {j: orders.get(j) for j, kind in enumerate(kinds) if kind == Kind.CATEGORY}
    return Frame(frame.shape, column, frame.names, lambda: categories)


def _counted_rows(
    targets: NDArray[Any], sample_weight: Any, exposure: Any
) -> tuple[Indices, Floats, Floats | None]:
    """The rows that have weight and exposure, and those two for each of them."""
    weights = row_weights(sample_weight, len(targets))
    if exposure is None:
        return np.flatnonzero(weights), weights[weights > 0], None
    exposures = rates_and_exposures(targets, exposure, weights)[1]
    rows = np.flatnonzero(weights * exposures)
    return rows, weights[rows], exposures[rows]


def read_dataset(
    X: Any,
    y: Any,
    is_regression: bool,
    categorical_features: Any,
    groups: Any,
    time: Any,
    sample_weight: Any,
    exposure: Any,
) -> Dataset:
    """`groups` and `time` hold a value for each row, or name a column. Groups are no feature."""
    frame = training_frame(X)
    rows, width = frame.shape
    targets: NDArray[Any]  # numbers, or class codes
    classes, targets = (np.empty(0), checked_targets(y)) if is_regression else encode_labels(y)
    check_target_rows(frame, targets)
    places = list(range(width))
    if isinstance(groups, str):
        groups = frame.column(places.pop(_position(frame, groups, "groups")))
    codes_of_groups = group_codes(groups, rows)

    source, weights, exposures = _counted_rows(targets, sample_weight, exposure)
    if len(source) < rows:
        targets = targets[source]
        if not is_regression:
            classes, targets = encode_labels(classes[targets.astype(np.intp)])
        if codes_of_groups is not None:
            codes_of_groups = group_codes(codes_of_groups[source], len(source))

    features = training_frame(frame.select(places).take(source))
    schema = infer_schema(features, categorical_features, reads_words=True)
    codes = training_features(schema, features)[:, : len(places)]
    times = None if time is None else _read_times(frame, time, source)
    typed = _typed(features, schema, codes)
    return Dataset(
        source, places, typed, schema, codes, classes, targets, weights, sample_weight is not None,
        exposures, codes_of_groups, times,
    )  # fmt: skip


def read_for_fit(
    predictor: Predictor, X: Any, y: Any, sample_weight: Any, exposure: Any
) -> Dataset:
    """The columns and the classes are the fit's own."""
    # Otherwise rates would be scored as if they were amounts, or the reverse.
    if predictor.stored.task.exposure[0] and exposure is None:
        raise ValueError("This model was fitted with an exposure: give the rows' own, to score it")
    if not predictor.stored.task.exposure[0] and exposure is not None:
        raise ValueError("This model was fitted without an exposure, so it takes none")
    frame = predictor.frame(X)
    if (rows := frame.shape[0]) == 0:
        raise ValueError("The table to score has no rows")
    targets = known_targets(y, predictor.labels, rows)
    source, weights, exposures = _counted_rows(targets, sample_weight, exposure)
    frame, schema = frame.take(source), predictor.schema
    places = list(range(len(schema.columns)))
    codes = predictor.features(frame)[:, places]
    return Dataset(
        source, places, frame, schema, codes, predictor.labels, targets[source], weights,
        sample_weight is not None, exposures,
    )  # fmt: skip
