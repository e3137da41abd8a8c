"""What a fit is asked to do. Only the driver reads the whole of it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pfnrt import _runtime
from pfnrt.fitting.tasks import Task
from pfnrt.predictor.notes import Notes
from pfnrt.support.statistics import Floats, Indices
from pfnrt.tables.frames import Frame
from pfnrt.tables.schema import Schema


@dataclass(frozen=True)
class Examples:
    """The user's rows, before any cell is read."""

    frame: Frame
    task: Task
    weights: Floats
    groups: Indices | None  # the rows of a group come from one source

    def reweighted(self, weights: Floats) -> Self:
        """Without the rows whose new weight is zero."""
        if weights.all():
            return replace(self, weights=weights)
        kept = np.flatnonzero(weights)
        groups = None if self.groups is None else self.groups[kept]
        return type(self)(self.frame.take(kept), self.task[kept], weights[kept], groups)


@dataclass(frozen=True)
class Request:
    examples: Examples
    model: _runtime.Model
    options: _runtime.Options
    threads: int  # 0 for the default
    categorical_features: Any
    notes: Notes  # its parameters also say which engine is to run the fit
    decision: _runtime.Decision | None = None  # a classifier's
    schema: Schema | None = None  # else it is inferred
    settings: dict[str, Any] | None = None  # of TabPFN-3.5's recipe; else they are the model's
