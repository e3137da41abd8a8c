"""The default classifier against default CatBoost, over the long tables of PFNRT_TABLES.

Each time is a geometric mean over the tables, so their ratio is that of the tables' own ratios.
"""

import os
from functools import cache, partial
from statistics import geometric_mean, median
from timeit import repeat

import pytest
from catboost import CatBoostClassifier

from bench import publish
from bench.workloads import MODELS
from pfnrt import TabPFNClassifier
from pfnrt_train.evaluation.baselines import category_codes
from pfnrt_train.evaluation.datasets import gather

pytestmark = pytest.mark.skipif("PFNRT_TABLES" not in os.environ, reason="no PFNRT_TABLES folder")

MOST_CLASSES = 10  # CatBoost fits more for many minutes
BATCH, TURNS = 4000, 5
TRAINING_ROWS = {"half of their rows": None, "1,000 rows": 1000}
CALLS = {f"a batch of {BATCH:,}": (BATCH, 3), "one pandas row": (1, 30)}  # rows, and calls a turn


@cache
def tables():
    found = gather([os.environ["PFNRT_TABLES"]], "long")
    return [table for table in found if table.classes <= MOST_CLASSES]


def fitted_catboost(table, frame, train):
    """Kept on disk, since only its answers are timed."""
    path = MODELS / f"catboost-{table.digest}-{len(train)}.cbm"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        model = CatBoostClassifier(
            cat_features=table.categorical, verbose=0, allow_writing_files=False
        )
        model.fit(frame.iloc[train], table.labels[train]).save_model(str(path))
    return CatBoostClassifier().load_model(str(path))


@cache
def contenders(place, most_rows):
    """Each library's model, and its test rows. CatBoost is quickest on categories of integers."""
    table = tables()[place]
    train, test = table.split(0)
    train = train[:most_rows]
    coded = category_codes(table.features).astype(dict.fromkeys(table.categorical, "category"))
    ours = TabPFNClassifier(on_unseen="ignore").fit(table.features.iloc[train], table.labels[train])
    return {
        "CatBoost": (fitted_catboost(table, coded, train), coded.iloc[test]),
        "pfnrt": (ours, table.features.iloc[test]),
    }


def seconds_of_a_call(models, rows, calls):
    """The libraries take turns, so that a busy moment slows both."""
    seconds = {name: [] for name in models}
    for _ in range(TURNS):
        for name, (model, frame) in models.items():
            call = partial(model.predict_proba, frame[:rows])
            seconds[name] += repeat(call, number=1, repeat=calls)
    return {name: median(times) for name, times in seconds.items()}


@cache
def seconds_by_table(most_rows, rows, calls):
    return {
        table.name: seconds_of_a_call(contenders(place, most_rows), rows, calls)
        for place, table in enumerate(tables())
    }


@pytest.mark.parametrize("name", ["CatBoost", "pfnrt"])
@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("training", TRAINING_ROWS)
def test_geometric_mean(measure, training, call, name):
    most_rows = TRAINING_ROWS[training]
    timed = seconds_by_table(most_rows, *CALLS[call])
    speeds = {table: seconds["CatBoost"] / seconds["pfnrt"] for table, seconds in timed.items()}
    worst = min(speeds, key=speeds.get)
    fits = [contenders(place, most_rows)["pfnrt"][0] for place in range(len(timed))]
    networks = sum(fit.shares_["network"] > 0 for fit in fits)
    note = f"worst {publish.times(speeds[worst])}, on {worst}; {networks} keep the network"
    measure(
        f"{len(timed)} tables, fitted on {training}: {call}",
        name,
        lambda: [geometric_mean(seconds[name] for seconds in timed.values())],
        1,
        warm=False,
        note=lambda _: note if name == "pfnrt" else "",
        times_itself=True,
    )
