from pfnrt.analysis.evaluation import evaluate as evaluate
from pfnrt.analysis.explanation import explain as explain
from pfnrt.automl.classifier import AutoClassifier as AutoClassifier
from pfnrt.automl.recommender import recommend as recommend
from pfnrt.compiler.compilation import compile as compile
from pfnrt.estimators.classifier import TabPFNClassifier as TabPFNClassifier
from pfnrt.estimators.regressor import TabPFNRegressor as TabPFNRegressor
from pfnrt.files.cluster import predict_dask as predict_dask
from pfnrt.loading import load as load
from pfnrt.predictor.predictor import Predictor as Predictor
from pfnrt.support.c_library import get_include as get_include
from pfnrt.support.c_library import get_library as get_library

__version__: str
