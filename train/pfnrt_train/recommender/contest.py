"""Accuracy on the tables that the recommender never saw: its ablations, and peers at 3 seconds."""

import hashlib
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline

from pfnrt import AutoClassifier, _runtime
from pfnrt.automl import recommender
from pfnrt.automl.task import prepare
from pfnrt.estimators.encoder import TableEncoder
from pfnrt_train.evaluation import baselines, comparison
from pfnrt_train.evaluation.comparison import method_of
from pfnrt_train.evaluation.datasets import Dataset, read_folder
from pfnrt_train.recommender.dataset import read_index
from pfnrt_train.recommender.search import BUDGET

INPUTS = ("description", "data", "both")


class Fitted:
    """A classifier that `fit` makes, from the table's features and labels."""

    def __init__(self, make: Callable[..., Any], dataset: Dataset, threads: int) -> None:
        self.make = partial(make, dataset.name, threads)

    def fit(self, X: pd.DataFrame, y: Any) -> None:
        self.predict_proba = self.make(X, y).predict_proba


def _auto(descriptions: pd.Series, name: str, threads: int, X: Any, y: Any) -> Any:
    return AutoClassifier(BUDGET, threads).fit(X, y, descriptions[name])


def _flaml(name: str, threads: int, X: Any, y: Any) -> Any:
    from flaml import AutoML

    automl = AutoML(time_budget=BUDGET, metric="accuracy", n_jobs=threads, verbose=0, seed=0)
    automl.fit(X.copy(), y, task="classification")
    return automl


def _linear(dataset: Dataset, threads: int) -> Any:
    folds = KFold(3, shuffle=True, random_state=0)  # rare classes rule out stratifying
    search = GridSearchCV(
        LogisticRegression(max_iter=300), {"C": [0.01, 0.1, 1, 10, 100]}, cv=folds
    )
    return make_pipeline(baselines.logistic(dataset, threads)[0], search)


def _forest(dataset: Dataset, threads: int) -> Any:
    return baselines.forest(dataset, threads).set_params(randomforestclassifier__n_estimators=500)


def _zero_shot(
    descriptions: pd.Series, inputs: str, whole: bool, name: str, threads: int, X: Any, y: Any
) -> Any:
    """The first recommendation other than the PFN, with no search."""
    task = None if inputs == "description" else prepare(X, y, None, BUDGET, 0)
    ranked = recommender.rank(task, None if inputs == "data" else descriptions[name], None)
    candidate = (ranked.whole if whole else ranked.usual)(ranked.searchable()[0])
    return make_pipeline(TableEncoder(), candidate.build(seed=0)).fit(X, y)


def contest(folder: Path, splits: int, cache: Path) -> str:
    index = read_index(folder)
    descriptions = index["description"]
    datasets = [d for d in read_folder(folder) if index["automl_paper_test"][d.name]]
    recommender.load_models("warm", None)
    models = comparison.model_methods(["tandem", "compact"], [None], ["auto"])
    version = hashlib.sha256(recommender.RECOMMENDER.read_bytes()).hexdigest()[:16]
    auto = partial(Fitted, partial(_auto, descriptions))
    methods = [
        method_of(
            "AutoClassifier", "-".join(["auto", version, *(m.cache_key for m in models)]), auto
        ),
        *models,
        method_of("FLAML", "flaml", partial(Fitted, _flaml)),
        method_of("tuned logistic regression", "tuned-logistic", _linear),
        method_of("random forest, 500 trees", "forest-500", _forest),
    ]
    for inputs, whole in (*((inputs, True) for inputs in INPUTS), ("both", False)):
        name = f"no search: {'pipeline' if whole else 'estimator'} from {inputs}"
        build = partial(Fitted, partial(_zero_shot, descriptions, inputs, whole))
        methods.append(method_of(name, f"{name} {version}", build))
    with warnings.catch_warnings(action="ignore"):
        results = comparison.compare(methods, datasets, splits, _runtime.usable_threads(0), cache)
    return comparison.summarise(results)
