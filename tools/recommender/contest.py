"""Accuracy on the tables that the recommender never saw: its ablations, and peers at 3 seconds."""

import hashlib
import warnings
from functools import partial
from pathlib import Path
from typing import Any

from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline

from pfnrt import AutoClassifier, _runtime
from pfnrt.automl import recommender
from pfnrt.automl.task import prepare
from pfnrt.estimators.encoder import TableEncoder
from pfnrt_train.evaluation.baselines import fit_on_one_hot, forest
from pfnrt_train.evaluation.comparison import method_of, model_method, summarise
from pfnrt_train.evaluation.datasets import Dataset, read_folder
from pfnrt_train.evaluation.protocol import compare
from tools.recommender.dataset import is_paper_test
from tools.recommender.search import BUDGET


def _auto(training: Dataset, threads: int) -> Any:
    auto = AutoClassifier(BUDGET, threads)
    return auto.fit(training.features, training.labels, training.entry["description"])


def _flaml(training: Dataset, threads: int) -> Any:
    from flaml import AutoML

    automl = AutoML(time_budget=BUDGET, metric="accuracy", n_jobs=threads, verbose=0, seed=0)
    automl.fit(training.features.copy(), training.labels, task="classification")
    return automl


def _linear(training: Dataset, threads: int) -> Any:
    folds = KFold(3, shuffle=True, random_state=0)  # rare classes rule out stratifying
    grid = {"C": [0.01, 0.1, 1, 10, 100]}
    return fit_on_one_hot(GridSearchCV(LogisticRegression(max_iter=300), grid, cv=folds), training)


def _zero_shot(inputs: str, training: Dataset, threads: int) -> Any:
    """The first recommendation other than the PFN, with no search."""
    X, y = training.features, training.labels
    task = None if inputs == "description" else prepare(X, y, None, BUDGET, 0)
    description = None if inputs == "data" else training.entry["description"]
    ranked = recommender.rank(task, description, None)
    candidate = ranked.whole(ranked.searchable()[0])
    return make_pipeline(TableEncoder(), candidate.build(seed=0)).fit(X, y)


def contest(folder: Path, splits: int = 2) -> None:
    """Score the bundled recommender and its peers on FOLDER's `automl_paper_test` tables."""
    datasets = [dataset for dataset in read_folder(folder) if is_paper_test(dataset)]
    recommender.load_models("warm", None)
    models = [model_method("tandem"), model_method("compact")]
    version = hashlib.sha256(recommender.RECOMMENDER.read_bytes()).hexdigest()[:16]
    auto_key = "-".join(["auto", version, *(model.cache_key for model in models)])
    methods = [
        method_of("AutoClassifier", auto_key, _auto),
        *models,
        method_of("FLAML", "flaml", _flaml),
        method_of("tuned logistic regression", "tuned-logistic", _linear),
        method_of("random forest, 500 trees", "forest-500", partial(forest, trees=500)),
    ]
    for inputs in ("description", "data", "both"):
        name = f"no search: pipeline from {inputs}"
        methods.append(method_of(name, f"{name} {version}", partial(_zero_shot, inputs)))
    with warnings.catch_warnings(action="ignore"):
        print(summarise(compare(methods, datasets, splits, _runtime.usable_threads(0))))
