"""The scale on which a regression's student learns, and the task that leads back from it."""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from pfnrt import _runtime
from pfnrt.compiler.teachers.teacher import Teacher
from pfnrt.support.statistics import Floats
from pfnrt.tables.anonymity import two_digits

UNIT_LEVELS = (0.002, 0.02, 0.2, 0.5)  # of the answers' sizes, which are tried as the link's unit
WORTH_A_LINK = 0.1  # nats a row
QUANTILE_WEIGHT = 0.3  # of each in the loss, beside the mean's 1
PAST_THE_BOUND = 0.1  # spreads: a quantile that lies on a bound is taught as so far beyond it
SMALLEST_SPREAD = 1e-6


def _linked(answers: NDArray[np.floating], unit: float) -> Floats:
    return np.arcsinh(answers / unit) if unit else answers.astype(np.float64)


def choose_unit(means: Floats) -> float:
    """That of the link asinh(mean / unit) under which the means look most normal, or 0 for none.

    The link is a logarithm far from zero, so a student's errors there are relative ones.
    """
    sizes = np.abs(means[means != 0])
    if len(sizes) == 0 or means.std() == 0:
        return 0

    def misfit(unit: float) -> float:
        return np.log(_linked(means, unit).std()) + np.log(np.hypot(means, unit)).mean()

    units = np.quantile(sizes, UNIT_LEVELS).tolist()
    if means.min() > 0:
        units.append(means.min() / 100)  # with which the link is a logarithm throughout
    best = min(units, key=misfit)
    return best if misfit(best) < np.log(means.std()) - WORTH_A_LINK else 0


def student_task(teacher: Teacher, typical: Floats, everything: Floats) -> _runtime.Task:
    """From the teacher's answers for `typical` rows, and for all the rows that it has scored.

    Units and bounds may follow from one row's target, so they are rounded.
    """
    task, means = teacher.task, typical[:, 0]
    mean_unit = task.mean_unit or choose_unit(means)
    quantile_unit = mean_unit and (task.quantile_unit or mean_unit)
    centre, scale = (0, 1) if mean_unit else (means.mean(), means.std() or task.scale)
    lowest = task.lowest
    if lowest == -np.inf and not task.has_quantiles and everything.min() >= 0:
        lowest = everything.min() / 2
    lowest, highest = (
        bound if bound in teacher.shared_bounds else two_digits(bound, outwards)
        for bound, outwards in ((lowest, np.floor), (task.highest, np.ceil))
    )
    learnt = _runtime.Task.regression(
        centre,
        scale,
        lowest,
        highest,
        task.has_quantiles,
        mean_unit=two_digits(mean_unit),
        quantile_unit=two_digits(quantile_unit),
    )
    return learnt.with_exposure(*task.exposure)


def with_dispersion(task: _runtime.Task, answers: Floats) -> _runtime.Task:
    """So that quantiles stay monotone at any exposure: see runtime/src/task/exposure.h."""
    usual, power, dispersion, variance_power = task.exposure
    if not usual or dispersion or not task.has_quantiles:
        return task
    means, quantiles = answers[:, 0], np.pad(answers[:, 1:], [(0, 0), (1, 1)], "edge")
    squares = np.square(quantiles - means[:, None])
    variances = np.trapezoid(squares, [0, *_runtime.quantile_levels, 1])
    dispersion = variances.sum() / np.sum(means**variance_power)
    return task.with_exposure(usual, power, dispersion, variance_power)


def scores_of(task: _runtime.Task, answers: NDArray[np.floating]) -> Floats:
    """The scores that `task` turns into these answers."""
    if not task.is_regression:
        return np.log(np.maximum(answers, np.finfo(np.float32).tiny), dtype=np.float64)
    linked = [_linked(answers[:, :1], task.mean_unit), _linked(answers[:, 1:], task.quantile_unit)]
    return (np.hstack(linked) - task.centre) / (task.scale or 1)


def standardise(
    task: _runtime.Task, answers: Floats, typical: Floats
) -> tuple[Floats, Floats, Floats]:
    """A trainer's targets, which are (scores - shifts) / scales; the scales; and the shifts."""
    typical_scores = scores_of(task, typical)
    shifts, spreads = typical_scores.mean(axis=0), typical_scores.std(axis=0)
    scales = np.maximum(spreads, max(spreads[0], SMALLEST_SPREAD))
    targets = (scores_of(task, answers) - shifts) / scales
    # An interval that starts just above zero would miss all the targets that are zero.
    is_lowest, is_highest = answers[:, 1:] <= task.lowest, answers[:, 1:] >= task.highest
    targets[:, 1:] += PAST_THE_BOUND * (is_highest.astype(np.int8) - is_lowest)
    targets[:, 1:] *= QUANTILE_WEIGHT
    scales[1:] /= QUANTILE_WEIGHT
    return targets, scales, shifts


def noise_of(scores: Floats) -> float:
    """The variance of a target around the teacher's prediction, as its quantiles tell it."""
    levels = _runtime.quantile_levels
    low, high = (scores[:, 1 + levels.index(level)] for level in (0.05, 0.95))
    return float(np.mean(((high - low) / (2 * NormalDist().inv_cdf(0.95))) ** 2))


def widening(taught: Floats, learnt: NDArray[np.float32]) -> Floats:
    """What each quantile's score must move by, for intervals to cover the student's errors too."""
    normal = np.array([NormalDist().inv_cdf(level) for level in _runtime.quantile_levels])
    quantiles = taught[:, 1:]
    reach = np.median(np.abs(quantiles - quantiles[:, normal == 0]), axis=0)
    # A standard deviation that outliers cannot inflate.
    spread = np.quantile(np.abs(learnt[:, 0] - taught[:, 0]), 0.9) / NormalDist().inv_cdf(0.95)
    return np.sign(normal) * (np.hypot(reach, normal * spread) - reach)
