"""Decides each column's kind, once, from a training table."""

import warnings
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from pfnrt._runtime import Source
from pfnrt.tables import categories, dates, measures
from pfnrt.tables.frames import Frame
from pfnrt.tables.identifiers import is_identifier
from pfnrt.tables.matching import suggestion
from pfnrt.tables.measures import Measure
from pfnrt.tables.schema import Column, Derivation, Derived, Kind, Schema
from pfnrt.tables.spelling import Spelling

NEARLY_EMPTY, MOST_SPARSE_GIBIBYTES = 0.05, 1  # a share of the cells, and their size when dense
CONSTANT = "it has one value, or none"
# A column, and what is derived from it at once: a kind and its scores.
Found = tuple[Column, tuple[Derivation, list[float]] | None]


def left_out(name: str, looks_like: str) -> Column:
    reason = f"it looks like {looks_like}"
    warnings.warn(f"Column {name!r} is left out: {reason}", stacklevel=2)
    return Column(name, Kind.IGNORED, reason=reason)


def _single_valued(column: Column, has_gaps: bool) -> Found:
    """One value and gaps make a tick box."""
    if has_gaps:
        return column, (Derivation.PRESENCE, [])
    return Column(column.name, Kind.IGNORED, reason=CONSTANT), None


def _of_measure(name: str, source: Source, measure: Measure, derives: bool) -> Found:
    if measure.kind == Kind.DATE:
        column = Column(name, Kind.DATE, date_order=measure.style, zone=measure.zone)
        if derives:
            changes, offsets = dates.clock_of(name, source, measure.style)
            column = replace(column, clock_changes=changes, utc_offsets=offsets)
    elif derives and dates.are_digit_dates(measure.values):
        column = Column(name, Kind.DATE, has_digit_dates=True)
    elif is_identifier(name, measure.values):
        return left_out(name, "an id"), None
    else:
        column = Column(name, Kind.NUMBER, decimal_mark=measure.style)
    if np.nanmin(measure.values) == np.nanmax(measure.values):
        return _single_valued(column, bool(np.isnan(measure.values).any()))
    return column, None


class _Inference:
    def __init__(self, frame: Frame, declared: Collection[int], reads_words: bool) -> None:
        self.frame, self.declared, self.reads_words = frame, declared, reads_words
        self.names = [str(name) for name in frame.names or range(frame.shape[1])]
        self.typed = frame.typed()
        self.gap_words: set[str] = set()
        self.spelled: dict[int, Kind] = {}  # the columns whose measurements are text

    def measured_columns(self) -> dict[int, Found]:
        """Typed columns are done one by one, so that only text is held until all has been seen."""
        spelling = self.frame.spelling or Spelling()
        found = {}

        def settle(j: int, readings: measures.Readings) -> None:
            if measure := measures.settle(readings, spelling):
                found[j] = _of_measure(self.names[j], readings.source, measure, self.reads_words)
                self.gap_words |= measure.gap_words

        for j, name in enumerate(self.names):
            if j in self.declared or j in self.typed:
                continue
            if readings := measures.observe(
                name, self.frame.column(j), spelling, self.frame.locate
            ):
                if spelling.styles[readings.kind].has_observed(name):
                    self.spelled[j] = readings.kind
                else:
                    settle(j, readings)
        for j, kind in self.spelled.items():
            settle(j, measures.Readings(self.names[j], self.frame.column(j), kind))
        return found

    def other_column(self, j: int) -> Found:
        name, rows = self.names[j], self.frame.shape[0]
        counts = categories.count_categories(self.frame.column(j), self.gap_words, j in self.typed)
        if len(counts) < 2:
            column = Column(name, Kind.CATEGORY, list(counts))
            return _single_valued(column, 0 < counts.total() < rows)
        if order := categories.declared_order(self.typed.get(j) or ()):
            order += categories.in_order(counts.keys() - set(order))
            ranks = [float(rank) for rank in range(len(order))]
            column = Column(name, Kind.CATEGORY, order, is_ordered=True)
            return column, (Derivation.LEVEL_SCORE, ranks) if len(order) > 2 else None
        if j not in self.declared:
            if j not in self.typed:
                dates.refuse_unknown_zones(name, counts)
            if self.reads_words and j not in self.typed and categories.is_free_text(counts):
                return Column(name, Kind.TEXT, splits_letters=True), None
            if categories.hardly_repeats(counts):
                return left_out(name, "ids or free text"), None
        categories.point_out_twins(counts, f"categories of {name!r}")
        return Column(name, Kind.CATEGORY, categories.in_order(counts)), None


def declared_positions(frame: Frame, wanted: Any) -> set[int]:
    """Integers are positions, unless the frame's own names are integers."""
    if wanted is None:
        return set()
    wanted = [wanted] if np.isscalar(wanted) else list(wanted)
    if wanted and all(isinstance(chosen, bool | np.bool_) for chosen in wanted):
        if len(wanted) != frame.shape[1]:
            raise ValueError(
                f"categorical_features has {len(wanted)} flags for {frame.shape[1]} columns"
            )
        return {j for j, chosen in enumerate(wanted) if chosen}
    places: dict[Any, int] = {name: j for j, name in enumerate(frame.names or [])}
    if all(isinstance(name, str) for name in places):
        places |= {j: j for j in range(frame.shape[1])}
    for column in wanted:
        if column not in places:
            hint = suggestion(str(column), frame.names or ())
            raise ValueError(f"The categorical column {column!r} is not in the table{hint}")
    return {places[column] for column in wanted}


def _refuse_nearly_empty(frame: Frame) -> None:
    """A fit holds several dense copies, which the owner of a sparse matrix does not expect."""
    rows, width = frame.shape
    gibibytes = 8 * rows * width / 2**30
    if frame.density < NEARLY_EMPTY and gibibytes > MOST_SPARSE_GIBIBYTES:
        raise ValueError(
            f"A fit works on dense rows, and this sparse matrix of {rows} by {width} would take "
            f"{gibibytes:.1f} GiB, over the limit of {MOST_SPARSE_GIBIBYTES} GiB. Reduce its "
            "columns, as with TruncatedSVD, or pass X.toarray()"
        )


def infer_schema(
    frame: Frame,
    categorical_features: Any = None,
    reads_words: bool = False,
    whole: Frame | None = None,
) -> Schema:
    """Free text is left out, unless the caller `reads_words` and will give them scores. Only
    such a caller takes dates apart, so only its dates have a clock, or are numbers as 20240131.

    `frame` may be a sample of a `whole` table, which then decides on text that holds measurements:
    any of its rows could fail to read as one.
    """
    _refuse_nearly_empty(frame)
    declared = declared_positions(frame, categorical_features)
    inference = _Inference(frame, declared, reads_words)
    measured = inference.measured_columns()
    spelled = sorted({*inference.spelled, *(j for j in measured if measured[j][0].has_digit_dates)})
    if whole is not None and whole.shape != frame.shape and spelled:
        again = infer_schema(whole.select(spelled), reads_words=reads_words)
        extras = {slot.column: (slot.kind, list(slot.scores)) for slot in again.derived}
        for place, j in enumerate(spelled):
            measured[j] = replace(again.columns[place], name=inference.names[j]), extras.get(place)
    found = [measured.get(j) or inference.other_column(j) for j in range(frame.shape[1])]
    derived = [Derived(extra[0], j, extra[1]) for j, (_, extra) in enumerate(found) if extra]
    return Schema([column for column, _ in found], derived)
