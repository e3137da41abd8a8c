"""Days that stand out in every month or year, such as pay days, month ends and fixed holidays."""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import uniform_filter1d

from pfnrt.fitting.features.target_encoding import SCORE_FOLDS, target_encoding
from pfnrt.support.statistics import Floats, Indices
from pfnrt.tables.anonymity import FEWEST_ROWS
from pfnrt.tables.schema import DAY, Derivation

NEIGHBOURS = 31  # dates, whose mean is the trend and the season around the middle one
CLEAR_EVIDENCE = 2.5  # deviations of chance, which about one table in forty passes by luck
DAYS = np.arange("2023-03-01", "2024-03-01", dtype="datetime64[D]")  # as the runtime counts them
DAYS_INTO_MONTH = (DAYS - DAYS.astype("datetime64[M]")).astype(int)
# For each kind: how many days ahead the runtime looks, and which of those DAYS share a score.
KINDS = {
    Derivation.DAY_OF_MONTH: (0, DAYS_INTO_MONTH),
    Derivation.MONTH_END: (7, np.minimum(DAYS_INTO_MONTH, 7)),
    Derivation.DAY_OF_YEAR: (0, np.arange(len(DAYS))),
}


def _levels(days: Floats, kind: Derivation) -> Indices:
    ahead, levels = KINDS[kind]
    dates = (days + ahead).astype("datetime64[D]")
    march = (dates.astype("datetime64[M]") - 2).astype("datetime64[Y]") + np.timedelta64(2, "M")
    return levels[(dates - march).astype(int)]


def _sums(codes: Indices, values: Floats) -> Floats:
    return np.column_stack([np.bincount(codes, column) for column in values.T])


def _recurrence(levels: Indices, values: Floats) -> float:
    """The variance that the dates of a level have in common, or 0 if chance could give that.

    Chance is measured by the pairs' own products, so that two outliers on one day prove nothing.
    """
    products = _sums(levels, values) ** 2 - _sums(levels, values**2)
    squares = np.square(values).sum(axis=1)
    by_chance = np.sum(np.bincount(levels, squares) ** 2 - np.bincount(levels, squares**2))
    if products.sum() <= CLEAR_EVIDENCE * np.sqrt(2 * max(by_chance, 0) / values.shape[1]) + 1e-12:
        return 0
    return float(np.sum(products.T / np.maximum(np.bincount(levels) - 1, 1)))


def calendar_scores(
    local_times: Floats, values: Floats, weights: Floats, seed: int
) -> Iterator[tuple[Derivation, Floats, Floats]]:
    """For each kind that recurs and each column of `values`: the DAYS' scores, and each row's.

    A date is one observation, however many rows it has, and its rows are held out together.
    """
    known = np.isfinite(local_times)
    days, places = np.unique(local_times[known] // DAY, return_inverse=True)
    values, weights = values[known], weights[known]
    sizes = np.bincount(places)[:, None]
    values = values - uniform_filter1d(_sums(places, values) / sizes, NEIGHBOURS, axis=0)[places]
    folds = np.random.default_rng(seed).permutation(len(days))[places] % SCORE_FOLDS
    left = {kind: _levels(days, kind) for kind in KINDS}
    while left:  # the strongest first, since a month's end is also a day of the month and the year
        by_date = _sums(places, values) / np.sqrt(sizes)
        strengths = {kind: _recurrence(levels, by_date) for kind, levels in left.items()}
        kind = max(strengths, key=strengths.__getitem__)
        levels = left.pop(kind)[places]
        is_common = np.bincount(levels)[levels] >= FEWEST_ROWS  # as a compiled model keeps these
        if not strengths[kind] or not is_common.any():
            continue
        for column in values.T:
            codes, learnt = np.where(is_common, levels, np.nan), np.full(len(known), np.nan)
            scores, learnt[known] = target_encoding(codes, len(DAYS), column, weights, folds)
            column -= scores[levels]
            yield kind, scores[KINDS[kind][1]], learnt
