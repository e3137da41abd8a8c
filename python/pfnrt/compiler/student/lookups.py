"""Chooses the student's table rows: knots for each number, and levels for each category."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from pfnrt._runtime import Lookup
from pfnrt.compiler.sampling.synthetic import Sampler
from pfnrt.tables.anonymity import rounded

FEWEST_KNOTS = 8
EVEN_KNOTS = 16  # candidates across the range, so that a thin tail has some
MOST_LEVELS, MOST_SCORED_LEVELS = 4096, 256  # with rows of their own
SMALLEST, LARGEST = 1e-280, 1e300  # so that the distance between two knots is a normal number


def _in_range(values: NDArray[np.float64]) -> NDArray[np.float64]:
    finite = np.clip(values[np.isfinite(values)], -LARGEST, LARGEST)
    return np.where(np.abs(finite) < SMALLEST, 0, finite)


def choose_knots(real: NDArray[np.float64], most: int) -> list[float]:
    """Mostly at quantiles, on both sides of a heavy tie, and a few in the tails."""
    values, counts = np.unique(_in_range(real), return_counts=True)
    if len(values) < 2:
        return [0.0, 1.0]
    if len(values) > most:
        rows = np.minimum((counts[:-1] + counts[1:]) / 2, 1.5 * counts.sum() / most)
        lengths = rows / rows.sum() + 0.1 * np.diff(values) / (values[-1] - values[0])
        places = np.concatenate([[0], np.cumsum(lengths)])
        chosen = np.interp(np.linspace(0, places[-1], most), places, np.arange(len(values)))
        values = values[np.unique(np.round(chosen).astype(int))]
    return values.tolist()


def _extended(knots: list[float], outlying: NDArray[np.float64]) -> list[float]:
    outlying = np.unique(_in_range(outlying))
    return [*outlying[outlying < knots[0]], *knots, *outlying[outlying > knots[-1]]]


def choose_level_rows(real: NDArray[np.float64], levels: int, most: int) -> list[int]:
    """The commonest levels get a row each, and the rest share one.

    Levels that `real` lacks share it too, or count as missing if no example would teach it.
    """
    counts = np.bincount(real[~np.isnan(real)].astype(int), minlength=levels)
    places = np.empty(levels, int)
    places[np.argsort(-counts, kind="stable")] = np.arange(levels)
    is_taught = (counts > 0) | (np.count_nonzero(counts) > most)
    return np.where(is_taught, 1 + np.minimum(places, most), 0).tolist()


def choose_lookups(sampler: Sampler, monotone: Collection[int]) -> list[Lookup]:
    """A longer table can teach finer detail. A wider one has fewer knots for each number.

    The outermost knots are as far out as synthetic rows go.
    """
    real, roles = sampler.teacher.real, sampler.roles
    synthetic, extrapolator = sampler.typical_rows(1000).features, sampler.extrapolator
    most_knots, all_knots = (48, 512) if len(real) <= 2000 else (256, 2048)
    numbers = max(np.sum(roles.levels[roles.read] == 0), 1)
    usual_knots = int(np.clip(all_knots // numbers, FEWEST_KNOTS, most_knots))
    lookups = []
    for feature in roles.read:
        if (levels := roles.levels[feature]) and feature in monotone:
            lookups.append(Lookup(feature, [], list(range(1, levels + 1))))
        elif levels:
            most = MOST_SCORED_LEVELS if feature in roles.scored else MOST_LEVELS
            lookups.append(Lookup(feature, [], choose_level_rows(real[:, feature], levels, most)))
        else:
            outer = extrapolator.outer_knots(feature)
            knots = max(usual_knots - len(outer), FEWEST_KNOTS)
            if feature in roles.hours or feature in extrapolator.times:
                knots = most_knots
            drawn = synthetic[:, feature]
            ends = _in_range(np.array([np.fmin.reduce(drawn), np.fmax.reduce(drawn)]))
            is_varied = len(ends) == 2 and len(np.unique(real[:, feature])) > EVEN_KNOTS
            reach = np.linspace(ends[0], ends[1], EVEN_KNOTS) if is_varied else ends
            inner = choose_knots(
                rounded(np.append(real[:, feature], reach), real[:, feature]), knots
            )
            lookups.append(Lookup(feature, _extended(inner, outer), []))
    return lookups
