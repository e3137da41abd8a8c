"""Prediction on a Dask cluster."""

import hashlib
import logging
import os
import pickle
import threading
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from pfnrt.extras import require_extra

log = logging.getLogger("pfnrt")

MODELS_KEPT = 4  # by each worker
_opened: dict[str, Any] = {}
_opening = threading.Lock()


@dataclass(frozen=True)
class Shipment:
    """A fitted classifier as bytes, so that moving it costs no encoding of its context."""

    digest: str
    pickled: bytes = field(repr=False)

    @classmethod
    def of(cls, classifier: Any) -> Self:
        pickled = pickle.dumps(classifier)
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


def _results(partition: Any, classes: Any, probabilities: Any, keep: list[Hashable]) -> Any:
    import pandas as pd

    columns = {name: partition[name].array for name in keep}
    columns["prediction"] = classes[probabilities.argmax(axis=1)]
    columns |= zip(map(str, classes.tolist()), probabilities.T, strict=True)
    return pd.DataFrame(columns, partition.index)


def _score(partition: Any, model: Shipment, features: list[Hashable], keep: list[Hashable]) -> Any:
    classifier = model.open()
    probabilities = classifier.predict_proba(partition[features])
    return _results(partition, classifier.classes_, probabilities, keep)


def predict_dask(classifier: Any, data: Any, keep: Sequence[Hashable] = ()) -> Any:
    """A lazy Dask DataFrame with the `keep` columns, `prediction`, and a column for each class.

    `data` is a Dask DataFrame or a folder of Parquet files. The result has its index and order.
    """
    require_extra("dask", "predict_dask")
    import dask.dataframe as dd

    check_is_fitted(classifier)
    table = dd.read_parquet(data) if isinstance(data, str | os.PathLike) else data
    if not isinstance(table, dd.DataFrame):
        raise ValueError(f"data must be a Dask DataFrame or a path, not {type(data).__name__}")
    kept: list[Hashable] = [keep] if isinstance(keep, str) else list(keep or ())
    others = [name for name in table.columns if name not in kept]
    features = list(getattr(classifier, "feature_names_in_", others))
    if missing := [name for name in (*features, *kept) if name not in table.columns]:
        raise ValueError(f"The table has no column {missing[0]!r}")
    if len(features) != classifier.n_features_in_:
        raise ValueError(
            f"The classifier takes {classifier.n_features_in_} columns, but the table has "
            f"{len(features)} besides those in keep"
        )
    classes = classifier.classes_
    names = [*kept, "prediction", *map(str, classes.tolist())]
    if len(set(names)) < len(names):
        raise ValueError(f"The result's columns would not all differ in name: {names}")
    table = table[list(dict.fromkeys([*features, *kept]))]
    meta = _results(table._meta, classes, np.empty((0, len(classes)), np.float32), kept)
    return table.map_partitions(_score, Shipment.of(classifier).task(), features, kept, meta=meta)
