"""What follows from flagging the rows whose positive class has at least some probability."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt.analysis.metrics import Floats, share

ROUND_THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
FLAGGED_PER_POSITIVE = (0.25, 0.5, 1, 2, 4, 8, 16, 32)
MISTAKES = ("missed", "false_alarm")
FLOAT32_DIGITS = 9
Costs = dict[str, float]  # of each of the MISTAKES


def _is_cost(value: Any) -> bool:
    return isinstance(value, Real) and 0 < float(value) < math.inf


def checked_costs(costs: Any, is_regression: bool) -> Costs | None:
    if costs is None:
        return None
    if is_regression:
        raise ValueError("A regression has no threshold, and so takes no costs")
    is_whole = isinstance(costs, Mapping) and set(costs) == set(MISTAKES)
    if not is_whole or not all(map(_is_cost, costs.values())):
        raise ValueError(
            'costs takes two positive numbers, as in {"missed": 10, "false_alarm": 1}; '
            f"not {costs!r}"
        )
    return {mistake: float(costs[mistake]) for mistake in MISTAKES}


def mean_cost(
    is_flagged: NDArray[np.bool_], is_positive: NDArray[np.bool_], weights: Floats, costs: Costs
) -> float:
    of_a_mistake = np.where(is_positive, costs["missed"], costs["false_alarm"])
    return float(np.average(of_a_mistake * (is_flagged != is_positive), weights=weights))


def _shortest_between(lower: float, upper: float) -> float:
    """A threshold of few digits that `upper` reaches and `lower` does not."""
    middle = (max(lower, 0) + min(upper, 1)) / 2
    for digits in range(1, FLOAT32_DIGITS + 1):
        if lower < np.float32(short := float(f"{middle:.{digits}g}")) <= upper:
            return short
    return upper


@dataclass(frozen=True)
class Flagging:
    stated: NDArray[np.float32]  # compared in float32, as a stored threshold is
    is_positive: NDArray[np.bool_]
    weights: Floats
    costs: Costs | None

    def at(self, threshold: float) -> dict[str, float]:
        is_flagged, is_positive = self.stated >= np.float32(threshold), self.is_positive
        is_missed, is_false_alarm = ~is_flagged & is_positive, is_flagged & ~is_positive
        found = {
            "threshold": threshold,
            "flagged": float(np.average(is_flagged, weights=self.weights)),
            "precision": share(is_positive, is_flagged, self.weights),
            "recall": share(is_flagged, is_positive, self.weights),
            "false_positive_rate": share(is_flagged, ~is_positive, self.weights),
            "caught": int(np.sum(is_flagged & is_positive)),
            "missed": int(is_missed.sum()),
            "false_alarms": int(is_false_alarm.sum()),
        }
        if self.costs:
            found["cost"] = mean_cost(is_flagged, is_positive, self.weights, self.costs)
        return found

    def offered(self) -> set[float]:
        """Round ones, and those that flag some multiple of the positive class's own share."""
        positives = np.average(self.is_positive, weights=self.weights)
        flagged = positives * np.array(FLAGGED_PER_POSITIVE)
        levels = 1 - flagged[(flagged > 0) & (flagged < 1)]
        quantiles = np.quantile(self.stated, levels, weights=self.weights, method="inverted_cdf")
        return {*ROUND_THRESHOLDS, *(float(f"{quantile:.3g}") for quantile in quantiles)}

    def cheapest(self) -> float | None:
        """Of all thresholds, for these rows. None without costs."""
        if not self.costs:
            return None
        distinct, ranks = np.unique(self.stated, return_inverse=True)
        # What it costs more to leave a row than to flag it.
        extra = np.where(self.is_positive, self.costs["missed"], -self.costs["false_alarm"])
        of_leaving_lowest = np.append(0, np.bincount(ranks, self.weights * extra).cumsum())
        if distinct[-1] >= 1:  # no threshold leaves a certain row
            of_leaving_lowest[-1] = np.inf
        left, edges = int(of_leaving_lowest.argmin()), [-1.0, *distinct.tolist(), 1.0]
        return _shortest_between(edges[left], edges[left + 1])
