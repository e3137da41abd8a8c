"""The regressor beside CatBoostRegressor, both at their defaults, on 13 mixed columns with gaps."""

import subprocess
import sys
from functools import cached_property
from itertools import cycle

import numpy as np
import pytest
from sklearn.metrics import root_mean_squared_error

import pfnrt
from bench.workloads import loans

CATBOOST, FITTED, COMPILED = "CatBoost", "pfnrt", "pfnrt, compiled"
CATEGORIES = ["purpose", "home", "job", "region"]
SINGLE_ROWS = 1000

FIRST_ANSWER = {
    CATBOOST: "import catboost; catboost.CatBoostRegressor().load_model({path!r}).predict({row})",
    FITTED: "import pfnrt; pfnrt.Predictor({path!r}).predict({row})",
}


def recoveries(rows, seed=0):
    """Loans, and what was recovered of each. CatBoost refuses a gap among categories."""
    frame = loans(rows, seed)[0].fillna({"job": "unknown"})
    risk = 0.08 * frame.rate - 0.02 * frame.age + 0.6 * frame.late_payments - frame.has_guarantor
    risk += 2 * frame.utilisation * (frame.home == "rent") + 0.9 * (frame.purpose == "debt")
    risk += np.random.default_rng(seed).normal(0, 0.5, rows)
    return frame.astype(dict.fromkeys(CATEGORIES, "category")), frame.amount / (1 + np.exp(risk))


def fitted(name, X, y):
    from catboost import CatBoostRegressor

    if name == FITTED:
        return pfnrt.TabPFNRegressor().fit(X, y)
    booster = CatBoostRegressor(verbose=0, allow_writing_files=False, cat_features=CATEGORIES)
    return booster.fit(X, y)


class Contest:
    def __init__(self, rows, folder):
        self.estimators = {name: fitted(name, *recoveries(rows)) for name in (CATBOOST, FITTED)}
        self.files = {CATBOOST: str(folder / "trees.cbm"), FITTED: str(folder / "fit.pfn")}
        self.estimators[CATBOOST].save_model(self.files[CATBOOST])
        self.estimators[FITTED].save(self.files[FITTED])
        self.compiled_file = folder / "fast.pfn"

    @cached_property
    def compiled(self):
        pfnrt.compile(self.estimators[FITTED]).save(self.compiled_file)
        return self.compiled_file

    def scorer(self, name, threads):
        if name == CATBOOST:
            return lambda X: self.estimators[name].predict(X, thread_count=threads or -1)
        path = self.compiled if name == COMPILED else self.files[name]
        return pfnrt.Predictor(path, threads, device="cpu").predict


def single_rows(name, frame):
    """Each library's fast path."""
    return frame.to_numpy(object).tolist() if name == CATBOOST else frame.to_dict("records")


@pytest.fixture(scope="module")
def new_rows():
    return recoveries(90_000, seed=1)


@pytest.fixture(scope="module")
def short(tmp_path_factory):
    return Contest(1000, tmp_path_factory.mktemp("short"))


@pytest.fixture(scope="module")
def long(tmp_path_factory):
    return Contest(20_000, tmp_path_factory.mktemp("long"))


@pytest.mark.parametrize("name", [CATBOOST, FITTED])
@pytest.mark.parametrize("rows", [500, 5000])
def test_fit(measure, rows, name):
    X, y = recoveries(rows)
    fitted(name, X[:100], y[:100])  # the first fit imports its libraries
    measure(f"{rows:,} training rows: fit", name, lambda: fitted(name, X, y), 1, warm=False)


def test_compiling(measure, short):
    def size(_):
        return f"{short.compiled.stat().st_size / 1000:.0f} KB"

    group = "1,000 training rows: compiling"
    measure(group, "pfnrt.compile, and saving", lambda: short.compiled, 1, False, size)


@pytest.mark.parametrize("name", [CATBOOST, FITTED])
def test_one_pandas_row(measure, short, new_rows, name):
    estimator, rows = short.estimators[name], cycle([new_rows[0][i : i + 1] for i in range(100)])
    group = "1,000 training rows: one pandas row through the estimator"
    measure(group, name, lambda: estimator.predict(next(rows)), SINGLE_ROWS)


@pytest.mark.parametrize("name", [CATBOOST, FITTED, COMPILED])
def test_one_record(measure, short, new_rows, name):
    score, (X, y) = short.scorer(name, 1), (part[:5000] for part in new_rows)
    rows, error = cycle(single_rows(name, X)), root_mean_squared_error(y, score(X))
    group = "1,000 training rows: one list for CatBoost, one dict for Predictor"
    measure(group, name, lambda: score(next(rows)), SINGLE_ROWS, note=lambda _: f"RMSE {error:.0f}")


@pytest.mark.parametrize("name", [CATBOOST, FITTED, COMPILED])
def test_many_rows(measure, short, new_rows, name):
    score, rounds = short.scorer(name, None), 1 if name == FITTED else 10
    measure("1,000 training rows: 90,000 rows", name, lambda: score(new_rows[0]), rounds, False)


@pytest.mark.parametrize("name", [CATBOOST, FITTED])
def test_one_record_after_a_long_table(measure, long, new_rows, name):
    score, rows = long.scorer(name, 1), cycle(single_rows(name, new_rows[0][:SINGLE_ROWS]))
    measure("20,000 training rows: one list or dict", name, lambda: score(next(rows)), SINGLE_ROWS)


@pytest.mark.parametrize("name", [CATBOOST, FITTED])
def test_first_answer(measure, long, new_rows, name):
    row = single_rows(name, new_rows[0][:20].dropna())[0]
    command = [sys.executable, "-c", FIRST_ANSWER[name].format(path=long.files[name], row=row)]
    group = "20,000 training rows: a new process's first answer"
    measure(group, name, lambda: subprocess.check_call(command), 3)
