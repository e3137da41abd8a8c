"""The peers, each with its library's defaults and the usual preparation of columns.

Each takes the training rows and the number of threads, and gives a fitted classifier.
"""

from typing import Any

import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from pfnrt_train.evaluation.datasets import Dataset

QUIET_CATBOOST = {"verbose": 0, "allow_writing_files": False}


def category_codes(features: pd.DataFrame) -> pd.DataFrame:
    categories = features.select_dtypes("category")
    return features.assign(**{name: column.cat.codes for name, column in categories.items()})


def fit_on_one_hot(estimator: Any, training: Dataset) -> Any:
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer(
        (one_hot, make_column_selector(dtype_include="category")),
        remainder=make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler()),
    )
    return make_pipeline(columns, estimator).fit(training.features, training.labels)


def logistic(training: Dataset, threads: int) -> Any:
    return fit_on_one_hot(LogisticRegression(max_iter=1000), training)


def forest(training: Dataset, threads: int, trees: int = 100) -> Any:
    return fit_on_one_hot(RandomForestClassifier(trees, n_jobs=threads, random_state=0), training)


def catboost(training: Dataset, threads: int) -> Any:
    booster = CatBoostClassifier(
        cat_features=training.categorical, thread_count=threads, **QUIET_CATBOOST
    )
    pipeline = make_pipeline(FunctionTransformer(category_codes), booster)
    return pipeline.fit(training.features, training.labels)


def lightgbm(training: Dataset, threads: int) -> Any:
    return fit_on_one_hot(LGBMClassifier(n_jobs=threads, verbose=-1), training)
