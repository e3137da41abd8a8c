"""Matches strings to a column's categories or words, in ONNX operators."""

import re
import unicodedata
from collections import Counter

import numpy as np

from pfnrt.compiler.onnx.graph import Graph

DAY = re.compile(r"\d{4}-\d\d-\d\d")
MOMENT = re.compile(DAY.pattern + r"( \d\d:\d\d:\d\d)?")
# A Cast fails on any other string, and on a number that is out of range.
NUMBER = r" *[+-]?([0-9]{1,40}([.][0-9]{0,40})?|[.][0-9]{1,40})([eE][+-]?[0-9]{1,2})? *"
LARGEST_EXACT = 2**53
SEVEN_DIGITS = 5e-7  # to which a fraction matches, since float32 keeps no more


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKD", text.strip().casefold())


def in_both_forms(known: dict[str, int]) -> dict[str, int]:
    composed = {unicodedata.normalize("NFC", key): code for key, code in known.items()}
    return composed | {unicodedata.normalize("NFD", key): code for key, code in known.items()}


def _as_moments(category: str) -> list[str]:
    if not MOMENT.fullmatch(category):
        return []
    full = f"{category} 00:00:00" if DAY.fullmatch(category) else category
    return [full, full.replace(" ", "T")]


def _with_other_spellings(categories: list[str]) -> dict[str, int]:
    """The operators cannot fold text, so the likeliest other spellings become keys too."""
    alike = Counter(map(_folded, categories))
    known: dict[str, int] = {}
    for code, category in enumerate(categories):
        bare = category.strip()
        if alike[_folded(category)] == 1:
            known |= dict.fromkeys(
                [bare, bare.lower(), bare.upper(), bare.title(), *_as_moments(bare)], code
            )
    return in_both_forms(known) | {category: code for code, category in enumerate(categories)}


def _numbers_among(categories: list[str]) -> dict[float, int]:
    """The codes of those that no other equals as a number."""
    found = {
        code: float(name) for code, name in enumerate(categories) if re.fullmatch(NUMBER, name)
    }
    alike = Counter(found.values())
    return {n: code for code, n in found.items() if alike[n] == 1 and abs(n) < LARGEST_EXACT}


def _codes_as_numbers(graph: Graph, text: str, known: dict[float, int], unknown: int) -> str:
    is_number = graph("RegexFullMatch", text, pattern=NUMBER)
    number = graph.cast(graph("Where", is_number, text, np.array("1e300", object)), np.float64)
    codes = graph.codes(number, known, unknown)
    if not (fractions := [level for level in known if not level.is_integer()]):
        return codes
    distances = graph("Abs", graph("Sub", graph("Div", number, fractions), 1.0))
    nearest = graph(
        "Gather", [known[level] for level in fractions], graph("ArgMin", distances, axis=1)
    )
    is_close = graph("LessOrEqual", graph("ReduceMin", distances, [1]), SEVEN_DIGITS)
    return graph("Where", graph("And", graph("Equal", codes, unknown), is_close), nearest, codes)


def category_codes(graph: Graph, text: str, categories: list[str]) -> str:
    """A string that matches none gets the code after the last. "2.0" matches the category 2."""
    unknown = len(categories)
    codes = graph.codes(text, _with_other_spellings(categories), unknown)
    if not (numbers := _numbers_among(categories)):
        return codes
    as_numbers = _codes_as_numbers(graph, text, numbers, unknown)
    return graph("Where", graph("Equal", codes, unknown), as_numbers, codes)
