"""A schema's reading of raw columns, in ONNX operators. Every value has the shape (rows, 1)."""

import re

import numpy as np
from onnx import TensorProto

from pfnrt.compiler.onnx.dates import Dates
from pfnrt.compiler.onnx.graph import Graph
from pfnrt.compiler.onnx.levels import category_codes
from pfnrt.compiler.onnx.words import Words, has_unspaced_words
from pfnrt.compiler.sampling.values import Floats
from pfnrt.tables.schema import Column, Derivation, Derived, Kind

WHOLE_NUMBER = re.compile(r"0|-?[1-9]\d{0,14}")

NUMBER = (
    "float64 in the training table's unit, with NaN for a gap: seconds for a duration or a time of "
    "day, 0.12 for 12%, and 0 or 1 for a flag"
)
CODE = "float64 category codes; NaN, or any other code, is a gap"
DATE = "float64 seconds since 1970 in UTC, with NaN for a gap"
DIGIT_DATE = "float64 dates as in training, such as 20240131, with NaN for a gap"
CATEGORY = "strings as in training, or all in one case; an empty or unseen one is a gap"
TEXT = (
    "strings of lower-case words with spaces, bars, commas or semicolons between and no other "
    "punctuation; an empty one is a gap"
)
UNSPACED_TEXT = f"{TEXT}. Put spaces around each character of Chinese, Japanese, Thai and the like"


def _usual_range(cells: Floats) -> str:
    known = cells[np.isfinite(cells)]
    return f". Most were from {known.min():.4g} to {known.max():.4g}" if len(known) else ""


class ColumnReading:
    """`own` is the column's own slot: a double, or for a category an integer code.

    A category's gap is the code after its last. `is_unseen` says where a category's cell was
    neither a gap nor known, and is None for other kinds.
    """

    def __init__(self, graph: Graph, column: Column, name: str, typical: Floats) -> None:
        """The range of a number's `typical` cells shows its unit, which a schema does not name."""
        self._graph, count = graph, len(column.categories)
        self.is_unseen: str | None = None
        if column.kind == Kind.TEXT:
            self.holds = UNSPACED_TEXT if has_unspaced_words(column) else TEXT
            self._words = Words(graph, column, graph.input(name, TensorProto.STRING, self.holds))
            self.own = self._words.count
        elif column.kind == Kind.DATE:
            self.holds = DIGIT_DATE if column.has_digit_dates else DATE
            self._dates = Dates(graph, column, graph.input(name, TensorProto.DOUBLE, self.holds))
            self.own = self._dates.seconds
        elif column.kind != Kind.CATEGORY:
            self.holds = NUMBER + _usual_range(typical)
            self.own = graph.input(name, TensorProto.DOUBLE, self.holds)
        elif all(map(WHOLE_NUMBER.fullmatch, column.categories)):
            self.holds = CODE
            codes = {float(category): code for code, category in enumerate(column.categories)}
            number = graph.input(name, TensorProto.DOUBLE, CODE)
            self.own = graph.codes(number, codes, count)
            is_gap = graph("IsNaN", number)
        else:
            self.holds = CATEGORY
            text = graph.input(name, TensorProto.STRING, CATEGORY)
            self.own = category_codes(graph, text, column.categories)
            is_gap = graph("Equal", text, np.array("", object))
        if column.kind == Kind.CATEGORY:
            self.is_unseen = graph("And", graph("Equal", self.own, count), graph("Not", is_gap))

    @property
    def needs_converting(self) -> bool:
        return self.holds in (DATE, TEXT, UNSPACED_TEXT)

    def derived(self, slot: Derived) -> str:
        graph = self._graph
        if slot.kind == Derivation.LEVEL_SCORE:
            return graph("Gather", np.append(slot.scores, slot.base), self.own)
        if slot.kind == Derivation.WORD_SCORE:
            return self._words.score(slot.scores, slot.base)
        return self._dates.part(slot)
