from pfnrt._runtime import version as __version__
from pfnrt.analysis.evaluation import evaluate
from pfnrt.analysis.explanation import explain
from pfnrt.automl.classifier import AutoClassifier
from pfnrt.automl.recommender import recommend
from pfnrt.compiler.compilation import compile
from pfnrt.estimators.classifier import TabPFNClassifier
from pfnrt.estimators.regressor import TabPFNRegressor
from pfnrt.files.cluster import predict_dask
from pfnrt.loading import load
from pfnrt.predictor.predictor import Predictor
from pfnrt.support.c_library import get_include, get_library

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
