"""Figures as text. It imports little, since every command loads it."""

import json
import math
from typing import Any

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
    "total_ratio": "Predicted/real total",
    "poisson_deviance": "Poisson deviance",
    "tweedie_deviance": "Tweedie deviance",
    "coverage": "90% interval holds",
    "interval_width": "90% interval width",
}
TITLES = CLASS_SCORES | POSITIVE_SCORES | NUMBER_SCORES | {"cost": "Cost a row"}
NONE = "-"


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


def aligned(table: Table) -> str:
    """For a terminal: the first column to the left, and the others to the right."""
    table = [[plain(cell) for cell in row] for row in table]
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    lines = ("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in table)
    return "\n".join(line.rstrip() for line in lines)


def without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_nan(item) for key, item in value.items()}
    if isinstance(value, list):
        return [without_nan(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_json(figures: Any) -> str:
    return json.dumps(without_nan(figures), indent=2)
