"""A schema's reading of raw columns, in ONNX operators. Every value has the shape (rows, 1)."""

import re
from collections.abc import Sequence

import numpy as np
from onnx import TensorProto

from pfnrt.compiler.onnx.graph import Graph
from pfnrt.compiler.onnx.levels import category_codes, in_both_forms
from pfnrt.compiler.sampling.values import Floats
from pfnrt.tables.schema import Column, Derivation, Derived, Kind

WHOLE_NUMBER = re.compile(r"0|-?[1-9]\d{0,14}")
SECONDS_A_DAY, DAYS_A_YEAR, DAYS_FROM_MONDAY_TO_1970 = 86_400.0, 365.2425, 3.0

NUMBER = (
    "float64 in the training table's unit, with NaN for a gap: seconds for a duration or a time of "
    "day, 0.12 for 12%, and 0 or 1 for a flag"
)
CODE = "float64 category codes; NaN, or any other code, is a gap"
DATE = "float64 seconds since 1970 in UTC, with NaN for a gap"
CATEGORY = "strings as in training, or all in one case; an empty or unseen one is a gap"
TEXT = "strings of lower-case words with spaces between and no punctuation; an empty one is a gap"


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
        self._graph, self._column = graph, column
        count = len(column.categories)
        self.is_unseen: str | None = None
        if column.kind == Kind.TEXT:
            self.holds = TEXT
            self.own = self._read_words(graph.input(name, TensorProto.STRING, TEXT))
        elif column.kind != Kind.CATEGORY:
            self.holds = DATE if column.kind == Kind.DATE else NUMBER + _usual_range(typical)
            self.own = graph.input(name, TensorProto.DOUBLE, self.holds)
        elif all(map(WHOLE_NUMBER.fullmatch, column.categories)):
            self.holds = CODE
            codes = {float(category): code for code, category in enumerate(column.categories)}
            number = graph.input(name, TensorProto.DOUBLE, CODE)
            self.own = graph.codes(number, codes, count)
            self.is_unseen = self._unknown_unless(graph("IsNaN", number))
        else:
            self.holds = CATEGORY
            text = graph.input(name, TensorProto.STRING, CATEGORY)
            self.own = category_codes(graph, text, column.categories)
            self.is_unseen = self._unknown_unless(graph("Equal", text, np.array("", object)))

    @property
    def needs_converting(self) -> bool:
        return self.holds in (DATE, TEXT)

    def derived(self, slot: Derived) -> str:
        graph = self._graph
        if slot.kind == Derivation.LEVEL_SCORE:
            return graph("Gather", np.append(slot.scores, slot.base), self.own)
        if slot.kind == Derivation.WORD_SCORE:
            return self._word_score(slot.scores, slot.base)
        moment = self._on_schedule(slot.base) if slot.base > 0 else self.own
        days = graph("Div", moment, SECONDS_A_DAY)
        whole_days = graph("Floor", days)
        if slot.kind == Derivation.HOUR:
            seconds = graph("Sub", moment, graph("Mul", whole_days, SECONDS_A_DAY))
            return graph("Div", seconds, 3600.0)
        if slot.kind == Derivation.WEEKDAY:
            weeks = graph("Div", graph("Add", whole_days, DAYS_FROM_MONDAY_TO_1970), 7.0)
            return graph("Round", graph("Mul", self._fraction(weeks), 7.0))
        assert slot.kind == Derivation.SEASON
        return self._fraction(graph("Div", days, DAYS_A_YEAR))

    def _on_schedule(self, step: float) -> str:
        graph = self._graph
        nearest = graph("Mul", graph("Round", graph("Div", self.own, step)), step)
        is_near = graph("LessOrEqual", graph("Abs", graph("Sub", self.own, nearest)), step / 10)
        return graph("Where", is_near, nearest, self.own)

    def _unknown_unless(self, is_gap: str) -> str:
        graph = self._graph
        return graph(
            "And", graph("Equal", self.own, len(self._column.categories)), graph("Not", is_gap)
        )

    def _fraction(self, value: str) -> str:
        return self._graph("Sub", value, self._graph("Floor", value))

    def _read_words(self, text: str) -> str:
        """Keeps the distinct word codes, as (rows, 1, words), and returns the number of words."""
        graph, unknown = self._graph, len(self._column.categories)
        self._is_gap = graph("Equal", text, np.array("", object))
        # One more word, which no vocabulary has, keeps a batch of empty texts from having no width.
        padded = graph("StringConcat", text, np.array(" ?", object))
        words, counts = graph.several("StringSplit", 2, padded)
        vocabulary = {word: code for code, word in enumerate(self._column.categories)}
        codes = graph.codes(words, in_both_forms(vocabulary) | {"?": unknown}, unknown)
        ordered, _ = graph.several("TopK", 2, codes, graph("Shape", codes, start=2))
        before = graph("Pad", ordered, [1, -1], np.int64(unknown), [2])
        self._words = graph("Where", graph("Equal", ordered, before), np.int64(unknown), ordered)
        count = graph("Sub", graph.cast(counts, np.float64), 1.0)
        return graph("Where", self._is_gap, np.nan, count)

    def _word_score(self, scores: Sequence[float], base: float) -> str:
        graph = self._graph

        def total(by_word: Sequence[float]) -> str:
            picked = graph("Gather", np.append(by_word, 0.0), self._words)
            return graph("ReduceSum", picked, [2], keepdims=0)

        root = graph("Sqrt", graph("Max", total([1.0] * len(scores)), 1.0))
        score = graph("Add", graph("Div", total(scores), root), base)
        return graph("Where", self._is_gap, np.nan, score)
