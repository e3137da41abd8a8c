"""Training and test files, as frames for the classifier."""

import itertools
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from pfnrt import _runtime
from pfnrt.cli import dates, numbers
from pfnrt.cli.files import TextTable, open_table
from pfnrt.cli.spelling import DATES, NUMBERS, Styles, present, typed_cells
from pfnrt.tables import cells
from pfnrt.tables.frames import Frame
from pfnrt.tables.layout import Layout
from pfnrt.tables.schema import Column, Kind, are_codes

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
    mark = None if table.delimiter == ";" else "."
    return {
        Kind.NUMBER: Styles(NUMBERS, table.name, options.decimal, earlier.get("decimal"), mark),
        Kind.DATE: Styles(DATES, table.name, options.date_order, earlier.get("date_order")),
    }


def _next_chunk(table: TextTable) -> list[tuple[int, list[str]]]:
    return list(itertools.islice(table.rows, 1 + CHUNK_CELLS // len(table.header)))


def _categories(texts: Texts, missing: Collection[str]) -> dict[str, Any]:
    return {
        text: cells.TRUTH_WORDS.get(text.lower(), text)
        for text in dict.fromkeys(texts)
        if text.lower() not in missing
    }


def _spellings(texts: Iterable[str], taken_as: str) -> int:
    """Counts them apart from case and the like, which may be a slip or a real difference."""
    firsts: dict[str, str] = {}
    twins = []
    for text in dict.fromkeys(texts):
        key = normalize("NFKC", text).casefold().removesuffix(".0").rstrip(".")
        if firsts.setdefault(key, text) != text:
            twins.append(f"{firsts[key]!a} and {text!a}")
    if twins:
        others = ", as are others like them" if len(twins) > 1 else ""
        warnings.warn(f"{twins[0]} are taken as two {taken_as}{others}", stacklevel=3)
    return len(firsts)


def _labels(table: TextTable, target: str, lines: Sequence[int], texts: Texts) -> NDArray[np.str_]:
    named = present(texts)
    numeric = bool(named) and bool(numbers.fitting_marks(named))
    absent = set(texts) - set(named) if numeric else {""}
    gaps = [line for line, text in zip(lines, texts, strict=True) if text in absent]
    if gaps:
        others = f", nor have {len(gaps) - 1} more" if len(gaps) > 1 else ""
        raise ValueError(f"{table.name}: the row on line {gaps[0]} has no {target!r}{others}")
    for word in {"NA", "N/A", "NaN", "NULL", "?"} & set(texts):
        warnings.warn(f"{word!r} in {target!r} is taken as a class, not as missing", stacklevel=2)
    if _spellings(texts, "classes") == len(texts) > 10 and not numeric:
        raise ValueError(f"{target!r} differs in every row: it needs classes")
    if numeric and len(named) > 10:
        mark = numbers.fitting_marks(named)[0]
        fractions = any((numbers.parse_number(text, mark) or 0) % 1 for text in named)
        if fractions or len(named) == len(texts):
            raise ValueError(
                f"{target!r} is continuous, with {len(named)} values: it needs classes"
            )
    return np.array(texts)


def _find_kind(name: str, values: list[str], styles: dict[Kind, Styles]) -> Kind:
    """Most values in one notation are enough, so that the schema can name the strays."""
    if values and not are_codes(values):
        for kind, style in styles.items():
            if style.observe(name, values):
                return kind
        sample = values[:200]
        for kind, style in styles.items():
            strays = list(style.read(name, sample).values()).count(None)
            if len(sample) > 20 and strays <= len(sample) / 2:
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
    # "None" and "-" are often real categories, unless the file has them for missing numbers too.
    missing = cells.MISSING_CODES | {
        word
        for name, kind in kinds.items()
        if kind in styles and present(texts[name])
        for word in cells.MISSING_WORDS.intersection(map(str.lower, set(texts[name])))
    }
    columns = []
    for name, kind in kinds.items():  # only now, as one column can settle another's style
        column = texts.pop(name)
        typed = kind in styles
        meanings = (
            styles[kind].read(name, present(column)) if typed else _categories(column, missing)
        )
        if not typed:
            _spellings(map(str, meanings.values()), f"categories of {name!r}")
        columns.append(typed_cells(column, meanings, kind))
    frame = Frame((len(lines), len(names)), columns.__getitem__, list(names))
    spelling = {"decimal": styles[Kind.NUMBER].shown, "date_order": styles[Kind.DATE].shown}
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
            meanings = _categories(texts[j], cells.MISSING_WORDS) | {
                text: text for text in column.categories
            }
        typed[j] = typed_cells(texts[j], meanings, column.kind)
    return typed


def read_test(
    path: Path,
    layout: Layout,
    spelling: dict[str, Any],
    options: FileOptions,
    keep: Texts,
    if_present: Texts = (),
) -> Iterator[tuple[Frame, list[list[str]]]]:
    """Chunks of the file in the training table's columns, each with the cells of `keep`.

    The cells of those `if_present` columns that the file has follow them.
    """
    columns = {j: layout.columns[j] for j in layout.used}
    names: Any = layout.text_names
    expected = [column.name for column in columns.values() if names]
    with open_table(path, options.encoding, options.delimiter, expected) as table:
        places = {j: table.position(column.name) for j, column in columns.items()}
        kept = [table.position(name) for name in (*keep, *filter(table.matches, if_present))]
        styles = _styles(table, options, spelling)
        while chunk := [row for _, row in _next_chunk(table)]:
            texts: dict[int, Texts] = {
                j: [row[place] for row in chunk] for j, place in places.items()
            }
            typed = _typed_chunk(columns, texts, styles)
            frame = Frame((len(chunk), len(layout.columns)), typed.__getitem__, names)
            yield frame, [[row[place] for place in kept] for row in chunk]
