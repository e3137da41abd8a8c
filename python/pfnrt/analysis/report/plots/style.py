"""What all figures share."""

import io
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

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
LONGEST_NAME = 28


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


@styled()
def drawn(draw: Callable[..., None], found: Any) -> Figure:
    figure = Figure(SIZE, layout="constrained")
    draw(figure.add_subplot(), found)
    return figure
