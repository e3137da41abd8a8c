"""Intervals where the training rows say least: on a few rows, and past the last date."""

import numpy as np
import pandas as pd
import pytest

import pfnrt
from pfnrt import TabPFNRegressor

INTERVAL = [0.05, 0.95]


def held(regressor, X, y):
    low, high = regressor.predict_quantiles(X, INTERVAL).T
    return np.mean((low <= y) & (y <= high))


@pytest.mark.parametrize("columns", [1, 3, 12, 40])
def test_intervals_hold_from_five_rows(columns):
    shares = []
    for seed in range(40):
        rng, n = np.random.default_rng(seed), 5 + seed % 6
        X = rng.normal(size=(n + 50, columns))
        y = X[:, 0] + rng.normal(0, 0.7, n + 50)
        shares.append(held(TabPFNRegressor().fit(X[:n], y[:n]), X[n:], y[n:]))
    assert 0.83 < np.mean(shares) < 0.97


@pytest.mark.parametrize(
    ("rows", "target"), [(2500, lambda a, b: np.cos(3 * a) * b), (1000, lambda a, b: 9 ** (a + b))]
)
def test_intervals_hold_for_a_target_without_noise(rows, target):
    X = np.random.default_rng(0).random((rows + 1000, 2))
    y = target(*X.T)
    assert 0.83 < held(TabPFNRegressor().fit(X[:rows], y[:rows]), X[rows:], y[rows:]) < 0.98


@pytest.mark.parametrize("level", [0.0005, 0.9999])
def test_a_quantile_past_the_outermost_is_refused(level):
    X, y = series(0, 0)
    fitted = TabPFNRegressor().fit(X[:40], y[:40])
    assert fitted.predict_quantiles(X, np.float32([0.001, 0.999])).shape == (200, 2)
    with pytest.raises(ValueError, match=r"from 0\.001 to 0\.999"):
        fitted.predict_quantiles(X, level)


def series(seed, step):
    """Daily sales, whose level takes random steps of this size."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=200), "x": rng.normal(size=200)})
    return X, np.cumsum(rng.normal(0, step, 200)) + X.x.to_numpy() + rng.normal(0, 0.5, 200)


def widths(regressor, X):
    return np.ptp(regressor.predict_quantiles(X.assign(x=0.0), INTERVAL), axis=1)


def test_intervals_widen_past_the_last_date_of_a_series_that_wanders():
    shares, growths = [], []
    for X, y in (series(seed, 1) for seed in range(10)):
        fitted = TabPFNRegressor().fit(X[:150], y[:150])
        shares.append(held(fitted, X[150:], y[150:]))
        last, soon, late = widths(fitted, X.iloc[[149, 155, 199]])
        assert last < soon < late
        growths.append(late / (2 * 1.645 * np.sqrt(50)))  # over a random walk's own
    assert np.mean(shares) > 0.82
    assert np.median(growths) < 2


def test_intervals_stay_narrow_past_the_last_date_of_a_steady_series():
    X, y = series(0, 0)
    assert widths(TabPFNRegressor().fit(X[:150], y[:150]), X[150:]).max() < 2.5


def test_a_file_widens_as_its_fit_does(tmp_path):
    X, y = series(0, 1)
    fitted = TabPFNRegressor().fit(X[:150], y[:150])
    fitted.save(tmp_path / "sales.pfn")
    assert fitted.predictor_.stored.task.random_walk is not None
    np.testing.assert_array_equal(widths(pfnrt.load(tmp_path / "sales.pfn"), X), widths(fitted, X))
