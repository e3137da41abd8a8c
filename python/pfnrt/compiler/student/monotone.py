"""The `monotone` argument."""

from collections.abc import Mapping
from typing import Any

from pfnrt import _runtime
from pfnrt.compiler.teachers.teacher import Teacher
from pfnrt.tables.schema import Column, Kind, Schema


def _has_order(column: Column) -> bool:
    if column.kind != Kind.CATEGORY:
        return column.kind != Kind.TEXT
    if column.is_ordered or column.categories == ["False", "True"]:
        return True
    parsed = map(_runtime.parse_plain_number, column.categories)
    numbers = [number for number in parsed if number is not None]
    return len(numbers) == len(column.categories) and numbers == sorted(numbers)


def directions_of(monotone: Any, teacher: Teacher, read: Schema) -> dict[int, int]:
    """1 or -1, by column. One that the student does not `read` cannot move the answer."""
    if monotone is None:
        return {}
    if not isinstance(monotone, Mapping):
        raise TypeError(f"monotone takes a dict such as {{'income': -1}}, not {monotone!r:.60}")
    names, directions = teacher.schema.names, {}
    for key, direction in monotone.items():
        if direction not in (-1, 0, 1) or isinstance(direction, bool):
            raise ValueError(
                f"monotone[{key!r}] must be 1 (rising) or -1 (falling), not {direction!r}"
            )
        if names.count(str(key)) != 1:
            raise ValueError(f"monotone names {key!r}, which is not one of the columns {names}")
        j = names.index(str(key))
        if direction and not _has_order(teacher.schema.columns[j]):
            raise ValueError(
                f"Column {key!r} has no order, so no answer can be monotone in it: "
                "fit on it as a number, or as an ordered category"
            )
        if direction and j in read.used and read.level_counts[j] != 1:
            directions[j] = int(direction)
    if directions and len(teacher.task.classes) > 2 and not teacher.decision.is_named:
        raise ValueError(
            "With three or more classes, monotone needs `positive`: "
            "the class whose probability is to be monotone"
        )
    return directions
