"""A table's columns beside the training summary."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from pfnrt import _runtime
from pfnrt.analysis.report.plots.style import BLUE, GREY, ORANGE, short, styled
from pfnrt.tables.schema import Column, Kind, Schema

MOST_PANELS, PANELS_ACROSS = 12, 3
PANEL_SIZE = (4.6, 3.8)
BINS = 16  # the gaps come next, and then the unseen levels


def _bin_names(column: Column, summary: _runtime.ColumnSummary) -> dict[int, str]:
    if column.kind == Kind.CATEGORY:
        names = dict(zip(summary.level_bins, column.categories, strict=True))
        return dict(sorted(names.items())) | {BINS - 1: "(rarer)", BINS + 1: "(unseen)"}
    if column.kind == Kind.DATE:
        cuts = [str(np.datetime64(round(cut), "s"))[:10] for cut in summary.cuts]
    else:
        # The first lies just below a number, which may be zero.
        cuts = [f"{round(cut, 300) + 0:.6g}" for cut in summary.cuts]
    if not cuts:
        return {0: "(filled)"}
    between = [f"{low} to {high}" for low, high in pairwise(cuts)]
    return dict(enumerate([f"under {cuts[0]}", *between, f"over {cuts[-1]}"]))


@styled()
def drift(schema: Schema, summary: _runtime.Summary, drifts: Sequence[_runtime.Drift]) -> Figure:
    """The columns that have moved furthest."""
    pairs = sorted(zip(summary.columns, drifts, strict=False), key=lambda pair: -pair[1].distance)
    count = max(min(len(pairs), MOST_PANELS), 1)
    across, down = min(count, PANELS_ACROSS), math.ceil(count / PANELS_ACROSS)
    figure = Figure((PANEL_SIZE[0] * across, PANEL_SIZE[1] * down), layout="constrained")
    for panel, (of_training, found) in enumerate(pairs[:MOST_PANELS], 1):
        column = schema.columns[of_training.column]
        names = _bin_names(column, of_training) | {BINS: "(missing)"}
        training = np.append(of_training.counts[: BINS + 1], 0) / summary.rows
        table = np.array(found.counts) / found.rows
        places = [place for place in names if training[place] or table[place]]
        axes, heights = figure.add_subplot(down, across, panel), np.arange(len(places))
        axes.barh(heights - 0.2, training[places], 0.4, color=GREY)
        axes.barh(heights + 0.2, table[places], 0.4, color=ORANGE if found.moved else BLUE)
        axes.set_yticks(heights, [short(names[place]) for place in places], size=8)
        axes.invert_yaxis()
        axes.set(title=short(column.name) + ": moved" * found.moved, xlabel="Share of the rows")
    keys = {"Training": GREY, "Table": BLUE, "Table, moved": ORANGE}
    patches = [Patch(color=colour, label=label) for label, colour in keys.items()]
    figure.legend(handles=patches, loc="outside upper center", ncols=len(keys))
    return figure
