"""A date and its parts in ONNX operators, as runtime/src/schema computes them."""

import numpy as np

from pfnrt.compiler.onnx.graph import Graph
from pfnrt.tables.schema import DAY, Column, Derivation, Derived

DAYS_A_YEAR, DAYS_FROM_MONDAY_TO_1970 = 365.2425, 3.0
DAYS_FROM_MARCH_0_TO_1970 = 719_468.0


class Dates:
    """`seconds` are since 1970 in UTC."""

    def __init__(self, graph: Graph, column: Column, cells: str) -> None:
        self._graph = graph
        self.seconds = self._from_digits(cells) if column.has_digit_dates else cells
        self._local = self._on_clock(column) if column.utc_offsets else self.seconds

    def part(self, derived: Derived) -> str:
        graph, kind = self._graph, derived.kind
        moment = self._on_schedule(derived.base) if derived.base > 0 else self._local
        days, seconds = self._divided(moment, DAY)
        if kind == Derivation.HOUR:
            return graph("Div", seconds, 3600.0)
        if kind == Derivation.WEEKDAY:
            return self._divided(graph("Add", days, DAYS_FROM_MONDAY_TO_1970), 7)[1]
        if kind == Derivation.SEASON:
            return self._divided(graph("Div", graph("Div", moment, DAY), DAYS_A_YEAR), 1)[1]
        days = graph("Add", days, DAYS_FROM_MARCH_0_TO_1970 + 7 * (kind == Derivation.MONTH_END))
        # A leap day ends each span of 400 years and of 4 years, so their last part is the longer.
        for span, last in (146_097, np.inf), (36_524, 3), (1461, np.inf), (365, 3):
            parts = graph("Min", self._divided(days, span)[0], float(last))
            days = graph("Sub", days, graph("Mul", parts, float(span)))
        day = graph("Clip", graph.cast(days, np.int64), 0, 365)
        return graph("Where", graph("IsNaN", moment), np.nan, graph("Gather", derived.scores, day))

    def _divided(self, value: str, by: float) -> tuple[str, str]:
        """As divmod."""
        graph = self._graph
        whole = graph("Floor", graph("Div", value, float(by)))
        return whole, graph("Sub", value, graph("Mul", whole, float(by)))

    def _from_digits(self, cells: str) -> str:
        """What is outside the years 1900 to 2199 is seconds already."""
        graph = self._graph
        starts = np.arange("1900-01", "2200-01", dtype="datetime64[M]").astype("datetime64[s]")
        months = [float(f"{start:%Y%m}") for start in starts.tolist()]
        month, day = self._divided(cells, 100)
        place = graph.codes(month, {month: j for j, month in enumerate(months)}, -1)
        start = graph("Gather", starts.astype(float) - DAY, place)
        return graph(
            "Where", graph("Less", place, 0), cells, graph("Add", start, graph("Mul", day, DAY))
        )

    def _on_clock(self, column: Column) -> str:
        """A binary search counts the changes that have passed."""
        graph, bits = self._graph, len(column.clock_changes).bit_length()
        changes = graph.constant([-np.inf, *column.clock_changes, *[np.nan] * 2**bits])
        passed = graph.constant(0)
        for bit in reversed(range(bits)):
            further = graph("Add", passed, 2**bit)
            has_passed = graph("LessOrEqual", graph("Gather", changes, further), self.seconds)
            passed = graph("Where", has_passed, further, passed)
        return graph("Add", self.seconds, graph("Gather", column.utc_offsets, passed))

    def _on_schedule(self, step: float) -> str:
        graph = self._graph
        nearest = graph("Mul", graph("Round", graph("Div", self._local, step)), step)
        is_near = graph("LessOrEqual", graph("Abs", graph("Sub", self._local, nearest)), step / 10)
        return graph("Where", is_near, nearest, self._local)
