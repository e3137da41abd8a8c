"""Figures, without pyplot or its global state. Users' names are drawn as plain text."""

import io
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from numpy.typing import NDArray
from sklearn.metrics import confusion_matrix, roc_curve

from pfnrt.analysis.evaluation import OURS, Evaluation
from pfnrt.analysis.explanation import Explanation

BLUE, ORANGE, GREY = "#1f63b5", "#d9730d", "#777777"
STYLE: Any = {
    "text.parse_math": False,  # or "$5 to $10" would be a formula
    "text.usetex": False,
    "svg.fonttype": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=[BLUE, ORANGE, GREY]),
    "legend.frameon": False,
}
SIZE = (5.4, 4.2)
MOST_BARS, MOST_CLASSES, MOST_PANELS, LONGEST_NAME = 15, 12, 3, 28


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # an SVG's reader has fonts of its own
        yield


@styled()
def save(figure: Figure, file: str | os.PathLike[str] | io.BytesIO, **options: Any) -> None:
    figure.savefig(file, **options)


def _short(name: Any) -> str:
    text = "".join(c if c.isprintable() else " " for c in str(name))
    half = LONGEST_NAME // 2
    return text if len(text) <= LONGEST_NAME else f"{text[:half]}…{text[1 - half :]}"


def _axes(**labels: str) -> Any:
    return Figure(SIZE, layout="constrained").add_subplot(**labels)


def _largest(sizes: NDArray[Any], axes: Any, names: Sequence[str]) -> NDArray[np.intp]:
    """Names the largest on the vertical axis, from the top down."""
    shown = np.argsort(-sizes, kind="stable")[:MOST_BARS]
    axes.set_yticks(range(len(shown)), [_short(names[j]) for j in shown])
    axes.set_ylim(len(shown) - 0.4, -0.6)
    axes.axvline(0, color="black", linewidth=0.6)
    axes.locator_params(axis="x", nbins=5)
    return shown


def _importance(axes: Any, rises: NDArray[Any], names: Sequence[str]) -> None:
    shown = _largest(rises, axes, names)
    axes.barh(range(len(shown)), rises[shown])
    axes.set_xlabel("Rise in log loss when shuffled")


@styled()
def roc(evaluation: Evaluation) -> Figure:
    """With more than two classes, the mean of each class's curve against the rest."""
    axes = _axes(xlabel="False positive rate", ylabel="True positive rate")
    present, grid = np.unique(evaluation.targets), np.linspace(0, 1, 401)
    for name, result in evaluation.results.items():
        probabilities = result.probabilities
        curves = [
            np.interp(grid, *roc_curve(evaluation.targets == c, probabilities[:, c])[:2])
            for c in (present[1:] if len(present) == 2 else present)
        ]
        axes.plot([0, *grid], [0, *np.mean(curves, axis=0)], label=name, zorder=2 + (name == OURS))
    axes.plot([0, 1], [0, 1], ":", color="black", linewidth=0.8)
    axes.legend(loc="lower right")
    return axes.figure


@styled()
def calibration(evaluation: Evaluation) -> Figure:
    """Each point is a tenth of the rows, by the probability of their predicted class."""
    axes = _axes(xlabel="Probability of the predicted class", ylabel="Share that was right")
    for name, result in evaluation.results.items():
        probabilities = result.probabilities
        stated, right = probabilities.max(1), probabilities.argmax(1) == evaluation.targets
        bins = np.array_split(np.argsort(stated), min(10, max(1, len(stated) // 10)))
        points = np.array([(stated[rows].mean(), right[rows].mean()) for rows in bins])
        axes.plot(*points.T, "o-", markersize=4, label=name, zorder=2 + (name == OURS))
    lowest = min(axes.dataLim.x0, axes.dataLim.y0, 0.9)
    axes.plot([lowest, 1], [lowest, 1], ":", color="black", linewidth=0.8)
    axes.legend(loc="upper left")
    return axes.figure


@styled()
def confusion(evaluation: Evaluation) -> Figure:
    """Past MOST_CLASSES, the rarest are counted together."""
    count = len(evaluation.classes)
    sizes = np.bincount(evaluation.targets, minlength=count)
    shown = np.sort(np.argsort(-sizes, kind="stable")[: MOST_CLASSES - (count > MOST_CLASSES)])
    names = [_short(evaluation.classes[c]) for c in shown] + ["(others)"] * (count > MOST_CLASSES)
    places = np.full(count, len(shown))
    places[shown] = range(len(shown))
    predicted = evaluation.results[OURS].probabilities.argmax(1)
    counts = confusion_matrix(
        places[evaluation.targets], places[predicted], labels=range(len(names))
    )
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    axes = _axes(xlabel="Predicted", ylabel="True")
    axes.pcolormesh(*[np.arange(len(names))] * 2, shares, cmap="Blues", vmin=0, vmax=1)
    for (true, guess), rows in np.ndenumerate(counts):
        colour = "white" if shares[true, guess] > 0.5 else "black"
        size = 10 if len(names) < 7 else 7
        axes.text(guess, true, rows, ha="center", va="center", color=colour, size=size)
    slanted = {"rotation": 40, "ha": "right"} if max(map(len, names)) * len(names) > 36 else {}
    axes.set_xticks(range(len(names)), names, **slanted)
    axes.set_yticks(range(len(names)), names)
    axes.invert_yaxis()
    return axes.figure


@styled()
def importance(evaluation: Evaluation) -> Figure:
    axes = _axes()
    _importance(axes, evaluation.importance, evaluation.features)
    return axes.figure


@styled()
def explanation(found: Explanation) -> Figure:
    """The importance; then a panel for each of a few rows, or one with a dot for each of many."""
    winners = found.probabilities.argmax(axis=1)
    values = found.shapley_values[np.arange(len(winners)), :, winners]
    panels = len(values) if len(values) <= MOST_PANELS else 1
    figure = Figure((SIZE[0] * (1 + panels), SIZE[1]), layout="constrained")
    first, *others = figure.subplots(1, 1 + panels, squeeze=False)[0]
    _importance(first, found.importance, found.features)
    first.set_title("Permutation importance")
    if len(values) > MOST_PANELS:
        shown = _largest(np.abs(values).mean(0), others[0], found.features)
        dots = values[:, shown]
        heights = np.arange(len(shown)) + np.linspace(-0.25, 0.25, len(dots))[:, None]
        others[0].scatter(dots, heights, s=8, c=np.where(dots > 0, BLUE, ORANGE).ravel(), alpha=0.6)
        others[0].set(title=f"{len(dots)} rows", xlabel="Shapley value, for the predicted class")
        return figure
    for i, axes in enumerate(others):
        bars, c = values[i, _largest(np.abs(values[i]), axes, found.features)], winners[i]
        axes.barh(range(len(bars)), bars, color=np.where(bars > 0, BLUE, ORANGE))
        axes.set_title(f"Row {found.rows[i]}: {_short(found.classes[c])}")
        change = f"from {found.baseline[c]:.2f} to {found.probabilities[i, c]:.2f}"
        axes.set_xlabel(f"Shapley value; probability {change}")
    return figure
