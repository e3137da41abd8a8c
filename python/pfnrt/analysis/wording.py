"""An evaluation's figures as tables of text, for the terminal and the report."""

import math

from pfnrt.analysis.results import Findings

Table = list[list[str]]  # a header, and then rows

CLASS_SCORES = {
    "auc": "ROC AUC",
    "accuracy": "Accuracy",
    "log_loss": "Log loss",
    "calibration": "Calibration error",
}
POSITIVE_SCORES = {
    "precision": "Precision",
    "recall": "Recall",
    "average_precision": "Average precision",
}
NUMBER_SCORES = {
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "coverage": "90% interval holds",
    "interval_width": "90% interval width",
}
IN_TARGET_UNITS = ("rmse", "mae", "interval_width")
TIMES = {"fit_ms": "Fit", "one_row_ms": "One row", "thousand_rows_ms": "1,000 rows"}
SPLITS = {
    "rows": "{}-fold cross-validation",
    "groups": "{}-fold cross-validation by group",
    "time": "{} periods, each predicted from the rows before it",
}
NONE = "-"
MOST_CLASSES_IN_A_LINE = 6


def amount(value: float, like: float | None = None) -> str:
    """To four significant digits of `like`, or of itself."""
    size = abs(value if like is None else like)
    if math.isnan(value):
        return NONE
    if size and not 1e-4 <= size < 1e10:
        return f"{value:.3e}" if like is None else f"{value:.1e}"
    return f"{value:,.{max(0, 3 - math.floor(math.log10(size or 1)))}f}"


def percent(share: float) -> str:
    return NONE if math.isnan(share) else f"{share:.1%}"


def plain(name: object) -> str:
    """Without characters that would move a terminal's cursor or break a line."""
    return "".join(c if c.isprintable() else " " for c in str(name))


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
    rows = [[m, *(_score(summary, s) for s in titles)] for m, summary in found.methods.items()]
    return [["Method", *titles.values()], *rows]


def times(found: Findings) -> Table:
    rows = [[m, *(_milliseconds(of[t]) for t in TIMES)] for m, of in found.methods.items()]
    return [["Method", *TIMES.values()], *rows]


def balance(found: Findings) -> Table:
    shares = ("share", "precision", "recall")
    rows = [[c["class"], f"{c['rows']:,}", *(percent(c[s]) for s in shares)] for c in found.balance]
    return [["Class", "Rows", "Share", "Precision", "Recall"], *rows]


def thresholds(found: Findings) -> Table:
    shares = ("flagged", "precision", "recall", "false_positive_rate")
    counts = ("caught", "missed", "false_alarms")
    rows = [
        [f"{t['threshold']:.2f}", *(percent(t[s]) for s in shares), *(f"{t[c]:,}" for c in counts)]
        for t in found.thresholds
    ]
    return [
        [name.replace("_", " ").capitalize() for name in ("threshold", *shares, *counts)],
        *rows,
    ]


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
    widths = [max(map(len, method)) + 2 for method in table[1:]]
    lines = [describe(found)]
    for measure, *cells in zip(*table, strict=True):
        lines.append(f"{measure:18}" + "".join(map(str.rjust, cells, widths)))
    if found.boosting:
        lines.append(f"Gradient boosting is {found.boosting}, untuned.")
    return "\n".join(lines if found.is_regression else [*lines, _class_line(found)])
