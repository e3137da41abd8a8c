"""The two estimators of `tabpfn` 9, for TabPFN-3.5. docs/moving.md says where they differ."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin

from pfnrt import _runtime
from pfnrt.compat import tabicl_fitting
from pfnrt.compat.arguments import one_of, refuse
from pfnrt.compat.wrapper import DECILES, PathLike, Wrapper
from pfnrt.estimators.training import training_frame
from pfnrt.models.finding import TABPFN_FILES, open_model, tabpfn_file
from pfnrt.models.tabpfn_settings import is_tabpfn, read_settings
from pfnrt.tables.frames import Frame
from pfnrt.tables.schema import Column, Kind, Schema

VERSIONS = {"v3.5": TABPFN_FILES["tabpfn-3.5"], "v3.5-fast": TABPFN_FILES["tabpfn-3.5-fast"]}
PRECISIONS = ("auto", "autocast", "torch.float32", "torch.float16", "torch.bfloat16")
NO_LIMITS = {"MAX_NUMBER_OF_SAMPLES": 2**62, "MAX_NUMBER_OF_FEATURES": 2**62}
CHUNK_ROWS = 1024  # whose members' scores, or buckets, are held at once


def _schema_by_cells(frame: Frame) -> Schema:
    """A column holds text if any of its cells does, and otherwise numbers. None is left out."""
    columns = []
    for j, name in enumerate(map(str, frame.names or range(frame.shape[1]))):
        kinds = set(map(type, frame.column(j).factorise()[0]))
        if str in kinds:
            columns.append(tabicl_fitting.category_column(name, frame.column(j)))
        else:
            columns.append(Column(name, Kind.DATE if tuple in kinds else Kind.NUMBER))
    return Schema(columns)


def _seed(random_state: Any) -> int:
    if isinstance(random_state, np.random.RandomState):
        return random_state.randint(2**31 - 1)
    generator = np.random.default_rng(random_state)  # which refuses what is no seed
    is_seed = isinstance(random_state, int | np.integer)
    return int(random_state if is_seed else generator.integers(2**31 - 1))


@dataclass(eq=False, repr=False, kw_only=True)
class _TabPFNEstimator(Wrapper):
    n_estimators: int | str = "auto"
    auto_scale_n_estimators: bool = True
    categorical_features_indices: Any = None
    softmax_temperature: float | str = "auto"
    average_before_softmax: bool = False
    model_path: Any = "auto"
    device: Any = "auto"
    ignore_pretraining_limits: bool = False
    inference_precision: Any = "auto"
    fit_mode: str = "fit_preprocessors"
    memory_saving_mode: Any = "auto"
    enable_torch_compile: bool = False
    keep_cache_on_device: bool = True
    kv_cache_precision: str | None = None
    random_state: Any = 0
    n_jobs: int | None = None
    n_preprocessing_jobs: int = 1
    inference_config: dict[str, Any] | None = None
    differentiable_input: bool = False
    eval_metric: Any = None
    tuning_config: Any = None
    show_progress_bar: bool = False
    engine: str = "auto"
    precision: str = "auto"

    @classmethod
    def create_default_for_version(cls, version: Any, **overrides: Any) -> Self:
        name = getattr(version, "value", version)
        refuse(name not in VERSIONS, f"TabPFN {name}", f"this module runs {' and '.join(VERSIONS)}")
        return cls(model_path=VERSIONS[name]).set_params(**overrides)

    def _checkpoint(self) -> Path:
        refuse(isinstance(self.model_path, list), "A list as model_path", "a fit has one network")
        return tabpfn_file(VERSIONS["v3.5"] if self.model_path == "auto" else str(self.model_path))

    def _check_arguments(self) -> None:
        refuse(isinstance(self.device, list | tuple), "A list as device", "a fit runs on one")
        refuse(self.differentiable_input, "differentiable_input", "there are no gradients")
        refuse(self.tuning_config is not None, "tuning_config", "nothing is tuned on held-out rows")
        refuse(not self.auto_scale_n_estimators, "auto_scale_n_estimators", "give n_estimators")
        refuse(
            self.kv_cache_precision not in (None, "auto"),
            f"kv_cache_precision={self.kv_cache_precision!r}",
            "the cache is as precise as the weights, so set precision='int8' for both",
        )
        one_of("fit_mode", self.fit_mode, ("fit_preprocessors", "low_memory", "fit_with_cache"))
        one_of("inference_precision", str(self.inference_precision), PRECISIONS)

    def get_inference_config(self) -> dict[str, Any]:
        """Returns the checkpoint's settings as a dict, with this estimator's overrides."""
        given = self.inference_config or {}
        refuse(not isinstance(given, dict), "This inference_config", "give a dict of the changes")
        own = {"N_ESTIMATORS": self.n_estimators, "SOFTMAX_TEMPERATURE": self.softmax_temperature}
        given = given | {name: value for name, value in own.items() if value != "auto"}
        overrides = json.dumps(
            given | (NO_LIMITS if self.ignore_pretraining_limits else {}),
            default=lambda value: value.item() if isinstance(value, np.generic) else vars(value),
        )
        model = open_model(self._checkpoint(), isinstance(self, RegressorMixin))
        refuse(not is_tabpfn(model), f"model_path={self.model_path}", "it is not of TabPFN-3.5")
        return read_settings(model, overrides)

    def _fit(self, kind: Any, X: Any, y: Any, **parameters: Any) -> Self:
        self._check_arguments()
        config = self.get_inference_config()
        torch_type = str(self.inference_precision).partition("torch.")[2] or "auto"
        precision = torch_type if self.precision == "auto" else self.precision
        placed = {"device": str(self.device), "engine": self.engine, "precision": precision}
        fitted = kind(str(self._checkpoint()), on_unseen="ignore", **placed, **parameters)
        frame, positions = training_frame(X), self.categorical_features_indices
        if positions is not None and len(positions):  # a mask, since names may be integers too
            refuse(max(positions) >= frame.shape[1], f"Column {max(positions)}", "X has too few")
            fitted.categorical_features = np.isin(np.arange(frame.shape[1]), positions)
        options = _runtime.Options(seed=_seed(self.random_state))
        settings = config | {"average_before_softmax": bool(self.average_before_softmax)}
        fitted.fit_as(X, y, options=options, schema=_schema_by_cells(frame), settings=settings)
        self.inference_config_ = config
        return self._hold(fitted)

    def _in_chunks(self, X: Any) -> list[NDArray[np.float64]]:
        features = self._fitted.predictor_.features(self.estimator_._checked(X))
        return np.split(features, range(CHUNK_ROWS, len(features), CHUNK_ROWS))

    def get_embeddings(self, X: Any, data_source: str = "test") -> None:
        refuse(True, "get_embeddings", "estimator_.embed(X) gives the first member's vectors")

    save_fit_state = Wrapper._pickle

    @classmethod
    def load_from_fit_state(cls, path: PathLike, *, device: Any = None) -> Self:
        return cls.load(path, device)


@dataclass(eq=False, repr=False, kw_only=True)
class TabPFNClassifier(ClassifierMixin, _TabPFNEstimator):
    """Takes the arguments of `tabpfn.TabPFNClassifier`, and pfnrt's `engine` and `precision`."""

    balance_probabilities: bool = False

    def fit(self, X: Any, y: Any) -> Self:
        class_weight = "balanced" if self.balance_probabilities else None
        return self._fit(tabicl_fitting.Classifier, X, y, class_weight=class_weight)

    def predict(self, X: Any) -> NDArray[Any]:
        return self._fitted.predict(X)

    def predict_proba(self, X: Any) -> NDArray[np.float32]:
        return self._fitted.predict_proba(X)

    def predict_logits(self, X: Any) -> NDArray[np.float32]:
        """Returns the mean of the members' logits, after the temperature."""
        return self.predict_raw_logits(X).mean(0) / self.inference_config_["SOFTMAX_TEMPERATURE"]

    def predict_raw_logits(self, X: Any) -> NDArray[np.float32]:
        """Returns logits of shape (members, rows, classes), before the temperature."""
        scores = [self.predictor_.member_scores_for(chunk) for chunk in self._in_chunks(X)]
        return np.hstack(scores) * self.inference_config_["SOFTMAX_TEMPERATURE"]


