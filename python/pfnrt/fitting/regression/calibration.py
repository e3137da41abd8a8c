"""Corrects a regression's answers by what the whole model says of its training rows."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from pfnrt import _runtime
from pfnrt.fitting.features.table import Table
from pfnrt.fitting.network import Network
from pfnrt.fitting.parts import Parts
from pfnrt.fitting.regression.forecasts import with_random_walk
from pfnrt.fitting.request import Examples
from pfnrt.fitting.rows.weights import LIGHTEST
from pfnrt.fitting.tasks import Regression, SkewedRegression
from pfnrt.fitting.tasks.bounds import PILE_FRACTION
from pfnrt.support.statistics import Floats, Indices, shift_to_mean
from pfnrt.tables.frames import Frame
from pfnrt.tables.reading import read_features

TOTALLED_ROWS = 50_000  # their mean is within a few parts in a thousand of any table's
EXPOSURE_POWERS = 6  # tried, from a half to zero
RARE_EVENTS = 0.5  # with this fraction of zeros, the chance of an event is most of the error
CLEAR_EVIDENCE = 3.0  # the gain in log-likelihood for which the power leaves a half


def _representatives(targets: Floats, weights: Floats) -> tuple[Indices, Floats]:
    """All rows and their weights; or of a long table, some at even steps of weight."""
    count = TOTALLED_ROWS
    if len(targets) <= count:
        return np.arange(len(targets)), weights
    order = np.argsort(targets, kind="stable")
    marks = (np.arange(count) + 0.5) / count * weights.sum()
    return order[np.searchsorted(weights[order].cumsum(), marks)], np.ones(count)


def _totalled(
    parts: Parts, task: _runtime.Task, scores: Floats, weights: Floats, mean: float
) -> Parts:
    if task.mean_unit:
        large = float(np.arcsinh(np.average(task.means(scores), weights=weights) / task.mean_unit))
        shift = shift_to_mean(task, scores, weights, mean, expit(scores - large))
        return replace(parts, large=(shift, large))
    offsets = parts.offsets.copy()
    offsets[0] += shift_to_mean(task, scores, weights, mean)
    return replace(parts, offsets=offsets)


def _exposure_power(errors: Floats, exposures: Floats) -> float:
    """How fast a rate's errors shrink with its exposure: as the root, unless clearly less.

    By a normal likelihood, discounted for heavy tails.
    """
    logs = np.log(exposures) - np.log(exposures).mean()
    powers = np.linspace(0.5, 0, EXPOSURE_POWERS)
    squares = np.square(errors * np.exp(powers[:, None] * logs)) + 1e-100
    variances = squares.mean(axis=1)
    best = variances.argmin()
    kurtosis = np.square(squares[best] / variances[best]).mean()
    evidence = len(errors) * np.log(variances[0] / variances[best]) / kurtosis
    return float(powers[best] if evidence > CLEAR_EVIDENCE else powers[0])


def _usual_exposure(exposures: Floats, weights: Floats, power: float) -> float:
    """That of a row whose rate has the variance of all the rows' rates together."""
    if power == 0:
        return float(exposures.mean())
    return float(np.average(exposures ** (-2 * power), weights=weights) ** (-0.5 / power))


def _with_exposure(task: Regression, scores: Floats, weights: Floats) -> _runtime.Task:
    """Only skewed targets with many zeros need a dispersion: see runtime/src/task/exposure.h."""
    assert task.exposures is not None
    native, zeros, power = task.native, np.mean(task.targets == task.targets.min()), 0.5
    if zeros < RARE_EVENTS:
        power = _exposure_power(task.pearson_errors(scores), task.exposures)
    usual = _usual_exposure(task.exposures, weights, power)
    if not isinstance(task, SkewedRegression):
        return native.with_exposure(usual, power, 0, 0)
    dispersion = 0.0
    if zeros >= PILE_FRACTION:
        rates, means = task.targets * native.mean_unit / task.mean_unit, native.means(scores)
        squares = np.square((rates - means) * (task.exposures / usual) ** power)
        dispersion = float(weights @ squares / (weights @ means**task.variance_power))
    return native.with_exposure(usual, power, dispersion, task.variance_power)


def _mean_scores(parts: Parts, network: Network, features: Floats) -> Floats:
    scores = np.full(len(features), parts.offsets[0])
    if parts.context:
        scores += network.scores(parts.context, features, parts.forest)[:, 0]
    return scores


def _with_light_rows(frame: Frame, weights: Floats, table: Table) -> tuple[Floats, Floats] | None:
    """The features and weights of the rows before thinning, unless it left out none that count.

    The schema owes nothing to those rows, and so may not read them.
    """
    counted = np.flatnonzero(weights > LIGHTEST * weights.mean())
    if len(counted) <= len(table.features) or len(counted) > TOTALLED_ROWS:
        return None
    try:
        return read_features(table.schema, frame.take(counted))[0], weights[counted]
    except ValueError:
        return None


def calibrated(
    parts: Parts, network: Network, table: Table, kept: Examples, given: Examples
) -> tuple[Parts, _runtime.Task]:
    """The predictions must add up to the targets as they were `given`, before any thinning."""
    task = network.task
    assert isinstance(task, Regression)
    assert isinstance(given.task, Regression)
    native = task.native
    if not network.is_hybrid:  # a published model answers as its authors' does
        usual = 0 if task.exposures is None else task.exposures.mean()
        return parts, native.with_exposure(usual, 0.5, 0, 0)
    chosen, weights = _representatives(task.targets, kept.weights)
    scores = _mean_scores(parts, network, table.features[chosen])
    if task.exposures is not None:
        native = _with_exposure(task[chosen], scores, weights)
    if parts.context:
        native = with_random_walk(native, network, parts, table.features)
    if whole := _with_light_rows(given.frame, given.weights, table):
        scores, weights = _mean_scores(parts, network, whole[0]), whole[1]
    return _totalled(parts, native, scores, weights, given.task.mean(given.weights)), native
