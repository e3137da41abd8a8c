"""One LightGBM model, grown a few rounds at a time."""

from time import thread_time
from timeit import timeit
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt.fitting import settings
from pfnrt.fitting.rows import Rows
from pfnrt.fitting.tasks import Floats

# The same trees on every run, from bins that are ready made.
PLAIN = {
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
        self.model = lightgbm.Booster(parameters, learnt)
        self.held, self._held_bins = held, binned[held]
        self.outputs = np.tile(base, (len(self._held_bins), 1))  # of the held rows
        changing = ("max_depth", "num_leaves", "num_threads", "verbose")
        self._changing: dict[str, Any] = {name: parameters[name] for name in changing}
        self._serial_seconds, self._stalls = 0.0, 0

    def deepen(self) -> None:
        self._change(max_depth=settings.DEEP)
        self._serial_seconds = 0.0

    def _change(self, **parameters: int) -> None:
        """LightGBM cuts `num_leaves` down unless told it again, and keeps `verbose` by thread."""
        self._changing |= parameters
        self.model.reset_parameter(self._changing)

    def advance(self, rounds: int) -> None:
        self._change()
        first = self.model.current_iteration()
        for _ in range(rounds):
            self._grow_round()
        threads = self._changing["num_threads"]
        added = self.model.predict(self._held_bins, first, raw_score=True, num_threads=threads)
        added = added.reshape(len(self.outputs), -1)
        self.outputs[:, -added.shape[1] :] += added

    def _grow_round(self) -> None:
        """Threads meet at every leaf. If one has lost its core, that is far slower than one alone.

        So a round is timed on one thread, and a few slower rounds end the sharing.
        """
        threads = self._changing["num_threads"]
        if threads == 1:
            self.model.update()
        elif not self._serial_seconds:
            self._change(num_threads=1)
            self._serial_seconds = timeit(self.model.update, timer=thread_time, number=1)
            self._change(num_threads=threads)
        elif timeit(self.model.update, number=1) > settings.STALLED * self._serial_seconds:
            self._stalls += 1
            if self._stalls == settings.MOST_STALLS:
                self._change(num_threads=1)
