"""Runs a recipe of the runtime without its network, on a table of numbers."""

import numpy as np
from numpy.typing import NDArray

from pfnrt.tables.schema import Column, Kind, Schema


class RecordingEngine:
    """Keeps the rows that it is given, as (members, rows, inputs).

    Its outputs of zero leave the recipe's own answer, which is the network's input.
    """

    def __init__(self, outputs: int) -> None:
        self.outputs = outputs

    def encode(self, rows: NDArray[np.float32], report: object) -> None:
        self.context = rows.copy()

    def query(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        self.test = rows.copy()
        return np.zeros((*rows.shape[:2], self.outputs), np.float32)


def schema_of(values: NDArray[np.float64], categorical: list[bool]) -> Schema:
    columns = []
    for j, has_levels in enumerate(categorical):
        count = int(np.nan_to_num(values[:, j]).max()) + 1 if has_levels else 0
        kind = Kind.CATEGORY if has_levels else Kind.NUMBER
        columns.append(Column(str(j), kind, [str(level) for level in range(count)]))
    return Schema(columns)