@dataclass(eq=False, repr=False, kw_only=True)
class TabPFNRegressor(RegressorMixin, _TabPFNEstimator):
    """Takes the arguments of `tabpfn.TabPFNRegressor`, and pfnrt's `engine` and `precision`."""

    def fit(self, X: Any, y: Any) -> Self:
        return self._fit(tabicl_fitting.Regressor, X, y)

    def _summaries(self, features: NDArray[np.float64], levels: list[float]) -> NDArray[np.float64]:
        """Each row's mean, mode and quantiles, from one pass of the network."""
        task = self.predictor_.stored.task
        if not task.borders:  # the target is a constant
            return np.full((len(features), 2 + len(levels)), task.centre)
        scores, borders = self.predictor_.scores_for(features), np.array(task.borders)
        densest = (scores[:, 1:] / np.diff(borders)).argmax(axis=1)
        modes = (borders[densest] + borders[densest + 1]) / 2
        quantiles = np.array([task.quantiles(row, levels) for row in scores])
        quantiles[:, np.equal(levels, 0)], quantiles[:, np.equal(levels, 1)] = -np.inf, np.inf
        return np.c_[task.centre + task.scale * np.c_[scores[:, 0], modes], quantiles]

    def predict(self, X: Any, *, output_type: str = "mean", quantiles: Any = None) -> Any:
        """Returns an array, a list of arrays for "quantiles", or a dict of all four for "main"."""
        refuse(output_type == "full", "output_type='full'", "it holds torch objects; use 'main'")
        one_of("output_type", output_type, ("mean", "median", "mode", "quantiles", "main"))
        levels = [0.5, *(DECILES if quantiles is None else quantiles)]
        if not all(0 <= level <= 1 for level in levels):
            raise ValueError(f"quantiles must lie between 0 and 1, unlike {quantiles}")
        if output_type == "mean":
            return self._fitted.predict(X)
        rows = np.vstack([self._summaries(chunk, levels) for chunk in self._in_chunks(X)])
        mean, mode, median, *asked = rows.T
        main = {"mean": mean, "median": median, "mode": mode, "quantiles": asked}
        return main if output_type == "main" else main[output_type]
