"""What may be stored without giving away one row: common levels and words, and round numbers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt.support.statistics import Floats, Indices
from pfnrt.tables.schema import DAY, Derivation, Kind, Schema
from pfnrt.tables.words import Words

FEWEST_ROWS = 3  # that must share a level or a word: the threshold rule of official statistics
NEAR_ROWS = 5  # on each side of a number, whose spread says how finely it is rounded
STEPS_IN_RANGE = 32  # the fewest to which the middle of a short column is rounded
# The NaN that stands for a level which the schema lacks: see runtime/src/schema/table.h.
UNSEEN = np.uint64(0x7FF8_0000_0000_0001).view(np.float64)


def rounded(values: Floats, real: Floats) -> Floats:
    """Each to a power of ten that is about as wide as the `real` values around it are spread.

    A repeated value is rounded as finely as its distance to the next allows, so whole numbers and
    other round ones stay as they are. Values outside the real range are no row's, and also stay.
    """
    real = np.sort(real[np.isfinite(real)])
    if len(real) == 0:
        return values
    is_inside = (real[0] <= values) & (values <= real[-1])
    inside, last = values[is_inside], len(real) - 1
    first, end = (np.searchsorted(real, inside, side) for side in ("left", "right"))
    middle = (first + end) // 2
    with np.errstate(over="ignore", invalid="ignore"):
        spread = real.take(middle + NEAR_ROWS, mode="clip")
        spread -= real.take(middle - NEAR_ROWS, mode="clip")
        padded = np.concatenate([[-np.inf], real, [np.inf]])
        nearest = np.minimum(inside - padded[first], padded[end + 1] - inside)
        width = np.maximum(spread, np.where(np.isinf(nearest), np.abs(inside), nearest))
        is_in_tail = (end < NEAR_ROWS) | (last - first < NEAR_ROWS - 1)
        widest = (real[-1] - real[0]) / STEPS_IN_RANGE or np.inf
    result = values.copy()
    result[is_inside] = _to_power_of_ten(inside, np.where(is_in_tail, width, width.clip(0, widest)))
    return result


def _to_power_of_ten(values: Any, widths: Any, direction: Any = np.round) -> Any:
    """To the power that is next below each width. Dividing last gives 0.3 as it is read."""
    exponents = np.floor(np.log10(np.clip(widths, 1e-300, 1e300)))
    up, down = 10 ** np.maximum(exponents, 0), 10 ** np.maximum(-exponents, 0)
    return direction(values * down / up) * up / down


def two_digits(value: float, direction: Any = np.round) -> float:
    """`direction` may be np.floor or np.ceil."""
    return float(_to_power_of_ten(float(value), abs(float(value)) / 10, direction))


def rounded_rows(schema: Schema, features: Floats, real: Floats) -> Floats:
    """With every number `rounded`. A date's day and its time of day are rounded apart."""
    columns = features[:, : len(schema.columns)].copy()
    for j, column in enumerate(schema.columns):
        if column.kind == Kind.DATE:
            days, times = map(rounded, np.divmod(columns[:, j], DAY), np.divmod(real[:, j], DAY))
            columns[:, j] = days * DAY + times
        elif column.kind != Kind.CATEGORY:
            columns[:, j] = rounded(columns[:, j], real[:, j])
    result = schema.native.derive(columns)
    result[:, : len(schema.columns)] = columns
    for j, derived in enumerate(schema.derived, len(schema.columns)):
        if derived.kind == Derivation.WORD_SCORE:
            result[:, j] = rounded(features[:, j], real[:, j])
    return result


def common_levels(
    schema: Schema,
    features: Floats,
    texts: Mapping[int, Words],
    rows: Indices,
    groups: Indices | None = None,
) -> dict[int, NDArray[np.bool_]]:
    """By column, which of its levels or words at least FEWEST_ROWS of the `rows` have.

    With `groups`, one for each of the rows, it takes that many groups.
    """

    def is_common(places: Any, codes: Any, count: int) -> NDArray[np.bool_]:
        if groups is not None and groups.max() + 1 < len(groups):
            codes = np.unique(groups[places] * count + codes) % count
        return np.bincount(codes, minlength=count) >= FEWEST_ROWS

    found = {}
    for j, column in enumerate(schema.columns):
        if column.kind == Kind.CATEGORY:
            cells = features[rows, j]
            known = np.flatnonzero(~np.isnan(cells))
            found[j] = is_common(known, cells[known].astype(int), len(column.categories))
        elif j in texts:
            vocabulary = texts[j].vocabulary
            places, words = texts[j].matrix[rows].nonzero()
            flags = is_common(places, words, len(vocabulary))
            common = {vocabulary[code] for code in np.flatnonzero(flags)}
            found[j] = np.array([word in common for word in column.categories], bool)
        elif column.kind == Kind.TEXT:
            found[j] = np.zeros(len(column.categories), bool)
    return found
