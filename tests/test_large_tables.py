"""Past the network's own limits on rows, columns and classes."""

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

from pfnrt import TabPFNClassifier
from pfnrt.compat import VariedClassifier
from tests.support.engines import record
from tests.support.tables import assert_same, blobs


def test_a_few_informative_columns_are_found_among_600_of_noise():
    X, y, X_test, y_test = blobs(300, 5, 2, gap=0.9)
    noise = np.random.default_rng(1).normal(size=(2, 300, 600))
    wide, wide_test = (
        np.insert(n, [9, 130, 300, 444, 599], x, 1) for n, x in zip(noise, (X, X_test), strict=True)
    )
    clean = TabPFNClassifier().fit(X, y).score(X_test, y_test)
    assert TabPFNClassifier().fit(wide, y).score(wide_test, y_test) > clean - 0.03


def test_a_wide_table_keeps_a_column_whose_gaps_are_the_signal():
    X, y = np.random.default_rng(0).normal(size=(200, 150)), np.arange(200) % 2
    X[y == 1, 70] = np.nan
    assert TabPFNClassifier().fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.98


def test_many_informative_columns_are_spread_over_members(paper_model):
    X, y, *_ = blobs(100, 300, 2, gap=3)
    first, second = (TabPFNClassifier(paper_model).fit(X, y) for _ in range(2))
    assert 150 < len(first.predictor_.schema.used) <= 300
    assert_same(first.predict_proba(X), second.predict_proba(X), 0)


@pytest.mark.parametrize("members", [1, 4])
def test_twenty_classes_go_as_well_as_with_a_random_forest(members):
    X, y = make_classification(
        2000, 16, n_informative=12, n_classes=20, n_clusters_per_class=1, random_state=0
    )
    ours, forest = (
        classifier.fit(X[:1000], y[:1000]).score(X[1000:], y[1000:])
        for classifier in (
            TabPFNClassifier(n_estimators=members),
            RandomForestClassifier(random_state=0),
        )
    )
    assert ours > forest - 0.01


@pytest.mark.parametrize("classes", [10, 11, 18, 19, 47])
def test_every_class_can_win(classes):
    X, y, X_test, y_test = blobs(12 * classes, 8, classes, gap=6)
    assert TabPFNClassifier().fit(X, y).score(X_test, y_test) > 0.98


def test_long_tables_get_different_contexts_that_keep_rare_classes(paper_model):
    X, y = np.random.default_rng(0).normal(size=(30_000, 1)), np.arange(30_000) % 2
    y[[17, 20_000]] = 2
    fitted = VariedClassifier(paper_model, 3, engine="native")
    fitted.vary(class_shifts=False, alternates=False).fit(X, y)
    engine, logits = record(fitted, X[:1])
    assert engine.training.shape[:2] == (3, 5000)
    assert ((engine.training[:, :, 100] == 2).sum(axis=1) == 2).all()
    assert len({member[:, 0].tobytes() for member in engine.training}) == 3
    # With a silent network, only the correction for over-sampling the rare class is left.
    assert_same(np.exp(logits), [[6, 6, 1]], 0.01)


def test_probabilities_follow_the_whole_table_not_the_context():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40_000, 3)), rng.random(40_000) < 0.02
    mean = TabPFNClassifier(n_estimators=1).fit(X, y).predict_proba(X[:500])[:, 1].mean()
    assert 0.014 < mean < 0.028


@pytest.mark.parametrize(
    ("shape", "classes", "message"),
    [
        ((4, 50_001), 2, "50001 columns.*50000"),
        ((50_000_001, 1), 2, "rows.*50000000"),
        ((3_000_000, 1000), 2, r"22\.4 GiB"),
        ((2004, 1), 501, "501 classes.*500"),
    ],
)
def test_past_a_limit_the_refusal_gives_the_figure(shape, classes, message):
    with pytest.raises(ValueError, match=message):
        TabPFNClassifier().fit(
            np.broadcast_to(1.0, shape), np.arange(min(shape[0], 2004)) % classes
        )


def test_a_context_too_large_for_memory_is_refused_with_the_estimate(paper_model):
    X, y, *_ = blobs(5000, 100, 10)
    X = np.vstack([X] * 2)
    with pytest.raises(ValueError, match=r"4000 members with 5000 rows would take \d+\.\d GiB"):
        TabPFNClassifier(paper_model, 4000, device="cpu").fit(X, np.tile(y, 2))
