"""Turns a time budget into amounts of work. A seed gives one file, at any usual speed."""

import math
import time
import warnings
from dataclasses import dataclass, replace

from pfnrt._runtime import Lookup
from pfnrt.compiler.sampling.synthetic import Sampler
from pfnrt.compiler.teachers.teacher import Rows, Teacher, output_count

SHAPES = ((32, 2), (64, 2), (128, 2), (192, 3), (256, 3), (384, 3))  # width and hidden layers
CORES = 1.5  # what two cores are worth, as not all the work is shared
LABELLING_SHARE = 0.35
FEWEST_ROWS, MOST_ROWS, MOST_CELLS = 4000, 1_000_000, 16_000_000
FEWEST_PASSES = 1_200_000  # rows shown, below which a narrower student would do better
FEWEST_STEPS, MOST_HELD_OUT_ROWS = 200, 5000
FEWEST_ROWS_AT_ALL, MOST_REAL_ROWS, MOST_PAST_ROWS = 10, 8192, 1000
ENOUGH_ROWS, LONGEST_LABELLING = 16_000, 120  # with fewer a student suffers; seconds
TIMED_ROWS, FEWEST_SLOW_ROWS = 512, 1024
OVERRUN, SHORTEST_LIMIT = 3, 10  # budgets, and seconds: within both, the clock changes nothing
SHARD_ROWS = 48  # of the trainer
GROWTH = 4  # each stage has this many times the work of the one before


@dataclass(frozen=True)
class Stage:
    width: int
    hidden_layers: int
    rows: int  # synthetic and labelled, including those of earlier stages
    batch: int
    steps: int
    seconds: float  # of one core, for the training alone

    def with_shape_of(self, other: "Stage") -> "Stage":
        steps = int(other.steps * self.seconds / other.seconds)
        return replace(other, rows=self.rows, steps=steps, seconds=self.seconds)


@dataclass(frozen=True)
class Plan:
    stages: list[Stage]
    # Labelled but never trained on: real rows, those past their range, and synthetic ones.
    real_rows: int
    past_rows: int
    held_out_rows: int
    seconds: float  # of one core, if no student is good enough to end it early


def default_budget(real_rows: int) -> float:
    return 7 * min(max(real_rows / 2000, 1) ** 0.5, 4)


def _seconds_a_pass(
    shape: tuple[int, int], lookups: list[Lookup], outputs: int, batch: int
) -> float:
    """Fitted to a profile of the trainer on one core of a 2 GHz Xeon with AVX-512."""
    width, hidden_layers = shape
    products = 0.075 * (width * (hidden_layers - 1) + outputs)
    updates = 4.5 * (sum(lookup.rows for lookup in lookups) + width * hidden_layers / 2) / batch
    return 1e-9 * (width * (products + 0.6 * len(lookups) + updates + 6) + 15 * outputs)


def _plan_stages(seconds: float, rows: int, lookups: list[Lookup], outputs: int) -> list[Stage]:
    """Up to three students, from the narrowest to the widest that the time can train."""
    last_seconds = seconds * (1 - 1 / GROWTH)
    # Each step updates the whole table, so a long table needs a large batch to pay for that.
    table_rows = sum(lookup.rows for lookup in lookups)
    batch = 2 * SHARD_ROWS * min(max(round(table_rows / 200), 2), 8)
    costs = {shape: _seconds_a_pass(shape, lookups, outputs, batch) for shape in SHAPES}
    affordable = [shape for shape in SHAPES if costs[shape] * FEWEST_PASSES <= last_seconds]
    shapes = affordable or [SHAPES[0]]
    if len(shapes) > 3:
        shapes = [shapes[0], shapes[len(shapes) // 2 - 1], shapes[-1]]

    stages = []
    for later, shape in enumerate(reversed(shapes)):
        own_seconds = last_seconds / GROWTH**later
        steps = max(int(own_seconds / costs[shape] / batch), FEWEST_STEPS)
        own_rows = max(rows >> later, min(rows, FEWEST_ROWS))
        stages.append(Stage(*shape, own_rows, batch, steps, own_seconds))
    return stages[::-1]


def _rows_to_label(budget: float, teacher: Teacher, may_overrun: bool) -> int:
    """With no budget given, a slow teacher `may_overrun` the usual one to score enough rows."""
    seconds_a_row = teacher.seconds_a_row / CORES
    rows = LABELLING_SHARE * budget / seconds_a_row
    if may_overrun:
        rows = max(rows, min(ENOUGH_ROWS, LONGEST_LABELLING / seconds_a_row))
    return max(min(int(rows), MOST_CELLS // teacher.schema.width), FEWEST_ROWS)


def _affordable_rows(teacher: Teacher, sample: Rows, planned: int, budget: float) -> int:
    """Keeps a foreign teacher that is far slower than the plan assumes from running for hours."""
    start = time.perf_counter()
    teacher.label(sample)
    seconds_a_row = (time.perf_counter() - start) / len(sample.features)
    if planned * seconds_a_row <= max(OVERRUN * budget, SHORTEST_LIMIT):
        return planned
    rows = max(2 ** math.floor(math.log2(budget / seconds_a_row)), FEWEST_SLOW_ROWS)
    warnings.warn(
        f"The teacher takes {1e3 * seconds_a_row:.2g} ms a row, so it will score {rows:,} "
        f"synthetic rows instead of {planned:,}. That depends on the clock: set max_rows to get "
        "the same student each time, or a better one.",
        stacklevel=3,
    )
    return rows


def make_plan(
    sampler: Sampler, lookups: list[Lookup], time_budget: float | None, max_rows: int | None
) -> Plan:
    teacher, timed = sampler.teacher, sampler.typical_rows(TIMED_ROWS)
    budget = time_budget or default_budget(len(teacher.real))
    rows = min(_rows_to_label(budget, teacher, time_budget is None), max_rows or MOST_ROWS)
    if teacher.is_foreign and max_rows is None:
        rows = _affordable_rows(teacher, timed, rows, budget)
    if rows < FEWEST_ROWS_AT_ALL:
        raise ValueError(f"A student cannot learn from {rows} rows: raise max_rows")
    real_rows = min(max(rows // 8, 2), MOST_REAL_ROWS, len(teacher.checked_rows))
    past_rows = max(min(rows // 32, MOST_PAST_ROWS), 1)
    rows -= real_rows + past_rows + sampler.probed_rows
    held_out_rows = max(min(rows // 8, MOST_HELD_OUT_ROWS), 2)

    seconds, labelling = CORES * budget, rows * teacher.seconds_a_row
    training = max(seconds - labelling, seconds / 2)
    outputs = output_count(teacher.task)
    stages = _plan_stages(training, max(rows - held_out_rows, 1), lookups, outputs)
    total = labelling + sum(stage.seconds for stage in stages)
    return Plan(stages, real_rows, past_rows, held_out_rows, total)
