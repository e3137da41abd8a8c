import itertools
import os
import pickle
import pickletools
import signal
import threading
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.pipeline import Pipeline

from pfnrt import AutoClassifier
from pfnrt.automl import classifier, pfn, recommender, search
from pfnrt.automl.candidate import PRIMITIVES, SLOTS, Candidate
from pfnrt.automl.classifier import pfn_weight
from pfnrt.automl.task import prepare
from pfnrt.automl.trial import Outcome, scored
from pfnrt.estimators.encoder import TableEncoder
from tests.support.tables import assert_same, blobs, customers


def children():
    return {
        pid
        for file in Path("/proc/self/task").glob("*/children")
        for pid in file.read_text().split()
    }


@pytest.fixture(autouse=True)
def nothing_is_left_behind():
    before = children()
    yield
    assert children() <= before


class Broken(ClassifierMixin, BaseEstimator):
    def __init__(self, how):
        self.how = how

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        if self.how == "out of time":
            signal.signal(signal.SIGALRM, signal.SIG_IGN)
            threading.Event().wait()
        if self.how == "crashed":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.how == "failed: no":
            raise RuntimeError("no")
        return self

    def predict_proba(self, X):
        return np.full((len(X), len(self.classes_)), np.nan)


@pytest.mark.parametrize("kind", [lambda frame: frame, pl.from_pandas], ids=["pandas", "polars"])
def test_a_mixed_table_gives_a_model_and_a_plain_pipeline(kind):
    X, y = customers(400)
    train, test = kind(X[:200]), kind(X[200:].replace("plus", "unseen"))
    auto = AutoClassifier(1.0).fit(train, y[:200])
    with pytest.warns(UserWarning, match="'plan' has 'unseen'"):
        probabilities = auto.predict_proba(test)
    assert probabilities.dtype == np.float32
    assert_same(probabilities.sum(1), 1)
    assert auto.score(kind(X[200:]), y[200:]) > 0.8
    assert_same(pickle.loads(pickle.dumps(auto)).predict_proba(test), probabilities)
    assert auto.predict_proba(test[:0]).shape == (0, 2)

    assert type(auto.pipeline_) is Pipeline
    for pipeline in (auto.pipeline_, clone(auto.pipeline_).fit(train, y[:200])):
        assert pipeline.score(kind(X[200:]), y[200:]) > 0.8
    briers = [entry["brier"] for entry in auto.leaderboard_ if entry["status"] == "ok"]
    assert briers == sorted(briers)
    assert list(auto.timings_) == ["loading", "reading", "recommending", "PFN", "searching"]


@pytest.mark.parametrize("budget", [1e-3, 0.5])
def test_fitting_the_winner_again_leaves_the_classifier_alone(budget):
    X, y, X_test, _ = blobs()
    auto = AutoClassifier(budget).fit(X, y)
    before = auto.predict_proba(X_test)
    assert auto.pipeline_.fit(X[:, :2], y == 0).predict_proba(X_test[:, :2]).shape[1] == 2
    assert_same(auto.predict_proba(X_test), before)


def test_a_value_outside_the_sample_still_decides_its_columns_kind():
    X, y, *_ = blobs(6000)
    table = pd.DataFrame({"x": X[:, 0], "rooms": np.resize(["1", "2", "3"], 6000)})
    table.loc[5, "rooms"] = "4+"
    assert "4+" in prepare(table, y, None, 1e-3, 0).encoder.layout_.schema.columns[1].categories


def test_the_encoder_names_its_output():
    table = pd.DataFrame({"age": [1, None, 3, 4], "plan": ["a", "b", "b", None]})
    encoded = TableEncoder().set_output(transform="pandas").fit_transform(table)
    assert encoded.to_dict("list") == {
        "age": [1, 8 / 3, 3, 4],
        "age is missing": [0, 1, 0, 0],
        "plan = a": [1, 0, 0, 0],
        "plan = b": [0, 1, 1, 0],
        "plan is missing": [0, 0, 0, 1],
    }


def test_a_better_rival_wins(monkeypatch):
    X = np.random.default_rng(0).random((1200, 6))
    y = (X[:, 0] * 16).astype(int) % 2  # stripes, which suit trees
    rivals = (Candidate.usual("bagging", {"n_estimators": n}) for n in itertools.count(10))
    monkeypatch.setattr(search.Search, "_propose", lambda _: rivals)
    auto = AutoClassifier(3.0).fit(X[:600], y[:600])
    assert auto.leaderboard_[0]["pipeline"].startswith("bagging")
    assert auto.pfn_weight_ < 0.5
    assert auto.score(X[600:], y[600:]) > 0.9


def won_by(candidate, monkeypatch, X, y):
    monkeypatch.setattr(search.Search, "_propose", lambda _: iter([candidate]))
    monkeypatch.setattr(search.Search, "add_default_model", lambda *_: None)
    monkeypatch.setattr(classifier, "pfn_weight", lambda *_: 0.25)
    return AutoClassifier(600, n_threads=1).fit(X, y)


