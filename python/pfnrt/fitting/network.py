"""Fits the network's contexts to some of a table's rows."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from pfnrt import _runtime
from pfnrt.fitting.features.screening import NETWORK_FEATURES
from pfnrt.fitting.rows import Rows
from pfnrt.fitting.tabpfn_members import draw_members
from pfnrt.fitting.tasks import Task
from pfnrt.models.tabpfn_settings import is_tabpfn, read_settings
from pfnrt.support.statistics import Floats, Indices
from pfnrt.tables.schema import Schema

# Multiply-adds of one answer: in the layers, and in the regressions for each training cell.
NETWORK_WORK, WORK_A_CELL = 400_000, 12
FULL_SUBSAMPLES = 3  # more subsamples split the work of these


@dataclass(frozen=True)
class Network:
    model: _runtime.Model
    options: _runtime.Options
    threads: int
    schema: Schema
    task: Task
    feature_ids: Indices | None = None  # None leaves the choice to the runtime, as in a fit from C
    declared: Collection[int] = ()  # the columns that the user, or their type, calls categories
    settings: dict[str, Any] | None = None  # see Request

    @property
    def is_hybrid(self) -> bool:
        return self.model.capabilities.kind == _runtime.RecipeKind.hybrid

    @property
    def subsamples(self) -> int:
        """With more classes than the network has, one label of each subsample pools the rest."""
        classes, most = self.task.strata.max() + 1, self.model.capabilities.classes
        return 1 if classes <= max(most, 1) else int(-(-classes // (most - 1)))

    def work_a_row(self, rows: int) -> int:
        """Roughly, the multiply-adds of an answer, if the regressions learn from so many rows."""
        levels = self.schema.level_counts[self.feature_ids]
        features = min(int(np.where(levels > 2, levels, 1).sum()), NETWORK_FEATURES)
        return self.subsamples * (NETWORK_WORK + WORK_A_CELL * rows * features)

    def fit(
        self, rows: Rows, most_rows: int | None = None, out_of_fold: Floats | None = None
    ) -> _runtime.Context | None:
        """None if no feature varies. A subsample costs the cube of its rows.

        `out_of_fold` has the trees' predictions of a regression's targets.
        """
        options = self.options
        if self.feature_ids is not None and not len(self.feature_ids):
            return None
        if most_rows:
            crowding = max(self.subsamples / FULL_SUBSAMPLES, 1)
            options = options.with_rows(round(most_rows / crowding ** (1 / 3)))
        if is_tabpfn(self.model):
            settings = (self.settings or read_settings(self.model)) | self.model.sizes
            if not (draws := [*draw_members(options, self.schema, rows, self.declared, settings)]):
                return None
            options = options.with_draws(draws)
        return _runtime.Context.fit(
            self.model,
            self.schema.native,
            rows.features,
            options,
            self.threads,
            **rows.task.for_context(),
            hints=out_of_fold,
            weights=rows.weights if self.is_hybrid else None,
            groups=rows.groups if self.is_hybrid else None,
            slots=self.feature_ids,
        )

    def scores(
        self,
        context: _runtime.Context | None,
        features: Floats,
        forest: _runtime.Part | None = None,
        engine: object = "float32",
    ) -> Floats:
        """The network's own. A regression's also reads the predictions of its `forest`."""
        task = self.task.native
        mix = _runtime.Mix(1, 0, [0.0] * task.width)
        alone = _runtime.Fit(self.schema.native, task, context, forest, mix, np.empty(0), "")
        return _runtime.Predictor(alone, engine, self.threads).scores(features).astype(float)
