"""A classifier's held-out probabilities, with all folds pooled."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix, precision_recall_curve, roc_curve

from pfnrt.analysis.evaluate.baselines import MAJORITY
from pfnrt.analysis.evaluate.results import Findings
from pfnrt.analysis.metrics import Floats, tenths
from pfnrt.analysis.report.plots.style import GUIDE, short

MOST_CLASSES = 12
GRID = np.linspace(0, 1, 401)


def _lines(found: Findings) -> Iterator[tuple[Floats, dict[str, Any]]]:
    """Each method's probabilities, and how to draw it. A dotted guide stands for the constant."""
    for name, result in found.results.items():
        if name != MAJORITY:
            yield result.answers, {"label": name, "zorder": 2 + (name == found.name)}


def roc(axes: Any, found: Findings) -> None:
    """With more than two classes, the mean of each class's curve against the rest."""
    axes.set(xlabel="False positive rate", ylabel="True positive rate")
    present = np.unique(found.targets)
    drawn = [found.positive] if len(present) == 2 else present

    def curve(probabilities: Floats, c: int) -> Floats:
        rates = roc_curve(found.targets == c, probabilities[:, c], sample_weight=found.weights)
        return np.interp(GRID, *rates[:2])

    for probabilities, line in _lines(found):
        mean = np.mean([curve(probabilities, c) for c in drawn], axis=0)
        axes.plot([0, *GRID], [0, *mean], **line)
    axes.plot([0, 1], [0, 1], **GUIDE)
    axes.legend(loc="lower right")


def precision_recall(axes: Any, found: Findings) -> None:
    axes.set(xlabel="Recall", ylabel="Precision")
    is_positive = found.targets == found.positive
    for probabilities, line in _lines(found):
        stated = probabilities[:, found.positive]
        curve = precision_recall_curve(is_positive, stated, sample_weight=found.weights)
        precision, recall = curve[0][::-1], curve[1][::-1]
        axes.plot(GRID[1:], precision[np.searchsorted(recall, GRID[1:])], **line)
    axes.axhline(np.average(is_positive, weights=found.weights), **GUIDE)
    axes.set_ylim(0, 1.03)
    axes.legend(loc="best")


def calibration(axes: Any, found: Findings) -> None:
    """Each point is a tenth of the rows, by their probability of the positive class."""
    name = short(found.classes[found.positive])
    axes.set(xlabel=f"Probability of {name}", ylabel="Share that was of that class")
    is_positive = found.targets == found.positive
    for probabilities, line in _lines(found):
        stated = probabilities[:, found.positive]
        bins = tenths(stated)
        totals = np.bincount(bins, found.weights)
        points = [np.bincount(bins, found.weights * v) / totals for v in (stated, is_positive)]
        axes.plot(*points, "o-", markersize=4, **line)
    highest = max(axes.dataLim.x1, axes.dataLim.y1)
    axes.plot([0, highest], [0, highest], **GUIDE)
    axes.legend(loc="upper left")


def confusion(axes: Any, found: Findings) -> None:
    """Past MOST_CLASSES, the rarest are counted together."""
    count = len(found.classes)
    has_others = count > MOST_CLASSES
    shown = np.sort(np.argsort(-found.class_rows, kind="stable")[: MOST_CLASSES - has_others])
    names = [short(found.classes[c], 20) for c in shown] + ["(others)"] * has_others
    places = np.full(count, len(shown))
    places[shown] = range(len(shown))
    predicted = found.predicted
    counts = confusion_matrix(places[found.targets], places[predicted], labels=range(len(names)))
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    axes.set(xlabel="Predicted", ylabel="True")
    axes.pcolormesh(*[np.arange(len(names))] * 2, shares, cmap="Blues", vmin=0, vmax=1)
    for (true, guess), rows in np.ndenumerate(counts):
        colour = "white" if shares[true, guess] > 0.5 else "black"
        size = 11 if len(names) < 7 else 7
        axes.text(guess, true, rows, ha="center", va="center", color=colour, size=size)
    slanted = {"rotation": 40, "ha": "right"} if max(map(len, names)) * len(names) > 36 else {}
    axes.set_xticks(range(len(names)), names, **slanted)
    axes.set_yticks(range(len(names)), names)
    axes.invert_yaxis()