@pytest.mark.filterwarnings("error:The installed libraries")
@pytest.mark.parametrize(
    "candidate",
    [
        Candidate.usual("LightGBM", {"colsample_bytree": 0.4}),
        Candidate("forest importance", "kernel features", "SGD"),
        Candidate("no selector", "PCA", "extra trees", {"extra trees": {"n_estimators": 10}}),
    ],
    ids=lambda candidate: candidate.estimator,
)
@pytest.mark.parametrize("has_final_fit", [True, False])
def test_a_pickle_holds_no_other_librarys_objects(monkeypatch, candidate, has_final_fit):
    X, y = customers(240)
    if not has_final_fit:  # which leaves the last fold's model
        monkeypatch.setattr(search.Trial, "_has_time_to_fit", lambda *_: False)
    auto = won_by(candidate, monkeypatch, X[:120], y[:120])
    assert (len(auto._rival.codes) == 120) == has_final_fit
    stored = pickle.dumps(auto)
    names = [text for _, text, _ in pickletools.genops(stored) if isinstance(text, str)]
    assert not [name for name in names if name.startswith(("sklearn", "lightgbm"))]
    opened = pickle.loads(pickle.dumps(pickle.loads(stored)))
    assert_same(opened.predict_proba(X[120:]), auto.predict_proba(X[120:]))
    assert_same(opened.pipeline_.predict_proba(X[120:]), auto.pipeline_.predict_proba(X[120:]))


def test_a_library_that_changed_or_is_gone_is_named_on_opening(monkeypatch):
    auto = won_by(Candidate.usual("logistic regression"), monkeypatch, *blobs(60)[:2])
    stored = pickle.dumps(auto)
    monkeypatch.setattr(PRIMITIVES["logistic regression"].prototype, "C", 1e-3)
    with pytest.warns(UserWarning, match="logistic regression' otherwise"):
        pickle.loads(stored)
    monkeypatch.delitem(PRIMITIVES, "logistic regression")
    with pytest.raises(ImportError, match="needs logistic regression"):
        pickle.loads(stored)


@pytest.mark.parametrize(
    "how", ["out of time", "crashed", "failed: no", "failed: Its probabilities are not finite"]
)
def test_a_model_comes_back_when_every_candidate_breaks(monkeypatch, how):
    monkeypatch.setattr(Candidate, "build", lambda *_: Broken(how))
    X, y, X_test, y_test = blobs(60)
    auto = AutoClassifier(1.0).fit(X, y)
    assert how in {entry["status"] for entry in auto.leaderboard_}
    assert auto.pfn_weight_ == 1
    assert auto.score(X_test, y_test) > 0.85
    assert auto.pipeline_.score(X_test, y_test) > 0.85


@pytest.mark.parametrize("budget", [2.0, 40.0])
def test_no_trial_is_allowed_past_the_deadline(monkeypatch, budget):
    """On a clock of the test's own, which each trial moves on by a part of its allowance."""
    now, ends = [0.0], []

    class Hanging(search.Trial):
        def __init__(self, task, candidate, seed, seconds, to_beat):
            ends.append(now[0] + seconds)
            now[0] += min(seconds, 0.3 * budget)
            self.outcome = lambda: Outcome(candidate, seconds, "out of time")
            self.stop = lambda: None

    monkeypatch.setattr(search, "Trial", Hanging)
    monkeypatch.setattr(search, "wait", list)
    for module in (search, classifier):
        monkeypatch.setattr(module, "time", SimpleNamespace(perf_counter=lambda: now[0]))
    monkeypatch.setattr(
        pfn, "time", SimpleNamespace(perf_counter=itertools.count(0, 1e-6).__next__)
    )
    AutoClassifier(budget, n_threads=1).fit(*blobs(60)[:2])
    assert len(ends) == 4
    assert ends[0] < 0.9 * budget < now[0] <= max(ends) < budget


def test_the_first_trial_is_boosting_and_scores_match_scikit_learns():
    X, y, *_ = blobs(200, gap=0.5)
    task = prepare(X, y, None, 3, 0)
    opening = search.Search(task, recommender.rank(task, None, None), np.inf, 1, 0)._propose()
    candidate = next(opening)
    assert candidate.estimator == "LightGBM"
    probabilities, _ = task.validate(candidate.build(0), task.dense)
    scores = scored(task, candidate, probabilities, 0).scores
    assert scores["auc"] == pytest.approx(
        roc_auc_score(task.held_out, probabilities, multi_class="ovo")
    )
    assert scores["log_loss"] == pytest.approx(log_loss(task.held_out, probabilities), rel=1e-3)


@pytest.mark.parametrize("column", ["note", "day"])
def test_words_and_weekdays_are_found(column):
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1500, size=400), "D")
    y = days.day_of_week >= 5
    notes = [f"ticket {rng.integers(999)} is {'late' if cue else 'done'} again" for cue in y]
    X = pd.DataFrame({"note": notes, "day": days, "noise": rng.random(400)})[[column, "noise"]]
    auto = AutoClassifier(1e-3).fit(X[:200], y[:200])
    assert min(auto.score(X[200:], y[200:]), auto.pipeline_.score(X[200:], y[200:])) > 0.95


