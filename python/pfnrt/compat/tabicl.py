"""The two estimators of `tabicl` 2.2. docs/moving.md says where they differ from it."""

import os
import secrets
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin

from pfnrt import _runtime
from pfnrt.compat import tabicl_fitting
from pfnrt.compat.arguments import one_of, refuse
from pfnrt.compat.wrapper import DECILES, PathLike, Wrapper
from pfnrt.estimators.labels import encode_labels
from pfnrt.models import published
from pfnrt.models.finding import cache_folder, open_model
from pfnrt.support.parameters import positive, quantile_levels

NORMS = ("none", "power")
ORDERS = ("latin", "shift", "random", "none")
OUTPUT_TYPES = ("mean", "median", "variance", "quantiles", "raw_quantiles")


class _TabICLEstimator(Wrapper):
    """What the two share. Each lists its own arguments, in the package's order."""

    def _model(self) -> Path:
        version, cache = self.checkpoint_version, cache_folder()
        if self.model_path is None:
            return published.ensure_tabicl(cache, version, self.allow_auto_download)
        path = Path(self.model_path)
        if not path.exists():
            if not self.allow_auto_download:
                raise ValueError(f"There is no checkpoint at {path}, and downloads are not allowed")
            published.copy_tabicl(version, path)
        return path

    def _order(self, name: str) -> list[int]:
        return [ORDERS.index(one_of(name, getattr(self, name), ORDERS))]

    def _size(self, name: str) -> list[float]:
        refuse(not float(size := getattr(self, name)) > 0, f"{name}={size}", "it must be positive")
        return [float(size)]

    def _settings(self) -> dict[str, list[Any]]:
        norms = self.norm_methods or NORMS
        norms = [norms] if isinstance(norms, str) else norms
        for norm in norms:
            refuse(norm not in NORMS, f"norm_methods with {norm!r}", f"the runtime has {NORMS}")
        return {
            "transforms": [NORMS.index(norm) for norm in norms],
            "column_orders": self._order("feat_shuffle_method"),
            "outlier_threshold": self._size("outlier_threshold"),
        }

    def _options(self) -> _runtime.Options:
        seed = secrets.randbits(32) if self.random_state is None else self.random_state
        is_seed = isinstance(seed, Integral) and abs(int(seed)) < 2**64
        refuse(not is_seed, f"random_state={seed!r}", "it must be None or an integer of 64 bits")
        members = positive("n_estimators", self.n_estimators)
        # Python's generator, which draws the package's members, takes no notice of the sign.
        return _runtime.Options(members, abs(int(seed)), settings=self._settings())

    def _threads(self) -> int | None:
        if self.n_jobs is None or self.n_jobs == -1:
            return None
        if self.n_jobs < 0:
            return max(1, (os.cpu_count() or 1) + 1 + self.n_jobs)
        return positive("n_jobs", self.n_jobs)

    def _precision(self) -> str:
        """Unless 16 bits are asked for or ruled out, a GPU has them and a CPU does not."""
        if self.precision != "auto" or self.use_amp == "auto":
            return self.precision
        return "float16" if self.use_amp else "float32"

    def _check_placement(self) -> None:
        one_of("kv_cache", self.kv_cache, (False, None, True, "kv", "repr"))
        refuse(
            self.offload_mode not in ("auto", "gpu", False),
            f"offload_mode={self.offload_mode!r}",
            "the runtime works in tiles, and has no large outputs to move off the device",
        )
        refuse(
            bool(self.inference_config),
            "inference_config",
            "it tunes the package's own batching; set device, precision and n_jobs instead",
        )

    def _fit(self, kind: type[tabicl_fitting.LikeTabICL], X: Any, y: Any, model: Path) -> Self:
        device = "auto" if self.device is None else str(self.device)
        run = (device, self.engine, self._precision(), self._threads())
        fitted = kind(str(model), self.n_estimators, *run, on_unseen="ignore")
        fitted.fit_as(X, y, options=self._options(), schema=tabicl_fitting.schema_by_types(X))
        self.n_samples_in_ = len(y)
        return self._hold(fitted)

    def _checked_model(self) -> Path:
        """Arguments are refused before anything is downloaded."""
        self._check_placement()
        self._options()
        return self._model()

    def save(
        self,
        path: PathLike,
        save_model_weights: bool = False,
        save_training_data: bool = True,
        save_kv_cache: bool = True,
    ) -> None:
        """Writes a pickle, which always holds the weights. `estimator_.save` writes a .pfn file."""
        refuse(not save_training_data, "save_training_data=False", "a fit holds its training rows")
        self._pickle(path)


