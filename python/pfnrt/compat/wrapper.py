"""What the estimators of `tabicl` and `tabpfn` 9 share: each holds one of pfnrt's own."""

import os
import pickle
from pathlib import Path
from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from pfnrt.predictor import Predictor

PathLike = str | os.PathLike[str]
DECILES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


class Wrapper(BaseEstimator):
    estimator_: Any  # once fitted, pfnrt's own estimator, to save, serve or compile

    def _hold(self, fitted: Any) -> Self:
        self.estimator_ = fitted
        for name in ("n_features_in_", "feature_names_in_", "classes_"):
            self.__dict__.pop(name, None)
            if hasattr(fitted, name):
                setattr(self, name, getattr(fitted, name))
        if hasattr(fitted, "classes_"):
            self.n_classes_ = len(fitted.classes_)
        return self

    @property
    def _fitted(self) -> Any:
        check_is_fitted(self)
        return self.estimator_

    @property
    def predictor_(self) -> Predictor:
        """With this, `compile` knows the fit's training rows and its licence."""
        return self.estimator_.predictor_

    def _pickle(self, path: PathLike) -> None:
        check_is_fitted(self)
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(pickle.dumps(self))

    @classmethod
    def load(cls, path: PathLike, device: Any = None) -> Self:
        """A pickle can run code: open only those that you trust."""
        loaded: Self = pickle.loads(Path(path).read_bytes())
        if device is not None:
            loaded.to(device)
        return loaded

    def to(self, device: Any) -> None:
        if hasattr(self, "estimator_"):
            self.estimator_.set_params(device=str(device)).adopt(self.predictor_.stored)
        self.device = device

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
