import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import pfnrt
from tests.support.students import QUICK, orders, run_onnx

pytestmark = pytest.mark.filterwarnings(
    "ignore:The ONNX input", "ignore:Column", "ignore:The student"
)
GRADES = ["poor", "fair", "good", "best"]
DIRECTIONS = {"price": -1, "weight": 1, "placed": 1, "grade": -1}


def wavy_table():
    """Its target rises and falls in every constrained column."""
    table = orders(400)[0].drop(columns="remark")
    table["grade"] = pd.Categorical.from_codes(table.index % 4, GRADES, ordered=True)
    effect = np.sin(2 * table["weight"]) + table["weight"] / 2 + table.index % 2
    effect += (table["placed"].dt.hour < 8) + np.cos(np.log(table["price"].fillna(9)))
    return table, effect.to_numpy()


def rising_values(column, rng):
    """In range, a hair apart, and far outside it."""
    if column == "grade":
        return GRADES
    near = rng.normal(0, 1.5, 40)
    places = np.sort([*near, *near + 1e-7, *rng.normal(0, 30, 10)])
    if column == "placed":
        return pd.Timestamp("2024-01-01") + pd.to_timedelta(places * 2e7, unit="s")
    return [-np.inf, -1e300, *places * (20 if column == "price" else 1), 1e300, np.inf]


@pytest.mark.parametrize("task", ["binary", "three classes", "regression", "amounts"])
def test_no_row_breaks_a_constraint(task, tmp_path):
    (table, effect), rng = wavy_table(), np.random.default_rng(0)
    is_regression = task in ("regression", "amounts")
    if is_regression:
        teacher = pfnrt.TabPFNRegressor().fit(
            table, np.exp(2 * effect) if task == "amounts" else effect
        )
    else:
        labels = np.digitize(effect, [0.5] if task == "binary" else [0, 1])
        teacher = pfnrt.TabPFNClassifier(positive=0).fit(table, labels)
    fast = pfnrt.compile(teacher, monotone=DIRECTIONS, **QUICK)
    assert fast.info["monotone"] == DIRECTIONS
    fast.to_onnx(tmp_path / "fast.onnx")

    starts = table[:30].astype({"grade": object})
    starts = starts.assign(weight=starts["weight"] * rng.choice([1, 50], 30))
    starts = starts.mask(rng.random(starts.shape) < 0.15)
    for column, direction in DIRECTIONS.items():
        values = rising_values(column, rng)
        rows = starts.loc[starts.index.repeat(len(values))].assign(**{column: np.tile(values, 30)})
        outputs = run_onnx(tmp_path / "fast.onnx", rows)
        if is_regression:
            own = fast.answers(rows, [0.02, 0.33, 0.9])
            in_onnx = np.column_stack([outputs["prediction"], outputs["quantiles"]])
        else:
            own, in_onnx = fast.answers(rows)[:, 0], outputs["probabilities"][:, 0]
        # ONNX Runtime's exponential, and a sum of three, may stray by their last bits.
        for answers, rounding in ((own, 3e-7 * (task == "three classes")), (in_onnx, 3e-7)):
            answers = answers.reshape(30, len(values), -1)
            steps = direction * np.diff(answers, axis=1)
            assert (steps >= -rounding * np.abs(answers[:, 1:])).all()
        assert np.ptp(own) > 0


def test_a_true_constraint_costs_no_accuracy():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 5))
    effect = 3 * np.minimum(X[:, 0], -X[:, 1]) + 2 * np.maximum(X[:, 2], 0) + np.sin(2 * X[:, 3])
    y = effect + rng.logistic(size=6000) > -1.5
    teacher = pfnrt.TabPFNClassifier().fit(X[:600], y[:600])
    fast = pfnrt.compile(teacher, monotone={0: 1, 1: -1, 2: 1, 3: 0}, time_budget=0.5)
    before, after = (
        roc_auc_score(y[600:], m.predict_proba(X[600:])[:, 1]) for m in (teacher, fast)
    )
    assert after > before - 0.003


def test_a_constraint_against_the_teacher_warns():
    X = np.random.default_rng(0).normal(size=(200, 2))
    teacher = LogisticRegression().fit(X, X[:, 0] > 0)
    with pytest.warns(UserWarning, match="wherever its teacher is not monotone"):
        pfnrt.compile(teacher, X, monotone={0: -1}, time_budget=0.05)


def test_bad_constraints_are_refused():
    table = orders(100)[0][["weight", "size"]]
    teacher = pfnrt.TabPFNClassifier().fit(table, np.arange(100) % 3)
    for monotone, error, message in [
        ([1, 0], TypeError, "takes a dict"),
        ({"height": 1}, ValueError, "'height', which is not one of the columns"),
        ({"weight": 2}, ValueError, "must be 1"),
        ({"size": 1}, ValueError, "'size' has no order"),
        ({"weight": 1}, ValueError, "needs `positive`"),
    ]:
        with pytest.raises(error, match=message):
            pfnrt.compile(teacher, monotone=monotone)


@pytest.mark.parametrize("level", [0.2, 60])
def test_quantiles_keep_their_direction_at_any_exposure(level):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"load": rng.uniform(-1, 1, 500), "age": rng.normal(size=500)})
    hours = rng.uniform(1, 4, 500)
    faults = rng.poisson(level * np.exp(1.2 * X.load) * hours)
    fitted = pfnrt.TabPFNRegressor().fit(X, faults, exposure=hours)
    fast = pfnrt.compile(fitted, monotone={"load": 1}, time_budget=0.5)
    rising = pd.DataFrame({"load": np.linspace(-1.5, 1.5, 300), "age": 0.3})
    for exposure in (0.01, 0.5, 2, 3, 200):
        quantiles = fast.predict_quantiles(rising, [0.01, 0.2, 0.5, 0.99], exposure=exposure)
        assert np.diff(quantiles, axis=0).min() >= -1e-5 * quantiles.max()
        assert np.diff(quantiles, axis=1).min() >= 0
