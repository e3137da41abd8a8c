"""Finds how far a series wanders from its forecast, by forecasting the table's own later rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pfnrt import _runtime
from pfnrt.fitting.network import Network
from pfnrt.fitting.parts import Parts
from pfnrt.fitting.rows import Rows
from pfnrt.fitting.tasks import Regression
from pfnrt.support.statistics import Floats, Indices
from pfnrt.tables.schema import YEARS, Kind

FEWEST_TIMES, MOST_TIMES = 6, 3  # the values of a column that may be a time, and such columns
SORTED_FRACTION = 0.8  # the least surplus of rises over falls, or the reverse, in a time
LEAST_TIME_EFFECT = 0.1  # of the width of a 90% interval
SERIES_ROWS, ORIGINS = 256, (0.5, 0.6, 0.7, 0.8, 0.9)  # forecasts start at these quantiles of them
LAST_ROWS = 8  # before a forecast, whose intervals are the noise that is no wandering
WALK_MARGIN = 1.3  # since those forecasts overlap, and so are few
LOW, MEDIAN, HIGH = (1 + _runtime.quantile_levels.index(level) for level in (0.05, 0.5, 0.95))
NORMAL_95 = 1.645


def _may_be_time(kind: Kind, values: Floats) -> bool:
    """Dates, years, or a number that rises or falls with the rows."""
    values = values[np.isfinite(values)]
    if kind not in (Kind.DATE, Kind.NUMBER) or len(np.unique(values)) < FEWEST_TIMES:
        return False
    first, last = YEARS
    steps = np.sign(np.diff(values))
    is_sorted = abs(steps.sum()) >= SORTED_FRACTION * np.count_nonzero(steps)
    return bool(kind == Kind.DATE or is_sorted or first <= values.min() <= values.max() <= last)


def _features_of(network: Network, column: int) -> Indices:
    """The time itself, and its cycles."""
    return np.flatnonzero(np.asarray(network.schema.owners) == column)


class Series(NamedTuple):
    column: int  # of the time
    features: Floats  # of some rows, in order of time
    values: Floats  # their targets, less what the other columns explain
    effect: float  # the deviation that the time explains, over the width of a 90% interval


def _series(network: Network, parts: Parts, features: Floats, column: int) -> Series:
    task = network.task
    assert isinstance(task, Regression)
    targets, times = task.quantile_scores(), features[:, column]
    order = np.lexsort([targets, times])
    order = order[np.isfinite(times[order])]
    # Within a time the rows are sorted by target, so a fixed step could pick its highest each time.
    shuffled = np.random.default_rng(0).permutation(len(order))
    chosen = order[np.sort(shuffled[:SERIES_ROWS])]
    rows, feature_ids = features[chosen], _features_of(network, column)
    at_last = rows.copy()
    at_last[:, feature_ids] = rows[-1, feature_ids]
    own, last = np.split(network.scores(parts.context, np.vstack([rows, at_last]), parts.forest), 2)
    effect = np.std((own - last)[:, MEDIAN]) / np.mean(own[:, HIGH] - own[:, LOW])
    return Series(column, rows, targets[chosen] - last[:, MEDIAN], float(effect))


def _needed_rates(network: Network, series: Series, origin: float) -> Floats:
    """For each row after `origin`, the least rate that brings it into its 90% interval."""
    column, features, values, _ = series
    times = features[:, column]
    past, later = np.flatnonzero(times <= origin), times > origin
    if not later.any() or np.ptp(times[past]) == 0 or np.ptp(values[past]) == 0:
        return np.empty(0)
    weights = np.ones(len(past))
    task = Regression(values[past]).standardised(weights)
    alone = replace(network, task=task, feature_ids=_features_of(network, column))
    context = alone.fit(Rows(features[past], task, weights, past, past))
    scores = alone.scores(context, features)[:, [LOW, MEDIAN, HIGH]]
    low, median, high = (task.native.centre + task.native.scale * scores).T
    errors = (values - median)[later]
    # The room of the last rows seen: what a model adds to it past them is not to be relied on.
    room = np.mean((high - low)[past[-LAST_ROWS:]]) / 2
    ahead = times[later] - times[past].max()
    growth = ahead / np.ptp(times) * (1 + ahead / np.ptp(times[past]))
    return np.sqrt(np.maximum(errors**2 - room**2, 0) / growth) / NORMAL_95


def with_random_walk(
    task: _runtime.Task, network: Network, parts: Parts, features: Floats
) -> _runtime.Task:
    """Of several columns that may be times, the one that matters most counts."""
    schema = network.schema
    columns = [j for j in schema.used if _may_be_time(schema.columns[j].kind, features[:, j])]
    columns.sort(key=lambda j: schema.columns[j].kind != Kind.DATE)
    found = [_series(network, parts, features, j) for j in columns[:MOST_TIMES]]
    found = [series for series in found if series.effect > LEAST_TIME_EFFECT]
    if not found:
        return task
    series = max(found, key=lambda series: series.effect)
    column = series.column
    origins = np.unique(np.quantile(series.features[:, column], ORIGINS, method="lower"))
    needed = np.concatenate([_needed_rates(network, series, origin) for origin in origins])
    rate = WALK_MARGIN * np.quantile(needed, 0.9) if len(needed) else 0
    times = features[np.isfinite(features[:, column]), column]
    walk = _runtime.RandomWalk(column, times.min(), times.max(), rate)
    return task.with_random_walk(walk if rate > 0 else None)
