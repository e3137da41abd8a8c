"""A regressor's held-out predictions, with all folds pooled."""

import numpy as np
from matplotlib.axes import Axes

from pfnrt.analysis.evaluate.results import Findings
from pfnrt.analysis.metrics import Floats
from pfnrt.analysis.report.plots.style import GUIDE

MOST_DOTS = 1500  # each is an element of the page


def _scatter(axes: Axes, found: Findings, heights: Floats, label: str) -> None:
    """Of a sample of the rows, against their predictions."""
    rows = np.random.default_rng(0).permutation(len(found.targets))[:MOST_DOTS]
    axes.plot(found.answers[rows, 0], heights[rows], ".", alpha=0.4, markeredgewidth=0)
    axes.set(xlabel="Predicted", ylabel=label)
    axes.locator_params(axis="x", nbins=5)


def predicted_against_actual(axes: Axes, found: Findings) -> None:
    _scatter(axes, found, found.targets, "Actual")
    ends = [min(axes.dataLim.min), max(axes.dataLim.max)]
    axes.plot(ends, ends, **GUIDE)


def residuals(axes: Axes, found: Findings) -> None:
    _scatter(axes, found, found.targets - found.answers[:, 0], "Actual less predicted")
    axes.axhline(0, **GUIDE)


def totals(axes: Axes, found: Findings) -> None:
    axes.set(xlabel="Tenth of the rows, by prediction", ylabel="Total")
    parts = found.totals
    for side, key, label in ((-0.2, "predicted", "Predicted"), (0.2, "actual", "Real")):
        axes.bar(np.arange(len(parts)) + 1 + side, [part[key] for part in parts], 0.4, label=label)
    axes.set_xticks(range(1, len(parts) + 1))
    axes.legend(loc="upper left")
