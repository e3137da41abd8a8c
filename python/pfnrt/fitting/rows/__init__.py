"""The training rows: their copies, weights, groups and folds."""

from pfnrt.fitting.rows.distinct import Rows, distinct_rows

__all__ = ["Rows", "distinct_rows"]
