"""Keeps a foreign teacher that is far slower than its plan assumes from running for hours."""

import math
import time
import warnings

from pfnrt.compiler.teachers.teacher import Rows, Teacher

TIMED_ROWS, FEWEST_ROWS = 512, 1024
OVERRUN, SHORTEST_LIMIT = 3, 10  # budgets, and seconds: within both, the clock changes nothing


def affordable_rows(teacher: Teacher, sample: Rows, planned: int, budget: float) -> int:
    start = time.perf_counter()
    teacher.label(sample)
    seconds_a_row = (time.perf_counter() - start) / len(sample.features)
    if planned * seconds_a_row <= max(OVERRUN * budget, SHORTEST_LIMIT):
        return planned
    rows = max(2 ** math.floor(math.log2(budget / seconds_a_row)), FEWEST_ROWS)
    warnings.warn(
        f"The teacher takes {1e3 * seconds_a_row:.2g} ms a row, so it will score {rows:,} "
        f"synthetic rows instead of {planned:,}. That depends on the clock: set max_rows to get "
        "the same student each time, or a better one.",
        stacklevel=3,
    )
    return rows
