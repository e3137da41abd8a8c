"""Finds rows that plainly come from one source, such as a customer's orders after a join.

They are equal in some columns, or far closer than their next neighbours, and so are their targets.
Validating one on another would make the fit too sure of new sources. A few probe rows show
whether a table has them, so the others pay little.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from pfnrt.fitting.rows import Rows
from pfnrt.fitting.tasks import Task
from pfnrt.support.statistics import Floats, Indices, mid_ranks

FEWEST_ROWS, SEARCHED_ROWS, SEARCHED_COLUMNS, PROBES = 100, 20_000, 32, 48
STRETCH = 8  # keeps a product of ranks within float32
RELATED_FRACTION = 0.25  # of the rows: fewer do little harm

KEY_AGREEMENT = 0.7  # between probes and their likeliest copies, against the best column's
MOST_TIES = 0.1  # of two key columns. Those of few values often go together in any table
CHANCE_OF_KEY = 0.05  # that another source has a source's values in all of the key columns

FEW_VALUES = 16  # a column with no more is no measurement
STEADY_COLUMNS, FEWEST_STEADY = 12, 3
LOOSEST, TIGHTEST = 0.6, 0.02  # a steady column's distance between copies, in its deviations
MOST_COPIES = 24  # of one row
STRANGERS = 16  # the neighbours after a row's copies, which show how dense the table is there
FEWEST_SOURCES = 50  # fewer tight clusters are more likely the kinds of a thing
CLEAR_JUMP = 10  # a smooth density gives jumps of about 1

LARGEST_GROUP = 0.1  # of the rows: more are a common state, not one source
GROUPS_A_CLASS = 10  # with fewer, the clusters are what is to be learnt
COMPARED_GROUPS, FEWEST_UNLIKE = 512, 10
LIKE_TARGETS = 0.2  # the difference within groups, against that to the nearest other group


def _likeliest_copies(ranks: Floats, ties: Floats) -> tuple[Indices, Indices]:
    """For each probe, the row that equals it in the rarest values, and the one that is closest.

    The closest spans the smallest box with the probe, so that a close column outweighs a far one.
    """
    columns, margins = np.ascontiguousarray(ranks.T, np.float32), ties[:, None].astype(np.float32)
    surprises = -np.log(margins[:, 0])

    def likeliest(probe: int) -> tuple[np.intp, np.intp]:
        sides = np.abs(columns - columns[:, [probe]])
        matches, volumes = surprises @ (sides == 0), (STRETCH * (sides + margins)).prod(axis=0)
        matches[probe], volumes[probe] = -1, np.inf
        return matches.argmax(), volumes.argmin()

    equal, close = np.array([likeliest(probe) for probe in range(PROBES)]).T
    return equal, close


def _by_keys(ranks: Floats, ties: Floats, partners: Indices) -> tuple[Indices, Floats] | None:
    """Groups of rows that are equal in several columns, and the rows' points in those.

    `ties` is each column's chance that two rows are equal in it.
    """
    agreement = (ranks[:PROBES] == ranks[partners]).mean(axis=0)
    beyond_chance = (agreement - ties) / (1 - ties)
    least = max(RELATED_FRACTION, KEY_AGREEMENT * beyond_chance.max())
    keys = [j for j in np.argsort(ties, kind="stable") if beyond_chance[j] >= least]
    if len(keys) < 2 or ties[keys[1]] > MOST_TIES:
        return None
    for count in range(2, len(keys) + 1):
        points = ranks[:, keys[:count]]
        distinct, groups = np.unique(points, axis=0, return_inverse=True)
        if len(distinct) * ties[keys[:count]].prod() < CHANCE_OF_KEY:
            return groups, points
    return None


def _jumps(distances: Floats) -> Floats:
    """For each count of copies, the jump to the next neighbour, against the density beyond it."""
    logs = np.log(distances + 1e-3)
    copies = np.arange(1, MOST_COPIES + 1)
    beyond = np.maximum(logs[:, copies + STRANGERS - 1] - logs[:, copies], 0.02)
    dimension = np.minimum(np.log1p(STRANGERS / copies) / beyond, STEADY_COLUMNS)
    return copies * dimension * np.diff(logs)[:, :MOST_COPIES]


def _by_distance(ranks: Floats, partners: Indices) -> tuple[Indices, Floats] | None:
    """Groups of near copies, and the rows' points in the columns where copies are close."""
    spread = ranks.std(axis=0)
    looseness = np.abs(ranks[:PROBES] - ranks[partners]).mean(axis=0) / spread
    stretch = 1 / (looseness + TIGHTEST)
    steady = [j for j in np.argsort(-stretch * spread)[:STEADY_COLUMNS] if looseness[j] < LOOSEST]
    if len(steady) < FEWEST_STEADY:
        return None
    points, wanted = ranks[:, steady] * stretch[steady], 1 + MOST_COPIES + STRANGERS
    distances = np.partition(cdist(points[:PROBES], points[:SEARCHED_ROWS]), wanted)[:, :wanted]
    distances = np.sort(distances)[:, 1:]  # the nearest is the probe itself
    jumps = _jumps(distances)
    copied = np.flatnonzero(jumps.max(axis=1) > CLEAR_JUMP)
    if len(copied) < RELATED_FRACTION * PROBES:
        return None

    # Rows are linked as far out as copies lie, but well within where strangers begin.
    last_copy = jumps[copied].argmax(axis=1)
    of_copies, of_strangers = distances[copied, last_copy], distances[copied, last_copy + 1]
    reach = min(3 * np.median(of_copies) + 1e-6, np.median(of_strangers) / 2)
    distinct, places = np.unique(points, axis=0, return_inverse=True)
    _, neighbours = KDTree(distinct).query(distinct, k=4, distance_upper_bound=reach)
    own, found = np.nonzero(neighbours < len(distinct))
    links = sparse.coo_array((np.ones(len(own)), (own, neighbours[own, found])))
    count, groups = connected_components(links, directed=False)
    return (groups[places], points) if count >= FEWEST_SOURCES else None


