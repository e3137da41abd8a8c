"""Fits the classifying network's contexts to some of a prepared table's rows."""

from dataclasses import dataclass

import numpy as np

from pfnrt import _runtime
from pfnrt.fitting.preparation import Prepared
from pfnrt.fitting.rows import Floats, Rows

NETWORK_CLASSES = 10  # that one view tells apart


@dataclass(frozen=True)
class Network:
    prepared: Prepared
    task: _runtime.Task

    @property
    def views(self) -> int:
        """With more classes than the network has, one label of each view pools the rest."""
        classes = self.task.width
        return 1 if classes <= NETWORK_CLASSES else -(-classes // (NETWORK_CLASSES - 1))

    def fit(self, rows: Rows, most_rows: int) -> _runtime.Context | None:
        """A view costs the cube of its rows, and many views share the work of three."""
        training, slots = self.prepared.training, self.prepared.network_slots
        if not len(slots):
            return None
        view_rows = round(most_rows / max(self.views / 3, 1) ** (1 / 3))
        return _runtime.Context.fit(
            training.model,
            training.schema.native,
            rows.features,
            training.options.with_rows(view_rows),
            training.threads,
            labels=rows.targets,
            classes=self.task.width,
            weights=rows.weights,
            groups=rows.groups,
            slots=slots,
        )

    def alone(self, context: _runtime.Context | None) -> _runtime.Fit:
        schema, mix = self.prepared.training.schema, _runtime.Mix(1, 0, [0.0] * self.task.width)
        return _runtime.Fit(schema.native, self.task, context, None, mix, np.empty(0), "")

    def logits(self, context: _runtime.Context | None, features: Floats) -> Floats:
        threads = self.prepared.training.threads
        predictor = _runtime.Predictor(self.alone(context), "float32", threads)
        return predictor.scores(features).astype(float)
