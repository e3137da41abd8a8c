"""A student beside its teacher, on new rows of the kinds of table that are easy to get wrong."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import pfnrt
from pfnrt.compiler.sampling.values import Values
from tests.support.students import QUICK, WORDS, run_onnx

ROWS, NEW_ROWS = 400, 1500
TARGETS = {
    "plain": lambda rng, effect: 10 * effect + rng.normal(size=len(effect)),
    "skewed": lambda rng, effect: np.exp(5 + 2 * effect + rng.normal(0, 0.2, len(effect))),
    "zeros": lambda rng, effect: (
        rng.poisson(0.2 * np.exp(effect)) * rng.lognormal(6, 1, len(effect))
    ),
    "counts": lambda rng, effect: rng.poisson(np.exp(effect)),
    "rare class": lambda rng, effect: 2 * effect + rng.logistic(size=len(effect)) > 4,
}


def drawn_table(rng, target):
    """The new rows run a little past the last of the years."""
    rows = ROWS + NEW_ROWS
    X = pd.DataFrame(
        {
            "year": np.r_[rng.integers(2015, 2025, ROWS), rng.integers(2020, 2027, NEW_ROWS)],
            "size": rng.choice([0.5, 0.25, 100]) * rng.integers(1, 12, rows),
            "income": rng.lognormal(10, rng.uniform(0.3, 1), rows),
            "kind": rng.choice(list("abcd"), rows, p=[0.6, 0.3, 0.07, 0.03]),
        }
    )
    terms = np.column_stack(
        [X["year"], np.cos(X["size"].rank() / 400), np.log(X["income"]), X["kind"] == "b"]
    )
    effect = (terms - terms[:ROWS].mean(axis=0)) / terms[:ROWS].std(axis=0) @ rng.normal(0, 0.45, 4)
    return X, TARGETS[target](rng, effect)


@pytest.mark.parametrize(("seed", "max_rows"), [(0, None), (1, None), (2, 80)])
@pytest.mark.parametrize("target", TARGETS)
def test_a_student_is_close_to_its_teacher_or_has_warned(target, seed, max_rows):
    """With its usual rows it must be close. With 80 it is starved, and may be far off."""
    rng = np.random.default_rng([seed, len(target)])
    X, y = drawn_table(rng, target)
    weights, new = rng.uniform(0.2, 2, ROWS) if seed % 2 else None, X[ROWS:]
    estimator = (
        pfnrt.TabPFNClassifier(threshold=0.1) if y.dtype == bool else pfnrt.TabPFNRegressor()
    )
    teacher = estimator.fit(X[:ROWS], y[:ROWS], sample_weight=weights).predictor_
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        fast = pfnrt.compile(teacher, time_budget=0.1 if max_rows else 0.5, max_rows=max_rows)
    assert bool(seen) == bool(fast.fidelity.problems)

    levels = [0.05, 0.95] if teacher.is_regression else None
    taught, learnt = (model.answers(new, levels) for model in (teacher, fast))
    if teacher.is_regression:
        totals = [model.answers(X[:ROWS]).sum() for model in (teacher, fast)]
        assert max_rows or totals[1] == pytest.approx(totals[0], abs=1e-3 * np.abs(y[:ROWS]).sum())
        assert y.min() < 0 or learnt.min() >= 0
        assert y.min() <= 0 or learnt.min() > 0
        covers = [np.mean((a[:, 1] <= y[ROWS:]) & (y[ROWS:] <= a[:, 2])) for a in (taught, learnt)]
        sizes = taught[:, 0].std() if target == "plain" else taught[:, 0]
        errors = np.abs(learnt[:, 0] - taught[:, 0]) / sizes
        is_close = errors.mean() < (0.2 if max_rows else 0.1) and covers[1] > covers[0] - 0.05
    else:
        flags = [teacher.decision.choose(answers) for answers in (taught, learnt)]
        is_close = np.sum(flags[0] != flags[1]) < max(0.15 * flags[0].sum(), 5)
    assert (is_close or seen) if max_rows else (is_close and not seen)


@pytest.mark.filterwarnings("ignore:The ONNX input")
def test_readings_on_the_hour_keep_their_schedule(tmp_path):
    rng = np.random.default_rng(1)
    at = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(24 * 200, size=900), "h")
    X, y = pd.DataFrame({"at": at}), rng.normal(0, 1.5, 24)[at.hour] + rng.normal(0, 0.1, 900)
    teacher = pfnrt.TabPFNRegressor().fit(X[:600], y[:600])
    fast = pfnrt.compile(teacher, time_budget=0.5)
    fast.to_onnx(tmp_path / "fast.onnx")
    limit = 1.3 * np.std(teacher.predict(X[600:]) - y[600:])
    for minutes in (0, 1, -1):
        rows = X[600:] + pd.Timedelta(minutes=minutes)
        for model in (teacher.predictor_, fast):
            assert np.std(model.answers(rows)[:, 0] - y[600:]) < limit
        in_onnx = run_onnx(tmp_path / "fast.onnx", rows)["prediction"]
        np.testing.assert_allclose(in_onnx, fast.answers(rows)[:, 0], atol=1e-4)


@pytest.mark.parametrize("frequency", ["h", "15min", "W", "MS", "ME", "QS", "YE"])
def test_synthetic_dates_keep_their_grid(frequency):
    grid = pd.date_range(
        "1900-01-01" if frequency[0].isupper() else "2024-01-01", periods=300, freq=frequency
    )
    grid, rng = (grid - pd.Timestamp(0)).total_seconds().to_numpy(), np.random.default_rng(0)
    real = rng.choice(grid[100:200], 40, replace=False)
    values = Values(real, is_date=True, may_be_codes=False)
    moved = values.imitate(rng.uniform(real.min(), real.max(), 40), real, rng.random(40))
    later = values.beyond(rng.uniform(0, 0.7, 40), real)
    assert np.isin([moved, later], grid).all()
    assert not np.isin(moved, real).all() and np.mean(later > real.max()) > 0.9


def test_synthetic_numbers_keep_their_grid_and_limits():
    rng = np.random.default_rng(0)
    real = np.minimum(rng.integers(20, 400, 200) * 5, 1500) / 100
    values = Values(real, is_date=False, may_be_codes=False)
    synthetic = np.r_[
        values.imitate(real + rng.normal(size=200), real, rng.random(200)),
        values.beyond(np.r_[-1.0, 1]),
    ]
    assert np.isin(synthetic, np.arange(1, 301) * 5 / 100).all()


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_a_foreign_teacher_is_followed_past_the_last_date(convert, zone):
    days = pd.date_range("2022-01-01", periods=900, tz=zone)
    X = pd.DataFrame({"day": days, "index": 100 + np.arange(900) / 9 + np.cos(np.arange(900))})

    def as_numbers(table):
        day = pd.to_datetime(table["day"].to_numpy(), utc=True)
        return np.column_stack([(day - pd.Timestamp(0, tz="UTC")).days, table["index"]])

    y, past, later = as_numbers(X) @ [0.1, 1], convert(X[:300]), convert(X[300:])
    teacher = make_pipeline(FunctionTransformer(as_numbers), LinearRegression()).fit(past, y[:300])
    errors = pfnrt.compile(teacher, past, **QUICK).answers(later)[:, 0] - y[300:]
    assert np.abs(errors).max() < 0.05 * (y[-1] - y[300])


def test_a_classifier_is_followed_past_the_last_year():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(2021, 2025, 400), rng.normal(size=400)])
    y = 0.5 * (X[:, 0] - 2026) + X[:, 1] + rng.logistic(size=400) > 0
    teacher, later = (
        make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y),
        [[2025, 0], [2029, 0]],
    )
    learnt = pfnrt.compile(teacher, X, **QUICK).predict_proba(later)
    np.testing.assert_allclose(learnt, teacher.predict_proba(later), atol=0.02)


@pytest.mark.filterwarnings("ignore:The student")
def test_a_foreign_teacher_of_amounts_keeps_the_small_ones():
    X = np.random.default_rng(0).normal(size=(900, 3))
    teacher = PoissonRegressor(alpha=0).fit(X[:400], np.exp(2 * X[:400, 0] + X[:400, 1]))
    ratios = pfnrt.compile(teacher, X[:400], **QUICK).answers(X[400:])[:, 0] / teacher.predict(
        X[400:]
    )
    assert ratios.min() > 0.5 and np.quantile(np.abs(ratios - 1), 0.95) < 0.1


def test_a_students_intervals_widen_past_the_last_date():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=900)})
    teacher = pfnrt.TabPFNRegressor().fit(X[:600], rng.normal(size=600).cumsum())
    fast, later = pfnrt.compile(teacher, time_budget=0.5), X.iloc[[620, 700, 899]]
    taught, learnt = (np.diff(m.predict_quantiles(later, [0.05, 0.95])) for m in (teacher, fast))
    assert taught[-1] > 2 * taught[0]
    np.testing.assert_allclose(learnt, taught, rtol=0.15)


def test_a_student_keeps_the_exposure():
    rng = np.random.default_rng(0)
    X, years = rng.normal(size=(500, 2)), rng.uniform(0.2, 3, 500)
    teacher = pfnrt.TabPFNRegressor().fit(
        X, rng.poisson(years * np.exp(1 + X[:, 0] / 2)), exposure=years
    )
    fast = pfnrt.compile(teacher, **QUICK)
    np.testing.assert_allclose(
        fast.predict(X, exposure=years), teacher.predict(X, exposure=years), rtol=0.1
    )


class Spiked(BaseEstimator):
    """Smooth, but for noise that no student can learn where `is_noisy`."""

    def __init__(self, is_noisy):
        self.is_noisy = is_noisy

    def fit(self):
        return self

    def __sklearn_is_fitted__(self):
        return True

    def predict(self, X):
        return np.exp(X[:, 0]) * (1 + 0.9 * self.is_noisy(X) * np.sin(1e5 * X[:, 1]))


@pytest.mark.parametrize(
    ("is_noisy", "place"),
    [
        (lambda X: X[:, 0] < 1.5, "rows where the teacher says"),
        (lambda X: (X > 9).any(axis=1), "Just past the range"),
    ],
)
def test_a_fault_that_the_mean_hides_is_named(is_noisy, place):
    X = np.random.default_rng(0).uniform(0, 9, size=(1000, 2))
    X[:, 0] = np.sort(X[:, 0])
    with pytest.warns(UserWarning, match=place):
        fidelity = pfnrt.compile(Spiked(is_noisy), X, **QUICK).fidelity
    assert fidelity.explained > 0.95 and place in str(fidelity)


def test_the_figures_are_those_of_the_real_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    teacher = LogisticRegression().fit(X, X[:, 0] + rng.logistic(size=400) > 1)
    with pytest.warns(UserWarning, match="flips"):
        fast = pfnrt.compile(teacher, X, threshold=0.4, monotone={0: -1}, **QUICK)
    taught, learnt = (model.predict_proba(X)[:, 1] for model in (teacher, fast))
    is_flipped, is_flagged = (taught >= 0.4) != (learnt >= 0.4), np.maximum(taught, learnt) >= 0.4
    found = fast.info["fidelity"]
    assert found["rows"] == 400 and found["agreement"] == np.mean(~is_flipped)
    assert found["flipped"] == is_flipped.sum() / is_flagged.sum()
    assert found["total"] == pytest.approx(learnt.sum() / taught.sum())
    assert found["worst"]["agreement"]["value"] < found["agreement"]


def test_texts_that_are_only_memorised_are_found_out():
    rng = np.random.default_rng(0)
    words = [f"{first}{second}" for first in WORDS for second in WORDS]
    X = pd.DataFrame({"note": [" ".join(rng.choice(words, 6)) for _ in range(200)]})
    pairs = make_column_transformer((CountVectorizer(ngram_range=(2, 2)), "note"))
    teacher = make_pipeline(pairs, Ridge(0.01)).fit(X, rng.normal(size=200))
    with pytest.warns(UserWarning, match="follows its teacher poorly"):
        assert pfnrt.compile(teacher, X, **QUICK).fidelity.explained < 0.5


class Wary(LogisticRegression):
    def predict(self, X):
        return np.where(self.predict_proba(X)[:, 0] > 0.15, *self.classes_)


@pytest.mark.parametrize(
    "kind", ["own", "fixed", "tuned", "in a pipeline", "of margins", "unstated"]
)
def test_a_teachers_threshold_is_kept(kind, tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 2)), columns=["a", "b"])
    y = np.where(X["a"] + rng.logistic(size=600) > 2.5, "bad", "good")
    logistic = LogisticRegression().fit(X, y)
    fixed = FixedThresholdClassifier(FrozenEstimator(logistic), threshold=0.15, pos_label="bad")
    teacher = {
        "own": pfnrt.TabPFNClassifier(threshold=0.15),
        "fixed": fixed,
        "tuned": TunedThresholdClassifierCV(logistic, cv=2, thresholds=20),
        "in a pipeline": make_pipeline(FunctionTransformer(), fixed),
        "of margins": FixedThresholdClassifier(
            logistic, threshold=1.5, response_method="decision_function"
        ),
        "unstated": Wary(),
    }[kind].fit(X, y)
    fast, wanted = pfnrt.compile(teacher, X, time_budget=0.1), teacher.predict(X)
    assert np.sum(fast.predict(X) != wanted) < 0.1 * np.sum(wanted != logistic.predict(X))
    if kind in ("own", "fixed", "in a pipeline"):
        assert (fast.info["threshold"], fast.info["positive"]) == (0.15, "bad")
    fast.to_onnx(tmp_path / "fast.onnx")
    assert (run_onnx(tmp_path / "fast.onnx", X)["label"] == fast.predict(X)).all()


def test_a_row_that_is_large_in_every_column_is_followed():
    rng = np.random.default_rng(0)
    size = np.r_[rng.normal(size=120), 4, 6][:, None]
    X = 50 + 5 * (size + 0.3 * rng.normal(size=(122, 8)))
    teacher = make_pipeline(FunctionTransformer(np.sqrt), Ridge(0.01))
    teacher.fit(X[:120], np.sqrt(X[:120]) @ rng.uniform(-0.5, 1.5, 8))
    fast = pfnrt.compile(teacher, X[:120], **QUICK)
    errors = fast.answers(X[120:])[:, 0] - teacher.predict(X[120:])
    assert np.abs(errors).max() < 0.15 * teacher.predict(X[:120]).std()
    assert fast.fidelity.synthetic["explained"] > 0.99 < fast.fidelity.past_range["explained"]
