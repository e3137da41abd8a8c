"""Tells when many rows plainly come from one source each, such as a person's yearly records.

Such rows are alike in some columns, far more so than their next neighbours, and so are their
targets. A few probe rows show it. The fit only warns: whether new rows will come from the same
sources is not in the table.
"""

import warnings

import numpy as np
from scipy.spatial.distance import cdist

from pfnrt.fitting.rows import Rows
from pfnrt.support.statistics import Floats, Indices, mid_ranks

FEWEST_ROWS, MOST_ROWS, PROBES = 100, 20_000, 48
SEARCHED_COLUMNS, STEADY_COLUMNS, FEWEST_STEADY = 32, 12, 3
LOOSEST, TIGHTEST = 0.6, 0.02  # a steady column's distance between copies, in its deviations
FEW_VALUES = 16  # a column with no more is no measurement
STRETCH = 8  # keeps a product of ranks within float32
MOST_COPIES = 24  # of one row
STRANGERS = 16  # the neighbours after a row's copies, which show how dense the table is there
CLEAR_GAP = 10  # a smooth density gives gaps of about 1
COPIED_SHARE = 0.6  # of the probes
LIKE_TARGETS = 0.25  # the squared difference between copies, against that between strangers
MESSAGE = (
    "Most rows have near copies with like targets, as when a person has several records. They "
    "count as independent. If new rows will come from other people or things, name each row's "
    "source with groups=, or --group"
)


def _likeliest_copies(ranks: Floats, ties: Floats, probes: Indices) -> Indices:
    """The row that spans the smallest box with each probe: a close column outweighs a far one."""
    columns, margins = np.ascontiguousarray(ranks.T, np.float32), np.float32(ties[:, None])

    def likeliest(probe: int) -> np.intp:
        sides = np.abs(columns - columns[:, [probe]]) + margins
        volumes = (STRETCH * sides).prod(axis=0)
        volumes[probe] = np.inf
        return volumes.argmin()

    return np.array([likeliest(probe) for probe in probes])


def _steady_points(ranks: Floats, probes: Indices, partners: Indices) -> Floats:
    """The rows in the columns where partners are close, each stretched by how close they are."""
    spread = ranks.std(axis=0)
    looseness = np.abs(ranks[probes] - ranks[partners]).mean(axis=0) / spread
    stretch = 1 / (looseness + TIGHTEST)
    steady = [j for j in np.argsort(-stretch * spread)[:STEADY_COLUMNS] if looseness[j] < LOOSEST]
    return ranks[:, steady] * stretch[steady]


def _gaps(distances: Floats) -> Floats:
    """For each count of copies, the jump to the next neighbour, against the density beyond it."""
    logs = np.log(distances + 1e-3)
    copies = np.arange(1, MOST_COPIES + 1)
    beyond = np.maximum(logs[:, copies + STRANGERS - 1] - logs[:, copies], 0.02)
    dimension = np.minimum(np.log1p(STRANGERS / copies) / beyond, STEADY_COLUMNS)
    return copies * dimension * np.diff(logs)[:, :MOST_COPIES]


def has_near_copies(rows: Rows, level_counts: Indices) -> bool:
    """The rows must be in a random order."""
    rows = rows.take(np.unique(rows.groups, return_index=True)[1][:MOST_ROWS])
    variety = np.array([len(np.unique(column[:FEWEST_ROWS])) for column in rows.features.T])
    feature_ids = [
        j for j in np.argsort(-variety, kind="stable")[:SEARCHED_COLUMNS] if variety[j] > 1
    ]
    measured = np.count_nonzero((variety > FEW_VALUES) & (level_counts == 0))
    if len(rows) < FEWEST_ROWS or measured < FEWEST_STEADY:
        return False
    ranked = [mid_ranks(rows.features[:, j]) for j in feature_ids]
    ranks = np.column_stack([places for places, _, _ in ranked])
    ties = np.array([counts @ counts for _, _, counts in ranked]) / len(rows) ** 2
    probes = np.arange(PROBES)
    points = _steady_points(ranks, probes, _likeliest_copies(ranks, ties, probes))
    if points.shape[1] < FEWEST_STEADY:
        return False

    distances = cdist(points[probes], points)
    distances[probes, probes] = np.inf
    nearest = np.argpartition(distances, MOST_COPIES + STRANGERS)[:, : MOST_COPIES + STRANGERS]
    distances = np.take_along_axis(distances, nearest, 1)
    nearest, gaps = np.take_along_axis(nearest, distances.argsort(), 1), _gaps(np.sort(distances))
    copied = np.flatnonzero(gaps.max(axis=1) > CLEAR_GAP)
    if len(copied) < COPIED_SHARE * PROBES:
        return False
    outcomes = rows.task.outcomes()
    unlike = np.square(outcomes[nearest[copied]] - outcomes[copied, None]).sum(axis=2)
    is_copy = np.arange(nearest.shape[1]) <= gaps[copied].argmax(axis=1)[:, None]
    return bool(unlike[is_copy].mean() < LIKE_TARGETS * unlike[~is_copy].mean())


def warn_of_near_copies(rows: Rows, level_counts: Indices) -> None:
    if has_near_copies(rows, level_counts):
        warnings.warn(MESSAGE, stacklevel=5)