@dataclass(eq=False, repr=False)
class TabICLClassifier(ClassifierMixin, _TabICLEstimator):
    """Takes the arguments of `tabicl.TabICLClassifier`, and pfnrt's `engine` and `precision`.

    Once fitted, `estimator_` is pfnrt's own classifier, to save, serve or compile.
    """

    n_estimators: int = 8
    norm_methods: str | list[str] | None = None
    feat_shuffle_method: str = "latin"
    class_shuffle_method: str = "shift"
    outlier_threshold: float = 4.0
    softmax_temperature: float = 0.9
    average_logits: bool = True
    support_many_classes: bool = True
    batch_size: int | None = 8
    kv_cache: bool | str = False
    model_path: PathLike | None = None
    allow_auto_download: bool = True
    checkpoint_version: str = published.TABICL_FILES["tabicl-v2"]
    device: Any = None
    use_amp: bool | str = "auto"
    use_fa3: bool | str = "auto"
    offload_mode: str | bool = "auto"
    disk_offload_dir: str | None = None
    random_state: int | None = 42
    n_jobs: int | None = None
    verbose: bool = False
    inference_config: Any = None
    _: KW_ONLY
    engine: str = "auto"
    precision: str = "auto"

    def _settings(self) -> dict[str, list[Any]]:
        return super()._settings() | {
            "class_orders": self._order("class_shuffle_method"),
            "temperature": self._size("softmax_temperature"),
            "averages_logits": [bool(self.average_logits)],
        }

    def fit(self, X: Any, y: Any) -> Self:
        model = self._checked_model()
        if not self.support_many_classes:
            classes, most = len(encode_labels(y)[0]), open_model(model).capabilities.classes
            if classes > most:
                raise ValueError(
                    f"y has {classes} classes and the network {most}: set support_many_classes=True"
                )
        return self._fit(tabicl_fitting.Classifier, X, y, model)

    def predict_proba(self, X: Any) -> NDArray[np.float32]:
        return self._fitted.predict_proba(X)

    def predict(self, X: Any) -> NDArray[Any]:
        return self._fitted.predict(X)


@dataclass(eq=False, repr=False)
class TabICLRegressor(RegressorMixin, _TabICLEstimator):
    """Takes the arguments of `tabicl.TabICLRegressor`, and pfnrt's `engine` and `precision`.

    Once fitted, `estimator_` is pfnrt's own regressor, to save, serve or compile.
    """

    n_estimators: int = 8
    norm_methods: str | list[str] | None = None
    feat_shuffle_method: str = "latin"
    outlier_threshold: float = 4.0
    batch_size: int | None = 8
    kv_cache: bool | str = False
    model_path: PathLike | None = None
    allow_auto_download: bool = True
    checkpoint_version: str = published.TABICL_FILES["tabicl-v2-regression"]
    device: Any = None
    use_amp: bool | str = "auto"
    use_fa3: bool | str = "auto"
    offload_mode: str | bool = "auto"
    disk_offload_dir: str | None = None
    random_state: int | None = 42
    n_jobs: int | None = None
    verbose: bool = False
    inference_config: Any = None
    _: KW_ONLY
    engine: str = "auto"
    precision: str = "auto"

    def fit(self, X: Any, y: Any) -> Self:
        return self._fit(tabicl_fitting.Regressor, X, y, self._checked_model())

    def predict(
        self, X: Any, output_type: str | Sequence[str] = "mean", alphas: Any = None
    ) -> NDArray[np.float64] | dict[str, NDArray[np.float64]]:
        """Returns an array for one output type, and a dict for several. The network runs once."""
        wanted = [output_type] if isinstance(output_type, str) else list(output_type)
        predictor = self._fitted.predictor_
        own_levels = predictor.stored.task.quantile_levels
        asked = quantile_levels(DECILES if alphas is None else alphas)
        levels = dict(zip(OUTPUT_TYPES, ([], [0.5], own_levels, asked, own_levels), strict=True))
        chosen = [levels[one_of("output_type", name, OUTPUT_TYPES)] for name in wanted]
        answers = predictor.answers(
            self.estimator_._checked(X), [q for part in chosen for q in part]
        )
        parts = np.split(answers[:, 1:], np.cumsum([len(part) for part in chosen])[:-1], axis=1)
        results = dict(zip(wanted, parts, strict=True))
        if "mean" in results:
            results["mean"] = answers[:, 0]
        if "median" in results:
            results["median"] = results["median"][:, 0]
        if "variance" in results:
            results["variance"] = results["variance"].var(axis=1, ddof=1)
        return results[wanted[0]] if len(wanted) == 1 else results
