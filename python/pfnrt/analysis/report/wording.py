"""An evaluation's figures as tables of text, for the terminal and the report."""

import math
from typing import Any

from pfnrt.analysis.evaluate.results import Findings
from pfnrt.analysis.formatting import (
    CLASS_SCORES,
    NUMBER_SCORES,
    POSITIVE_SCORES,
    Table,
    aligned,
    amount,
    percent,
    plain,
)

IN_TARGET_UNITS = ("rmse", "mae", "interval_width", "poisson_deviance", "tweedie_deviance")
FORMATS = {"threshold": "g", "interval": ".0%"}
AMOUNTS = ("predicted", "actual", "cost")
FRACTIONS = (
    "share",
    "flagged",
    "precision",
    "recall",
    "false_positive_rate",
    "coverage",
    "missing",
)
# Where a key is not itself the heading.
HEADINGS = CLASS_SCORES | NUMBER_SCORES | {"name": "Column", "actual": "Real"}
HEADINGS |= {"ratio": "Predicted/real", "coverage": "Held", "interval_width": "Mean width"}
TIMES = {"fit_ms": "Fit", "one_row_ms": "One row", "thousand_rows_ms": "1,000 rows"}
SPLITS = {
    "rows": "{}-fold cross-validation",
    "groups": "{}-fold cross-validation by group",
    "time": "{} periods, each predicted from the rows before it",
    "none": "the fit as it is",
}
MOST_CLASSES_IN_A_LINE = 6


def _single_score(name: str, value: float, like: float | None = None) -> str:
    if name in IN_TARGET_UNITS or math.isnan(value):
        return amount(value, like)
    return f"{value:.3f}"


def _score(summary: dict[str, float], name: str) -> str:
    if name in TIMES:
        return _milliseconds(summary[name])
    mean, spread = summary[name], summary[f"{name}_std"]
    if math.isnan(spread):
        return _single_score(name, mean)
    return f"{_single_score(name, mean)} ± {_single_score(name, spread, mean)}"


def _milliseconds(value: float) -> str:
    return f"{value:,.{0 if value >= 10 else 2 if value >= 0.1 else 3}f} ms"


def describe(found: Findings) -> str:
    target = "a numeric target" if found.is_regression else f"{len(found.classes)} classes"
    sizes = f"{found.rows:,} rows, {len(found.features):,} features, {target}"
    return f"{sizes}; {SPLITS[found.split].format(found.folds)}" + "; weighted" * found.is_weighted


def scores(found: Findings, titles: dict[str, str]) -> Table:
    shown = [name for name in titles if name in found.scores]
    rows = [[m, *(_score(summary, s) for s in shown)] for m, summary in found.methods.items()]
    return [["Method", *(titles[name] for name in shown)], *rows]


def _cell(key: str, value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, int):
        return f"{value:,}"
    if key in FRACTIONS:
        return percent(value)
    if key in AMOUNTS:
        return amount(value)
    return format(value, FORMATS[key]) if key in FORMATS else _single_score(key, value)


def tabulate(records: list[dict[str, Any]]) -> Table:
    """A column for each key."""
    header = [HEADINGS.get(key) or key.replace("_", " ").capitalize() for key in records[0]]
    return [header, *([_cell(*item) for item in record.items()] for record in records)]


def best_threshold(found: Findings) -> str:
    if not found.costs or not (best := found.best_threshold):
        return ""
    return (
        f"If a miss costs {found.costs['missed']:g} and a false alarm "
        f"{found.costs['false_alarm']:g}, the best threshold for "
        f"{plain(found.classes[found.positive])} is {best['threshold']}. It flags "
        f"{percent(best['flagged'])} of the rows, catches {percent(best['recall'])} of the class, "
        f"and costs {amount(best['cost'])} a row."
    )


def decision(found: Findings) -> str:
    if found.decision is None:
        return f"The labels are those that {found.name} predicts."
    label, threshold = found.decision
    subject = "Every method" if len(found.results) > 1 else "It"
    return f"{subject} predicts {plain(label)} from a probability of {threshold:g}."


def totals(found: Findings) -> Table:
    return tabulate([{"tenth": i} | part for i, part in enumerate(found.totals, 1)])


def folds(found: Findings) -> Table:
    shown = list(NUMBER_SCORES if found.is_regression else CLASS_SCORES)[:3]
    result = found.results[found.name]
    records = [
        {"number": i + 1, "trained_on": found.training_rows[i], "scored_on": len(result.parts[i])}
        | {name: of_fold[name] for name in shown}
        for i, of_fold in enumerate(result.scores)
    ]
    return tabulate(records)


def _class_line(found: Findings) -> str:
    commonest = (-found.class_shares).argsort(kind="stable")
    shares = [f"{plain(found.classes[c])} {percent(found.class_shares[c])}" for c in commonest]
    more = ", ..." * (len(shares) > MOST_CLASSES_IN_A_LINE)
    return (
        f"Classes: {', '.join(shares[:MOST_CLASSES_IN_A_LINE])}{more}. Precision and recall are "
        f"those of {plain(found.classes[found.positive])}."
    )


def summary(found: Findings) -> str:
    """A line for each measure, and a column for each method."""
    titles = NUMBER_SCORES if found.is_regression else CLASS_SCORES | POSITIVE_SCORES
    table = scores(found, titles | TIMES)
    lines = [describe(found), aligned([list(row) for row in zip(*table, strict=True)])]
    if found.boosting:
        lines.append(f"Gradient boosting is {found.boosting}, untuned.")
    if not found.is_regression:
        lines += [_class_line(found), decision(found) * bool(found.decision), best_threshold(found)]
    elif "total_ratio" in found.scores:
        ratios = " ".join(row[-1] for row in totals(found)[1:])
        lines.append(f"Predicted/real totals, from {found.name}'s lowest predictions up: {ratios}")
    return "\n".join(filter(None, lines))
