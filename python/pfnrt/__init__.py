"""A compiled runtime for TabPFN and other prior-data fitted networks."""

from importlib import import_module
from typing import Any

from pfnrt._runtime import version as __version__
from pfnrt.predictor.predictor import Predictor
from pfnrt.renamed import forward_old_names
from pfnrt.support.c_library import get_include, get_library
from pfnrt.support.threadpools import follow_threadpoolctl

# These import far more than a prediction needs, so they load on first use.
_LATER = {
    "TabPFNClassifier": "estimators.classifier",
    "TabPFNRegressor": "estimators.regressor",
    "load": "loading",
    "AutoClassifier": "automl.classifier",
    "recommend": "automl.recommender",
    "evaluate": "analysis.evaluation",
    "explain": "analysis.explanation",
    "predict_dask": "files.cluster",
    "compile": "compiler.compilation",
}
__all__ = ["Predictor", "__version__", "get_include", "get_library", *_LATER]


def __getattr__(name: str) -> Any:
    if name not in _LATER:
        raise AttributeError(f"module 'pfnrt' has no attribute {name!r}")
    return getattr(import_module(f"pfnrt.{_LATER[name]}"), name)


follow_threadpoolctl()
forward_old_names()
