"""One candidate's validation and final fit, in a process of its own."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import set_config

from pfnrt.analysis.metrics import measure
from pfnrt.automl.candidate import Candidate
from pfnrt.automl.processes import Child
from pfnrt.automl.task import Task

CONFIGURATION: dict[str, Any] = {
    "assume_finite": True,
    "skip_parameter_validation": True,
    "transform_output": "default",
}


@dataclass(frozen=True)
class Outcome:
    candidate: Candidate
    seconds: float  # of validation
    status: str = "ok"
    brier: float = np.inf
    probabilities: NDArray[np.float64] | None = None  # of the held-out rows
    scores: dict[str, float] = field(default_factory=dict)


def scored(
    task: Task, candidate: Candidate, probabilities: NDArray[Any], seconds: float
) -> Outcome:
    brier = float(task.errors(probabilities).mean())
    scores = {"brier": brier} | measure(task.held_out, probabilities)
    return Outcome(candidate, seconds, "ok", brier, probabilities, scores)


class Trial(Child):
    """Gives the outcome. If that is under `to_beat`, it then gives the model and its rows."""

    def __init__(
        self, task: Task, candidate: Candidate, seed: int, seconds: float, to_beat: float
    ) -> None:
        self.task, self.candidate, self.seed, self.to_beat = task, candidate, seed, to_beat
        super().__init__(self._run, seconds)

    def _run(self) -> Iterator[Any]:
        task = self.task
        table = task.dense if self.candidate.takes_dense else task.for_pfn
        set_config(**CONFIGURATION)
        try:
            probabilities, model = task.validate(self.candidate.build(self.seed), table)
        except Exception as error:  # any library may refuse a table, in any way
            reason = " ".join(str(error).split())[:80] or type(error).__name__
            yield Outcome(self.candidate, time.perf_counter() - self.started, f"failed: {reason}")
            return
        outcome = scored(task, self.candidate, probabilities, time.perf_counter() - self.started)
        yield outcome
        if outcome.brier < self.to_beat:
            # If a fit on all the rows is too slow or fails, the last fold's is better than none.
            rows = task.folds[-1][0]
            if self._has_time_to_fit(outcome.seconds):
                with suppress(Exception):
                    model = self.candidate.build(self.seed).fit(table, task.labels)
                    rows = np.arange(len(table))
            yield model, rows

    def _has_time_to_fit(self, validation_seconds: float) -> bool:
        growth = len(self.task.targets) / sum(len(training) for training, _ in self.task.folds)
        return 1.3 * growth * validation_seconds < self.deadline - time.perf_counter()

    def outcome(self) -> Outcome:
        seconds = min(time.perf_counter() - self.started, self.seconds)
        status = "crashed" if seconds < self.seconds else "out of time"
        return self.results[0] if self.results else Outcome(self.candidate, seconds, status)
