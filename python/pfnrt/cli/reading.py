"""Training and test files, as frames for the classifier."""

import itertools
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from pfnrt import TabPFNClassifier, _runtime
from pfnrt.cli import dates, numbers
from pfnrt.cli.files import TextTable, open_table
from pfnrt.cli.spelling import DATES, NUMBERS, Styles, present, typed_cells
from pfnrt.tables import cells
from pfnrt.tables.frames import Frame
from pfnrt.tables.schema import LEADING_ZERO, Column, Kind

CHUNK_CELLS = 200_000
Texts = Sequence[str]


@dataclass(frozen=True)
class FileOptions:
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    date_order: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, *numbers.MARKS):
            raise ValueError(f"--decimal takes . or , and not {self.decimal!r}")
        if self.date_order not in (None, *dates.ORDERS):
            raise ValueError(f"--date-order takes dmy, mdy or ymd, not {self.date_order!r}")


@dataclass(frozen=True)
class TrainingTable:
    features: Frame
    labels: NDArray[np.str_]
    spelling: dict[str, str | None]  # kept in the fit, for test files too short to show their own


def _styles(table: TextTable, options: FileOptions, earlier: dict[str, Any]) -> dict[Kind, Styles]:
    # Semicolons often go with decimal commas, so in those files the point is not presumed.
    mark = earlier.get("decimal") if table.delimiter == ";" else "."
    if table.delimiter not in ",;":
        mark = earlier.get("decimal") or mark
    return {
        Kind.NUMBER: Styles(NUMBERS, table.name, options.decimal, mark),
        Kind.DATE: Styles(DATES, table.name, options.date_order, earlier.get("date_order")),
    }


def _next_chunk(table: TextTable) -> list[tuple[int, list[str]]]:
    return list(itertools.islice(table.rows, 1 + CHUNK_CELLS // len(table.header)))


def _as_text(values: list[str]) -> dict[str, Any]:
    return {value: cells.TRUTH_WORDS.get(value.lower(), value) for value in values}


def _labels(table: TextTable, target: str, lines: Sequence[int], texts: Texts) -> NDArray[np.str_]:
    named = present(texts)
    numeric = bool(named) and bool(numbers.fitting_marks(named))
    absent = set(texts) - set(named) if numeric else {""}
    gaps = [line for line, text in zip(lines, texts, strict=True) if text in absent]
    if gaps:
        raise ValueError(
            f"{table.name}: {len(gaps)} rows have no {target!r}, the first on line {gaps[0]}"
        )
    for word in {"NA", "N/A", "NaN", "NULL", "?"} & set(texts):
        warnings.warn(f"{word!r} in {target!r} is taken as a class, not as missing", stacklevel=2)
    spellings: dict[str, str] = {}
    for label in dict.fromkeys(texts):
        twin = spellings.setdefault(normalize("NFKC", label).casefold().rstrip("."), label)
        if twin != label:
            warnings.warn(f"{twin!a} and {label!a} are taken as two classes", stacklevel=2)
    if numeric and len(named) > 10:
        mark = numbers.fitting_marks(named)[0]
        if any((numbers.parse_number(text, mark) or 0) % 1 for text in named):
            raise ValueError(
                f"{target!r} is continuous, with {len(named)} values: it needs classes"
            )
    return np.array(texts)


def _find_kind(name: str, values: list[str], styles: dict[Kind, Styles]) -> Kind:
    """Nearly all values in one notation are enough, so that the schema can name the strays."""
    if not any(map(LEADING_ZERO.fullmatch, values)):
        for kind, style in styles.items():
            if style.observe(name, values):
                return kind
        sample = values[:200]
        for kind, style in styles.items():
            strays = list(style.read(name, sample).values()).count(None)
            if len(sample) > 20 and strays <= len(sample) / 10:
                return kind
    return Kind.CATEGORY


def read_training(
    path: Path, target: str, options: FileOptions, categorical: Texts = ()
) -> TrainingTable:
    with open_table(path, options.encoding, options.delimiter, [target]) as table:
        target = table.header[table.position(target)]
        _runtime.check_limits(0, len(table.header) - 1, 0)
        names = [name for name in table.header if name and name != target]
        places = {name: table.position(name) for name in (*names, target)}
        lines: list[int] = []
        texts: dict[str, list[str]] = {name: [] for name in places}
        while chunk := _next_chunk(table):
            lines += [line for line, _ in chunk]
            _runtime.check_limits(len(lines), len(names), 0)
            for name, place in places.items():
                texts[name] += [row[place] for _, row in chunk]
    if not lines:
        raise ValueError(f"{table.name} has a header, but no rows")
    labels = _labels(table, target, lines, texts.pop(target))

    styles = _styles(table, options, {})
    kinds = {
        name: Kind.CATEGORY if name in categorical else _find_kind(name, present(column), styles)
        for name, column in texts.items()
    }
    columns = []
    for name, kind in kinds.items():  # only now, as one column can settle another's style
        values = present(texts[name])
        meanings = styles[kind].read(name, values) if kind in styles else _as_text(values)
        columns.append(typed_cells(texts.pop(name), meanings, kind))
    frame = Frame((len(lines), len(names)), columns.__getitem__, list(names))
    spelling = {"decimal": styles[Kind.NUMBER].usual, "date_order": styles[Kind.DATE].usual}
    return TrainingTable(frame, labels, spelling)


def _typed_chunk(
    columns: dict[int, Column], texts: dict[int, Texts], styles: dict[Kind, Styles]
) -> dict[int, NDArray[Any]]:
    values = {j: present(texts[j]) for j in columns}
    for j, column in columns.items():
        if column.kind in styles:
            styles[column.kind].observe(column.name, values[j])
    typed = {}
    meanings: dict[str, Any]
    for j, column in columns.items():
        if column.kind in styles:
            meanings = styles[column.kind].read(column.name, values[j])
        else:
            meanings = _as_text(values[j]) | {text: text for text in column.categories}
        typed[j] = typed_cells(texts[j], meanings, column.kind)
    return typed


def read_test(
    path: Path, classifier: TabPFNClassifier, options: FileOptions, keep: Texts
) -> Iterator[tuple[Frame, list[list[str]]]]:
    """Chunks of the file in the classifier's own columns, each with the cells of `keep`."""
    columns = {j: classifier._columns[j] for j in classifier._used}
    expected = [column.name for column in columns.values()]
    with open_table(path, options.encoding, options.delimiter, expected) as table:
        places = {j: table.position(column.name) for j, column in columns.items()}
        kept = [table.position(name) for name in keep]
        styles = _styles(table, options, classifier._notes.get("spelling") or {})
        names = list(getattr(classifier, "feature_names_in_", ())) or None
        while chunk := [row for _, row in _next_chunk(table)]:
            texts: dict[int, Texts] = {
                j: [row[place] for row in chunk] for j, place in places.items()
            }
            typed = _typed_chunk(columns, texts, styles)
            frame = Frame((len(chunk), classifier.n_features_in_), typed.__getitem__, names)
            yield frame, [[row[place] for place in kept] for row in chunk]
