"""A compiled runtime for TabPFN and other prior-data fitted networks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pfnrt._runtime import version as __version__
from pfnrt.c_library import get_include, get_library
from pfnrt.predictor import Predictor
from pfnrt.renamed import forward_old_names
from pfnrt.threadpools import follow_threadpoolctl

if TYPE_CHECKING:
    from pfnrt.analysis.evaluation import evaluate
    from pfnrt.analysis.explanation import explain
    from pfnrt.automl.classifier import AutoClassifier
    from pfnrt.automl.recommender import recommend
    from pfnrt.cluster import predict_dask
    from pfnrt.compiler.compilation import compile
    from pfnrt.estimators.classifier import TabPFNClassifier
    from pfnrt.estimators.regressor import TabPFNRegressor
    from pfnrt.loading import load

__all__ = [
    "AutoClassifier",
    "Predictor",
    "TabPFNClassifier",
    "TabPFNRegressor",
    "__version__",
    "compile",
    "evaluate",
    "explain",
    "get_include",
    "get_library",
    "load",
    "predict_dask",
    "recommend",
]

# These import far more than a prediction needs, so they load on first use.
_LATER = {
    "TabPFNClassifier": "estimators.classifier",
    "TabPFNRegressor": "estimators.regressor",
    "load": "loading",
    "AutoClassifier": "automl.classifier",
    "recommend": "automl.recommender",
    "evaluate": "analysis.evaluation",
    "explain": "analysis.explanation",
    "predict_dask": "cluster",
    "compile": "compiler.compilation",
}


def __getattr__(name: str) -> Any:
    if name not in _LATER:
        raise AttributeError(f"module 'pfnrt' has no attribute {name!r}")
    return getattr(import_module(f"pfnrt.{_LATER[name]}"), name)


follow_threadpoolctl()
forward_old_names()
