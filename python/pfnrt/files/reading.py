"""A training file as features, a target, and the columns that say how to fit or validate."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt import _runtime
from pfnrt.files.opening import Dialect, open_table
from pfnrt.files.tables import TableFile
from pfnrt.tables.categories import point_out_twins
from pfnrt.tables.cells import Cell, category_name
from pfnrt.tables.frames import Frame
from pfnrt.tables.schema import Kind
from pfnrt.tables.spelling import Outcome, Readings

REGRESSION_HINT = "it needs classes. To predict a number, use --task regression"
MOST_FRACTIONAL_CLASSES = 10


@dataclass(frozen=True)
class Roles:
    """The columns that are not plain features, by name."""

    target: str
    is_regression: bool = False
    categorical: Sequence[str] | None = None
    weight: str | None = None
    group: str | None = None
    exposure: str | None = None


@dataclass(frozen=True)
class TrainingTable:
    features: Frame
    targets: NDArray[Any]  # labels as text, or a regression's numbers
    categorical: list[str] | None = None
    weights: NDArray[np.float64] | None = None
    groups: NDArray[np.object_] | None = None
    exposures: NDArray[np.float64] | None = None


def _as_written(cell: Cell) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, tuple):
        return category_name(cell)
    return "" if cell is None else str(cell).strip()


def texts_of(source: _runtime.Source) -> NDArray[np.object_]:
    cells, places = source.factorise()
    return np.array([_as_written(cell) for cell in cells], object)[places]


def _name_of(frame: Frame, j: int) -> str:
    return str((frame.names or ())[j])


def _refuse_gaps(table: TableFile, frame: Frame, name: str, rows: NDArray[np.intp]) -> None:
    if len(rows):
        others = f", nor have {len(rows) - 1} more" if len(rows) > 1 else ""
        raise ValueError(f"{table.name}: {frame.locate(rows[0])} has no {name!r}{others}")


def _labels(table: TableFile, frame: Frame, j: int) -> NDArray[np.object_]:
    name, source = _name_of(frame, j), frame.column(j)
    texts, readings = texts_of(source), Readings(name, source, Kind.NUMBER)
    values, outcomes = readings[table.spelling.styles[Kind.NUMBER].closest(readings)]
    numeric = outcomes.max() != Outcome.STRAY and outcomes.max() != Outcome.GAP
    _refuse_gaps(table, frame, name, np.flatnonzero(np.isnan(values) if numeric else texts == ""))
    distinct = list(dict.fromkeys(texts.tolist()))
    for word in {"NA", "N/A", "NaN", "NULL", "?"}.intersection(distinct):
        warnings.warn(f"{word!r} in {name!r} is taken as a class, not as missing", stacklevel=2)
    point_out_twins(distinct, "classes")
    if len(distinct) > MOST_FRACTIONAL_CLASSES:
        if numeric and (len(distinct) == len(texts) or (values % 1).any()):
            raise ValueError(
                f"{name!r} is continuous, with {len(distinct)} values: {REGRESSION_HINT}"
            )
        if len(distinct) == len(texts):
            raise ValueError(f"{name!r} differs in every row: it needs classes")
    if numeric:
        from pfnrt.estimators.labels import point_to_regression

        point_to_regression(len(distinct), len(texts))
    return texts


def numbers_of(table: TableFile, frame: Frame, j: int) -> NDArray[np.float64]:
    """NaN for a gap. Anything else that is no finite number is an error that names its row."""
    name, source = _name_of(frame, j), frame.column(j)
    readings, styles = Readings(name, source, Kind.NUMBER), table.spelling.styles[Kind.NUMBER]
    styles.observe(readings)
    values, outcomes = readings[styles.choose(readings) or styles.allowed[0]]
    if len(bad := np.flatnonzero((outcomes == Outcome.STRAY) | np.isinf(values))):
        raise ValueError(
            f"{table.name}: {frame.locate(bad[0])} has {source.describe(bad[0])} for {name!r}, "
            "which must be a finite number"
        )
    return values


def _complete_numbers(table: TableFile, frame: Frame, j: int) -> NDArray[np.float64]:
    styles = table.spelling.styles[Kind.NUMBER]
    if frame.spelling and not styles.shown:  # the other columns may show the decimal mark
        for other, other_name in enumerate(frame.names or ()):
            styles.observe(Readings(str(other_name), frame.column(other), Kind.NUMBER))
    values = numbers_of(table, frame, j)
    _refuse_gaps(table, frame, _name_of(frame, j), np.flatnonzero(np.isnan(values)))
    return values


def sizes_of(table: TableFile, role: str, frame: Frame, j: int) -> NDArray[np.float64]:
    """Weights or exposures, which every row must have."""
    values = _complete_numbers(table, frame, j)
    if len(negative := np.flatnonzero(values < 0)):
        raise ValueError(f"{table.name}: {frame.locate(negative[0])} has a negative {role}")
    return values


def read_training(
    path: Path, dialect: Dialect, roles: Roles, threads: int | None = None
) -> TrainingTable:
    with open_table(path, dialect, [roles.target], threads) as table:
        _runtime.check_limits(0, len(table.header) - 1, 0)
        names = {role: getattr(roles, role) for role in ("target", "weight", "group", "exposure")}
        special = {role: table.position(name) for role, name in names.items() if name is not None}
        if len(set(special.values())) < len(special):
            raise ValueError(
                "--target, --weight, --group and --exposure must name different columns"
            )
        named = [name for name in table.header if name and name not in table.index]
        features = [place for place in map(table.position, named) if place not in special.values()]
        frame = table.read([*features, *special.values()])
        if frame.shape[0] == 0:
            raise ValueError(f"{table.name} has a header, but no rows")
        at = {role: len(features) + j for j, role in enumerate(special)}

        def sizes(role: str) -> NDArray[np.float64] | None:
            return sizes_of(table, role, frame, at[role]) if role in at else None

        if roles.is_regression:
            targets: NDArray[Any] = _complete_numbers(table, frame, at["target"])
        else:
            targets = _labels(table, frame, at["target"])
        return TrainingTable(
            frame.select(range(len(features))),
            targets,
            [table.header[table.position(name)] for name in roles.categorical or ()] or None,
            sizes("weight"),
            _groups(frame.column(at["group"])) if "group" in at else None,
            sizes("exposure"),
        )


def _groups(source: _runtime.Source) -> NDArray[np.object_]:
    texts = texts_of(source).tolist()
    return np.array([None if _runtime.is_missing_code(text) else text for text in texts], object)
