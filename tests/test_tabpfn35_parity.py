"""TabPFN-3.5's answers are those of the `tabpfn` 9 package, on a tiny random checkpoint."""

import numpy as np
import pandas as pd
import pytest

import pfnrt
from pfnrt.compat import tabpfn9 as compat
from tests.support import tabpfn9
from tests.support.engines import TRITON_DEVICE, skip_unless_usable
from tests.support.tables import assert_same

TOLERANCE, TAIL_TOLERANCE = 1e-4, 0.02  # the outermost levels magnify float32's errors
LEVELS = [0.0005, 0.025, 0.3, 0.975, 0.9995]
MAIN = {"output_type": "main", "quantiles": LEVELS}


def awkward(rows, asked=12):
    """A training frame, its scores, and test rows with surprises."""
    rng, n = np.random.default_rng(rows), rows + asked
    X = pd.DataFrame(
        {
            "number": rng.normal(size=n),
            "text": rng.choice(["pear", "Plum", "fig", "10", "9"], n),
            "constant": 3.5,
            "heavy": rng.standard_t(1, n),
            "few": rng.choice([0.1, -4.0], n),
            "grade": pd.Categorical(rng.choice(list("cab"), n), list("zcab")),
            "code": pd.Categorical(rng.choice([100, 20, 3], n)),
            "town": rng.choice(["Tt"[i % 2] + str(i) for i in range(50)], n),
            "count": rng.poisson(4, n).astype(float),
            "flag": rng.random(n) < 0.3,
            "rare": np.where(np.arange(n) == 5, "odd", "usual"),
            "ticked": np.where(rng.random(n) < 0.6, 1.0, np.nan),
            "empty": np.nan,
            "large": 3e6 + 1e4 * rng.normal(size=n),
        }
    )
    score = (X.number + X.flag + X["count"] / 4)[:rows].to_numpy()
    for name in ("number", "text", "few", "grade", "town"):
        X.loc[rng.random(n) < 0.1, name] = np.nan
    X.loc[2, "heavy"] = 1e4
    X.iloc[[7, 8, n - 1]] = X.iloc[[6, 6, 6]]
    X.loc[n - 2, ["text", "few", "grade", "town"]] = "new", 7.0, "z", "elsewhere"
    X.loc[n - 3, ["constant", "heavy", "count", "empty", "ticked"]] = 0, -1e9, np.nan, 1, 5
    return X[:rows], score, X[rows:]


def numbers(rows, columns, dtype=float):
    X = np.random.default_rng(columns).normal(size=(rows + 6, columns)).astype(dtype)
    return X[:rows], X[:rows, 0].astype(float), X[rows:]


def classes_of(score, count=3):
    return score.argsort().argsort() * count // len(score)


def assert_probabilities(checkpoint, table, count=3, ours=None, **arguments):
    X, score, rows = table
    y = classes_of(score, count)
    expected = tabpfn9.answer("Classifier", checkpoint, X, y, rows, "predict_proba", **arguments)
    assert np.ptp(expected, axis=0).max() > 20 * TOLERANCE
    ours = ours or compat.TabPFNClassifier(model_path=checkpoint, device="cpu")
    assert_same(ours.set_params(**arguments).fit(X, y).predict_proba(rows), expected, TOLERANCE)


def assert_distributions(checkpoint, table, ours=None, **arguments):
    X, y, rows = table
    expected = tabpfn9.distribution(checkpoint, X, y, rows, LEVELS, **arguments)
    assert np.ptp(expected["mean"]) > 20 * TOLERANCE * y.std()
    ours = ours or compat.TabPFNRegressor(model_path=checkpoint, device="cpu")
    found = ours.set_params(**arguments).fit(X, y).predict(rows, **MAIN)
    for name in ("mean", "median", "mode"):
        assert_same(found[name], expected[name], TOLERANCE * y.std())
    assert_same(found["quantiles"][1:-1], expected["quantiles"][1:-1], TOLERANCE * y.std())
    assert_same(found["quantiles"], expected["exact"], TAIL_TOLERANCE * y.std())
    assert_same(ours.predict(rows), found["mean"], 1e-12 * y.std())


@pytest.mark.parametrize("rows", [40, 170])  # few values make a category only in a long table
def test_an_awkward_frame(tabpfn35, rows):
    X, score, asked = awkward(rows)
    assert_probabilities(tabpfn35, (X, score, asked))
    assert_distributions(tabpfn35, (X, np.exp(score), asked))


