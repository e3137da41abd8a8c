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
    """How closely a compiled model follows its teacher. A measure that does not apply is None.

    Attributes
    ----------
    rows : The measures are of this many rows, which the student was not trained on.
    explained : This is R² against the teacher, or the same ratio of Kullback-Leibler divergences.
    mean_error, relative_error : These average the difference, and its ratio to the teacher's
        answer.
    agreement : This is the fraction of rows that get the same label.
    total : This is the sum of the student's answers over the sum of the teacher's.
    cover : This is how often the student's 90% interval holds, by the teacher's quantiles.
    flipped : Of the rows to which either gives a rarer label, they disagree on this fraction.
    worst : For each measure, this has the "part" of the rows where it is worst, and its "value".
    past_range, synthetic : These have the measures past the training range, and on synthetic rows.
    problems : These sentences say which measures are poor.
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
        rows = f"{self.rows:,} rows that the student was not trained on"
        lines = [f"On {rows}, the student {describe(vars(self))}."]
        for name, found in self.worst.items():
            lines.append(f"At worst, on {found['part']}, it {describe({name: found['value']})}.")
        if self.past_range:
            lines.append(f"Just past their range, it {describe(self.past_range)}.")
        if self.synthetic:
            lines.append(f"On new synthetic rows, it {describe(self.synthetic)}.")
        return "\n".join([*lines, *(f"Poor: {problem}" for problem in self.problems)])
