"""Weights, copies of rows, and rows that come from one source."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score, log_loss

from pfnrt import TabPFNClassifier
from pfnrt.fitting.folds import NEVER, deal_folds
from pfnrt.fitting.rows import distinct_rows
from tests.support.tables import assert_same, blobs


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


@pytest.mark.parametrize("told", [False, True])
def test_seven_rows_a_person_do_no_harm_on_new_people(told):
    X, y, person = people(250, 7, seed=0)
    X_new, y_new, _ = people(2000, 1, seed=1)
    single = TabPFNClassifier().fit(X[::7], y[::7])
    yearly = TabPFNClassifier().fit(X, y, groups=person.astype(str) if told else None)
    losses = [log_loss(y_new, fitted.predict_proba(X_new)) for fitted in (single, yearly)]
    assert losses[1] < losses[0] + 0.02


def test_twins_are_found_and_strangers_are_left_apart():
    X, y, person = people(200, 5, seed=0)
    rows = distinct_rows(X, y.astype(int))
    assert adjusted_rand_score(person[rows.source], rows.groups) > 0.95
    X, y, _ = people(1000, 1, seed=0)
    assert distinct_rows(X, y.astype(int)).groups.max() == 999


@given(st.integers(0, 999), st.integers(2, 6), st.integers(1, 80))
def test_no_fold_splits_a_group_or_takes_a_whole_class(seed, classes, group_count):
    rng = np.random.default_rng(seed)
    y = np.append(np.arange(classes), rng.geometric(0.7, 100) % classes)
    groups = rng.integers(group_count, size=len(y))
    rows = distinct_rows(rng.normal(size=(len(y), 2)), y, None, groups)
    folds = deal_folds(rows, classes, seed)
    assert len({*zip(groups[rows.source], folds, strict=True)}) == len({*groups})
    for fold in {*folds} - {NEVER}:
        assert len({*rows.targets[folds != fold]}) == classes


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sample_weight": [1, 2]}, "120 rows.*sample_weight"),
        ({"sample_weight": np.r_[np.ones(119), -1]}, "position 119"),
        ({"sample_weight": np.r_[np.nan, np.ones(119)]}, "position 0"),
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
