"""What a fit keeps of its training table, for explaining and compiling."""

from typing import Any

import numpy as np

from pfnrt import _runtime
from pfnrt.fitting.features.table import Table
from pfnrt.fitting.rows import Rows
from pfnrt.fitting.tasks import Regression, Task
from pfnrt.support.statistics import Floats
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


def shared_bounds(task: _runtime.Task, targets: Floats) -> list[float]:
    """Those on which several targets lie, as on a cap. Any other follows from one row's."""
    return [b for b in (task.lowest, task.highest) if np.sum(targets == b) >= FEWEST_ROWS]


def synthetic_rows(
    schema: Schema, real: Floats, weights: Floats | None, common: dict[int, Any]
) -> Floats:
    """Each column is shuffled among a few similar rows, and loses its rare levels and last digits.

    That keeps each column's distribution, and roughly how the columns go together.
    """
    rng, columns = np.random.default_rng(0), len(schema.columns)
    read = np.flatnonzero(np.isin(schema.owners, schema.used))
    if len(read) == 0:
        return np.full_like(real, np.nan)
    axes = [real[:, read], *([] if weights is None else [weights] * WEIGHT_AXES)]
    is_category = np.append(schema.level_counts[read] > 0, [False] * (len(axes) - 1))
    parts = leaves(as_points(np.column_stack(axes), is_category), MOST_SHUFFLED, rng)
    order, part_of = np.concatenate(parts), np.repeat(range(len(parts)), [*map(len, parts)])
    mixed = np.empty_like(real)
    for j in range(columns):
        donors = order[np.argsort(part_of + rng.random(len(real)))]
        own = np.flatnonzero(schema.owners == j)
        mixed[np.ix_(order, own)] = real[np.ix_(donors, own)]
        if schema.level_counts[j]:
            mixed[np.isin(mixed[:, j], np.flatnonzero(~common[j])), j] = UNSEEN
    return rounded_rows(schema, mixed, real)
