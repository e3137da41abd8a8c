"""A compiled fit."""

import os
import warnings
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from pfnrt import _runtime
from pfnrt.compiler.student.fidelity import Fidelity
from pfnrt.predictor.predictor import Predictor
from pfnrt.support.extras import require_extra


class CompiledModel(Predictor):
    """What `compile` returns: a `Predictor` that scikit-learn's scorers take as an estimator."""

    @property
    def fidelity(self) -> Fidelity:
        return Fidelity(**self.notes.extra["fidelity"])

    def to_onnx(self, path: str | os.PathLike[str]) -> dict[str, str]:
        """Writes an ONNX file to `path`, and returns what each of its inputs must hold.

        It warns of each input whose cells you must convert first. If the write fails, an earlier
        file stays whole.
        """
        require_extra("onnx", "Writing an ONNX file")
        from pfnrt.compiler.onnx.export import export

        model, cautions = export(self.stored)
        _runtime.replace_file(path, model.SerializeToString())
        for caution in cautions:
            warnings.warn(caution, stacklevel=2)
        return {value.name: value.doc_string for value in model.graph.input}

    @property
    def predictor_(self) -> Self:
        return self

    @property
    def classes_(self) -> NDArray[Any]:
        if self.is_regression:
            raise AttributeError("A regression has no classes_")
        return self.labels

    @property
    def n_features_in_(self) -> int:
        return len(self.columns)

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        if self.notes.names != "text":
            raise AttributeError("The teacher's columns had no names")
        return np.array(self.columns, object)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Returns the accuracy, or R² for a regression, weighted by `sample_weight`."""
        from sklearn.metrics import accuracy_score, r2_score

        metric = r2_score if self.is_regression else accuracy_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))

    def fit(self, X: Any = None, y: Any = None) -> NoReturn:
        """scikit-learn takes only an object with this method for an estimator."""
        raise TypeError(
            "A compiled model cannot be fitted: fit its teacher, and compile that again"
        )

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags

        shared = {"target_tags": TargetTags(True), "input_tags": InputTags(allow_nan=True)}
        if self.is_regression:
            return Tags("regressor", regressor_tags=RegressorTags(), **shared)
        return Tags("classifier", classifier_tags=ClassifierTags(), **shared)
