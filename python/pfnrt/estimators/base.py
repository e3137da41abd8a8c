"""The parameters, fitting steps and storage that the classifier and the regressor share."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from pfnrt import _runtime, engines
from pfnrt.estimators.layout import Layout, naming_of
from pfnrt.models.finding import open_model
from pfnrt.models.licences import licence_of
from pfnrt.predictor.notes import Notes, origin_of
from pfnrt.predictor.predictor import Predictor, start
from pfnrt.support.parameters import positive, thread_limit
from pfnrt.tables.frames import as_record, is_record
from pfnrt.tables.unseen import check_policy

if TYPE_CHECKING:
    from pfnrt.fitting import Examples, Request


def _name_of(y: Any) -> str | None:
    """That of a series, or of a frame's one column."""
    name = next(iter(y.columns)) if hasattr(y, "columns") else getattr(y, "name", None)
    return name if isinstance(name, str) and name else None  # Arrow's columns are the cells


@dataclass(eq=False, repr=False)
class TabPFNEstimator(BaseEstimator):
    """Once fitted, it is a `Predictor` behind scikit-learn's conventions."""

    model: str | os.PathLike[str] = "tandem"
    n_estimators: int | None = None
    device: str = "auto"
    engine: str = "auto"
    precision: str = "auto"
    n_threads: int | None = None
    categorical_features: Any = None
    random_state: int | np.random.RandomState | None = 0
    on_unseen: str = "warn"

    # Whether members may shift the classes, shift the features, and take the second transform.
    _variations = (True, True, True)

    @property
    def predictor_(self) -> Predictor:
        if not self.__sklearn_is_fitted__():
            raise AttributeError(f"This {type(self).__name__} has no predictor_ until it is fitted")
        return self._predictor

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        metadata: Mapping[str, Any] | None = None,
        weights: str = "included",
    ) -> None:
        """Writes a .pfn file to `path`, for `Predictor` and `load`. It holds training data.

        `metadata` is anything that JSON can store, and comes back in `Predictor.info`. With
        `weights="linked"`, the file holds the model's name and hash instead of its weights.
        """
        check_is_fitted(self)
        self.predictor_.save(path, metadata=metadata, weights=weights)

    def embed(self, X: Any) -> NDArray[np.float32]:
        """Returns each row's last vector in the network, as an array of (rows, width).

        A training row's vector comes from a fit without that row, so it does not leak the target.
        """
        from pfnrt import fitting

        table, context = self._checked(X), self.predictor_.stored.context
        if context is None:
            raise ValueError(
                "This fit has no network, and so no vectors. The model 'compact' has one"
            )
        return fitting.embed(
            self.predictor_, table, self._options_for(context.model), self.get_params()
        )

    def adopt(self, fit: _runtime.Fit, may_fall_back: bool = False) -> Self:
        """Sets every fitted attribute, from `fit` alone. If it fails, none has changed.

        A stored fit `may_fall_back` to the CPU, on a machine that lacks its engine or device.
        """
        # scikit-learn's tools ask about synthetic rows, which are no sign of drift.
        return self._publish(start(fit, self.get_params() | {"on_drift": "ignore"}, may_fall_back))

    def _publish(self, predictor: Predictor) -> Self:
        self._predictor: Predictor = predictor
        self.engine_, self.device_ = predictor.placement.engine, predictor.placement.device
        self._layout = Layout(predictor.schema, predictor.notes.names)
        self._layout.publish(self)
        self.shares_ = predictor.notes.extra.get("shares", {"network": 1.0, "trees": 0.0})
        return self

    def _options_for(self, model: _runtime.Model) -> _runtime.Options:
        members = 0 if self.n_estimators is None else positive("n_estimators", self.n_estimators)
        is_published = model.capabilities.kind == _runtime.RecipeKind.published
        seed = self.random_state
        if not (is_published and isinstance(seed, int | np.integer)):
            seed = check_random_state(seed).randint(2**31)
        return _runtime.Options(members, int(seed), *self._variations)

    def _stored_parameters(self) -> dict[str, Any]:
        return dict(self.get_params())

    def _request(
        self, examples: "Examples", y: Any, decision: _runtime.Decision | None = None, **notes: Any
    ) -> "Request":
        """Checks the parameters. `notes` are further fields of the fit's Notes."""
        from pfnrt.fitting import Request

        task = examples.task
        model = open_model(self.model, task.native.is_regression)
        if model.capabilities.is_regression != task.native.is_regression:
            kind = "Regressor" if model.capabilities.is_regression else "Classifier"
            does = "predicts numbers" if model.capabilities.is_regression else "classifies"
            raise ValueError(
                f"The model '{self.model}' {does}: use it with TabPFN{kind}, or name no model to "
                "get this task's default"
            )
        engines.candidates(self.engine, self.device, self.precision)
        check_policy(self.on_unseen)
        origin = origin_of(str(self.model), int(np.count_nonzero(examples.weights)), _name_of(y))
        origin["licence"] = licence_of(model)
        names = naming_of(examples.frame)
        return Request(
            examples,
            model,
            self._options_for(model),
            thread_limit(self.n_threads),
            self.categorical_features,
            Notes(self._stored_parameters(), names=names, origin=origin, **notes),
            decision,
        )

    def _checked(self, X: Any) -> Any:
        """X as the predictor takes it. Unlike that, an estimator wants its columns in order."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        if type(X) is np.ndarray:
            if self._layout.naming != "text" and X.shape[1:] == (self.n_features_in_,):
                return X
        elif is_record(X[0] if isinstance(X, list) and X else X):
            return X
        elif self._layout.naming == "text" and (record := as_record(X, self._layout.names)):
            return record
        return self._layout.checked(self, X)

    def __sklearn_is_fitted__(self) -> bool:
        return "_predictor" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = {
            k: v for k, v in vars(self).items() if k not in ("_predictor", "_layout", "_decided_by")
        }
        return state | {"_fit": self.predictor_.stored} if self.__sklearn_is_fitted__() else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A parameter that is newer than the pickle has the class's default."""
        state = dict(state)
        fit = state.pop("_fit", None)
        if fit is not None:
            self.__dict__.update(state)
            self.adopt(fit, may_fall_back=True)
        self.__dict__.update({k: v for k, v in state.items() if k not in ("engine_", "device_")})
