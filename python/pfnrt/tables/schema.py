"""Decides each column's kind at fit, and from then on turns tables into doubles by it."""

import math
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt.tables import cells
from pfnrt.tables.frames import NUMERIC, Frame

ID_NAME = re.compile(
    r"(?i:(|.*[\W_])(id|uid|uuid|index|idx|key|no|nr)\.?|row_?(id|names?|num(ber)?)?|unnamed: 0|)"
    r"|.*[a-z](Id|ID|No|Key)|(?i:id[\W_].*)"
)
LEADING_ZERO = re.compile(r"0\d+")
FRACTION = re.compile(r"-?\d*[.,]\d+")
ROWS_TO_JUDGE = 20  # in fewer, values that never repeat prove nothing


class Kind(IntEnum):
    NUMBER = 0
    CATEGORY = 1
    DATE = 2
    IGNORED = 3


READERS = {Kind.NUMBER: cells.to_number, Kind.DATE: cells.to_seconds}


def _items(values: NDArray[Any]) -> list[Any]:
    unit = {"M": "datetime64[us]", "m": "timedelta64[us]"}.get(values.dtype.kind)
    return list((values.astype(unit) if unit else values).tolist())  # nanoseconds would become ints


def _count(name: str, items: list[Any]) -> Counter[Any]:
    try:
        return Counter(items)
    except TypeError as error:
        raise TypeError(
            f"In column {name!r}, each argument must be a string, a date or a number: {error}"
        ) from None


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    categories: list[str] = field(default_factory=list)

    @cached_property
    def codes(self) -> dict[str, int]:
        return {category: code for code, category in enumerate(self.categories)}

    def _encode_cell(self, cell: Any) -> float:
        if cells.is_missing(cell):
            return math.nan
        if self.kind == Kind.CATEGORY:
            code = self.codes.get(cells.to_category(cell))
            if code is None and (number := cells.to_number(cell)) is not None:
                code = self.codes.get(cells.to_category(number))  # "2.0" in a file, for 2
            return math.nan if code is None else code
        value = READERS[self.kind](cell)
        if value is None and not cells.is_missing_word(cell):
            raise ValueError(
                f"Column {self.name!r} held {self.kind.name.lower()}s in training, but has {cell!r}"
            )
        return math.nan if value is None else value

    def encode(self, values: NDArray[Any]) -> NDArray[Any]:
        if self.kind == Kind.NUMBER and values.dtype.kind in NUMERIC:
            return values
        items = _items(values)
        counts = _count(self.name, items)
        encoded = {cell: self._encode_cell(cell) for cell in counts}
        if self.kind == Kind.CATEGORY and all(map(math.isnan, encoded.values())):
            unseen = [cell for cell in counts if not cells.is_missing(cell)]
            if sum(counts[cell] for cell in unseen) >= ROWS_TO_JUDGE:
                warnings.warn(
                    f"Column {self.name!r} has none of its training categories, so it counts as "
                    f"missing: it has {unseen[0]!r}, and had {self.categories[0]!r}",
                    stacklevel=2,
                )
        return np.fromiter(map(encoded.__getitem__, items), np.float64, len(items))


def are_codes(distinct: Collection[Any]) -> bool:
    """Such as postcodes: some have leading zeros, and none has a fraction."""
    texts = [cell for cell in distinct if isinstance(cell, str)]
    return any(map(LEADING_ZERO.fullmatch, texts)) and not any(map(FRACTION.fullmatch, texts))


def _categorical(name: str, distinct: Iterable[Any]) -> Column:
    """Numbers sort as numbers, since the paper's recipe reads the codes in their order."""

    def order(category: str) -> tuple[float, str]:
        number = cells.to_number(category)
        return (math.inf if number is None or math.isnan(number) else number, category)

    return Column(name, Kind.CATEGORY, sorted({cells.to_category(c) for c in distinct}, key=order))


