"""Signs that a cross-validated score is better than the model will be in use."""

import numpy as np
from scipy.stats import rankdata

from pfnrt.analysis.evaluate.dataset import Dataset
from pfnrt.analysis.subjects import Floats, Indices
from pfnrt.estimators.labels import class_names
from pfnrt.fitting import Classification, Regression, Rows, Task, distinct_rows, related_groups
from pfnrt.tables.identifiers import is_named_as_id
from pfnrt.tables.matching import listing
from pfnrt.tables.schema import Kind

FEWEST_ROWS, MOST_ROWS, MOST_CLASSES = 30, 10_000, 16
MANY_COPIES = 0.2  # of the rows
FEWEST_IDS, MOST_ROWS_AN_ID = 30, 200
# For a column to look like ids: bounds on the median rows a value, and their targets' correlation.
IF_NAMED_AS_ID, IF_NOT = (1, 50, 0.05), (3, 15, 0.15)
RUNS, FAR_ROWS = 0.15, 40  # a correlation between neighbours, and a distance that no run spans
BEYOND_CHANCE = 5  # standard errors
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


def _independent_rows(data: Dataset) -> Rows:
    """Copies are merged, as in a fit."""
    task: Task = Regression(data.targets)
    if not data.is_regression:
        task = Classification(data.targets, class_names(data.classes), np.ones(len(data.classes)))
    texts = [j for j, column in enumerate(data.schema.columns) if column.kind == Kind.TEXT]
    wordings = [data.frame.column(j).factorise()[1].astype(float) for j in texts]
    features = data.codes[:, data.measured]
    return distinct_rows(features, task, np.ones(len(features)), fingerprints=wordings)


def _likeness_within(ids: Indices, outcomes: Floats, is_ordered: bool) -> float:
    """How much the outcomes of rows with one id correlate, beyond chance.

    Where ids have an order, also beyond those of adjacent ids, which a measurement makes alike too.
    """
    sizes, squares = np.bincount(ids), np.square(outcomes).sum()
    sums = np.column_stack([np.bincount(ids, column) for column in outcomes.T])
    pairs = sizes @ (sizes - 1)
    covariance = (np.square(sums).sum() - squares) / pairs
    if is_ordered:
        covariance -= max((sums[1:] * sums[:-1]).sum() / (sizes[1:] @ sizes[:-1]), 0)
    correlation = float(covariance / (squares / len(ids) or 1))
    return correlation if correlation > BEYOND_CHANCE / np.sqrt(pairs) else 0.0


def _repeated_id(data: Dataset) -> str | None:
    """A column of categories or whole numbers, whose many values each have a few like rows."""
    for j in data.measured:
        column, rows = data.schema.columns[j], np.flatnonzero(np.isfinite(data.codes[:, j]))
        values, ids = np.unique(data.codes[rows, j], return_inverse=True)
        fewest, most, least_likeness = IF_NAMED_AS_ID if is_named_as_id(column.name) else IF_NOT
        are_ids = column.kind != Kind.DATE and len(values) >= FEWEST_IDS and not (values % 1).any()
        sizes = np.bincount(ids)
        if are_ids and fewest <= np.median(sizes) <= most and 1 < sizes.max() <= MOST_ROWS_AN_ID:
            is_ordered = column.kind == Kind.NUMBER
            if _likeness_within(ids, _outcomes(data, rows), is_ordered) > least_likeness:
                return column.name
    return None


def _comes_in_runs(data: Dataset) -> bool:
    """Whether neighbouring rows have like targets and features, unlike rows some way apart.

    A table that is sorted by one column has like rows far apart too.
    """
    rows = np.arange(min(len(data.targets), MOST_ROWS))
    is_by_class = np.count_nonzero(np.diff(data.targets)) < 3 * len(data.classes)
    if len(rows) < 5 * FAR_ROWS or is_by_class:
        return False

    def fading(values: Floats) -> float:
        near, far = ((values[lag:] * values[:-lag]).mean() for lag in (1, FAR_ROWS))
        return float((near - 2 * max(far, 0)) / (np.square(values).mean() or 1))

    def of_column(j: int) -> float:
        return fading(rankdata(np.nan_to_num(data.codes[rows, j])) - (len(rows) + 1) / 2)

    least = max(RUNS, BEYOND_CHANCE / np.sqrt(len(rows)))
    return fading(_outcomes(data, rows)) > least and max(map(of_column, data.measured)) > least


def _repetition(data: Dataset, rows: Rows) -> str | None:
    if name := _repeated_id(data):
        return (
            f"Rows look repeated: each value of {name!r} has a few, with like targets. The scores "
            "are for values that training has seen. For new ones, name that column with --group, "
            "or groups= in Python"
        )
    if related_groups(rows, data.schema.level_counts[data.measured]) is not None:
        return (
            "Rows look repeated: many have near copies with like targets, as when a person has "
            f"several. The scores may be too good for new people or things: {USE_GROUPS}"
        )
    if (copied := 1 - len(rows) / len(data.targets)) >= MANY_COPIES:
        return (
            f"Rows look repeated: {copied:.0%} are copies of another, which chance does not "
            f"explain. The scores may be too good: drop the copies, or {USE_GROUPS}"
        )
    if _comes_in_runs(data):
        return (
            "Rows look repeated: neighbours in the table are alike, as are those of one person or "
            "period. The scores may be too good for new ones: use --group or --time, or groups= or "
            "time= in Python"
        )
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
        rows = _independent_rows(data)
        independent = rows.source[np.unique(rows.groups, return_index=True)[1]]
        if data.times is None and (caution := _repetition(data, rows)):
            cautions.append(caution)
    if names := _giveaways(data, independent):
        subject = "Column" if len(names) == 1 else "Each of the columns"
        cautions.append(
            f"{subject} {listing(map(repr, names))} alone nearly gives the target. If it is not "
            "known when a prediction is needed, it is a leak: leave it out"
        )
    return cautions
