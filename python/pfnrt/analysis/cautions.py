"""Signs that a cross-validated score is better than the model will be in use."""

import numpy as np
from scipy.stats import rankdata

from pfnrt.analysis.dataset import Dataset
from pfnrt.analysis.subjects import Floats, Indices
from pfnrt.tables.identifiers import is_named_as_id
from pfnrt.tables.matching import listing
from pfnrt.tables.schema import Kind
from pfnrt.tandem.rows import distinct_rows

FEWEST_ROWS, MOST_ROWS, MOST_CLASSES = 30, 10_000, 16
MANY_REPEATED = 0.1  # of the rows
FEWEST_IDS = 30
# The most rows a value, and the least correlation of their targets, for a column to look like ids.
IF_NAMED, IF_CATEGORY = (50, 0.05), (15, 0.2)
NEIGHBOURS = (0, 1, 4)  # on each side, that a row's target is guessed from
# The share of the target's variance that makes a column suspect: outright, or if all the other
# columns leave STANDS_OUT times as much unexplained. Amounts often follow one column closely.
GIVES_CLASS, GIVES_NUMBER, STANDS_OUT = (0.97, 0.85), (0.995, 0.97), 3
USE_GROUPS = "name the column that identifies them with --group, or groups= in Python"


def _outcomes(data: Dataset, rows: Indices) -> Floats:
    """Indicators of the commonest classes; or ranks, so that no few large targets decide."""
    targets = data.targets[rows]
    if data.is_regression:
        values = rankdata(targets)[:, None]
    else:
        values = targets[:, None] == np.argsort(-np.bincount(targets))[:MOST_CLASSES]
    return np.asarray(values - values.mean(axis=0))


def explained_share(column: Floats, outcomes: Floats, is_ordered: bool) -> float:
    """Of the outcomes' variance, when each row is guessed from others with its value, or near it.

    The outcomes have a mean of zero, and the rows are in a random order.
    """
    order = np.argsort(column, kind="stable")
    _, starts, runs, sizes = np.unique(column[order], True, True, True)
    outcomes, places = outcomes[order], np.arange(len(column))
    sums = np.concatenate([np.zeros((1, outcomes.shape[1])), outcomes.cumsum(axis=0)])
    least = total = np.square(outcomes).sum()
    for reach in NEIGHBOURS if is_ordered else NEIGHBOURS[:1]:
        first, end = starts[runs], (starts + sizes)[runs]
        is_rare = sizes[runs] <= reach
        first = np.where(is_rare, np.clip(places - reach, 0, first), first)
        end = np.where(is_rare, np.clip(places + reach + 1, end, len(column)), end)
        guesses = (sums[end] - sums[first] - outcomes) / np.maximum(end - first - 1, 1)[:, None]
        least = min(least, np.square(outcomes - guesses).sum())
    return float(1 - least / total) if total else 0.0


def _repeats(data: Dataset) -> tuple[float, Indices]:
    """The share of rows that have a copy or a twin, and one row of each such set."""
    rows = distinct_rows(data.codes[:, data.measured], data.targets, fingerprints=_texts(data))
    is_repeated = (np.bincount(rows.groups) > 1)[rows.groups] | rows.copied
    firsts = rows.source[np.unique(rows.groups, return_index=True)[1]]
    if not is_repeated.any():
        return 0.0, firsts
    return float(1 - np.sum(~is_repeated) / len(data.targets)), firsts


def _texts(data: Dataset) -> Floats | None:
    """A number that differs between rows whose free text differs."""
    texts = [j for j, column in enumerate(data.schema.columns) if column.kind == Kind.TEXT]
    if not texts:
        return None
    places = np.column_stack([data.frame.column(j).factorise()[1] for j in texts])
    return np.unique(places, axis=0, return_inverse=True)[1].astype(np.float64)


def _repeated_id(data: Dataset) -> str | None:
    """A column of ids or categories, whose many values each have a few rows with like targets."""
    for j in data.measured:
        name, kind = data.schema.columns[j].name, data.schema.columns[j].kind
        if not is_named_as_id(name) and kind != Kind.CATEGORY:
            continue
        most_rows, least_correlation = IF_NAMED if is_named_as_id(name) else IF_CATEGORY
        rows = np.flatnonzero(~np.isnan(data.codes[:, j]))
        _, ids, sizes = np.unique(data.codes[rows, j], return_inverse=True, return_counts=True)
        if len(sizes) < FEWEST_IDS or not len(sizes) < len(rows) <= most_rows * len(sizes):
            continue
        outcomes = _outcomes(data, rows)
        squares = np.square(outcomes).sum()
        of_ids = sum(np.square(np.bincount(ids, column)).sum() for column in outcomes.T)
        pairs = sizes @ (sizes - 1)
        correlation = (of_ids - squares) / pairs / (squares / len(rows) or 1)
        if correlation > max(least_correlation, 5 / np.sqrt(pairs)):  # well beyond chance
            return name
    return None


def _giveaways(data: Dataset, independent: Indices) -> list[str]:
    rows = np.random.default_rng(0).permutation(independent)[:MOST_ROWS]
    if len(rows) < FEWEST_ROWS or len(data.measured) < 2:
        return []
    outcomes, columns = _outcomes(data, rows), data.schema.columns
    shares = {
        j: explained_share(data.codes[rows, j], outcomes, columns[j].kind != Kind.CATEGORY)
        for j in data.measured
    }
    outright, if_alone = GIVES_NUMBER if data.is_regression else GIVES_CLASS
    best, second = sorted(shares.values(), reverse=True)[:2]
    stands_out = best >= if_alone and 1 - second >= STANDS_OUT * (1 - best)
    least = min(outright, best) if stands_out else outright
    return [columns[j].name for j, share in shares.items() if share >= least]


def find_cautions(data: Dataset) -> list[str]:
    cautions, independent = [], np.arange(len(data.targets))
    if data.groups is not None:
        independent = np.unique(data.groups, return_index=True)[1]
    elif len(data.targets) >= FEWEST_ROWS and data.measured:
        repeated, independent = _repeats(data)
        is_random_split = data.times is None
        if is_random_split and (name := _repeated_id(data)):
            cautions.append(
                f"Rows look repeated: {name!r} looks like an id, and its values recur. The scores "
                "are for ids that training has seen. For new ones, name that column with --group, "
                "or groups= in Python"
            )
        elif is_random_split and repeated >= MANY_REPEATED:
            cautions.append(
                f"Rows look repeated: {repeated:.0%} have a copy or a near twin, as when a person "
                f"has several. The scores may be too good for new people or things: {USE_GROUPS}"
            )
    if names := _giveaways(data, independent):
        subject = "Column" if len(names) == 1 else "Each of the columns"
        cautions.append(
            f"{subject} {listing(map(repr, names))} alone nearly gives the target. If it is not "
            "known when a prediction is needed, it is a leak: leave it out"
        )
    return cautions
