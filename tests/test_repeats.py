"""Weights, copies of rows, and rows that come from one source."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import log_loss

from pfnrt import TabPFNClassifier, TabPFNRegressor
from pfnrt.fitting import distinct_rows, related_groups
from pfnrt.fitting.rows.folds import NEVER, deal_folds
from pfnrt.fitting.tasks import Regression
from tests.support.tables import assert_same, blobs, rows_of


def coin(rows=400):
    rng = np.random.default_rng(0)
    return rng.normal(size=(rows, 4)), np.arange(rows) % 2, rng.normal(size=(300, 4))


def people(count, years, seed):
    """A person's label and five columns stay, or nearly; one column moves with the year."""
    rng = np.random.default_rng(seed)
    traits = rng.normal(size=(count, 5))
    labels = traits[:, 0] + 0.7 * traits[:, 1] + rng.logistic(size=count) > 0.5
    person = np.repeat(np.arange(count), years)
    drift = 0.03 * rng.normal(size=(len(person), 5))
    year = rng.integers(2015, 2022, len(person))
    return np.column_stack([traits[person] + drift, year]), labels[person], person


@pytest.mark.parametrize("way", ["sample_weight", "class_weight", "copies"])
def test_four_to_one_on_a_coin_gives_four_fifths(way):
    X, y, X_test = coin()
    counts, classifier = 1 + 3 * y, TabPFNClassifier()
    if way == "sample_weight":
        classifier.fit(X, y, sample_weight=0.3 * counts)
    elif way == "class_weight":
        classifier.set_params(class_weight={0: 1, 1: 4}).fit(X, y)
    else:
        classifier.fit(X.repeat(counts, axis=0), y.repeat(counts))
    heads = classifier.predict_proba(X_test)[:, 1]
    assert heads.mean() == pytest.approx(0.8, abs=0.02)
    assert heads.std() < 0.06


def test_weights_within_a_class_move_the_answer_where_they_lie():
    X, y, X_test = coin(800)
    weights = np.where((X[:, 0] > 0) == y, 4.0, 1.0)
    heads = TabPFNClassifier().fit(X, y, weights).predict_proba(X_test)[:, 1]
    assert heads[X_test[:, 0] > 0.3].mean() == pytest.approx(0.8, abs=0.06)
    assert heads[X_test[:, 0] < -0.3].mean() == pytest.approx(0.2, abs=0.06)


@pytest.mark.parametrize("model", ["tandem", "compact"])
def test_rows_fade_out_as_their_weight_nears_zero(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 5))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] > 0
    doubtful = np.arange(900) >= 300
    X[:900][doubtful] *= 3
    told = y[:900] ^ doubtful
    without = TabPFNClassifier(model).fit(X[:300], y[:300]).predict_proba(X[900:])
    for weight, most in {1e-6: 1.01, 1e-3: 1.1, 1e-2: 1.25}.items():
        fitted = TabPFNClassifier(model).fit(X[:900], told, np.where(doubtful, weight, 1))
        loss = log_loss(y[900:], fitted.predict_proba(X[900:]))
        assert loss < most * log_loss(y[900:], without)


def test_whole_weights_are_copies_in_any_order():
    X, y, X_test, _ = blobs(150, gap=0.6)
    rng = np.random.default_rng(0)
    counts = rng.integers(4, size=150)
    copies = rng.permutation(np.arange(150).repeat(counts))
    weighed = TabPFNClassifier().fit(X, y, counts).predict_proba(X_test)
    assert_same(TabPFNClassifier().fit(X[copies], y[copies]).predict_proba(X_test), weighed)


def test_rows_that_are_alike_by_chance_are_all_evidence():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(1200, 2))
    rates = np.array([[0.1, 0.4], [0.7, 0.95]])
    fitted = TabPFNClassifier().fit(X, rng.random(1200) < rates[X[:, 0], X[:, 1]])
    assert_same(fitted.predict_proba([[0, 0], [0, 1], [1, 0], [1, 1]])[:, 1], rates.ravel(), 0.07)


def test_seven_rows_a_person_do_no_harm_on_new_people_once_named():
    X, y, person = people(250, 7, seed=0)
    X_new, y_new, _ = people(2000, 1, seed=1)
    with warnings.catch_warnings(action="error"):
        single = TabPFNClassifier().fit(X[::7], y[::7])
        yearly = TabPFNClassifier().fit(X, y, groups=person.astype(str))
    losses = [log_loss(y_new, fitted.predict_proba(X_new)) for fitted in (single, yearly)]
    assert losses[1] < losses[0] + 0.02


