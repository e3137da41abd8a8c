"""Finds rows that come from one source, such as a person's yearly records.

Such rows are alike in some columns, far more so than their next neighbours, and more than the
columns' values would make them by chance. A few probe rows show whether a table has them.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

Floats = NDArray[np.float64]

MOST_TWINS = 48  # of one row
STRANGERS = 16  # the neighbours after a row's twins, which show how dense the table is there
CLEAR_GAP = 10  # a smooth density gives gaps of about 1
SEARCHED_COLUMNS, LINKING_COLUMNS = 32, 12
FEWEST_GROUPS, FEWEST_GROUPS_A_CLASS = 20, 5
LARGEST_SHARE = 1 / 15  # of a table's rows, that one source is likely to have


def chance_of_repeat(columns: Iterable[Floats]) -> Floats:
    """For distinct rows: how many would equal each one if the columns were shuffled apart."""
    chance = np.ones(1)
    for column in columns:
        _, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
        continuous = len(counts) > 128  # then a value that one row has will not come again
        chance = chance * (counts[codes] - continuous) / len(column)
    return chance * len(chance)


def _places(features: Floats) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Mid-ranks from 0 to 1 in the most varied columns, as columns × rows; and typical ties."""
    variety = np.array([len(np.unique(column[:2000])) for column in features.T])
    chosen = [j for j in np.argsort(-variety, kind="stable")[:SEARCHED_COLUMNS] if variety[j] > 1]
    places = np.empty((len(chosen), len(features)), np.float32)
    ties = np.empty(len(chosen), np.float32)
    for k, j in enumerate(chosen):
        _, codes, counts = np.unique(features[:, j], return_inverse=True, return_counts=True)
        shares = counts / len(features)
        places[k], ties[k] = (shares.cumsum() - shares / 2)[codes], shares @ shares
    return places, ties


def _likeliest_twin(places: NDArray[np.float32], ties: NDArray[np.float32], probe: int) -> int:
    """The row that spans the smallest box with the probe: one close column outweighs a far one."""
    volumes = np.ones(places.shape[1], np.float32)
    for column, tie in zip(places, ties, strict=True):
        volumes *= 8 * (np.abs(column - column[probe]) + tie)  # 8 keeps the product in range
    volumes[probe] = np.inf
    return int(volumes.argmin())


def _steady_points(places: NDArray[np.float32], probes: Any, partners: Any) -> Floats:
    """The rows in the columns where partners are close, each stretched by how close they are."""
    spread = places.std(axis=1)
    looseness = np.abs(places[:, probes] - places[:, partners]).mean(axis=1) / spread
    stretch = 1 / (looseness + 0.02)
    steady = [j for j in np.argsort(-stretch * spread)[:LINKING_COLUMNS] if looseness[j] < 0.6]
    return np.ascontiguousarray(places[steady].T * stretch[steady])


def _neighbours(points: Floats, probe: int) -> tuple[int, Floats]:
    """The probe's nearest row, and the distances to the nearest few, ascending."""
    distances = cdist(points[[probe]], points)[0]
    distances[probe] = np.inf
    count = min(MOST_TWINS + STRANGERS, len(points) - 1)
    return int(distances.argmin()), np.sort(np.partition(distances, count)[:count])


def _reach(distances: Floats) -> float:
    """A distance between a probe's twins and its other neighbours, or NaN if there is no gap."""
    logs = np.log(distances + 1e-3)
    beyond = np.lib.stride_tricks.sliding_window_view(logs[1:], STRANGERS)
    twins = np.arange(1, len(beyond) + 1)
    dimension = np.log1p(STRANGERS / twins) / np.maximum(beyond[:, -1] - beyond[:, 0], 0.02)
    gaps = twins * np.minimum(dimension, LINKING_COLUMNS) * np.diff(logs)[: len(twins)]
    last = gaps.argmax()
    return (2 * distances[last] + distances[last + 1]) / 3 if gaps[last] > CLEAR_GAP else np.nan


def _link(points: Floats, reach: float) -> NDArray[np.int64]:
    """Joins rows within reach. A chain of rows that is too long for one source is left apart."""
    distinct, of_row = np.unique(points, axis=0, return_inverse=True)
    distances, found = KDTree(distinct).query(distinct, 8, distance_upper_bound=reach)
    rows, ranks = np.nonzero(np.isfinite(distances))
    links = coo_array((np.ones(len(rows)), (rows, found[rows, ranks])), (len(distinct),) * 2)
    groups = connected_components(links, directed=False)[1][of_row]
    too_long = np.bincount(groups)[groups] > 4 * MOST_TWINS
    return np.where(too_long, len(points) + np.arange(len(points)), groups)


def _is_chance(examples: Floats, reach: float) -> bool:
    """Whether one row of each group, with the columns shuffled apart, would find twins too."""
    shuffled = np.random.default_rng(0).permuted(examples, axis=0)
    distances, _ = KDTree(shuffled).query(shuffled[:256], [2], distance_upper_bound=reach)
    return bool(np.isfinite(distances).mean() > 0.15)


def _names_groups(codes: Floats, groups: NDArray[np.int64], examples: NDArray[np.int64]) -> bool:
    agrees = (codes == codes[examples][groups]).mean() > 0.9
    return bool(agrees and len(np.unique(codes)) > len(examples) / 2)


def find_twins(
    features: Floats, targets: NDArray[Any], levels: NDArray[np.int64] | None = None
) -> NDArray[np.int64] | None:
    """Each row's group, or None if the rows look independent. They must be in a random order."""
    if len(features) < 2 * FEWEST_GROUPS:
        return None
    places, ties = _places(features)
    probes = np.linspace(0, len(features) - 1, 64 if len(features) < 100_000 else 24).astype(int)
    partners: Any = [_likeliest_twin(places, ties, probe) for probe in probes]
    for _ in range(2):
        points = _steady_points(places, probes, partners)
        if points.shape[1] < 2:
            return None
        partners, distances = zip(*(_neighbours(points, probe) for probe in probes), strict=True)
    reaches = np.array([_reach(found) for found in distances])
    if np.isfinite(reaches).mean() < 0.25:
        return None
    reach = float(np.nanmedian(reaches))
    _, examples, groups = np.unique(_link(points, reach), True, True)
    if len(examples) < FEWEST_GROUPS or _is_chance(points[examples], reach):
        return None
    sizes = np.bincount(groups)
    if sizes[sizes > LARGEST_SHARE * len(groups)].sum() > len(groups) / 5:
        return None  # much of the table lies in a few clusters, and so will new rows
    # Tight clusters that are the classes themselves, or that a category names, will come again.
    if targets.dtype.kind != "f":
        groups_a_class = np.unique(targets[examples], return_counts=True)[1]
        if np.median(groups_a_class) < FEWEST_GROUPS_A_CLASS:
            return None
    categories = np.flatnonzero([] if levels is None else levels)
    if any(_names_groups(features[:, j], groups, examples) for j in categories):
        return None
    return groups
