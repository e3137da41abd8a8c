"""Fits the network's contexts to some of a table's rows."""

from dataclasses import dataclass

import numpy as np

from pfnrt import _runtime
from pfnrt.fitting import settings
from pfnrt.fitting.request import Request
from pfnrt.fitting.rows import Rows
from pfnrt.fitting.tasks import Floats, Indices
from pfnrt.tables.schema import Schema


@dataclass(frozen=True)
class Network:
    request: Request
    schema: Schema
    slots: Indices | None  # None leaves the choice to the runtime, as in a fit from C

    @property
    def views(self) -> int:
        """With more classes than the network has, one label of each view pools the rest."""
        classes = self.request.task.strata.max() + 1
        most = self.request.model.capabilities.classes
        return 1 if classes <= max(most, 1) else int(-(-classes // (most - 1)))

    def work_a_row(self, rows: int) -> int:
        """Roughly, the multiply-adds of an answer, if the regressions learn from so many rows."""
        levels = self.schema.level_counts[self.slots]
        features = min(int(np.where(levels > 2, levels, 1).sum()), settings.NETWORK_SLOTS)
        return self.views * (settings.NETWORK_WORK + settings.WORK_A_CELL * rows * features)

    def fit(
        self, rows: Rows, most_rows: int | None = None, hints: Floats | None = None
    ) -> _runtime.Context | None:
        """None if no slot varies. A view costs the cube of its rows."""
        request, options = self.request, self.request.options
        if self.slots is not None and not len(self.slots):
            return None
        if most_rows:
            crowding = max(self.views / settings.FULL_VIEWS, 1)
            options = options.with_rows(round(most_rows / crowding ** (1 / 3)))
        capabilities = request.model.capabilities
        return _runtime.Context.fit(
            request.model,
            self.schema.native,
            rows.features,
            options,
            request.threads,
            **rows.task.for_context(),
            hints=hints,
            weights=rows.weights if capabilities.takes_weights else None,
            groups=rows.groups if capabilities.takes_groups else None,
            slots=self.slots,
        )

    def scores(
        self,
        context: _runtime.Context | None,
        features: Floats,
        hinting: _runtime.Part | None = None,
        engine: object = "float32",
    ) -> Floats:
        task = self.request.task.native
        mix = _runtime.Mix(1, 0, [0.0] * task.width)
        alone = _runtime.Fit(self.schema.native, task, context, hinting, mix, np.empty(0), "")
        predictor = _runtime.Predictor(alone, engine, self.request.threads)
        return predictor.scores(features).astype(float)
