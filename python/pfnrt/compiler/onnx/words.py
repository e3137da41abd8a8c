"""Free text in ONNX operators, which can split a string but neither fold nor index one."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

import numpy as np

from pfnrt.compiler.onnx.graph import Graph
from pfnrt.compiler.onnx.levels import in_both_forms
from pfnrt.tables.categories import IDEOGRAPH, TAG_SEPARATORS, UNSPACED_LETTER
from pfnrt.tables.schema import Column

UNSPACED = re.compile(f"{IDEOGRAPH.pattern}|{UNSPACED_LETTER.pattern}")
EMPTY = np.array("", object)
MISSING = r"(?i)\s*(|[?]|na|nan|nat|null|n/a)\s*"  # the likeliest of the runtime's codes
MOST_SHARP_S = 6  # places in a word, since its spellings double with each


def has_unspaced_words(column: Column) -> bool:
    """A fit from before `splits_letters` has whole runs of Thai letters as its words."""
    script = UNSPACED if column.splits_letters else IDEOGRAPH
    return any(map(script.match, column.categories))


@cache
def _compounds() -> dict[str, str]:
    """The unspaced characters that the runtime reads as others, such as が as か and its mark."""
    forms = {c: unicodedata.normalize("NFKD", c) for c in map(chr, range(0xFFA0))}
    return {c: " ".join(form) for c, form in forms.items() if form != c and UNSPACED.match(form)}


def _with_sharp_s(word: str) -> list[str]:
    """Case folding made ss of each ß."""
    at = word.find("ss")
    if at < 0 or word.count("ss") > MOST_SHARP_S:
        return [word]
    plain = [word[: at + 1] + rest for rest in _with_sharp_s(word[at + 1 :])]
    return plain + [f"{word[:at]}ß{rest}" for rest in _with_sharp_s(word[at + 2 :])]


def _spellings(words: list[str]) -> dict[str, int]:
    """The code of each way in which the folded `words` are written."""
    known: dict[str, int] = {}
    for code, word in enumerate(words):
        written = re.sub("\u03c3$", "ς", word)  # a final sigma folds to a plain one
        for lower in _with_sharp_s(written):
            known |= dict.fromkeys([lower, lower.upper(), lower.capitalize()], code)
            known[lower.replace("μ", "µ")] = code  # the micro sign
    return in_both_forms(known | {word: code for code, word in enumerate(words)})


class Words:
    """`count` is the column's own feature."""

    def __init__(self, graph: Graph, column: Column, text: str) -> None:
        self._graph, unknown = graph, len(column.categories)
        self._is_missing = graph("RegexFullMatch", text, pattern=MISSING)
        words = text
        for delimiter in (*TAG_SEPARATORS, ""):  # the last stands for any space
            words = self._split(words, delimiter)
        if has_unspaced_words(column):
            parts = graph.codes(words, _compounds(), "")
            words = self._split(graph("Where", graph("Equal", parts, EMPTY), words, parts))
        count = graph("ReduceSum", self._is_filled(words), [1])
        self.count = self._unless_missing(graph.cast(count, np.float64))
        if any("_" in word for word in column.categories):
            words = self._with_pairs(words)
        codes = graph.codes(words, _spellings(column.categories) | {"": unknown}, unknown)
        ordered, _ = graph.several("TopK", 2, codes, graph("Shape", codes, start=1))
        before = graph("Pad", ordered, [1, -1], np.int64(unknown), [1])
        self._distinct = graph("Where", graph("Equal", ordered, before), np.int64(unknown), ordered)

    def score(self, scores: Sequence[float], base: float) -> str:
        graph = self._graph

        def total(by_word: Sequence[float]) -> str:
            return graph("ReduceSum", graph("Gather", np.append(by_word, 0.0), self._distinct), [1])

        root = graph("Sqrt", graph("Max", total([1.0] * len(scores)), 1.0))
        return self._unless_missing(graph("Add", graph("Div", total(scores), root), base))

    def _unless_missing(self, value: str) -> str:
        return self._graph("Where", self._is_missing, np.nan, value)

    def _split(self, texts: str, delimiter: str = "") -> str:
        """(rows, any) to (rows, pieces): each row's in order, and then one empty string or more."""
        graph = self._graph
        pieces, _ = graph.several("StringSplit", 2, texts, delimiter=delimiter)
        padding = graph("Expand", EMPTY, graph("Concat", graph("Shape", texts, end=1), [1], axis=0))
        pieces = graph("Concat", graph("Flatten", pieces), padding, axis=1)
        is_filled = self._is_filled(pieces)
        most = graph("ReduceMax", graph("ReduceSum", is_filled, [1], keepdims=0))
        width = graph("Add", graph("Max", most, 0), 1)
        _, places = graph.several("TopK", 2, is_filled, width)  # a stable sort
        return graph("GatherElements", pieces, places, axis=1)

    def _is_filled(self, pieces: str) -> str:
        return self._graph.cast(self._graph("Not", self._graph("Equal", pieces, EMPTY)), np.int64)

    def _with_pairs(self, words: str) -> str:
        """Each two in a row follow. Only those of unspaced letters are in a vocabulary."""
        graph = self._graph
        firsts = graph("StringConcat", graph("Slice", words, [0], [-1], [1]), np.array("_", object))
        pairs = graph("StringConcat", firsts, graph("Slice", words, [1], [2**31], [1]))
        return graph("Concat", words, pairs, axis=1)