@pytest.mark.parametrize("engine", ["onnxruntime", "triton"])
def test_the_other_engines(tabpfn35, engine, quick_interpreter):
    device = TRITON_DEVICE if engine == "triton" else "cpu"
    skip_unless_usable(engine, device)
    X, score, asked = awkward(14, 4)
    table = X[["number", "text", "heavy"]], score, asked[["number", "text", "heavy"]]
    placed = {"model_path": tabpfn35, "engine": engine, "device": device, "precision": "float32"}
    assert_probabilities(tabpfn35, table, ours=compat.TabPFNClassifier(**placed), n_estimators=1)
    assert_distributions(tabpfn35, table, compat.TabPFNRegressor(**placed), n_estimators=1)


def test_our_own_estimators_draw_the_same_members(tabpfn35):
    X, score, rows = awkward(170)
    assert_probabilities(
        tabpfn35, (X, score, rows), ours=pfnrt.TabPFNClassifier(tabpfn35, None, "cpu")
    )
    expected = tabpfn9.answer("Regressor", tabpfn35, X, score, rows, "predict", MAIN)
    fitted = pfnrt.TabPFNRegressor(tabpfn35, device="cpu", on_unseen="ignore").fit(X, score)
    assert_same(fitted.predict(rows), expected["mean"], TOLERANCE)
    assert_same(fitted.predict_quantiles(rows, 0.5)[:, 0], expected["median"], TOLERANCE)


@pytest.mark.parametrize("count", [2, 13, 160])
def test_many_classes(tabpfn35, count):
    assert_probabilities(tabpfn35, numbers(max(count, 30), 2, np.float32), count, n_estimators=5)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_target_whose_far_borders_have_no_inverse(tabpfn35, sign):
    X, score, rows = numbers(50, 3)
    assert_distributions(tabpfn35, (X, sign * np.exp(2 * score), rows), n_estimators=3)


TRANSFORM = tabpfn9.SETTINGS["PREPROCESS_TRANSFORMS"][0]
NARROW = {"PREPROCESS_TRANSFORMS": [TRANSFORM | {"max_features_per_estimator": 3}]}


@pytest.mark.parametrize(
    "arguments",
    [
        {"random_state": 7, "n_estimators": 1, "softmax_temperature": 0.6},
        {"average_before_softmax": True, "categorical_features_indices": [1, 3, 5]},
        {"inference_config": {"FINGERPRINT_FEATURE": False, "OUTLIER_REMOVAL_STD": 2.0}},
        {"inference_config": {"FEATURE_SHIFT_METHOD": None, "CLASS_SHIFT_METHOD": None}},
        {"inference_config": {"ENABLE_GPU_PREPROCESSING": False, "OUTLIER_REMOVAL_STD": "auto"}},
        {"inference_config": {"MIN_CARDINALITY_FOR_TEXT": 2, "N_ESTIMATORS": "auto"}},
        {"inference_config": {"REGRESSION_Y_PREPROCESS_TRANSFORMS": ("safepower",)}},
        {"inference_config": NARROW},
        {"inference_config": NARROW | {"ENABLE_GPU_PREPROCESSING": False}},
    ],
    ids=str,
)
def test_arguments_and_settings(tabpfn35, arguments):
    X, score, rows = awkward(60)
    columns = ["text", "number", "heavy", "count", "grade", "town", "large"]
    assert_probabilities(tabpfn35, (X[columns], score, rows[columns]), **arguments)
    assert_distributions(tabpfn35, (X[columns], score**2, rows[columns]), **arguments)


