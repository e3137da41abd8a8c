"""Two fits on the same rows: how their scores differ, and which decisions change."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from pfnrt.analysis import metrics
from pfnrt.analysis.evaluate.thresholds import Costs, mean_cost
from pfnrt.analysis.subjects import Floats, Indices
from pfnrt.estimators.training import group_codes
from pfnrt.predictor.decisions import find_class, positive_of_fit
from pfnrt.predictor.predictor import Predictor
from pfnrt.tables.matching import listing

MOST_BLOCKS, CONFIDENCE = 50, 0.95
HIGHER_IS_BETTER = ("auc", "accuracy", "precision", "recall", "average_precision", "r2")
LOWER_IS_BETTER = ("log_loss", "rmse", "mae", "poisson_deviance", "tweedie_deviance", "cost")
Scores = Callable[[Indices], dict[str, float]]  # of some rows, which have labels
Comparison = tuple[dict[str, Any], Scores, Scores]  # what changes; the old fit's; the new one's


def class_order(old: Predictor, new: Predictor) -> list[int]:
    """Each of the old fit's classes, as a place among the new one's."""
    if old.is_regression != new.is_regression:
        raise ValueError("One fit is a classifier and the other a regression")
    places = [find_class(new.labels, label) for label in old.classes]
    if None in places or len(places) != len(new.classes):
        raise ValueError(
            f"The fits have different classes: {listing(old.classes)}; and {listing(new.classes)}"
        )
    return [place for place in places if place is not None]


def _verdict(name: str, low: float, high: float) -> str:
    if name not in HIGHER_IS_BETTER + LOWER_IS_BETTER or np.isnan(low):
        return ""
    if low <= 0 <= high:
        return "unclear"
    return "better" if (low > 0) == (name in HIGHER_IS_BETTER) else "worse"


def paired_differences(
    old: Scores, new: Scores, rows: Indices, groups: Indices
) -> dict[str, dict[str, Any]]:
    """New less old, with an interval from a jackknife that leaves out random blocks of groups."""
    groups = np.unique(groups, return_inverse=True)[1]
    count = min(MOST_BLOCKS, groups.max() + 1)
    if count < 2:
        raise ValueError("An interval needs labels in at least two rows or groups")
    blocks = (np.random.default_rng(0).permutation(groups.max() + 1) % count)[groups]
    rests = [rows[blocks != block] for block in range(count)]
    of_rests = [(old(rest), new(rest)) for rest in rests]
    before, after = old(rows), new(rows)
    errors_wide = stats.t.ppf((1 + CONFIDENCE) / 2, count - 1)
    found: dict[str, dict[str, Any]] = {}
    for name in before:
        difference = after[name] - before[name]
        error = np.sqrt((count - 1) * np.var([b[name] - a[name] for a, b in of_rests]))
        low, high = (float(difference + side * errors_wide * error) for side in (-1, 1))
        found[name] = {"old": before[name], "new": after[name], "difference": difference}
        found[name] |= {"low": low, "high": high, "verdict": _verdict(name, low, high)}
    return found


def _changes(
    old: Indices, new: Indices, codes: NDArray[Any], classes: list[str]
) -> list[dict[str, Any]]:
    """For each pair of labels, the commonest first. `codes` is NaN where a row has no label."""
    changes = []
    for before, after in np.unique(np.column_stack([old, new])[old != new], axis=0):
        rows = np.flatnonzero((old == before) & (new == after))
        changes.append(
            {
                "old": classes[before],
                "new": classes[after],
                "count": len(rows),
                "now_right": int(np.sum(codes[rows] == after)),
                "now_wrong": int(np.sum(codes[rows] == before)),
                "rows": (rows + 1).tolist(),
            }
        )
    return sorted(changes, key=lambda change: -len(change["rows"]))


def _of_numbers(answers: Sequence[Floats], targets: Floats, weights: Floats) -> Comparison:
    powers = metrics.deviance_powers(targets[~np.isnan(targets)])

    def scores(predictions: Floats, rows: Indices) -> dict[str, float]:
        these = targets[rows], predictions[rows], weights[rows]
        return metrics.measure_numbers(*these) | metrics.measure_amounts(*these, powers)

    before, after = (each[:, 0] for each in answers)
    moves = np.abs(after - before)
    found = {"moves": {"median": float(np.median(moves)), "largest": float(moves.max())}}
    return found, partial(scores, before), partial(scores, after)


def _of_classes(
    old: Predictor,
    new: Predictor,
    answers: Sequence[Floats],
    codes: Floats,
    weights: Floats,
    costs: Costs | None,
) -> Comparison:
    order, classes = class_order(old, new), old.stored.task.classes
    new_codes = np.take(order, codes[~np.isnan(codes)].astype(np.intp))
    positive = order.index(positive_of_fit(new.stored, new.labels, new_codes))

    def scores(probabilities: Floats, predicted: Indices, rows: Indices) -> dict[str, float]:
        labels, stated = codes[rows].astype(np.intp), probabilities[rows].astype(float)
        found = metrics.measure_decisions(labels, stated, predicted[rows], weights[rows], positive)
        del found["calibration"]  # its bins are too abrupt for a jackknife
        if costs:
            is_flagged = predicted[rows] == positive
            found["cost"] = mean_cost(is_flagged, labels == positive, weights[rows], costs)
        return found

    before = old.decision.choose(answers[0])
    after = np.argsort(order)[new.decision.choose(answers[1])]
    found = {"positive": classes[positive], "changes": _changes(before, after, codes, classes)}
    return found, partial(scores, answers[0], before), partial(scores, answers[1][:, order], after)


def compare(
    old: Predictor,
    new: Predictor,
    answers: Sequence[Floats],
    targets: Floats,
    costs: Costs | None,
    sample_weight: Floats | None = None,
    groups: NDArray[Any] | None = None,
) -> dict[str, Any]:
    """`targets` has numbers or the old fit's class codes, and NaN where a row has neither."""
    weights = np.ones(len(targets)) if sample_weight is None else sample_weight
    if old.is_regression:
        found, before, after = _of_numbers(answers, targets, weights)
    else:
        found, before, after = _of_classes(old, new, answers, targets, weights, costs)
    known = np.flatnonzero(~np.isnan(targets) & (weights > 0))
    codes = group_codes(groups, len(targets))
    of_known = known if codes is None else codes[known]
    scores = paired_differences(before, after, known, of_known) if len(known) else {}
    return {"rows": len(targets), "labelled_rows": len(known), "scores": scores, **found}
