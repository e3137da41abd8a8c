"""The default models against default CatBoost, over the long tables of two folders.

Each time is a geometric mean over the tables, so their ratio is that of the tables' own ratios.
"""

import os
from functools import cache, partial
from statistics import geometric_mean, median
from timeit import repeat

import pytest
from catboost import CatBoostClassifier, CatBoostRegressor

from bench import publish
from bench.workloads import MODELS
from pfnrt import TabPFNClassifier, TabPFNRegressor
from pfnrt_train.evaluation.baselines import category_codes
from pfnrt_train.evaluation.datasets import gather

FOLDERS = {"classifiers": "PFNRT_TABLES", "regressors": "PFNRT_REGRESSION_TABLES"}
LIBRARIES = {
    "classifiers": (CatBoostClassifier, TabPFNClassifier),
    "regressors": (CatBoostRegressor, TabPFNRegressor),
}
MOST_CLASSES = 10  # CatBoost fits more for many minutes
BATCH, TURNS = 4000, 5
TRAINING_ROWS = {"half of their rows": None, "1,000 rows": 1000}
CALLS = {f"a batch of {BATCH:,}": (BATCH, 3), "one pandas row": (1, 30)}  # rows, and calls a turn


@cache
def tables(task):
    if FOLDERS[task] not in os.environ:
        pytest.skip(f"no {FOLDERS[task]} folder")
    found = gather([os.environ[FOLDERS[task]]], "long")
    return [table for table in found if task == "regressors" or table.classes <= MOST_CLASSES]


def fitted_catboost(booster, table, frame, targets):
    """Kept on disk, since only its answers are timed."""
    path = MODELS / f"catboost-{table.digest}-{len(frame)}.cbm"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        model = booster(cat_features=table.categorical, verbose=0, allow_writing_files=False)
        model.fit(frame, targets).save_model(str(path))
    return booster().load_model(str(path))


@cache
def contenders(task, place, most_rows):
    """Each library's model, and its test rows. CatBoost is quickest on categories of integers."""
    table, (booster, estimator) = tables(task)[place], LIBRARIES[task]
    train, test = table.split(0)
    train = train[:most_rows]
    coded = category_codes(table.features).astype(dict.fromkeys(table.categorical, "category"))
    targets = (table.targets if task == "regressors" else table.labels)[train]
    ours = estimator(on_unseen="ignore").fit(table.features.iloc[train], targets)
    return {
        "CatBoost": (fitted_catboost(booster, table, coded.iloc[train], targets), coded.iloc[test]),
        "pfnrt": (ours, table.features.iloc[test]),
    }


def seconds_of_a_call(models, rows, calls):
    """The libraries take turns, so that a busy moment slows both."""
    seconds = {name: [] for name in models}
    for _ in range(TURNS):
        for name, (model, frame) in models.items():
            call = partial(getattr(model, "predict_proba", model.predict), frame[:rows])
            seconds[name] += repeat(call, number=1, repeat=calls)
    return {name: median(times) for name, times in seconds.items()}


@cache
def seconds_by_table(task, most_rows, rows, calls):
    return {
        table.name: seconds_of_a_call(contenders(task, place, most_rows), rows, calls)
        for place, table in enumerate(tables(task))
    }


@pytest.mark.parametrize("name", ["CatBoost", "pfnrt"])
@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("training", TRAINING_ROWS)
@pytest.mark.parametrize("task", FOLDERS)
def test_geometric_mean(measure, task, training, call, name):
    timed = seconds_by_table(task, TRAINING_ROWS[training], *CALLS[call])
    speeds = {table: seconds["CatBoost"] / seconds["pfnrt"] for table, seconds in timed.items()}
    worst = min(speeds, key=speeds.get)
    note = f"worst {publish.times(speeds[worst])}, on {worst}"
    measure(
        f"{len(timed)} {task}, fitted on {training}: {call}",
        name,
        lambda: [geometric_mean(seconds[name] for seconds in timed.values())],
        1,
        warm=False,
        note=lambda _: note if name == "pfnrt" else "",
        times_itself=True,
    )
