"""What a fit keeps of its training table, for explaining and compiling."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt import _runtime
from pfnrt.fitting.features.table import Table
from pfnrt.fitting.rows import Rows
from pfnrt.fitting.tasks import Regression, Task
from pfnrt.support.statistics import Floats, Indices
from pfnrt.tables.anonymity import FEWEST_ROWS, UNSEEN, common_levels, rounded_rows
from pfnrt.tables.neighbours import as_points, leaves
from pfnrt.tables.schema import Schema

FEWEST_PEOPLE = 20  # fewer groups than this are sites or periods, and their rows count singly
MOST_SHUFFLED = 10  # rows that trade cells, and at least half as many do
WEIGHT_AXES = 4  # so that rows trade cells with others of about their own weight


def typical_rows(table: Table, task: Task, weights: Floats) -> tuple[Floats, Floats | None]:
    """All rows, or a sample of a long table; and their weights from 0 to 1, unless those are equal.

    An exposure is part of a row's weight in fitting, but does not make the row more common.
    """
    if isinstance(task, Regression) and task.exposures is not None:
        weights = weights / task.exposures
    chosen = _runtime.background_rows(*table.features.shape)
    relative = weights[chosen] / weights[chosen].max()
    return table.features[chosen], None if np.allclose(relative, 1) else relative


def common_in(table: Table, rows: Rows) -> dict[int, Any]:
    """Copies of a row count once, and so do the rows of a group."""
    sources = rows.groups if rows.groups.max() + 1 >= FEWEST_PEOPLE else None
    return common_levels(table.schema, table.features, table.texts, rows.source, sources)


def shared_bounds(task: _runtime.Task, targets: Floats | Indices) -> list[float]:
    """Those on which several targets lie, as on a cap. Any other follows from one row's."""
    return [b for b in (task.lowest, task.highest) if np.sum(targets == b) >= FEWEST_ROWS]


def _normal_draws(points: NDArray[np.float32], starts: NDArray[np.intp]) -> Floats:
    """For each row, a draw with the covariance of its part: a random sum of that part's rows."""
    rng, sizes = np.random.default_rng(0), np.diff(starts, append=len(points))
    centred = points - np.repeat(np.add.reduceat(points, starts) / sizes[:, None], sizes, axis=0)
    firsts, counts = np.repeat(starts, sizes), np.repeat(sizes, sizes)
    draws = np.zeros(points.shape)
    for place in range(sizes.max()):
        draws += rng.standard_normal((len(points), 1)) * centred[firsts + place % counts]
    return draws


def synthetic_rows(
    schema: Schema, real: Floats, weights: Floats | None, common: dict[int, Any]
) -> Floats:
    """Each column is shuffled among a few similar rows, and loses its rare levels and last digits.

    That keeps each column's distribution. The cells are dealt by a normal copula, which also keeps
    how the columns go together among those rows.
    """
    if not schema.used:
        return np.full_like(real, np.nan)
    # A level's code serves as a number: halving soon parts the levels, at a fraction of the cost.
    axes = np.column_stack([real, *([] if weights is None else [weights] * WEIGHT_AXES)])
    points = as_points(axes, np.zeros(axes.shape[1], bool))
    order, starts = leaves(points, MOST_SHUFFLED)
    part_of = np.repeat(starts, np.diff(starts, append=len(real)))
    draws = _normal_draws(points[order], starts)
    mixed = np.empty_like(real)
    for j in range(len(schema.columns)):
        donors = order[np.lexsort([real[order, j], part_of])]
        takers = order[np.lexsort([draws[:, j], part_of])]
        own = np.flatnonzero(schema.owners == j)
        mixed[np.ix_(takers, own)] = real[np.ix_(donors, own)]
        if schema.level_counts[j]:
            mixed[np.isin(mixed[:, j], np.flatnonzero(~common[j])), j] = UNSEEN
    return rounded_rows(schema, mixed, real)
