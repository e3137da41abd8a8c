"""The scikit-learn estimator."""

import json
import os
import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from pfnrt import _runtime, engines
from pfnrt.models import open_model
from pfnrt.parameters import positive, thread_limit
from pfnrt.tables import schema
from pfnrt.tables.frames import NUMERIC
from pfnrt.tables.labels import restore_classes
from pfnrt.tables.layout import Layout, training_data


def _to_json(value: Any) -> Any:
    if isinstance(value, np.random.RandomState):
        return None
    return value.tolist() if hasattr(value, "tolist") else str(value)


class TabPFNClassifier(ClassifierMixin, BaseEstimator):
    """Classifies a table in one forward pass of a prior-data fitted network.

    Parameters
    ----------
    model : "compact" (bundled), "tabpfn-v1" (the paper's, downloaded once) or a model folder.
    n_estimators : the number of ensemble members.
    device : "auto", "cpu", "cuda" or "cuda:N".
    engine : "auto", "native", "onnxruntime" or "triton".
    precision : "auto", "float32", "float16", "bfloat16" or "int8".
    n_threads : the most CPU threads to use. None allows all that the process may run on.
    categorical_features : names, positions or a mask of columns whose numbers are category codes.
        Text columns and those with a categorical type need no declaring.
    random_state : seeds the choice of members and, for large tables, of their rows and columns.

    Attributes
    ----------
    classes_ : the labels, in the order of `predict_proba`'s columns.
    engine_, device_ : what runs the network.
    n_features_in_, feature_names_in_ : as everywhere in scikit-learn.
    """

    _plain_width = -1  # of arrays that can go to the runtime as they are

    def __init__(
        self,
        model: str | os.PathLike[str] = "compact",
        n_estimators: int = 4,
        device: str = "auto",
        engine: str = "auto",
        precision: str = "auto",
        n_threads: int | None = None,
        categorical_features: Any = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.model = model
        self.n_estimators = n_estimators
        self.device = device
        self.engine = engine
        self.precision = precision
        self.n_threads = n_threads
        self.categorical_features = categorical_features
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Encodes the training rows, once. The weights do not change."""
        return self._fit_with(X, y)

    def predict_proba(self, X: Any) -> NDArray[np.float32]:
        """One row of probabilities for each row of X, in the order of `classes_`."""
        if (
            type(X) is np.ndarray
            and X.shape[1:] == (self._plain_width,)
            and X.dtype.kind in NUMERIC
        ):
            return self._predictor.probabilities(X)
        table = self._encode(X)
        return self._predictor.probabilities(table)

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable label for each row of X."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a self-contained .pfn file, for `pfnrt.load`. It holds the training data."""
        check_is_fitted(self)
        self._fit.save(path)

    def _fit_with(self, X: Any, y: Any, spelling: Any = None, **variations: bool) -> Self:
        """`spelling` is stored for the command line, and `variations` narrow the ensemble."""
        placements = engines.candidates(self.engine, self.device, self.precision)
        members = positive("n_estimators", self.n_estimators)
        seed = check_random_state(self.random_state).randint(2**31)
        frame, classes, codes = training_data(X, y)
        layout = Layout.infer(frame, self.categorical_features)
        notes = {
            "parameters": self.get_params(),
            "class_type": classes.dtype.str,
            "names": layout.names,
            "spelling": spelling,
        }
        fit = _runtime.Fit(
            open_model(self.model),
            layout.encode(frame),
            codes,
            [(column.name, column.kind, column.categories) for column in layout.columns],
            [str(label) for label in classes.tolist()],
            json.dumps(notes, default=_to_json),
            thread_limit(self.n_threads),
            members,
            seed,
            **variations,
        )
        self._start(fit, placements)
        return self

    def _start(self, fit: _runtime.Fit, placements: list[engines.Placement]) -> None:
        """Sets every fitted attribute, from `fit` alone. If it fails, none has changed."""
        self._predictor, placement = engines.start(fit, placements, thread_limit(self.n_threads))
        self.engine_, self.device_ = placement.engine, placement.device
        self._fit = fit
        self._notes = json.loads(fit.notes or "{}")  # a file written from C has none
        self.classes_ = restore_classes(fit.classes, self._notes.get("class_type", "int64"))
        columns = [schema.Column(name, schema.Kind(kind), c) for name, kind, c in fit.columns]
        self._layout = Layout(columns, fit.used_columns, self._notes.get("names"))
        self._layout.publish(self)
        plain = not self._layout.text_names and schema.are_numbers(columns, self._layout.used)
        self._plain_width = len(columns) if plain else -1

    def _restart(self, fit: _runtime.Fit) -> None:
        """A stored fit must open on a machine that lacks the engine or device it was made with."""
        try:
            self._start(fit, engines.candidates(self.engine, self.device, self.precision))
        except engines.UnavailableError as error:
            warnings.warn(f"Running on the CPU instead: {error}", stacklevel=3)
            self._start(fit, engines.candidates("native", "cpu", "auto"))

    def _encode(self, X: Any) -> NDArray[Any]:
        check_is_fitted(self)
        return self._layout.encode(self._layout.checked(self, X))

    def __sklearn_is_fitted__(self) -> bool:
        return "_fit" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        derived = ("_predictor", "_layout", "_notes", "_plain_width")
        return {name: value for name, value in vars(self).items() if name not in derived}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "_fit" in state:
            self._restart(state["_fit"])


def load(
    path: str | os.PathLike[str],
    *,
    device: str | None = None,
    engine: str | None = None,
    precision: str | None = None,
    n_threads: int | None = None,
) -> TabPFNClassifier:
    """Opens a .pfn file. Each keyword that is given replaces the setting it was saved with."""
    try:
        fit = _runtime.Fit.load(path)
        saved = json.loads(fit.notes or "{}").get("parameters", {})
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    asked = {"device": device, "engine": engine, "precision": precision, "n_threads": n_threads}
    classifier = TabPFNClassifier(**saved | {k: v for k, v in asked.items() if v is not None})
    if device is None and engine is None:
        classifier._restart(fit)
    else:  # what is asked for by name must run, so the saved settings give way
        classifier.set_params(
            device=device or "auto", engine=engine or "auto", precision=precision or "auto"
        )
        placements = engines.candidates(classifier.engine, classifier.device, classifier.precision)
        classifier._start(fit, placements)
    return classifier
