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


def leaves(points: NDArray[np.float32], most: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Halves the rows across a direction in which they spread, until no part has over `most`.

    Returns the rows in an order that keeps each part together, and where each part starts.
    """
    order, starts, sizes = np.arange(len(points)), np.zeros(1, np.intp), np.array([len(points)])
    while sizes.max() > most:
        part = np.repeat(np.arange(len(starts)), sizes)
        centred = points[order]
        centred -= np.round(np.add.reduceat(centred, starts) / sizes[:, None]).astype("f")[part]
        # From the widest axis, one step of the power method gives the direction.
        widest = np.add.reduceat(np.abs(centred), starts).argmax(axis=1)
        sides = np.sign(np.take_along_axis(centred, widest[part, None], axis=1))
        directions = np.add.reduceat(centred * sides, starts)
        directions = np.round(4 * directions / np.abs(directions).max(1, keepdims=True).clip(1))
        order = order[np.lexsort([np.einsum("ij,ij->i", centred, directions[part]), part])]
        starts = np.union1d(starts, starts + sizes // 2)
        sizes = np.diff(starts, append=len(points))
    return order, starts


def find_neighbours(
    table: NDArray[np.float64], is_category: NDArray[np.bool_], most: int
) -> NDArray[np.intp]:
    """Shape (rows, up to `most`). The table has at least two rows."""
    points = as_points(table, is_category)
    count = min(most, len(table) - 1)
    found = np.empty((len(table), count), np.intp)
    order, starts = leaves(points, LEAF_ROWS)
    for rows in np.split(order, starts[1:]):
        leaf = points[rows]
        distances = (leaf * leaf).sum(axis=1) - 2 * leaf @ leaf.T
        np.fill_diagonal(distances, np.inf)
        found[rows] = rows[np.argpartition(distances, count - 1)[:, :count]]
    return found
