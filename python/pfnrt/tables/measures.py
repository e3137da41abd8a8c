"""Finds the columns that hold numbers or dates, and how each is spelled."""

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pfnrt._runtime import Source
from pfnrt.tables.cells import counted_from_zero
from pfnrt.tables.schema import Kind
from pfnrt.tables.spelling import AmbiguousError, Outcome, Readings, Spelling

ROWS_TO_TRY = 2000  # so that a long column of words is not parsed whole, four times over
# The share of cells with leading zeros that makes codes, where all have one width, and where not.
PADDED_IF_EVEN, PADDED_IF_UNEVEN = 0.02, 0.2
PLAIN = re.compile(r"'\s*([-+]?[\d.]+([eE][-+]?\d+)?|\d{4}-\d\d-\d\d.*)\s*'|[^'].*")


@dataclass(frozen=True)
class Measure:
    kind: Kind
    style: str
    values: NDArray[np.float64]
    gap_words: frozenset[str]  # such as "none", where text stands for its gaps
    zone: int


def _are_codes(source: Source, values: NDArray[np.float64], outcomes: NDArray[np.uint8]) -> bool:
    """Such as postcodes. Quantities have fractions, or only a stray leading zero."""
    is_padded, is_read = outcomes == Outcome.ZERO_PADDED, np.isfinite(values)
    padded = np.flatnonzero(is_padded)
    if len(padded) < 2 or (values[is_read] % 1).any():
        return False
    width = len(str(source.pick(padded[:1]).factorise()[0][0]).strip())
    others = values[is_read & ~is_padded]
    digits = 1 + np.floor(np.log10(np.maximum(others, 1)))
    is_even = np.sum(digits != width) < len(padded)
    return bool(len(padded) >= (PADDED_IF_EVEN if is_even else PADDED_IF_UNEVEN) * is_read.sum())


def _has_typos(values: NDArray[np.float64], outcomes: NDArray[np.uint8]) -> bool:
    """Whether these are measurements with a few strays, rather than categories."""
    distinct = np.unique(values[np.isfinite(values)])
    fractions = bool((distinct % 1).any())
    share = 0.5 if fractions and len(distinct) > 20 else 0.1
    few = np.sum(outcomes == Outcome.STRAY) <= share * np.sum(outcomes != Outcome.GAP)
    return len(distinct) > (4 if fractions else 20) and bool(few)


def _refuse(readings: Readings, style: str, error: ValueError, spelling: Spelling) -> None:
    """In a frame, text that only looks like money or dates may still serve as categories."""
    example = np.flatnonzero(~np.isnan(readings[style][0]))[0]
    if spelling.is_file or PLAIN.fullmatch(readings.source.describe(example)):
        raise error
    warnings.warn(f"{error}. Until then it is taken as categories", stacklevel=2)


def observe(
    name: str, source: Source, spelling: Spelling, locate: Callable[[int], str] = counted_from_zero
) -> Readings | None:
    """The column as the kind that all its cells can be read as, if there is one."""
    step = max(1, len(source) // ROWS_TO_TRY)
    tried = source if step == 1 else source.pick(np.arange(0, len(source), step))
    for kind, styles in spelling.styles.items():
        readings = Readings(name, source, kind)
        trial = readings if step == 1 else Readings(name, tried, kind)
        if all(len(trial.strays(style)) > 0.7 * len(tried) for style in styles.allowed):
            continue
        values, outcomes = readings[styles.allowed[0]]
        if (outcomes == Outcome.GAP).all() or _are_codes(source, values, outcomes):
            return None
        if outcomes.max() == Outcome.TYPED or styles.observe(readings):
            return readings
        style = styles.closest(readings)
        if _has_typos(*readings[style]):
            row = int(readings.strays(style)[0])
            error = ValueError(
                f"Column {name!r} holds {kind.name.lower()}s, but also {source.describe(row)} "
                f"({locate(row)}): correct that value, or declare the column as categorical"
            )
            _refuse(readings, style, error, spelling)
            return None
    return None


def settle(readings: Readings, spelling: Spelling) -> Measure | None:
    """After every column has been observed, as one can settle another's style."""
    styles = spelling.styles[readings.kind]
    values, outcomes = readings[styles.allowed[0]]
    style = styles.shown
    if outcomes.max() > Outcome.TYPED:
        try:
            style = styles.choose(readings)
        except AmbiguousError as error:
            _refuse(readings, styles.allowed[0], error, spelling)
            return None
        values, outcomes = readings[style or styles.allowed[0]]
    gaps, _ = readings.source.pick(np.flatnonzero(outcomes == Outcome.GAP)).factorise()
    words = frozenset(gap.strip().lower() for gap in gaps if isinstance(gap, str))
    return Measure(readings.kind, style, values, words, readings.zone)
