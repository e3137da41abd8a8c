"""Importance, and Shapley values."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pfnrt.analysis.evaluate.results import Findings
from pfnrt.analysis.explain.attributions import Attributions
from pfnrt.analysis.formatting import amount
from pfnrt.analysis.metrics import Floats
from pfnrt.analysis.report.plots.style import BLUE, ORANGE, SIZE, short, styled

MOST_PANELS, MOST_BARS = 3, 15


def _name_largest(axes: Any, sizes: Floats, names: list[str]) -> Any:
    """Names the largest on the vertical axis, from the top down, and returns their places."""
    shown = np.argsort(-sizes, kind="stable")[:MOST_BARS]
    axes.set_yticks(range(len(shown)), [names[j] for j in shown])
    axes.set_ylim(len(shown) - 0.4, -0.6)
    axes.axvline(0, color="black", linewidth=0.6)
    axes.locator_params(axis="x", nbins=4)
    return shown


def importance(axes: Any, found: Findings | Attributions) -> None:
    rises, names = found.importance, found.features
    read = np.flatnonzero(rises) if rises.any() else np.arange(len(rises))  # others are left out
    shown = read[_name_largest(axes, rises[read], [short(names[j]) for j in read.tolist()])]
    axes.barh(range(len(shown)), rises[shown])
    axes.set_xlabel(f"Rise in {'RMSE' if found.is_regression else 'log loss'} when shuffled")


def _with_cell(name: str, cell: Any) -> str:
    shown = "missing" if cell is None else f"{cell:.6g}" if isinstance(cell, float) else cell
    return f"{short(name, 22)} = {short(shown, 16)}"


def _explained(found: Attributions, otherwise: str) -> str:
    return otherwise if found.positive is None else short(found.classes[found.positive])


def _one_row(axes: Any, found: Attributions, i: int) -> None:
    reasons = found.reasons
    labels = list(map(_with_cell, found.features, found.cells[i]))
    shown = _name_largest(axes, np.abs(reasons.values[i]), labels)
    bars, errors = reasons.values[i, shown], np.nan_to_num(reasons.errors[i, shown])
    axes.barh(range(len(bars)), bars, color=np.where(bars > 0, BLUE, ORANGE), xerr=errors)
    start, end = reasons.baselines[i], reasons.answers[i]
    if found.is_regression:
        axes.set_title(f"Row {found.rows[i]}: {amount(end)}")
        axes.set_xlabel(f"From a baseline of {amount(start)}")
    else:
        axes.set_title(f"Row {found.rows[i]}: {short(found.predictions[i])}")
        axes.set_xlabel(
            f"Probability of {_explained(found, 'that class')}, from {start:.2f} to {end:.2f}"
        )


def _many_rows(axes: Any, found: Attributions) -> None:
    values = found.reasons.values
    shown = _name_largest(axes, np.abs(values).mean(0), list(map(short, found.features)))
    dots = values[:, shown]
    heights = np.arange(len(shown)) + np.linspace(-0.25, 0.25, len(dots))[:, None]
    axes.scatter(dots, heights, s=8, c=np.where(dots > 0, BLUE, ORANGE).ravel(), alpha=0.6)
    of_what = "" if found.is_regression else f", for {_explained(found, 'the predicted class')}"
    axes.set(title=f"{len(dots)} rows", xlabel=f"Shapley value{of_what}")


@styled()
def explanation(found: Attributions) -> Figure:
    """The importance; then a panel for each of a few rows, or one with a dot for each of many."""
    are_few = len(found.rows) <= MOST_PANELS
    panels = 1 + (len(found.rows) if are_few else 1)
    figure = Figure((SIZE[0] * panels, SIZE[1]), layout="constrained")
    first, *others = figure.subplots(1, panels, squeeze=False)[0]
    importance(first, found)
    first.set_title("Permutation importance")
    for i, axes in enumerate(others):
        if are_few:
            _one_row(axes, found, i)
        else:
            _many_rows(axes, found)
    return figure
