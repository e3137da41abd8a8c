"""A fitted pipeline whose pickle holds none of another library's objects."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from pfnrt.automl.candidate import PRIMITIVES, Candidate
from pfnrt.automl.task import Rows, Task
from pfnrt.automl.trial import CONFIGURATION

CHECKED_ROWS = 200  # whose probabilities are stored, to compare a later fit with
ROUNDING = 1e-3  # a larger change of a probability means that a library fits otherwise


class Rival:
    """Its pickle holds the candidate, the seed and the training rows. Opening it fits again.

    The libraries promise nothing of their fitted objects from one release to the next.
    """

    def __init__(
        self, task: Task, candidate: Candidate, seed: int, pipeline: Pipeline, rows: Rows
    ) -> None:
        self.candidate, self.seed, self.pipeline = candidate, seed, pipeline
        self.encoder, self.codes, self.labels = task.encoder, task.codes[rows], task.labels[rows]

    def predict_proba(self, dense: NDArray[np.float64]) -> NDArray[Any]:
        return self.pipeline.predict_proba(dense)

    def _answers(self) -> NDArray[Any]:
        with config_context(**CONFIGURATION):
            return self.predict_proba(self.encoder.expand(self.codes[:CHECKED_ROWS]))

    def __getstate__(self) -> tuple[dict[str, Any], NDArray[Any]]:
        return {k: v for k, v in vars(self).items() if k != "pipeline"}, self._answers()

    def __setstate__(self, state: tuple[dict[str, Any], NDArray[Any]]) -> None:
        attributes, answers = state
        vars(self).update(attributes)
        if self.candidate.estimator not in PRIMITIVES:
            raise ImportError(f"This AutoClassifier needs {self.candidate.estimator}: install it")
        dense = self.encoder.expand(self.codes)
        quietly = warnings.catch_warnings(action="ignore")
        with quietly, threadpool_limits(1), config_context(**CONFIGURATION):  # as in its trial
            self.pipeline = self.candidate.build(self.seed).fit(dense, self.labels)
        if (change := np.abs(self._answers() - answers).max()) > ROUNDING:
            warnings.warn(
                f"The installed libraries fit '{self.candidate}' otherwise than those that it was "
                f"saved with: its probabilities for training rows moved by up to {change:.3f}",
                stacklevel=2,
            )
