"""The `tabpfn` 0.1 package's classifier."""

import os
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from pfnrt.compat.arguments import refuse
from pfnrt.estimators import classifier
from pfnrt.models import published
from pfnrt.models.finding import cache_folder, forget_models


class VariedClassifier(classifier.TabPFNClassifier):
    """One whose ensemble can do without some kinds of member."""

    def vary(
        self, class_shifts: bool = True, feature_shifts: bool = True, alternates: bool = True
    ) -> Self:
        self._variations = (class_shifts, feature_shifts, alternates)
        return self


@dataclass(eq=False, repr=False)
class TabPFNClassifier(ClassifierMixin, BaseEstimator):
    """Takes the arguments of `tabpfn` 0.1's classifier, and `model` as in pfnrt's own.

    `batch_size_inference`, `subsample_features` and `overwrite_warning` are ignored, because the
    runtime chooses its own batches and takes large tables without a flag.
    """

    device: str = "cpu"
    base_path: str | os.PathLike[str] | None = None
    model_string: str = ""
    N_ensemble_configurations: int = 3
    no_preprocess_mode: bool = False
    multiclass_decoder: str = "permutation"
    feature_shift_decoder: bool = True
    only_inference: bool = True
    seed: int | None = 0
    no_grad: bool = True
    batch_size_inference: int = 32
    subsample_features: bool = False
    _: KW_ONLY
    model: str | os.PathLike[str] = "tabpfn-v1"

    def _model(self) -> str | os.PathLike[str]:
        if self.base_path is None:
            refuse(bool(self.model_string), "model_string without base_path", "no file is named")
            return self.model
        name = published.FILE_NAME.replace("checkpoint", f"checkpoint{self.model_string}")
        checkpoint = Path(self.base_path) / "models_diff" / name
        return published.ensure_converted(cache_folder(), checkpoint)

    def fit(self, X: Any, y: Any, overwrite_warning: bool = False) -> Self:
        refuse(not self.no_grad, "no_grad=False", "the runtime computes no gradients")
        refuse(not self.only_inference, "only_inference=False", "the runtime does not train")
        inner = VariedClassifier(
            self._model(), self.N_ensemble_configurations, str(self.device), random_state=self.seed
        )
        self._inner = inner.vary(
            class_shifts=self.multiclass_decoder == "permutation",
            feature_shifts=bool(self.feature_shift_decoder),
            alternates=not self.no_preprocess_mode,
        ).fit(X, y)
        self.classes_, self.n_features_in_ = inner.classes_, inner.n_features_in_
        return self

    def predict_proba(
        self, X: Any, normalize_with_test: bool = False, return_logits: bool = False
    ) -> NDArray[np.float32]:
        check_is_fitted(self)
        refuse(
            normalize_with_test,
            "normalize_with_test=True",
            "the training rows are encoded once, at fit, so test rows cannot change them",
        )
        if return_logits:
            predictor = self._inner.predictor_
            return predictor.scores_for(predictor.features(X))
        return self._inner.predict_proba(X)

    def predict(
        self, X: Any, return_winning_probability: bool = False, normalize_with_test: bool = False
    ) -> Any:
        probabilities = self.predict_proba(X, normalize_with_test)
        labels = self.classes_[probabilities.argmax(axis=1)]
        return (labels, probabilities.max(axis=1)) if return_winning_probability else labels

    def remove_models_from_memory(self) -> None:
        forget_models()

    def __sklearn_tags__(self) -> Tags:
        return classifier.TabPFNClassifier().__sklearn_tags__()
