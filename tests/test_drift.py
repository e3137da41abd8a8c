import ctypes
import json
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import pfnrt
from pfnrt import Predictor, TabPFNClassifier, TabPFNRegressor
from tests.support.c_api import opened_in_c
from tests.support.tables import customers, loans

FAULTS = {
    "rate": (lambda X: X.assign(rate=X.rate / 100), "100% are outside the training range"),
    "income": (lambda X: X.assign(income=None), "100% are missing, against"),
    "age": (lambda X: X.rename(columns={"age": "years"}), "100% are missing, against 0%"),
    "region": (lambda X: X.assign(region="N"), "100% are none of the training categories"),
}


@pytest.fixture(scope="module", params=["fitted", "compiled"])
def path(request, tmp_path_factory):
    model = TabPFNClassifier().fit(*loans(2000))
    if request.param == "compiled":
        model = pfnrt.compile(model, time_budget=0.3)
    model.save(file := tmp_path_factory.mktemp("drift") / "loans.pfn")
    return file


def moved(predictor):
    return {name for name, figures in predictor.drift().items() if figures["moved"]}


def warnings_of_records(predictor, X):
    with warnings.catch_warnings(record=True, action="always") as caught:
        for record in X.to_dict("records"):
            predictor.predict(record)
    return [str(warning.message) for warning in caught]


@pytest.mark.parametrize("sound_rows", [0, 1999])
@pytest.mark.parametrize("column", FAULTS)
def test_a_fault_warns_once_within_200_rows_whatever_came_before(path, column, sound_rows):
    served, X = Predictor(path, on_unseen="ignore"), loans(2400, 1)[0]
    spoil, sign = FAULTS[column]
    assert warnings_of_records(served, X[:sound_rows]) == []
    [message] = warnings_of_records(served, spoil(X[2000:2200]))
    assert message.startswith(f"Column {column!r} has moved")
    assert sound_rows or sign in message
    assert moved(served) - {"(answers)"} == {column}
    assert warnings_of_records(served, spoil(X[2200:])) == []


def test_the_figures_are_those_of_the_rows_and_a_reset_forgets_them(path):
    served, X = Predictor(path, on_unseen="ignore", on_drift="ignore"), loans(3000, 1)[0]
    X.loc[:299, "rate"], X.loc[:599, "region"], X.loc[600:749, "region"] = np.inf, "N", None
    with warnings.catch_warnings(action="error"):
        risk = served.predict_proba(X)[:, 0]
    found = served.drift(reset=True)
    assert found["rate"]["out_of_range"] == pytest.approx(0.1)
    assert (found["region"]["unseen"], found["region"]["gaps"]) == pytest.approx((0.2, 0.05))
    assert found["income"]["gaps"] == pytest.approx(X.income.isna().mean())
    assert found["income"]["training_gaps"] == pytest.approx(loans(2000)[0].income.isna().mean())
    assert found["(answers)"]["mean"] == pytest.approx(risk.mean(), abs=1e-6)
    assert found["(answers)"]["training_mean"] == pytest.approx(0.07, abs=0.03)
    assert [name for name in X if found[name]["moved"]] == ["rate", "region"]
    assert {(each["rows"], each["moved"]) for each in served.drift().values()} == {(0, False)}


def test_the_distance_allows_for_the_number_of_rows(path):
    served, X = Predictor(path, on_drift="ignore"), loans(3000, 1)[0]
    X["rate"] = X.rate.clip(lower=6)  # a seventh of the rows are raised
    served.predict(X[:15])
    assert moved(served) == set()
    served.predict(X[15:])
    assert moved(served) == {"rate"}


def test_answers_can_move_while_no_column_does():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2))
    X[:, 1] = X[:, 0] + 0.2 * X[:, 1]
    fitted = TabPFNRegressor().fit(X, X[:, 0] * X[:, 1] + rng.normal(0, 0.1, 1000))
    fitted.predict(X * [1, -1])
    assert moved(fitted.predictor_) == {"(answers)"}


@pytest.mark.parametrize("seed", range(6))
def test_new_rows_of_the_same_kind_raise_no_alarm(seed):
    """Nor do many rare levels, ties, long tails, later dates, or labels that a fit memorises."""
    rng, rows = np.random.default_rng(seed), [12, 40, 300][seed % 3]
    X = pd.DataFrame(
        {
            "place": pd.Categorical(rng.zipf(1.3, 3000) % 500),
            "claims": rng.poisson(0.1, 3000) * rng.lognormal(0, 3, 3000),
            "stamp": 1e15 + rng.normal(size=3000),
            "day": pd.date_range("2020-01-01", periods=3000),
            "sparse": np.where(rng.random(3000) < 0.7, np.nan, rng.standard_cauchy(3000)),
        }
    )
    with warnings.catch_warnings(action="ignore"):
        fitted = TabPFNClassifier(class_weight="balanced" if seed > 2 else None)
        fitted.fit(X[:rows], rng.permutation(rows) % 4 == 0).predict(X[rows:])
    assert moved(fitted.predictor_) == set()


def test_an_estimator_counts_but_does_not_warn_and_explaining_does_not_count():
    X, y = customers(200)
    fitted = TabPFNClassifier("compact").fit(X, y)
    pfnrt.explain(fitted, X[:20], rows=[0], background_rows=2)
    assert fitted.predictor_.drift()["spend"]["rows"] == 0
    with warnings.catch_warnings(action="error"):
        fitted.predict(X.assign(joined=pd.Timestamp(0)))
    assert "joined" in moved(fitted.predictor_)


