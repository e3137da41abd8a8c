"""How closely a student follows its teacher."""

from dataclasses import dataclass, field
from typing import Any

PHRASES = {
    "explained": "repeats {:.2%} of its teacher's variation",
    "mean_error": "differs by {:.3g} on average",
    "relative_error": "has a relative error of {:.1%}",
    "total": "adds up to {:.1%} of the teacher's total",
    "cover": "has 90% intervals that hold {:.1%}",
    "agreement": "gives {:.1%} of rows the same label",
    "flipped": "flips {:.1%} of the rarer decisions",
}


def describe(measures: dict[str, Any]) -> str:
    said = [
        text.format(measures[name])
        for name, text in PHRASES.items()
        if measures.get(name) is not None
    ]
    return said[0] if len(said) == 1 else f"{', '.join(said[:-1])} and {said[-1]}"


@dataclass(frozen=True)
class Fidelity:
    """Measured on `rows` rows that the student was not trained on. A measure that does not
    apply is None, as are those that the release which compiled the fit did not take.

    docs/compile.md defines the measures. `worst` has, by measure, the "part" of the rows where it
    is worst and its "value" there. `past_range` and `synthetic` have the measures on new rows.
    """

    rows: int
    explained: float
    mean_error: float
    agreement: float | None = None
    relative_error: float | None = None
    total: float | None = None
    cover: float | None = None
    flipped: float | None = None
    worst: dict[str, dict[str, Any]] = field(default_factory=dict, hash=False)
    past_range: dict[str, float] | None = field(default=None, hash=False)
    problems: list[str] = field(default_factory=list, hash=False)
    synthetic: dict[str, float] | None = field(default=None, hash=False)

    def __str__(self) -> str:
        if not self.rows:
            return "The teacher reads no column, so its one answer is copied."
        rows = f"{self.rows:,} rows that it was not trained on"
        lines = [f"On {rows}, the student {describe(vars(self))}."]
        for name, found in self.worst.items():
            lines.append(f"At worst, on {found['part']}, it {describe({name: found['value']})}.")
        if self.past_range:
            lines.append(f"Just past their range, it {describe(self.past_range)}.")
        if self.synthetic:
            lines.append(f"On new synthetic rows, it {describe(self.synthetic)}.")
        return "\n".join([*lines, *(f"Poor: {problem}" for problem in self.problems)])
