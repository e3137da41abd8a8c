"""The default model: its trees, its mix, and the signals that it must find."""

import io
import pickle
import sys
import time

import lightgbm
import numpy as np
import pandas as pd
import pytest
from rich.console import Console
from sklearn.metrics import roc_auc_score

import pfnrt
from pfnrt import TabPFNClassifier, _runtime
from pfnrt.fitting.blending import find_blend
from pfnrt.fitting.rows.folds import LONG_WORK
from pfnrt.fitting.trees.binning import find_binnings
from pfnrt.fitting.trees.forest import to_forest
from pfnrt.support import progress
from pfnrt.tables.schema import Column, Kind, Schema
from tests.support.tables import assert_same, blobs, customers, rows_of


def auc(X, y, train):
    fitted = TabPFNClassifier(on_unseen="ignore").fit(X[:train], y[:train])
    return roc_auc_score(y[train:], fitted.predict_proba(X[train:])[:, 1])


def chequers(rows, seed=0):
    """Sharp cuts among noise, which suit trees."""
    X = np.random.default_rng(seed).normal(size=(rows, 6))
    return X, (np.floor(4 * X[:, 0]) % 2 == 0) & (X[:, 1] > -1)


@pytest.mark.parametrize("classes", [2, 5])
def test_the_runtime_walks_trees_as_lightgbm_does(classes):
    X, y, X_test, _ = blobs(400, 6, classes, gap=0.7)
    for table in (X, X_test):
        table[:, 0] = np.digitize(table[:, 0], [-1, 0, 0.5, 1])
        table[::7, 0] = table[::5, 1] = np.nan
    levels = np.array([5, 0, 0, 0, 0, 0])
    binnings = find_binnings(rows_of(X, y), np.arange(6), levels)
    binned, binned_test = (np.column_stack([b.apply(t) for b in binnings]) for t in (X, X_test))
    asked = {"objective": "binary", "min_data_in_leaf": 3, "num_threads": 1, "verbose": -1}
    if classes > 2:
        asked |= {"objective": "multiclass", "num_class": classes}
    booster = lightgbm.train(asked, lightgbm.Dataset(binned, y), 19)

    text, trees = booster.model_to_string(), booster.num_model_per_iteration()
    forest = to_forest([text], binnings, np.zeros(classes), trees).native()
    schema = Schema([Column(str(j), Kind.NUMBER) for j in range(6)]).native
    task = _runtime.Task.classification([str(c) for c in range(classes)])
    fit = _runtime.Fit(schema, task, None, forest, _runtime.Mix(0, 1, [0] * classes), [], "")
    ours = _runtime.Predictor(fit, "float32", 0).on_features(X_test, None)
    theirs = booster.predict(binned_test).reshape(len(X_test), -1)
    assert_same(ours[:, -theirs.shape[1] :], theirs)


@pytest.mark.parametrize("true_share", [0, 0.5, 1])
def test_the_shares_are_those_that_made_the_labels(true_share):
    rng = np.random.default_rng(0)
    network, trees = 2 * rng.normal(size=(2, 5000, 3))
    mixed = (1 - true_share) * network + true_share * trees
    held = rows_of(np.arange(5000.0)[:, None], (mixed + rng.gumbel(size=(5000, 3))).argmax(1))
    shares = find_blend(network[held.source], trees[held.source], np.zeros(3), held, 5000)
    assert shares.trees == pytest.approx(true_share, abs=0.03 if true_share == 0.5 else 0)


def test_a_part_that_earns_no_share_is_not_kept():
    X, y = chequers(6000)
    cut = TabPFNClassifier().fit(X, y)
    assert cut.shares_ == {"network": 0, "trees": 1}
    assert cut.predictor_.stored.context is None
    assert cut.score(*chequers(500, 1)) > 0.95
    X = np.random.default_rng(0).normal(size=(150, 12))
    smooth = TabPFNClassifier().fit(X, X.sum(axis=1) > 0)
    assert smooth.shares_ == {"network": 1, "trees": 0}
    assert smooth.predictor_.stored.part is None


def test_both_parts_survive_a_file_and_a_pickle(tmp_path):
    X, y = customers(300)
    fitted = TabPFNClassifier().fit(X, y)
    assert min(fitted.shares_.values()) > 0
    fitted.save(tmp_path / "fit.pfn")
    for restored in (pfnrt.load(tmp_path / "fit.pfn"), pickle.loads(pickle.dumps(fitted))):
        assert restored.shares_ == fitted.shares_
        assert_same(restored.predict_proba(X), fitted.predict_proba(X), 0)


@pytest.mark.parametrize("long_work", [0, LONG_WORK])
def test_threads_and_the_batch_change_nothing(long_work, monkeypatch, capfd):
    monkeypatch.setattr("pfnrt.fitting.rows.folds.LONG_WORK", long_work)
    X, y = customers(300)
    one, many = (TabPFNClassifier(n_threads=threads).fit(X, y) for threads in (1, 2))
    assert_same(many.predict_proba(X[17:18]), one.predict_proba(X)[17:18])
    assert capfd.readouterr() == ("", "")