def test_a_column_that_is_not_read_counts_no_rows():
    X, y = loans(100)
    with warnings.catch_warnings(action="ignore"):
        fitted = TabPFNClassifier("compact").fit(X.assign(country="FR"), y)
    fitted.predict(X.assign(country="DE"))
    found = fitted.predictor_.drift()
    assert list(found) == [*X, "country", "(answers)"]
    assert (found["country"]["moved"], found["country"]["rows"]) == (False, 0)
    assert found["country"].keys() == found["rate"].keys()


def test_the_summary_holds_no_training_value_and_little_else():
    X = np.random.default_rng(0).lognormal(size=(300, 4))
    summary = TabPFNClassifier("compact").fit(X, X[:, 0] > 1).predictor_.stored.summary
    for column in summary.columns:
        assert not np.isclose(np.array(column.cuts)[:, None], X[:, column.column], 1e-9, 0).any()
        assert min(column.counts[1 : len(column.cuts)]) >= 10


def test_threads_lose_no_count(path):
    served, X = Predictor(path, n_threads=1), loans(20, 1)[0]
    with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(16) as pool:
        list(pool.map(served.predict, [X] * 320))
    assert served.drift()["income"]["gaps"] == pytest.approx(X.income.isna().mean())
    assert {each["rows"] for each in served.drift().values()} == {6400}


def test_the_command_gives_a_status_and_a_plot(path, run, tmp_path):
    X = loans(500, 1)[0]
    X.sort_values("rate").to_csv(sound := tmp_path / "sound.csv", index=False)
    X.assign(rate=X.rate / 100).to_parquet(faulty := tmp_path / "faulty.parquet")
    outcome = run("drift", path, sound)
    assert outcome.code == 0
    assert outcome.out.endswith("Nothing has clearly moved in 500 rows\n")
    assert run("predict", path, sound).err == ""
    assert "Column 'rate' has moved" in run("predict", path, faulty).err
    outcome = run("drift", path, faulty, "--json", "--plot", tmp_path / "drift.svg")
    assert (outcome.code, json.loads(outcome.out)["rate"]["out_of_range"]) == (3, 1)
    assert "rate: moved" in (tmp_path / "drift.svg").read_text()
    assert run("drift", sound, path).fails_with("not a .pfn file")
    X.drop(columns="rate").to_csv(sound, index=False)
    assert run("drift", path, sound).fails_with("no column 'rate'")


def test_c_reports_what_python_does(path):
    X, served = loans(200, 1)[0], Predictor(path, on_drift="ignore")
    X["rate"] /= 100
    served.predict(X)
    texts = [None if pd.isna(cell) else str(cell).encode() for cell in X.to_numpy(object).ravel()]
    shares = "distance recent_distance gaps training_gaps out_of_range unseen mean training_mean"
    fields = [("rows", "u8"), ("moved", "u8"), *((name, "f8") for name in shares.split())]
    found, out = np.zeros(X.shape[1] + 1, fields), np.zeros((len(X), 2), np.float32)
    with opened_in_c(path) as (c, handle):
        cells, sizes = (ctypes.c_char_p * len(texts))(*texts), map(ctypes.c_size_t, X.shape)
        assert c.pfnrt_predict_text(handle, cells, *sizes, out.ctypes, ctypes.c_size_t(400)) == 0
        assert c.pfnrt_drift(handle, found.ctypes, ctypes.c_size_t(len(found) - 1)) == 1
        assert c.pfnrt_drift(handle, found.ctypes, ctypes.c_size_t(len(found))) == 0
    for entry, figures in zip(found, served.drift().values(), strict=True):
        figures.pop("class", None)
        assert entry["moved"] == figures.pop("moved")
        assert {name: entry[name] for name in figures} == pytest.approx(figures, abs=1e-5)
    assert found["moved"][X.columns.get_loc("rate")]


@pytest.mark.parametrize("compiles", [False, True])
def test_weights_say_which_population_is_usual(compiles):
    """One in ten of the young is kept, with ten times the weight."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.normal(size=8000), "plan": rng.choice(["a", "b"], 8000)})
    y, is_young = 3 * X.age + rng.normal(size=8000), X.age < 1
    kept = (X.index < 4000) & (~is_young | (rng.random(8000) < 0.1))
    model = TabPFNRegressor().fit(X[kept], y[kept], sample_weight=1 + 9 * is_young[kept])
    model = pickle.loads(pickle.dumps(pfnrt.compile(model, time_budget=0.3) if compiles else model))
    mean = model.predict(X[4000:]).mean()
    assert moved(model.predictor_) == set()
    assert pfnrt.explain(model, X[:20], rows=[0]).baseline == pytest.approx(mean, abs=0.3)
    assert not compiles or model.info["reasons_base"] == pytest.approx(mean, abs=0.3)
    model.predictor_.drift(reset=True)
    model.predictor_.answers(X[kept])
    assert "age" in moved(model.predictor_)


@pytest.mark.parametrize("trained_as", [np.float64, np.float32])
def test_a_change_of_precision_is_no_drift(trained_as):
    rng = np.random.default_rng(0)
    X = np.c_[rng.random(500).clip(0.3, 0.7), rng.choice([0.1 + 0.2, 0.3, 1], 500)]
    fitted = TabPFNRegressor().fit(X.astype(trained_as), X.sum(axis=1) + rng.normal(0, 0.1, 500))
    for served_as in (np.float64, np.float32):
        fitted.predict(X.astype(served_as))
        found = fitted.predictor_.drift(reset=True)
        assert not any(each["moved"] or each.get("out_of_range") for each in found.values())
