"""What all figures share."""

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

from pfnrt.analysis.formatting import plain

BLUE, ORANGE, GREY, GREEN = "#1f63b5", "#d9730d", "#777777", "#2a9d78"
STYLE: Any = {
    "text.parse_math": False,  # or "$5 to $10" would be a formula
    "text.usetex": False,
    "svg.fonttype": "none",
    "font.size": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=[BLUE, ORANGE, GREEN, GREY]),
    "legend.frameon": False,
}
GUIDE: Any = {"linestyle": ":", "color": "black", "linewidth": 0.8}
SIZE = (5.4, 4.2)
MOST_BARS, LONGEST_NAME = 15, 28


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # an SVG's reader has fonts of its own
        yield


@styled()
def save(figure: Figure, file: str | os.PathLike[str] | io.BytesIO, **options: Any) -> None:
    figure.savefig(file, **options)


def short(name: object, longest: int = LONGEST_NAME) -> str:
    text, half = plain(name), longest // 2
    return text if len(text) <= longest else f"{text[:half]}…{text[1 - half :]}"


def new_axes(**labels: str) -> Any:
    return Figure(SIZE, layout="constrained").add_subplot(**labels)


def name_largest(axes: Any, sizes: NDArray[Any], names: Sequence[str]) -> NDArray[np.intp]:
    """Names the largest on the vertical axis, from the top down, and returns their places."""
    shown = np.argsort(-sizes, kind="stable")[:MOST_BARS]
    axes.set_yticks(range(len(shown)), [names[j] for j in shown])
    axes.set_ylim(len(shown) - 0.4, -0.6)
    axes.axvline(0, color="black", linewidth=0.6)
    axes.locator_params(axis="x", nbins=4)
    return shown


def draw_importance(
    axes: Any, rises: NDArray[Any], names: Sequence[str], is_regression: bool
) -> None:
    read = np.flatnonzero(rises) if rises.any() else np.arange(len(rises))  # others are left out
    shown = read[name_largest(axes, rises[read], [short(names[j]) for j in read.tolist()])]
    axes.barh(range(len(shown)), rises[shown])
    axes.set_xlabel(f"Rise in {'RMSE' if is_regression else 'log loss'} when shuffled")
