"""A compiled model holds nothing of one person, and a fit of trees alone holds no row."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import pfnrt
from pfnrt.tables.anonymity import rounded
from tests.support.students import QUICK, WORDS

pytestmark = pytest.mark.filterwarnings("ignore:The student", "ignore:The ONNX", "ignore:Column")
ROWS, LONERS = 300, 60


def staff():
    """The first rows have a manager and a word that one other row shares. Pay is to the cent."""
    rng = np.random.default_rng(0)
    team, names = rng.integers(6, size=ROWS), [f"zq{i // 2:02}x" for i in range(LONERS)]
    X = pd.DataFrame(
        {
            "manager": names + [f"team {number}" for number in team[LONERS:]],
            "pay": rng.integers(20_000, 90_000, ROWS) + 0.37,
            "hired": pd.Timestamp("2015-01-01")
            + pd.to_timedelta(60 * rng.integers(5_000_000, size=ROWS) + 7, "s"),
            "review": [" ".join(rng.choice(WORDS, 6)) for _ in range(ROWS)],
        }
    )
    X.loc[: LONERS - 1, "review"] += [f" {name}" for name in names]
    own = np.repeat(rng.choice([-900, 900], LONERS // 2), 2)
    bonus = X["pay"] / 50 + np.r_[own, 500 * (team[LONERS:] % 2)] + 1000
    return X, bonus.round().to_numpy() + 0.19


def pipeline(last):
    steps = (OneHotEncoder(), ["manager"]), (CountVectorizer(), "review"), ("passthrough", ["pay"])
    return make_pipeline(make_column_transformer(*steps, sparse_threshold=0), last)


def shipped(fast, folder):
    fast.save(folder / "fast.pfn")
    fast.to_onnx(folder / "fast.onnx")
    return pickle.dumps(fast) + b"".join(path.read_bytes() for path in folder.iterdir())


def stored_among(values, content):
    """As a double, or as the half of one that a lower bound is."""
    return [v for v in values if any(np.float64(x).tobytes() in content for x in (v, v / 2))]


@pytest.mark.parametrize("kind", ["own", "own with X", "linear", "memorising"])
def test_no_file_holds_a_rare_level_or_word_or_one_rows_number(kind, tmp_path):
    X, y = staff()
    teacher = {
        "linear": pipeline(Ridge()),
        "memorising": pipeline(ExtraTreesRegressor(5, random_state=0)),
    }.get(kind, pfnrt.TabPFNRegressor())
    fast = pfnrt.compile(teacher.fit(X, y), None if kind == "own" else X, **QUICK)
    content = shipped(fast, tmp_path)
    assert not [name for name in X["manager"][:LONERS] if name.encode() in content]
    seconds = (X["hired"] - pd.Timestamp(0)).dt.total_seconds()
    assert not stored_among([*X["pay"], *seconds, *y], content)

    row = X.iloc[-1].to_dict()
    answers = fast.predict([row | {"manager": name} for name in ("zq00x", "zq01x", "nobody")])
    assert np.ptp(answers) == 0
    odd, even = fast.predict([row | {"manager": f"team {number}"} for number in (1, 2)])
    assert odd - even > 250


@pytest.mark.parametrize("told", [True, False])
def test_a_persons_several_rows_count_once(told, tmp_path):
    """They are a group; or else they are copies, which need no telling."""
    X, y = staff()
    visits = X.loc[X.index.repeat(4), ["manager", "pay"]]
    if told:
        visits["load"] = np.random.default_rng(0).normal(size=len(visits))
    groups = visits.index if told else None
    teacher = pfnrt.TabPFNRegressor().fit(visits, y.repeat(4), groups=groups)
    fast = pfnrt.compile(teacher, **QUICK)
    assert fast.schema.columns[0].categories == [f"team {number}" for number in range(6)]
    assert not stored_among([*X["pay"], *y], shipped(fast, tmp_path))


def test_a_cap_that_many_targets_share_stays_exact():
    X = np.random.default_rng(0).normal(size=(200, 2))
    teacher = pfnrt.TabPFNRegressor().fit(X, np.minimum(340 + 30 * X[:, 0], 365))
    assert pfnrt.compile(teacher, **QUICK).stored.task.highest == 365


def test_a_strict_model_refuses_a_dropped_level_and_says_so():
    X, y = staff()
    X = X[["manager", "pay"]]
    teacher = pfnrt.TabPFNRegressor(on_unseen="error").fit(X, y)
    with pytest.warns(UserWarning, match=r"\['manager'\] have levels that under 3 rows"):
        fast = pfnrt.compile(teacher, **QUICK)
    fast.predict(X[LONERS:])
    with pytest.raises(ValueError, match="zq00x"):
        fast.predict(X[:1])


def test_a_column_of_only_rare_levels_is_not_read():
    X, y = staff()
    X, y = X.loc[: LONERS - 1, ["manager", "pay"]], y[:LONERS]
    assert pfnrt.compile(pfnrt.TabPFNRegressor().fit(X, y), **QUICK).schema.used == [1]
    alone = pfnrt.TabPFNRegressor().fit(X[["manager"]], y)
    assert pfnrt.compile(alone).predict(X) == pytest.approx(y.mean(), rel=0.01)


def test_dropped_levels_are_no_drift():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"shop": [f"shop {n}" for n in rng.integers(500, size=4500)]})
    X["size"] = rng.normal(size=len(X))
    teacher = pfnrt.TabPFNClassifier().fit(X[:1500], X["size"][:1500] > rng.normal(size=1500))
    fast = pfnrt.compile(teacher, **QUICK)
    fast.predict(X[1500:])
    found = fast.drift()["shop"]
    assert found["unseen"] > 0.3 and not found["moved"]


def test_round_numbers_stay_and_others_move_little():
    rng = np.random.default_rng(0)
    for real in (rng.integers(5, size=200) / 4, rng.integers(18, 40, 500).astype(float)):
        assert (rounded(real, real) == real).all()
    real = rng.lognormal(0, 2, 500)
    found = rounded(real, real)
    assert not np.isin(found, real).any()
    assert np.abs(np.searchsorted(np.sort(real), found) - real.argsort().argsort()).max() <= 10


def test_trees_alone_keep_no_row_but_explain_and_compile(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12_000, 4))
    X[:, 3] += 2 * X[:, 2]
    y = (X[:, 0] > 0) ^ (X[:, 1] > 0.5) ^ (rng.random(len(X)) < 0.1)
    fitted = pfnrt.TabPFNClassifier().fit(X, y)
    stored = fitted.predictor_.stored
    assert stored.context is None and not np.isin(stored.background, X).any()
    # Nor is a stored row a real one that was only rounded.
    assert np.mean(np.abs(stored.background - X).max(axis=1) < 0.01) < 0.03
    np.testing.assert_allclose(np.cov(stored.background.T), np.cov(X.T), atol=0.25)
    baseline = pfnrt.explain(fitted, X[:20], rows=[0]).baseline
    assert baseline[1] == pytest.approx(y.mean(), abs=0.05)
    assert pfnrt.compile(fitted, time_budget=1).score(X, y) > 0.88