def _confirmed(found: tuple[Indices, Floats] | None, task: Task) -> Indices | None:
    """The groups, if many rows have a relative that tells their target better than strangers do."""
    if found is None:
        return None
    groups, points = found
    is_crowd = np.bincount(groups)[groups] > LARGEST_GROUP * len(groups)
    groups = np.where(is_crowd, len(groups) + np.arange(len(groups)), groups)
    _, firsts, places, sizes = np.unique(groups, True, True, True)
    outcomes, fewest = task.outcomes(), GROUPS_A_CLASS * (task.strata.max() + 1)
    if len(firsts) < fewest or np.mean(sizes[places] > 1) < RELATED_FRACTION:
        return None
    lasts = len(groups) - 1 - np.unique(groups[::-1], return_index=True)[1]
    own, relatives = firsts[sizes > 1][:COMPARED_GROUPS], lasts[sizes > 1][:COMPARED_GROUPS]
    strangers = firsts[KDTree(points[firsts]).query(points[own], k=2)[1][:, 1]]
    within, between = (
        np.abs(outcomes[own] - outcomes[others]).sum(axis=1) for others in (relatives, strangers)
    )
    has_evidence = np.count_nonzero(between) >= FEWEST_UNLIKE
    return groups if has_evidence and within.mean() < LIKE_TARGETS * between.mean() else None


def related_groups(rows: Rows, level_counts: Indices) -> Indices | None:
    """Coarser groups than the rows' own, if the evidence is strong. Rows come in a random order."""
    _, firsts, places = np.unique(rows.groups, return_index=True, return_inverse=True)
    variety = np.array([len(np.unique(column)) for column in rows.features[firsts[:FEWEST_ROWS]].T])
    columns = [j for j in np.argsort(-variety, kind="stable")[:SEARCHED_COLUMNS] if variety[j] > 1]
    if len(firsts) < FEWEST_ROWS or len(columns) < 2:
        return None
    has_measurements = np.sum((variety > FEW_VALUES) & (level_counts == 0)) >= FEWEST_STEADY

    def search(chosen: Indices) -> Indices | None:
        ranked = [mid_ranks(rows.features[chosen, j]) for j in columns]
        ranks = np.column_stack([ranks for ranks, _, _ in ranked])
        ties = np.array([counts @ counts for _, _, counts in ranked]) / len(chosen) ** 2
        equal, close = _likeliest_copies(ranks, ties)
        task = rows.task[chosen]
        by_keys = _confirmed(_by_keys(ranks, ties, equal), task)
        if by_keys is not None or not has_measurements:
            return by_keys
        return _confirmed(_by_distance(ranks, close), task)

    groups = search(firsts[:SEARCHED_ROWS])
    if groups is not None and len(firsts) > SEARCHED_ROWS:
        groups = search(firsts)
    return None if groups is None else np.unique(groups, return_inverse=True)[1][places]
