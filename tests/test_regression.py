import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import mean_pinball_loss, root_mean_squared_error
from sklearn.utils.estimator_checks import parametrize_with_checks

import pfnrt
from pfnrt import TabPFNClassifier, TabPFNRegressor
from tests.support.engines import TRITON_DEVICE, record, skip_unless_usable

INTERVAL = [0.05, 0.95]


def widening(rows, seed=0):
    """The mean follows the first column, and the noise's size the second."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (rows, 3))
    mean, deviation = np.sin(2 * X[:, 0]) + X[:, 0], 0.3 * np.exp(0.6 * X[:, 1])
    return X, rng.normal(mean, deviation), mean, deviation


def answers(regressor, X):
    return np.column_stack([regressor.predict(X), regressor.predict_quantiles(X, INTERVAL)])


def coverage(regressor, X, y):
    low, high = regressor.predict_quantiles(X, INTERVAL).T
    return np.mean((low <= y) & (y <= high))


@pytest.fixture(scope="module")
def fitted():
    return TabPFNRegressor().fit(*widening(600)[:2])


@parametrize_with_checks([TabPFNRegressor()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_it_beats_boosting_on_a_smooth_function():
    X, y = make_friedman1(1300, noise=0.5, random_state=0)
    ours, theirs = (
        root_mean_squared_error(y[300:], model.fit(X[:300], y[:300]).predict(X[300:]))
        for model in (TabPFNRegressor(), HistGradientBoostingRegressor(max_iter=60))
    )
    assert ours < 0.5 * theirs


def test_intervals_hold_and_follow_each_rows_noise(fitted):
    X, y, _, deviation = widening(3000, seed=1)
    for rows in (X[:, 1] < -1, X[:, 1] > 1):
        assert 0.82 < coverage(fitted, X[rows], y[rows]) < 0.97
    assert np.corrcoef(np.ptp(fitted.predict_quantiles(X, INTERVAL), axis=1), deviation)[0, 1] > 0.9


def test_the_network_improves_on_its_inputs_and_nears_the_true_quantiles(fitted):
    X, y, mean, deviation = widening(3000, seed=1)
    task, level = fitted.predictor_.stored.task, 0.95
    silent = record(fitted, X[:2000])[1][:, 1 + pfnrt._runtime.quantile_levels.index(level)]
    ours, start, best = (
        mean_pinball_loss(y[:2000], quantile[:2000], alpha=level)
        for quantile in (
            fitted.predict_quantiles(X, level)[:, 0],
            task.centre + task.scale * silent,
            stats.norm.ppf(level, mean, deviation),
        )
    )
    assert ours < 0.9 * start
    assert ours < 1.15 * best


def test_quantiles_never_cross_even_on_wild_rows(fitted):
    rng = np.random.default_rng(0)
    X = rng.standard_cauchy((300, 3)) ** 5
    X[rng.random(X.shape) < 0.1] = np.nan
    X[0] = np.inf
    quantiles = fitted.predict_quantiles(X, np.linspace(0.001, 0.999, 50))
    assert np.isfinite(quantiles).all()
    assert (np.diff(quantiles) >= 0).all()


@pytest.mark.parametrize(("factor", "shift"), [(1e-9, 0), (1e12, 0), (1e200, 0), (3.7, -1e6)])
def test_answers_scale_and_shift_with_the_target(factor, shift):
    X, y, *_ = widening(150)
    plain = answers(TabPFNRegressor().fit(X[:100], y[:100]), X[100:])
    moved = answers(TabPFNRegressor().fit(X[:100], y[:100] * factor + shift), X[100:])
    np.testing.assert_allclose((moved - shift) / factor, plain, atol=2e-3)


TARGETS = {
    "skewed": lambda rng, signal: np.exp(signal + rng.normal(0, 0.4, len(signal))),
    "heavy-tailed": lambda rng, signal: 2 * signal + rng.standard_t(2, len(signal)) / 2,
    "counts": lambda rng, signal: rng.poisson(np.exp(signal)),
    "mostly zero": lambda rng, signal: np.maximum(rng.normal(signal, 0.4) - 1, 0) * 500,
}


@pytest.mark.parametrize("kind", TARGETS)
def test_awkward_targets_get_sharp_intervals_that_hold(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2300, 4))
    y = TARGETS[kind](rng, 0.8 * X[:, 0] + 0.5 * np.tanh(X[:, 1]))
    regressor = TabPFNRegressor().fit(X[:300], y[:300])
    assert coverage(regressor, X[300:], y[300:]) > 0.85
    upper, constant = regressor.predict_quantiles(X[300:], 0.9), np.quantile(y[:300], 0.9)
    loss = mean_pinball_loss(y[300:], upper, alpha=0.9)
    assert loss < 0.7 * mean_pinball_loss(y[300:], np.full(2000, constant), alpha=0.9)
    if y.min() == 0:
        assert answers(regressor, X).min() == 0


@pytest.mark.parametrize("noise", [0, 0.3, 3])
def test_a_trend_continues_past_the_training_range(noise):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 10, (300, 3))
    regressor = TabPFNRegressor().fit(X, 3 * X[:, 0] - 5 + rng.normal(0, noise, 300))
    later = np.array([[-10, 5, 5], [15, 5, 5], [25, 5, 5]])
    np.testing.assert_allclose(regressor.predict(later), 3 * later[:, 0] - 5, rtol=0.1)


def test_a_constant_target_and_constant_columns():
    X, y, *_ = widening(100)
    assert (answers(TabPFNRegressor().fit(X, np.full(100, 0.1)), X) == 0.1).all()
    assert (answers(TabPFNRegressor().fit(X[:1], [7]), X) == 7).all()
    blind = answers(TabPFNRegressor().fit(0 * X, y), X[:1])[0]
    np.testing.assert_allclose(blind, [y.mean(), *np.quantile(y, INTERVAL)], atol=0.15)


@pytest.mark.parametrize(
    ("cell", "words"),
    [(np.nan, "missing"), (None, "missing"), (pd.NA, "missing"), (np.inf, "inf"), ("low", "'low'")],
)
def test_a_bad_target_is_refused_by_its_row(cell, words):
    X, y, *_ = widening(20)
    with pytest.raises(ValueError, match=f"{words}.* in row 7 "):
        TabPFNRegressor().fit(X, [*y[:7], cell, *y[8:]])


def test_a_stray_target_is_pointed_out_unless_it_has_no_weight():
    X, y, *_ = widening(40)
    y[7] = -9999
    with pytest.warns(UserWarning, match="-9999 in row 7 "):
        TabPFNRegressor().fit(X, y)
    with warnings.catch_warnings(action="error"):
        TabPFNRegressor().fit(X, y, sample_weight=y > -9999)


def test_the_classifier_points_here_when_given_amounts():
    X, y, *_ = widening(60)
    with pytest.raises(ValueError, match="TabPFNRegressor"):
        TabPFNClassifier().fit(X, y)
    with pytest.warns(UserWarning, match="TabPFNRegressor"):
        TabPFNClassifier("compact").fit(X, np.arange(60) // 2 * 1000)


def test_intervals_hold_when_a_category_has_dozens_of_levels():
    rng = np.random.default_rng(0)
    town, size = rng.integers(40, size=2300), rng.normal(size=2300)
    X = pd.DataFrame({"town": pd.Categorical(town), "size": size})
    y = rng.normal(size=40)[town] + size + rng.normal(size=2300)
    regressor = TabPFNRegressor().fit(X[:300], y[:300])
    assert 0.86 < coverage(regressor, X[300:], y[300:]) < 0.94
    assert root_mean_squared_error(y[300:], regressor.predict(X[300:])) < 1.12


def test_each_estimator_refuses_the_others_model():
    X, y, *_ = widening(20)
    with pytest.raises(ValueError, match="TabPFNClassifier"):
        TabPFNRegressor("compact").fit(X, y)
    with pytest.raises(ValueError, match="regression"):
        TabPFNClassifier("tandem-regression").fit(X, y > 0)


def test_rows_fade_out_as_their_weight_nears_zero():
    X, y, *_ = widening(900)
    doubtful = np.arange(400) >= 150
    told = np.where(doubtful, np.random.default_rng(1).normal(0, 5, 400), y[:400])
    without = answers(TabPFNRegressor().fit(X[:150], y[:150]), X[400:])
    for weight, furthest in {1e-6: 1e-3, 1e-3: 0.01, 0.01: 0.5}.items():
        fitted = TabPFNRegressor().fit(X[:400], told, np.where(doubtful, weight, 1))
        assert np.abs(answers(fitted, X[400:]) - without).mean() < furthest


def test_weights_tilt_the_mean_and_the_quantiles():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 2)), rng.uniform(0, 1, 300)
    regressor = TabPFNRegressor().fit(X, y, sample_weight=np.where(y > 0.5, 4.0, 1.0))
    assert regressor.predict(X).mean() == pytest.approx(0.65, abs=0.04)
    assert regressor.predict_quantiles(X, 0.5).mean() == pytest.approx(0.6875, abs=0.05)


def test_intervals_hold_for_new_people_when_each_has_several_rows():
    rng = np.random.default_rng(0)
    people = rng.normal(size=(1100, 5))
    outcomes = people[:, 0] + rng.normal(size=1100)
    person = np.repeat(np.arange(100), 5)
    X = people[person] + rng.normal(0, 0.01, (500, 5))
    y = outcomes[person] + rng.normal(0, 0.05, 500)
    regressor = TabPFNRegressor().fit(X, y, groups=person)
    assert coverage(regressor, people[100:], outcomes[100:]) > 0.8
    with pytest.warns(UserWarning, match="groups"):
        TabPFNRegressor().fit(X, y)


def test_a_long_table_is_fitted_in_patches_that_a_file_keeps(tmp_path):
    X, y, mean, _ = widening(5700)
    regressor = TabPFNRegressor().fit(X[:5200], y[:5200])
    assert root_mean_squared_error(mean[5200:], regressor.predict(X[5200:])) < 0.05
    regressor.save(tmp_path / "long.pfn")
    expected = answers(regressor, X[5200:])
    for restored in (pfnrt.load(tmp_path / "long.pfn"), pickle.loads(pickle.dumps(regressor))):
        assert isinstance(restored, TabPFNRegressor)
        np.testing.assert_array_equal(answers(restored, X[5200:]), expected)
    alone = np.vstack([answers(regressor, X[[row]]) for row in range(5200, 5220)])
    np.testing.assert_allclose(alone, expected[:20], atol=1e-5)


@pytest.mark.parametrize(("engine", "device"), [("onnxruntime", "cpu"), ("triton", TRITON_DEVICE)])
def test_engines_agree(engine, device):
    skip_unless_usable(engine, device)
    X, y, *_ = widening(50)
    native, other = (
        answers(TabPFNRegressor(engine=name, device=place).fit(X[:40], y[:40]), X[40:])
        for name, place in (("native", "cpu"), (engine, device))
    )
    np.testing.assert_allclose(other, native, atol=1e-4 if device == "cpu" else 0.02)


@pytest.mark.filterwarnings("ignore:y is")
@pytest.mark.parametrize("sign", [1, -1])
def test_amounts_over_many_orders_of_magnitude_keep_their_sign(sign):
    X = np.random.default_rng(0).normal(size=(200, 3))
    fitted = TabPFNRegressor().fit(X[:90], sign * np.exp(4 * X[:90, 0]))
    assert (sign * fitted.predict(X[90:]) > 0).all()
    assert (sign * fitted.predict_quantiles(X[90:], [0.05, 0.95]) > 0).all()
