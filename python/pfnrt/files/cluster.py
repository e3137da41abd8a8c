"""Prediction on a Dask cluster."""

import hashlib
import logging
import os
import pickle
import threading
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pfnrt.predictor.predictor import Predictor
from pfnrt.support.extras import require_extra
from pfnrt.support.parameters import quantile_levels
from pfnrt.tables.frames import as_frame

log = logging.getLogger("pfnrt")

MODELS_KEPT = 4  # by each worker
_opened: dict[str, Any] = {}
_opening = threading.Lock()


@dataclass(frozen=True)
class Shipment:
    """A model as bytes, so that only the workers that use it open it."""

    digest: str
    pickled: bytes = field(repr=False)

    @classmethod
    def of(cls, model: Any) -> Self:
        pickled = pickle.dumps(model)
        return cls(hashlib.sha256(pickled).hexdigest(), pickled)

    def task(self) -> Any:
        """The scheduler keeps a task, so this outlives any worker; scattered data would not."""
        from dask import delayed

        return delayed(self, name=f"pfnrt-model-{self.digest}", traverse=False)

    def open(self) -> Any:
        """Restores it once in each process."""
        with _opening:
            if self.digest not in _opened:
                if len(_opened) == MODELS_KEPT:
                    del _opened[next(iter(_opened))]
                _opened[self.digest] = pickle.loads(self.pickled)
                log.info("Restored the model %s", self.digest[:12])
            return _opened[self.digest]


@dataclass(frozen=True)
class _Plan:
    """What each partition's task does."""

    features: list[Hashable]
    keep: list[Hashable]
    classes: NDArray[Any]  # empty for a regression
    levels: list[float]

    @property
    def answer_names(self) -> list[str]:
        return [*map(str, self.classes.tolist()), *(f"q{level:g}" for level in self.levels)]

    def results(self, partition: Any, answers: NDArray[Any], winners: Any = ()) -> Any:
        import pandas as pd

        columns = {name: partition[name].array for name in self.keep}
        if len(self.classes) == 0:
            columns["prediction"], answers = answers[:, 0], answers[:, 1:]
        else:
            # Labels that are objects would leave the type of an empty column open.
            is_text = all(isinstance(label, str) for label in self.classes.tolist())
            labels = pd.array(self.classes.tolist(), "string") if is_text else self.classes
            columns["prediction"] = labels[np.asarray(winners, np.intp)]
        columns |= zip(self.answer_names, answers.T, strict=True)
        return pd.DataFrame(columns, partition.index)


def _score(partition: Any, shipment: Shipment, plan: _Plan) -> Any:
    model, table = shipment.open(), partition[plan.features]
    if isinstance(model, Predictor):
        frame = replace(as_frame(table), locate=lambda row: f"the row at index {table.index[row]}")
        answers = model.answers(frame, plan.levels or None)
        winners = () if model.is_regression else model.decision.choose(answers)
        return plan.results(partition, answers, winners)
    if len(plan.classes) == 0:
        return plan.results(partition, model.predict(table)[:, None])
    places = {label: place for place, label in enumerate(plan.classes.tolist())}
    codes = [places[label] for label in model.predict(table).tolist()]  # it may have a threshold
    return plan.results(partition, model.predict_proba(table), codes)


def _servable(model: Any) -> Any:
    """Workers get a Predictor where there is one, so that they need not import scikit-learn."""
    if isinstance(model, str | os.PathLike):
        return Predictor(model)
    if not isinstance(model, Predictor):
        from sklearn.utils.validation import check_is_fitted

        check_is_fitted(model)
    return getattr(model, "predictor_", model)


def _feature_names(model: Any, others: list[Hashable]) -> list[Hashable]:
    """Without names to go by, they are the `others`: all but the kept columns."""
    if isinstance(model, Predictor) and model.notes.names == "text":
        return [model.columns[j] for j in model.schema.used]
    if hasattr(model, "feature_names_in_"):
        return list(model.feature_names_in_)
    width = len(model.columns) if isinstance(model, Predictor) else model.n_features_in_
    if len(others) != width:
        raise ValueError(
            f"The model takes {width} columns, but the table has {len(others)} besides `keep`"
        )
    return others


def predict_dask(
    classifier: Any, data: Any, keep: Sequence[Hashable] = (), quantiles: Sequence[float] = ()
) -> Any:
    """Returns a lazy Dask DataFrame: the `keep` columns, predictions, and classes or `quantiles`.

    `classifier` is a fitted estimator, a Predictor or a .pfn file. `data` is a Dask DataFrame or a
    folder of Parquet files. The result has its index and order.
    """
    require_extra("dask", "predict_dask")
    import dask.dataframe as dd

    model = _servable(classifier)
    table = dd.read_parquet(data) if isinstance(data, str | os.PathLike) else data
    if not isinstance(table, dd.DataFrame):
        raise ValueError(f"data must be a Dask DataFrame or a path, not {type(data).__name__}")
    kept: list[Hashable] = [keep] if isinstance(keep, str) else list(keep or ())
    features = _feature_names(model, [name for name in table.columns if name not in kept])
    if missing := [name for name in (*features, *kept) if name not in table.columns]:
        raise ValueError(f"The table has no column {missing[0]!r}")
    is_ours = isinstance(model, Predictor)
    classes = getattr(classifier, "classes_", model.labels if is_ours else np.empty(0))
    levels = quantile_levels(quantiles) if np.size(quantiles) else []
    if levels and not (is_ours and model.is_regression):
        raise ValueError("quantiles are for a regression of pfnrt's own")
    plan = _Plan(features, kept, classes, levels)
    names = [*kept, "prediction", *plan.answer_names]
    if len(set(names)) < len(names):
        raise ValueError(f"The result's columns would not all differ in name: {names}")
    table = table[list(dict.fromkeys([*features, *kept]))]
    width, kind = (len(classes), np.float32) if len(classes) else (1 + len(levels), np.float64)
    meta = plan.results(table._meta, np.empty((0, width), kind))
    return table.map_partitions(_score, Shipment.of(model).task(), plan, meta=meta)
