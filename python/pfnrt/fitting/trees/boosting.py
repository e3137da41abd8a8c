"""One LightGBM model, grown a few rounds at a time."""

from collections.abc import Callable
from time import perf_counter, thread_time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt.fitting.rows import Rows
from pfnrt.support.statistics import Floats

# Threads have stalled once they fall so many rounds behind one thread at 1 / STALLED of its speed.
STALLED, SPARE_ROUNDS = 2, 10
# The same trees on every run, from bins that are ready made.
PLAIN: dict[str, Any] = {
    "deterministic": True,
    "min_data_in_bin": 1,
    "min_data_in_leaf": 0,
    "feature_pre_filter": False,
    "enable_bundle": False,
    "is_enable_sparse": False,
    "bagging_freq": 1,
    "metric": "none",
    "verbose": -1,
}


def _library() -> Any:
    try:
        import lightgbm
    except OSError as error:
        raise ImportError(
            "Growing trees needs the system's OpenMP library: `apt install libgomp1`, `dnf install "
            f"libgomp` or `brew install libomp`. The model 'compact' does without. {error}"
        ) from error
    return lightgbm


def _timed_round(model: Any, clock: Callable[[], float]) -> float:
    began = clock()
    model.update()
    return clock() - began


class StallError(Exception):
    """Threads meet at every leaf. If one loses its core, they are far slower than one alone."""


class Booster:
    """Learns from the rows that are not `held`, starting from the outputs `base`."""

    def __init__(
        self,
        rows: Rows,
        binned: NDArray[np.float32],
        held: NDArray[np.bool_],
        base: Floats,
        parameters: dict[str, Any],
    ) -> None:
        lightgbm, parameters = _library(), PLAIN | parameters
        start = base[-rows.task.trees_a_round :]  # of two classes, the first's logit stays 0
        learnt = lightgbm.Dataset(
            binned[~held],
            rows.task.targets[~held],
            weight=rows.weights[~held] / rows.weights.mean(),
            init_score=np.repeat(start, np.count_nonzero(~held)),
            params=parameters,
        )
        self._threads = parameters["num_threads"]
        self._serial_seconds = np.inf
        if self._threads > 1:
            serial = lightgbm.Booster(parameters | {"num_threads": 1}, learnt)
            serial.update()  # the first round also touches its memory
            self._serial_seconds = _timed_round(serial, thread_time) or np.inf
        self._spare_seconds = SPARE_ROUNDS * self._serial_seconds
        self.model = lightgbm.Booster(parameters, learnt)
        self.held, self._held_bins = held, binned[held]
        self.outputs = np.tile(base, (len(self._held_bins), 1))  # of the held rows
        self.depth, self._leaves = parameters["max_depth"], parameters["num_leaves"]

    def advance(self, rounds: int) -> None:
        # LightGBM cuts `num_leaves` down unless told it again, and keeps `verbose` by thread.
        shape = {"max_depth": self.depth, "num_leaves": self._leaves, "verbose": -1}
        first = self.model.reset_parameter(shape).current_iteration()
        for _ in range(rounds):
            seconds = _timed_round(self.model, perf_counter)
            gained = STALLED * self._serial_seconds - seconds
            most = SPARE_ROUNDS * self._serial_seconds
            self._spare_seconds = min(self._spare_seconds + gained, most)
            if self._spare_seconds < 0:
                raise StallError
        added = self.model.predict(
            self._held_bins, first, raw_score=True, num_threads=self._threads
        ).reshape(len(self.outputs), -1)
        self.outputs[:, -added.shape[1] :] += added