def _left_out(name: str, looks_like: str) -> Column:
    warnings.warn(f"Column {name!r} is left out: it looks like {looks_like}", stacklevel=2)
    return Column(name, Kind.IGNORED)


def _numeric(name: str, values: NDArray[Any]) -> Column:
    if len(values) >= ROWS_TO_JUDGE and ID_NAME.fullmatch(name):
        whole = np.isfinite(values).all() and (values % 1 == 0).all()
        if whole and len(np.unique(values)) == len(values):
            return _left_out(name, "an id")
    return Column(name, Kind.NUMBER)


def _fits(name: str, counts: Counter[Any], kind: Kind) -> bool:
    """Measurements with a few typos are an error: taking them as categories would lose them."""
    meanings = {cell: READERS[kind](cell) for cell in counts}
    values = [value for value in meanings.values() if value is not None]
    strays = [cell for cell, value in meanings.items() if value is None]
    fractions = any(value % 1 for value in values)
    measured = len(values) > (4 if fractions else 20)
    tolerated = counts.total() / (2 if fractions and len(values) > 20 else 10)
    if strays and measured and sum(counts[cell] for cell in strays) <= tolerated:
        raise ValueError(
            f"Column {name!r} holds {kind.name.lower()}s, but also {strays[0]!r}: correct that "
            "value, or declare the column as categorical"
        )
    return not strays


def _infer_column(name: str, values: NDArray[Any], declared: bool, typed: bool) -> Column:
    """`declared` as categorical by the caller, or `typed` so by the frame."""
    if values.dtype.kind in NUMERIC and not (declared or typed):
        return _numeric(name, values)
    counts = _count(name, _items(values))
    counts = Counter({cell: count for cell, count in counts.items() if not cells.is_missing(cell)})
    if declared:
        return _categorical(name, counts) if counts else Column(name, Kind.IGNORED)
    if len(counts) < 2:
        return Column(name, Kind.IGNORED)
    known = Counter({cell: n for cell, n in counts.items() if not cells.is_missing_word(cell)})
    if known and not (typed or are_codes(known)):
        if _fits(name, known, Kind.NUMBER):
            return _numeric(name, Column(name, Kind.NUMBER).encode(values))
        if _fits(name, known, Kind.DATE):
            return Column(name, Kind.DATE)
    unique = sum(count == 1 for count in counts.values())
    if counts.total() >= ROWS_TO_JUDGE and unique > 0.8 * counts.total():
        return _left_out(name, "ids or free text")
    return _categorical(name, counts)


def _positions(frame: Frame, wanted: Any) -> set[int]:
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
            raise ValueError(f"The categorical column {column!r} is not in the table")
    return {places[column] for column in wanted}


def infer_columns(
    frame: Frame, categorical_features: Any, sample: NDArray[np.intp] | None = None
) -> list[Column]:
    """A `sample` of rows decides, unless another row could fail to read as the kind it shows."""
    declared = _positions(frame, categorical_features)

    def infer(j: int, name: str) -> Column:
        values, hints = frame.column(j), (j in declared, j in frame.categorical)
        if sample is not None and len(sample) < len(values):
            column = _infer_column(name, values[sample], *hints)
            if column.kind not in READERS or values.dtype.kind in f"{NUMERIC}Mm":
                return column
        return _infer_column(name, values, *hints)

    return [infer(j, str(name)) for j, name in enumerate(frame.names or range(frame.shape[1]))]


def are_numbers(columns: list[Column], used: Iterable[int]) -> bool:
    return all(columns[j].kind == Kind.NUMBER for j in used)


def encode(frame: Frame, columns: list[Column], used: Collection[int]) -> NDArray[Any]:
    """Only the `used` columns are read. A table of plain numbers is passed on without a copy."""
    if frame.matrix is not None and are_numbers(columns, used):
        return frame.matrix
    table = np.zeros(frame.shape, order="F")
    for j in used:
        table[:, j] = columns[j].encode(frame.column(j))
    return table