def test_the_default_model_is_a_candidate_and_can_win(monkeypatch):
    """Eighty levels are more than the encoder gives indicators to."""
    rng = np.random.default_rng(0)
    level, x = rng.integers(80, size=500), rng.random(500)
    X, y = pd.DataFrame({"shop": [f"s{n}" for n in level], "x": x}), level % 2
    monkeypatch.setattr(search.Search, "_propose", lambda _: iter(()))
    monkeypatch.setattr(classifier, "pfn_weight", lambda *_: 0.0)
    auto = AutoClassifier(600, n_threads=1).fit(X[:400], y[:400])
    tried = [entry["pipeline"] for entry in auto.leaderboard_ if entry["status"] == "ok"]
    assert tried.index("PFN with trees (tandem)") < tried.index("LightGBM")
    assert pickle.loads(pickle.dumps(auto)).score(X[400:], y[400:]) > 0.93


def test_an_interrupt_ends_every_trial(monkeypatch):
    def interrupt(running):
        assert running
        raise KeyboardInterrupt

    monkeypatch.setattr(Candidate, "build", lambda *_: Broken("out of time"))
    monkeypatch.setattr(search, "wait", interrupt)
    auto, (X, y, *_) = AutoClassifier(60), blobs(60)
    with pytest.raises(KeyboardInterrupt):
        auto.fit(X, y)
    with pytest.raises(NotFittedError):
        auto.predict(X)


@pytest.mark.parametrize(
    ("X", "y", "budget"),
    [
        ([[1.0], [2.0]], ["a", "b"], 0.3),
        (np.ones((30, 2)), [True, False, False] * 10, 0.3),
        ([[np.inf, None], [1, None], [-np.inf, None], [2, None]] * 5, [0, 1, 0, 1] * 5, 0.3),
        (*blobs(300, 4, 40)[:2], 0.5),
        (*blobs(40, 900)[:2], 0.5),
        (blobs(2000)[0], [-1, *blobs(2000)[1][1:]], 1e-6),
    ],
    ids=["two rows", "constant", "not finite", "many classes", "wide", "no time and a rare class"],
)
def test_awkward_tables(X, y, budget):
    auto = AutoClassifier(budget).fit(X, y)
    assert list(auto.classes_) == sorted(set(y))
    for model in (auto, auto.pipeline_):
        probabilities = model.predict_proba(X)
        assert probabilities.shape == (len(y), len(set(y)))
        assert_same(probabilities.sum(1), 1)


@pytest.mark.parametrize("budget", [0, -1, float("nan"), float("inf"), "3", True])
def test_a_bad_budget_is_refused(budget):
    with pytest.raises(ValueError, match="time_budget"):
        AutoClassifier(budget).fit(*blobs()[:2])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("slot", "name"), [(s, p.name) for s in SLOTS for p in SLOTS[s]])
def test_each_primitive_learns_with_drawn_settings(slot, name):
    X, y, X_test, y_test = blobs(90, 6, gap=3)
    base = Candidate.usual(name if slot == "estimator" else "decision tree")
    settings = {name: PRIMITIVES[name].draw(np.random.default_rng(0))}
    pipeline = replace(base, **{slot: name}, settings=settings).build(seed=0).fit(X, y)
    assert pipeline.predict_proba(X_test).shape == (90, 3)
    assert pipeline.score(X_test, y_test) > 0.6


def test_the_average_needs_the_support_of_validation():
    task = prepare(*blobs(300, classes=2)[:2], None, 3, 0)
    truth, random = np.eye(2)[task.held_out], np.random.default_rng(0)

    def guess(noise):
        wrong = random.random((len(truth), 1)) < noise
        return np.where(wrong, 1 - truth, truth)

    assert pfn_weight(task, guess(0), guess(0.3)) == 1
    assert pfn_weight(task, guess(0.3), guess(0)) == 0
    assert pfn_weight(task, guess(0.2), guess(0.2)) == 0.5


def test_the_command_line(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = customers(300)
    X[:200].assign(churn=y[:200]).to_csv("train.csv", index=False)
    X[200:].to_csv("test.csv", index_label="id")
    command = ("auto", "train.csv", "-t", "churn", "--time-budget", 0.5)
    outcome = run(*command, "test.csv", "--keep", "id")
    assert list(outcome.table().id) == list(range(200, 300))
    assert (outcome.table().prediction == y[200:]).mean() > 0.8
    for shown in (outcome.err, run(*command).out):
        assert all(word in shown for word in ("Chosen: ", "ROC AUC", "Log loss", "PFN", "Seconds"))
    assert run(*command, "-o", "auto.pfn").code == 0
    assert (run("predict", "auto.pfn", "test.csv").table().prediction == y[200:]).mean() > 0.8
    assert "Chosen: 100% PFN\n" in run(*command, "--time-budget", 1e-3).out
    assert run(*command, ".").fails_with("is a folder")
    assert run(*command, "-o", "out.csv").fails_with("TEST")
    assert run(*command, "--description", "Customers", "--text-model", ".").fails_with("tokenizer")
