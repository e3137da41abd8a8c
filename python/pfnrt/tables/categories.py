"""A column that holds no measurements: categories, free text, or ids."""

import math
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from unicodedata import normalize

import numpy as np

from pfnrt import _runtime
from pfnrt.tables.cells import Cell, category_name
from pfnrt.tables.identifiers import ROWS_TO_JUDGE

WORDS_IN_FREE_TEXT = 2.5  # a cell, on average
LEVELS_IN_FREE_TEXT = 50
TAG_SEPARATORS = "|,;"
# Scripts without spaces, as in runtime/src/schema/text.cpp.
IDEOGRAPH = re.compile("[\u3040-\u9fff]")
UNSPACED_LETTER = re.compile("[\u0e00-\u109f\u1780-\u17ff]")
LETTERS_A_WORD = 8  # more than is usual, so that Thai names of places stay categories


def count_categories(
    source: _runtime.Source, gap_words: Collection[str], typed: bool
) -> Counter[str]:
    """Rows by category. `gap_words` are those that the table also has for missing numbers.

    A code such as NA is a gap, unless the column has a type, or real gaps beside it.
    """
    cells, places = source.factorise()
    keeps_codes = typed or None in cells

    def is_gap(cell: Cell) -> bool:
        if not isinstance(cell, str):
            return cell is None
        if keeps_codes:
            return not cell.strip()
        return _runtime.is_missing_code(cell) or cell.strip().lower() in gap_words

    counts: Counter[str] = Counter()
    for cell, rows in zip(cells, np.bincount(places).tolist(), strict=True):
        if not is_gap(cell):
            counts[category_name(cell)] += rows
    return counts


def in_order(names: Iterable[str]) -> list[str]:
    """Numbers sort as numbers, since the paper's recipe reads the codes in their order."""

    def key(name: str) -> tuple[float, str]:
        number = _runtime.parse_plain_number(name)
        return (math.inf if number is None else number, name)

    return sorted(names, key=key)


def declared_order(levels: Sequence[Cell]) -> list[str]:
    return list(dict.fromkeys(category_name(level) for level in levels if level is not None))


def hardly_repeats(counts: Counter[str]) -> bool:
    unique = sum(count == 1 for count in counts.values())
    return counts.total() >= ROWS_TO_JUDGE and unique > 0.8 * counts.total()


def is_free_text(counts: Counter[str]) -> bool:
    """Many different cells, of several words or made of a few tags."""
    if len(counts) < LEVELS_IN_FREE_TEXT and not hardly_repeats(counts):
        return False
    sample = list(counts)[:: max(1, len(counts) // 200)]
    tags = [tag.strip() for text in sample for tag in re.split(f"[{TAG_SEPARATORS}]", text)]
    if len(set(tags)) <= len(sample) / 2:
        return True
    text = " ".join(tags)
    signs, letters = sum(c >= "\u3040" for c in text), len(UNSPACED_LETTER.findall(text))
    words = len(text.split()) + signs / 2 + letters / LETTERS_A_WORD
    return words >= WORDS_IN_FREE_TEXT * len(sample)


def point_out_twins(names: Iterable[str], taken_as: str) -> None:
    """Names that differ only in case and the like may be a slip, or a real difference."""
    firsts: dict[str, str] = {}
    twins = []
    for name in dict.fromkeys(names):
        key = normalize("NFKC", name).casefold().removesuffix(".0").rstrip(".")
        if firsts.setdefault(key, name) != name:
            twins.append(f"{firsts[key]!a} and {name!a}")
    if twins:
        others = ", as are others like them" if len(twins) > 1 else ""
        warnings.warn(f"{twins[0]} are taken as two {taken_as}{others}", stacklevel=3)
