"""A regressor's held-out predictions, with all folds pooled."""

import numpy as np
from matplotlib.figure import Figure

from pfnrt.analysis.evaluate.results import Findings
from pfnrt.analysis.metrics import Floats
from pfnrt.analysis.report.plots.style import GUIDE, new_axes, styled

MOST_DOTS = 1500  # each is an element of the page


def _sample(found: Findings) -> tuple[Floats, Floats]:
    """Predictions, and their targets."""
    rows = np.random.default_rng(0).permutation(len(found.targets))[:MOST_DOTS]
    return found.answers[rows, 0], found.targets[rows]


@styled()
def predicted_against_actual(found: Findings) -> Figure:
    axes = new_axes(xlabel="Predicted", ylabel="Actual")
    predicted, actual = _sample(found)
    axes.plot(predicted, actual, ".", alpha=0.4, markeredgewidth=0)
    ends = [min(predicted.min(), actual.min()), max(predicted.max(), actual.max())]
    axes.plot(ends, ends, **GUIDE)
    axes.locator_params(axis="x", nbins=5)
    return axes.figure


@styled()
def totals(found: Findings) -> Figure:
    axes = new_axes(xlabel="Tenth of the rows, by prediction", ylabel="Total")
    parts = found.totals
    for side, key, label in ((-0.2, "predicted", "Predicted"), (0.2, "actual", "Real")):
        axes.bar(np.arange(len(parts)) + 1 + side, [part[key] for part in parts], 0.4, label=label)
    axes.set_xticks(range(1, len(parts) + 1))
    axes.legend(loc="upper left")
    return axes.figure


@styled()
def residuals(found: Findings) -> Figure:
    axes = new_axes(xlabel="Predicted", ylabel="Actual less predicted")
    predicted, actual = _sample(found)
    axes.plot(predicted, actual - predicted, ".", alpha=0.4, markeredgewidth=0)
    axes.axhline(0, **GUIDE)
    axes.locator_params(axis="x", nbins=5)
    return axes.figure
