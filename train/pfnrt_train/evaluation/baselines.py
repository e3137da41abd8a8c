"""The peers, each with its library's defaults and the usual preparation of columns."""

from collections.abc import Callable
from typing import Any

import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from pfnrt_train.evaluation.datasets import Dataset


def category_codes(features: pd.DataFrame) -> pd.DataFrame:
    categories = features.select_dtypes("category")
    return features.assign(**{name: column.cat.codes for name, column in categories.items()})


def _with_one_hot(estimator: Any) -> Any:
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer(
        (one_hot, make_column_selector(dtype_include="category")),
        remainder=make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler()),
    )
    return make_pipeline(columns, estimator)


def logistic(dataset: Dataset, threads: int) -> Any:
    return _with_one_hot(LogisticRegression(max_iter=1000))


def forest(dataset: Dataset, threads: int) -> Any:
    return _with_one_hot(RandomForestClassifier(n_jobs=threads, random_state=0))


def catboost(dataset: Dataset, threads: int) -> Any:
    from catboost import CatBoostClassifier

    booster = CatBoostClassifier(
        cat_features=dataset.categorical, thread_count=threads, verbose=0, allow_writing_files=False
    )
    return make_pipeline(FunctionTransformer(category_codes), booster)


def lightgbm(dataset: Dataset, threads: int) -> Any:
    return _with_one_hot(LGBMClassifier(n_jobs=threads, verbose=-1))


def xgboost(dataset: Dataset, threads: int) -> Any:
    """No extra installs it: its two distributions overwrite each other."""
    from xgboost import XGBClassifier

    return _with_one_hot(XGBClassifier(n_jobs=threads))


BASELINES: dict[str, Callable[[Dataset, int], Any]] = {
    method.__name__: method for method in (logistic, forest, catboost, lightgbm, xgboost)
}
