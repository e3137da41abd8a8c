"""The rows that are timed, as plain cells, which a fit and its compiled model read alike."""

from datetime import timedelta
from typing import Any

import numpy as np

from pfnrt import _runtime
from pfnrt.tables.cells import EPOCH
from pfnrt.tables.frames import Frame
from pfnrt.tables.reading import read_features
from pfnrt.tables.schema import Column, Kind, Schema

# A batch takes a CPU about a tenth of a second at most, and adds only megabytes to the memory.
MOST_MULTIPLY_ADDS, MOST_CELLS, FEWEST_ROWS = 10**10, 100_000, 64
FEWEST_COMPARED_ROWS = 256


def batch_size(fit: _runtime.Fit) -> int:
    affordable = MOST_MULTIPLY_ADDS / fit.context.products if fit.context else np.inf
    return int(max(min(affordable, MOST_CELLS / len(fit.schema.names)), FEWEST_ROWS))


def _cell(column: Column, value: float) -> Any:
    if np.isnan(value) or column.kind == Kind.TEXT:  # features do not hold a text's words
        return None
    if column.kind == Kind.CATEGORY:
        return column.categories[int(value)]
    return EPOCH + timedelta(seconds=value) if column.kind == Kind.DATE else value


def sample_rows(fit: _runtime.Fit, table: Frame | None) -> list[tuple[Any, ...]]:
    """From a table that has the fit's columns, or else from the fit's own rows."""
    schema = Schema.of(fit.schema)
    features = read_features(schema, table)[0] if table else fit.background
    if len(features) == 0:
        raise ValueError("This fit keeps no rows to time: name a table too")
    count = max(batch_size(fit), FEWEST_COMPARED_ROWS)
    chosen = np.random.default_rng(0).permutation(len(features))[:count]
    columns = []
    for j, column in enumerate(schema.columns):
        if table and column.kind == Kind.TEXT:
            texts, places = table.column(j).pick(chosen).factorise()
            columns.append([texts[place] for place in places])
        else:
            columns.append([_cell(column, value) for value in features[chosen, j].tolist()])
    return list(zip(*columns, strict=True))
