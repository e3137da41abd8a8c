"""An evaluation's figures as tables of text, for the terminal and the report."""

import math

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


def times(found: Findings) -> Table:
    shown = [name for name in TIMES if name in found.scores]
    rows = [[m, *(_milliseconds(of[t]) for t in shown)] for m, of in found.methods.items()]
    return [["Method", *(TIMES[name] for name in shown)], *rows]


def balance(found: Findings) -> Table:
    shares = ("share", "precision", "recall")
    rows = [[c["class"], f"{c['rows']:,}", *(percent(c[s]) for s in shares)] for c in found.balance]
    return [["Class", "Rows", "Share", "Precision", "Recall"], *rows]


def thresholds(found: Findings) -> Table:
    shares = ("flagged", "precision", "recall", "false_positive_rate")
    counts = ("caught", "missed", "false_alarms")
    costs = ("cost",) if found.costs else ()
    rows = [
        [
            f"{t['threshold']:g}",
            *(percent(t[s]) for s in shares),
            *(f"{t[c]:,}" for c in counts),
            *(amount(t[c]) for c in costs),
        ]
        for t in found.thresholds
    ]
    names = ("threshold", *shares, *counts, *costs)
    return [[name.replace("_", " ").capitalize() for name in names], *rows]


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
    rows = [
        [
            str(i),
            f"{t['rows']:,}",
            amount(t["predicted"]),
            amount(t["actual"]),
            _single_score("ratio", t["ratio"]),
        ]
        for i, t in enumerate(found.totals, 1)
    ]
    return [["Tenth", "Rows", "Predicted", "Real", "Predicted/real"], *rows]


def intervals(found: Findings) -> Table:
    rows = [
        [f"{i['interval']:.0%}", percent(i["coverage"]), amount(i["interval_width"])]
        for i in found.intervals
    ]
    return [["Interval", "Held", "Mean width"], *rows]


def columns(found: Findings) -> Table:
    rows = [[c.name, c.read_as, percent(c.missing), c.range] for c in found.columns]
    return [["Column", "Read as", "Missing", "Range"], *rows]


def folds(found: Findings) -> Table:
    titles = NUMBER_SCORES if found.is_regression else CLASS_SCORES
    shown, result = list(titles)[:3], found.results[found.name]
    rows = [
        [
            str(i + 1),
            f"{found.training_rows[i]:,}",
            f"{len(result.parts[i]):,}",
            *(_single_score(name, of_fold[name]) for name in shown),
        ]
        for i, of_fold in enumerate(result.scores)
    ]
    return [["Number", "Trained on", "Scored on", *(titles[name] for name in shown)], *rows]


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
    table = [
        left + right[1:] for left, right in zip(scores(found, titles), times(found), strict=True)
    ]
    lines = [describe(found), aligned([list(row) for row in zip(*table, strict=True)])]
    if found.boosting:
        lines.append(f"Gradient boosting is {found.boosting}, untuned.")
    if not found.is_regression:
        lines += [_class_line(found), decision(found) * bool(found.decision), best_threshold(found)]
    elif "total_ratio" in found.scores:
        ratios = " ".join(row[-1] for row in totals(found)[1:])
        lines.append(
            f"Predicted/real by tenth of {found.name}'s predictions, from the lowest: {ratios}"
        )
    return "\n".join(filter(None, lines))