def test_threads_that_stall_give_way_to_one(monkeypatch):
    for limit in ("rows.folds.LONG_WORK", "trees.growing.SECOND_SET_WORK"):  # as on a long table
        monkeypatch.setattr(f"pfnrt.fitting.{limit}", 0)
    X, y = chequers(1000)
    expected = TabPFNClassifier(n_threads=1).fit(X, y).predict_proba(X)
    update, threads = lightgbm.Booster.update, []

    def slow_if_shared(booster):
        threads.append(booster.params["num_threads"])
        time.sleep(0.2 * (threads[-1] > 1))
        update(booster)

    monkeypatch.setattr(lightgbm.Booster, "update", slow_if_shared)
    monkeypatch.setattr(_runtime, "usable_threads", lambda _: 2)
    assert_same(TabPFNClassifier().fit(X, y).predict_proba(X), expected)
    assert threads.count(2) == 1


def test_a_missing_openmp_library_is_named(monkeypatch):
    class Unloadable:
        def find_spec(self, name, *_):
            if name == "lightgbm":
                raise OSError("libgomp.so.1: cannot open shared object file")

    monkeypatch.delitem(sys.modules, "lightgbm")
    monkeypatch.setattr(sys, "meta_path", [Unloadable(), *sys.meta_path])
    with pytest.raises(ImportError, match="apt install libgomp1"):
        TabPFNClassifier().fit(*customers(300))


def test_rows_beyond_a_context_count_and_show_a_bar(monkeypatch):
    shown = io.StringIO()
    monkeypatch.setattr(progress, "Console", lambda **_: Console(file=shown, force_terminal=True))
    rng = np.random.default_rng(0)
    shop = rng.integers(5000, size=42_000)
    X = pd.DataFrame({"shop": [f"s{code}" for code in shop], "noise": rng.normal(size=len(shop))})
    X["till"] = rng.integers(9, size=len(shop))
    y = rng.random(len(shop)) < rng.choice([0.1, 0.9], 5000)[shop]
    assert auc(X, y, 40_000) > 0.87  # 0.9 at best; a row in 3,072 has a match 46% of the time
    assert "Fitting" in shown.getvalue()


@pytest.mark.parametrize("signal", ["night", "weekend", "summer"])
def test_cycles_of_a_timestamp_are_found(signal):
    rng = np.random.default_rng(0)
    times = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(2_000_000, size=1600), "min")
    y = {
        "night": (times.hour >= 22) | (times.hour < 6),
        "weekend": times.day_of_week >= 5,
        "summer": times.month.isin([6, 7, 8]),
    }[signal]
    assert auc(pd.DataFrame({"at": times, "noise": rng.normal(size=1600)}), y, 1200) > 0.99


def test_a_cue_word_in_free_text_is_found():
    rng = np.random.default_rng(0)
    words = rng.choice([f"word{letter}{i}" for letter in "ab" for i in range(400)], (1600, 12))
    y = rng.random(1600) < 0.3
    words[y, rng.integers(12, size=y.sum())] = "Refund,"
    X = pd.DataFrame({"note": [" ".join(row) for row in words], "noise": rng.normal(size=1600)})
    assert auc(X, y, 1200) > 0.99


def test_an_ordered_category_of_many_levels_places_those_without_rows():
    place = np.append(np.arange(300) % 15 * 2, np.arange(100) % 14 * 2 + 1)
    names = np.random.default_rng(0).permutation([f"grade {i}" for i in range(30)])
    X = pd.DataFrame({"grade": pd.Categorical.from_codes(place, names, ordered=True)})
    assert auc(X, place > 14, 300) > 0.99


def test_an_interaction_among_noise_is_found():
    X = np.random.default_rng(0).normal(size=(1400, 120))
    assert auc(X, X[:, 17] * X[:, 80] > 0, 1000) > 0.95


def test_more_weak_columns_score_better():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=1000)
    X = rng.normal(size=(1000, 200)) + 0.25 * y[:, None]
    hundred, one_more, twice = (auc(X[:, :columns], y, 300) for columns in (100, 101, 200))
    assert one_more > hundred - 0.015
    assert twice > hundred + 0.02


def test_indicators_of_many_levels_are_all_used():
    level = np.random.default_rng(0).integers(130, size=1300)
    assert auc(np.eye(130)[level], level % 2, 1000) > 0.97


def test_a_hundred_bins_of_one_column_are_told_apart():
    X = np.random.default_rng(0).random((2000, 3))
    y = (100 * X[:, 0]).astype(int)
    assert TabPFNClassifier().fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) > 0.75


def test_gaps_that_training_never_showed_are_neutral():
    X = np.random.default_rng(0).normal(size=(800, 4))
    y = X[:, :2].sum(axis=1) > 1.3
    fitted = TabPFNClassifier().fit(X, y)
    blank, one_gap = fitted.predict_proba([[np.nan] * 4, [2, 2, 0, np.nan]])[:, 1]
    assert blank == pytest.approx(y.mean(), abs=0.01)
    assert one_gap > 0.95


def test_a_customers_own_reaction_to_an_offer_is_found():
    rng = np.random.default_rng(0)
    customer, offered = rng.integers(200, size=3400), rng.random(3400) < 0.5
    X = pd.DataFrame({"customer": [f"c{code}" for code in customer], "offered": offered})
    X["spend"] = rng.normal(size=3400)
    agrees = rng.random(3400) < 0.9
    assert auc(X, ((customer % 2 == 0) == offered) == agrees, 3000) > 0.85  # 0.9 at best
