"""Each row's near neighbours, at a cost that is linear in the rows."""

import numpy as np
from numpy.typing import NDArray

from pfnrt.support.statistics import mid_ranks

LEAF_ROWS = 1024
LEVEL_AXES = 16  # categories of more levels share axes
GAP_PLACE = -0.2  # on the scale of ranks, which run from 0 to 1


def _axes(values: NDArray[np.float64], is_category: bool) -> NDArray[np.float32]:
    """Two random rows are about as far apart in a number as in a category."""
    if is_category:
        return (values[:, None] % LEVEL_AXES == np.arange(LEVEL_AXES)).astype(np.float32)
    ranks, known = np.full(len(values), GAP_PLACE), ~np.isnan(values)
    ranks[known] = mid_ranks(values[known])[0]
    return (ranks[:, None] * np.sqrt(12)).astype(np.float32)


def as_points(table: NDArray[np.float64], is_category: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Whole numbers multiply exactly, so no result depends on the BLAS or its threads."""
    axes = [_axes(*column) for column in zip(table.T, is_category, strict=True)]
    return np.round(8 * np.hstack(axes))


def leaves(
    points: NDArray[np.float32], most: int, rng: np.random.Generator
) -> list[NDArray[np.intp]]:
    """Halves the rows across a direction in which they spread, until no part has over `most`."""
    parts = [np.arange(len(points))]
    while len(parts[0]) > most:
        halves = []
        for rows in parts:
            centred = points[rows] - np.round(points[rows].mean(axis=0))
            direction = np.sign(rng.standard_normal(points.shape[1], np.float32))
            for _ in range(2):
                direction = np.sign(centred.T @ np.sign(centred @ direction))
            halves += np.array_split(rows[np.argsort(centred @ direction, kind="stable")], 2)
        parts = halves
    return parts


def find_neighbours(
    table: NDArray[np.float64], is_category: NDArray[np.bool_], most: int, rng: np.random.Generator
) -> NDArray[np.intp]:
    """Shape (rows, up to `most`). The table has at least two rows."""
    points = as_points(table, is_category)
    count = min(most, len(table) - 1)
    found = np.empty((len(table), count), np.intp)
    for rows in leaves(points, LEAF_ROWS, rng):
        leaf = points[rows]
        distances = (leaf * leaf).sum(axis=1) - 2 * leaf @ leaf.T
        np.fill_diagonal(distances, np.inf)
        found[rows] = rows[np.argpartition(distances, count - 1)[:, :count]]
    return found