@pytest.mark.parametrize("dtype", [str, "category"])
def test_numbers_that_are_written_as_text(tabpfn35, dtype):
    X, score, rows = (pd.DataFrame(part) if part.ndim > 1 else part for part in numbers(110, 2))
    for frame in (X, rows):
        for place, width in ((2, 3), (3, 12), (4, 90)):
            frame[place] = (frame[1] * 1e4 // 1 % width + 8).astype(int).astype(str).astype(dtype)
    assert_probabilities(tabpfn35, (X, score, rows))


def test_an_array_of_objects(tabpfn35):
    X, score, rows = awkward(40)
    columns = ["text", "number", "count"]
    assert_probabilities(tabpfn35, (X[columns].to_numpy(), score, rows[columns].to_numpy()))


@pytest.mark.parametrize(
    "method", ["predict", "predict_proba", "predict_logits", "predict_raw_logits"]
)
def test_the_classifiers_methods(tabpfn35, method):
    X, score, rows = numbers(40, 3)
    y = np.digitize(score, [-1, 0]) * 10

    def arguments():
        seed = np.random.RandomState(3)
        return {"balance_probabilities": True, "softmax_temperature": 0.5, "random_state": seed}

    expected = tabpfn9.answer("Classifier", tabpfn35, X, y, rows, method, **arguments())
    fitted = compat.TabPFNClassifier(model_path=tabpfn35, device="cpu", **arguments()).fit(X, y)
    assert_same(getattr(fitted, method)(rows), expected, TOLERANCE)


def test_the_arguments_and_their_defaults_are_the_packages():
    for kind in ("Classifier", "Regressor"):
        ours = getattr(compat, f"TabPFN{kind}")().get_params()
        assert ours == tabpfn9.defaults(kind) | {"engine": "auto", "precision": "auto"}


def test_the_ends_of_a_distribution_and_a_constant_target(tabpfn35):
    X, y, rows = numbers(20, 2)
    regressor = compat.TabPFNRegressor(model_path=tabpfn35)
    ends = regressor.fit(X, y).predict(rows, output_type="quantiles", quantiles=[0.0, 1.0])
    assert np.array_equal(ends, np.full((6, 2), [-np.inf, np.inf]).T)
    found = regressor.fit(X, np.full(20, 2.5)).predict(rows, output_type="main")
    assert len(found["quantiles"]) == 9
    assert all((np.asarray(part) == 2.5).all() for part in found.values())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model_path": ["a", "b"]}, "one network"),
        ({"tuning_config": {"calibrate_temperature": True}}, "tuning_config"),
        ({"differentiable_input": True}, "no gradients"),
        ({"kv_cache_precision": "int8"}, "precision='int8'"),
        ({"inference_precision": "torch.float64"}, "inference_precision"),
        ({"fit_mode": "batched"}, "fit_mode"),
        ({"n_estimators": 0}, "N_ESTIMATORS=0"),
        ({"categorical_features_indices": [2]}, "Column 2"),
        ({"inference_config": {"NEW": 1}}, "unknown field NEW=1"),
        ({"inference_config": {"POLYNOMIAL_FEATURES": "all"}}, "POLYNOMIAL_FEATURES='all'"),
        ({"inference_config": {"PREPROCESS_TRANSFORMS": [TRANSFORM] * 2}}, "one is needed"),
        ({"inference_config": {"PREPROCESS_TRANSFORMS": [{"name": "kdi"}]}}, "name='"),
        ({"inference_config": {"MAX_NUMBER_OF_SAMPLES": 19}}, "20 samples.*MAX_NUMBER_OF_SAMPLES"),
    ],
    ids=str,
)
def test_what_cannot_be_honoured_is_refused(tabpfn35, arguments, message):
    X, score, _ = numbers(20, 2)
    with pytest.raises(ValueError, match=message):
        compat.TabPFNClassifier(**{"model_path": tabpfn35} | arguments).fit(X, score > 0)


def test_limits_can_be_lifted_but_not_that_on_classes(tabpfn35):
    X, score, rows = numbers(161, 2)
    limited = {"model_path": tabpfn35, "inference_config": {"MAX_NUMBER_OF_FEATURES": 1}}
    lifted = compat.TabPFNClassifier(**limited, ignore_pretraining_limits=True, n_estimators=1)
    assert lifted.fit(X, score > 0).predict(rows).shape == (6,)
    with pytest.raises(ValueError, match="161 classes"):
        lifted.fit(X, classes_of(score, 161))


def test_versions_and_saved_states(small_tabpfn, tmp_path):
    X, score, rows = numbers(20, 2)
    fitted = compat.TabPFNRegressor.create_default_for_version("v3.5-fast", n_estimators=2)
    fitted.fit(X, score).save_fit_state(tmp_path / "fit")
    loaded = compat.TabPFNRegressor.load_from_fit_state(tmp_path / "fit", device="cpu")
    assert_same(loaded.predict(rows), fitted.predict(rows))
    with pytest.raises(ValueError, match="torch objects"):
        loaded.predict(rows, output_type="full")
    with pytest.raises(ValueError, match=r"TabPFN v2\.5 is not supported"):
        compat.TabPFNRegressor.create_default_for_version("v2.5")
