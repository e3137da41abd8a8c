"""A regression's totals and range, on counts, mostly-zero amounts and heavy tails."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import mean_tweedie_deviance, r2_score
from sklearn.model_selection import cross_val_score

import pfnrt
from pfnrt import TabPFNRegressor

pytestmark = pytest.mark.filterwarnings("ignore:y is")

# Each draws targets whose means are in proportion to `means`.
KINDS = {
    "counts": lambda rng, means: rng.poisson(3 * means),
    "rare events": lambda rng, means: rng.poisson(0.1 * means),
    "claims": lambda rng, means: rng.gamma(rng.poisson(0.2 * means), 900),
    "prices": lambda rng, means: 1e5 * means * rng.lognormal(0, 0.3, len(means)),
    "heavy tail": lambda rng, means: 1e-4 * means * (1 + rng.pareto(1.5, len(means))),
    "grid": lambda rng, means: 0.25 * rng.poisson(40 + 5 * means),
    "losses": lambda rng, means: -rng.gamma(2, means),
    "yes or no": lambda rng, means: rng.random(len(means)) < means / (3 + means),
}


def draw(rng, rows):
    X = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["age", "size"])
    X["year"] = rng.integers(2010, 2020, rows)
    X["region"] = pd.Categorical(rng.choice(4, rows, p=[0.6, 0.3, 0.09, 0.01]))
    effects = 0.7 * X.age - 0.4 * X["size"] + 0.05 * (X.year - 2015) + 0.5 * (X.region == 1)
    return X, np.exp(effects.to_numpy())


@pytest.mark.parametrize("seed", range(3 * len(KINDS)))
def test_totals_and_range_hold_on_drawn_tables(seed):
    rng, kind = np.random.default_rng(seed), list(KINDS)[seed % len(KINDS)]
    X, means = draw(rng, rng.choice([30, 80, 200]))
    y = KINDS[kind](rng, means ** rng.uniform(0, 1.5)).astype(float)
    weights = rng.lognormal(0, rng.choice([0, 0.5, 2]), len(y))
    fitted = TabPFNRegressor().fit(X, y, sample_weight=weights)
    assert weights @ fitted.predict(X) == pytest.approx(weights @ y, rel=0.02)

    far = draw(rng, 200)[0].assign(age=rng.normal(0, 5, 200), year=rng.integers(2000, 2040, 200))
    far.loc[:20, "size"] = np.nan
    answers = np.c_[fitted.predict(far), fitted.predict_quantiles(far, [0.001, 0.5, 0.999])]
    assert np.isfinite(answers).all()
    assert set(np.sign(answers).flat) <= set(np.sign(y))


@pytest.mark.parametrize(("kind", "power"), [("counts", 1), ("claims", 1.5), ("prices", 2)])
def test_means_near_those_of_the_true_model_in_each_part_of_their_range(kind, power):
    rng = np.random.default_rng(0)
    X, means = draw(rng, 5500)
    y, known, new = KINDS[kind](rng, means), slice(1500), slice(1500, None)
    predicted = TabPFNRegressor().fit(X[known], y[known]).predict(X[new])
    logs = np.log(means)[:, None]
    oracle = TweedieRegressor(power=power, link="log", alpha=0).fit(logs[known], y[known])
    best = oracle.predict(logs[new])
    ours, theirs = (mean_tweedie_deviance(y[new], p, power=power) for p in (predicted, best))
    assert ours < 1.1 * theirs
    for tenth in np.array_split(np.argsort(predicted), 10):
        share = predicted[tenth].sum() / best[tenth].sum()
        assert share == pytest.approx(1, abs=0.3 if kind == "claims" else 0.12)


@pytest.mark.parametrize("largest", [0.3, 1, 3])
def test_small_amounts_are_right_whatever_the_largest_one_does_to_the_total(largest):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1300, 3))
    y = np.exp(3 * X[:, 0] + X[:, 1] + rng.normal(0, 0.1, 1300))
    y[y[:300].argmax()] *= largest
    predicted = TabPFNRegressor().fit(X[:300], y[:300]).predict(X)
    assert predicted[:300].sum() == pytest.approx(y[:300].sum(), rel=0.01)
    assert np.median(np.abs(predicted / y - 1)[y < np.quantile(y, 0.2)]) < 0.12


@pytest.mark.parametrize("claims", [1, 3])
def test_a_table_with_next_to_no_claims(claims):
    X = np.random.default_rng(0).normal(size=(200, 3))
    y = 1e4 * (np.arange(200) < claims)
    assert TabPFNRegressor().fit(X, y).predict(X).sum() == pytest.approx(y.sum(), rel=0.01)


@pytest.fixture(scope="module")
def policies():
    rng = np.random.default_rng(0)
    X, means = draw(rng, 3000)
    years = rng.uniform(0.02, 1, 3000) * np.where(X.age > 0, 1, 8)
    claims = rng.poisson(2 * means * years)
    fitted = TabPFNRegressor().fit(X[:800], claims[:800], exposure=years[:800])
    return fitted, X, years, claims, 2 * means


def test_claims_grow_with_the_exposure(policies):
    fitted, X, years, claims, rates = policies
    expected = fitted.predict(X, exposure=years)
    assert expected[:800].sum() == pytest.approx(claims[:800].sum(), rel=0.01)
    np.testing.assert_allclose(expected, fitted.predict(X) * years)
    assert np.median(np.abs(fitted.predict(X) / rates - 1)) < 0.1
    assert not fitted.predict_quantiles(X[:5], 0.9, exposure=0).any()


def test_intervals_hold_for_short_and_long_exposures(policies):
    fitted, X, years, claims, _ = policies
    low, high = fitted.predict_quantiles(X, [0.05, 0.95], exposure=years).T
    held = ((low <= claims) & (claims <= high))[800:]
    for rows in (years[800:] < 0.3, years[800:] > 3):
        assert 0.8 < held[rows].mean() < 0.99


@pytest.mark.parametrize("severity", [None, 2])
def test_quantiles_of_rare_claims_far_from_the_usual_exposure(severity):
    rng = np.random.default_rng(1)
    X, means = draw(rng, 3500)

    def claims(years):
        counts = rng.poisson(0.15 * np.sqrt(means) * years)
        return rng.gamma(severity * counts, 400) if severity else counts

    years = rng.uniform(0.1, 1, 3500)
    fitted = TabPFNRegressor().fit(X[:2000], claims(years)[:2000], exposure=years[:2000])
    for exposure in (0.05, 3, 12, 40):
        low, median, high = fitted.predict_quantiles(X, [0.05, 0.5, 0.95], exposure=exposure).T
        real = claims(exposure)
        assert np.mean((low <= real) & (real <= high)) > 0.8
    assert 0.85 < median.mean() / fitted.predict(X, exposure=40).mean() < 1
    assert np.mean(real < low) < 0.15
    assert low.mean() > 0.15 * median.mean()


@pytest.mark.parametrize("unit", ["s", "ns"])
@pytest.mark.parametrize("kind", [np.asarray, pd.Series, list, lambda a: pd.Series(a).tolist()])
def test_a_duration_is_no_exposure_and_no_weight(policies, kind, unit):
    fitted, X, *_ = policies
    days = kind(np.array([30, 60, 90], "timedelta64[D]").astype(f"timedelta64[{unit}]"))
    with pytest.raises(ValueError, match=r"exposure.*duration"):
        fitted.predict(X[:3], exposure=days)
    with pytest.raises(ValueError, match=r"sample_weight.*duration"):
        TabPFNRegressor().fit(X[:3], [1, 2, 3], days)


def test_score_takes_the_exposure_also_in_cross_validation(policies):
    fitted, X, years, claims, rates = policies
    best = r2_score(claims, rates * years)
    assert fitted.score(X, claims, exposure=years) > best - 0.05
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        fitted.score(X, claims)
    with config_context(enable_metadata_routing=True):
        params = {"exposure": years[:400]}
        scores = cross_val_score(TabPFNRegressor(), X[:400], claims[:400], params=params, cv=2)
    assert scores.min() > best - 0.2


def test_a_file_keeps_the_amounts_and_the_exposure(policies, tmp_path):
    fitted, X, years, *_ = policies
    fitted.save(tmp_path / "claims.pfn")
    expected = fitted.predictor_.exposed_answers(X[:50], [0.1], years[:50])
    for opened in (pfnrt.Predictor(tmp_path / "claims.pfn"), pickle.loads(pickle.dumps(fitted))):
        means = opened.predict(X[:50], exposure=years[:50])
        lows = opened.predict_quantiles(X[:50], 0.1, exposure=years[:50])
        np.testing.assert_array_equal(np.c_[means, lows], expected)


@pytest.mark.parametrize(
    ("exposure", "words"),
    [
        ([1, -1, 1], "-1.0 in row 1 "),
        ([1, 1, np.nan], "nan in row 2 "),
        ([1, 1], "3 rows"),
        (["a", "b", "c"], "must hold numbers"),
    ],
)
def test_a_bad_exposure_is_refused(policies, exposure, words):
    fitted, X, *_ = policies
    with pytest.raises(ValueError, match=words):
        fitted.predict(X[:3], exposure=exposure)
    with pytest.raises(ValueError, match=words):
        TabPFNRegressor().fit(X[:3], [1, 2, 3], exposure=exposure)


def test_an_exposure_must_make_sense():
    X = np.arange(4.0)[:, None]
    with pytest.raises(ValueError, match=r"row 2 .* exposure is 0"):
        TabPFNRegressor().fit(X, [0, 1, 2, 3], exposure=[0, 1, 0, 1])
    with pytest.raises(ValueError, match="without an exposure"):
        TabPFNRegressor().fit(X, [0, 1, 2, 3]).predict(X, exposure=1)