def repeated(kind, rng, count=250):
    """Several rows for each of some customers, and each row's customer."""
    traits = rng.normal(size=(count, 5))
    if kind == "joined whole numbers":
        traits = (traits * [12, 9, 2, 1, 0.5]).round()
    owners = np.repeat(np.arange(count), rng.geometric(0.3, count))
    if kind.startswith("joined"):
        return np.c_[traits[owners], rng.normal(size=(len(owners), 3))], owners, traits[:, 0]
    if kind == "measured again":
        return traits[owners] + rng.normal(0, 0.02, (len(owners), 5)), owners, traits[:, 0]
    owners = np.r_[np.arange(count), np.arange(count // 2)]
    return np.r_[traits, traits[: count // 2].round(2)], owners, traits[:, 0]


@pytest.mark.parametrize("kind", ["joined", "joined whole numbers", "measured again", "rounded"])
def test_related_rows_are_validated_across_their_sources(kind):
    rng = np.random.default_rng(0)
    (X, owners, signal), (X_new, new_owners, new_signal) = (repeated(kind, rng) for _ in range(2))
    y, y_new = (s / signal.std() + rng.normal(size=len(s)) for s in (signal, new_signal))
    with pytest.warns(UserWarning, match="near copies.*groups=") as warned:
        regressor = TabPFNRegressor().fit(X, y[owners])
        classifier = TabPFNClassifier().fit(X, y[owners] > 0)
    assert len(warned) == 2
    low, high = regressor.predict_quantiles(X_new, [0.05, 0.95]).T
    assert np.mean((low <= y_new[new_owners]) & (y_new[new_owners] <= high)) > 0.8
    told = TabPFNClassifier().fit(X, y[owners] > 0, groups=owners)
    guessed, best = (
        log_loss(y_new[new_owners] > 0, each.predict_proba(X_new)) for each in (classifier, told)
    )
    assert guessed < best + 0.03


@pytest.mark.parametrize("digits", [0, 1, 9])
@pytest.mark.parametrize("columns", [2, 3, 10])
def test_independent_rows_of_a_noiseless_rule_are_not_related(columns, digits):
    X = np.random.default_rng(0).normal(size=(1500, columns)).round(digits)
    assert related_groups(rows_of(X, X[:, 0] > X[:, 1]), np.zeros(columns, int)) is None


def test_small_categories_that_go_together_are_no_key():
    rng = np.random.default_rng(0)
    y = rng.integers(15, size=500)
    X = rng.integers(4, size=(15, 30))[y]
    X = np.where(rng.random(X.shape) < 0.06, rng.integers(4, size=X.shape), X)
    assert related_groups(rows_of(X.astype(float), y), np.full(30, 4)) is None


@pytest.mark.parametrize(("clusters", "classes"), [(30, 2), (60, 30)])
def test_a_few_tight_clusters_for_each_class_are_what_is_learnt(clusters, classes):
    X, cluster, *_ = blobs(10 * clusters, features=8, classes=clusters, gap=30)
    assert related_groups(rows_of(X, cluster % classes), np.zeros(8, int)) is None


def test_a_group_for_each_row_keeps_near_copies_independent():
    X, y, _ = people(80, 5, seed=0)
    with warnings.catch_warnings(action="error"):
        assert TabPFNClassifier().fit(X, y, groups=range(len(y))).score(X + 0.01, y) > 0.95


def test_what_independent_events_at_one_place_share_is_learnt():
    rng = np.random.default_rng(0)
    place = rng.integers(150, size=3000)
    X = np.column_stack([rng.normal(size=(150, 3))[place], rng.normal(size=3000)])
    y = rng.normal(0, 2, 150)[place] + rng.logistic(size=3000) > 0
    with warnings.catch_warnings(action="error"):
        assert TabPFNClassifier().fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.7


@pytest.mark.parametrize("is_regression", [False, True])
def test_equal_rows_are_events_if_their_targets_differ_and_else_copies(is_regression):
    rng = np.random.default_rng(0)
    place = rng.integers(200, size=1000)
    X, effects = rng.normal(size=(200, 3))[place], rng.normal(0, 2, 200)[place]
    for noise, independent in ((1, 1000), (0, len({*place}))):
        y = effects + noise * rng.logistic(size=1000)
        task = Regression(y) if is_regression else rows_of(X, y > 0).task
        task = replace(task, targets=y if is_regression else (y > 0).astype(int))
        assert distinct_rows(X, task, np.ones(1000)).groups.max() + 1 == independent


@given(st.integers(0, 999), st.integers(2, 6), st.integers(2, 80))
def test_no_fold_splits_a_group_or_takes_a_whole_class(seed, classes, group_count):
    rng = np.random.default_rng(seed)
    y = np.append(np.arange(classes), rng.geometric(0.7, 100) % classes)
    groups = rng.integers(group_count, size=len(y))
    rows = rows_of(rng.normal(size=(len(y), 2)), y, groups)
    folds = deal_folds(rows, seed)
    assert len({*zip(groups[rows.source], folds, strict=True)}) == len({*groups})
    for fold in {*folds} - {NEVER}:
        assert len({*rows.task.targets[folds != fold]}) == classes


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sample_weight": [1, 2]}, "120 rows.*sample_weight"),
        ({"sample_weight": np.r_[np.ones(119), -1]}, "row 119"),
        ({"sample_weight": np.r_[np.nan, np.ones(119)]}, "row 0"),
        ({"sample_weight": np.zeros(120)}, "zero"),
        ({"groups": ["a"]}, "120 rows.*groups"),
    ],
)
def test_bad_weights_and_groups_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        TabPFNClassifier().fit(*blobs()[:2], **arguments)


def test_a_row_that_a_crowd_shares_is_that_much_evidence():
    X, y, _ = coin(300)
    idle = np.full((1000, 4), -0.1)
    fitted = TabPFNClassifier().fit(np.vstack([X, idle]), np.append(y, np.arange(1000) < 20))
    assert fitted.predict_proba(idle[:1])[0, 1] < 0.06
    assert fitted.predict_proba(X)[:, 1].mean() == pytest.approx(0.5, abs=0.06)
