"""pfnrt.compat's TabICL estimators against those of `tabicl` 2.2.0, on every engine."""

import inspect
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
import tabicl
from sklearn.base import clone, is_regressor

from pfnrt import compat, load
from tests.support.engines import TRITON_DEVICE, skip_unless_usable
from tests.support.tabicl_checkpoints import (
    SMALL,
    TRAINED_CLASSIFIER,
    TRAINED_REGRESSOR,
    convert,
    write_checkpoint,
)
from tests.support.tables import assert_same, blobs

pytestmark = pytest.mark.usefixtures("small_tabicl", "quick_interpreter")
TOLERANCE = 1e-4
ALPHAS = [0.0004, 0.003, 0.05, 0.5, 0.777, 0.9991]  # some lie beyond a network's own levels
OUTPUTS = ["mean", "median", "quantiles", "raw_quantiles"]
every_engine = pytest.mark.parametrize(
    ("engine", "device"),
    [("native", "cpu"), ("onnxruntime", "cpu"), ("onnxruntime", "cuda"), ("triton", TRITON_DEVICE)],
)
CONFIGS = {
    "the defaults": SMALL,
    "a regressor with halved RoPE and no norm bias": SMALL
    | {"max_classes": 0, "row_rope_interleaved": False, "bias_free_ln": True}
    | {"col_feature_group": "valid", "col_ssmax": "ssmax", "icl_ssmax": "qassmax-mlp"},
    "affine cells without labels": SMALL
    | {"col_affine": True, "col_feature_group": False, "col_target_aware": False}
    | {"col_ssmax": False, "icl_ssmax": "ssmax-mlp", "max_classes": 4, "ff_factor": 3},
    "long groups and single blocks": SMALL
    | {"col_feature_group": True, "col_feature_group_size": 4, "row_rope_base": 50}
    | {"col_ssmax": "ssmax-mlp-elementwise", "icl_ssmax": "none", "bias_free_ln": True}
    | {"col_num_blocks": 1, "row_num_blocks": 1, "icl_num_blocks": 1, "dropout": 0.1},
    "the published size": {},
}


def mixed_table(rows):
    """Training rows, their classes and amounts, and test rows with gaps and new categories."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "skewed": rng.lognormal(0, 2, 2 * rows),
            "text": rng.choice(["10", "9", "b", "NA"], 2 * rows),
            "constant": 3.0,
            "id": np.arange(2 * rows),
            "grade": pd.Categorical.from_codes(
                rng.integers(-1, 3, 2 * rows), ["low", "mid", "high", "unused"], ordered=True
            ),
            "flag": pd.array(rng.random(2 * rows) < 0.5),
        }
    )
    amounts = 100 + 10 * (np.log(X.skewed) + 2 * X.flag.astype(int) + rng.normal(size=2 * rows))
    X.loc[1::5, ["skewed", "text"]] = np.nan
    X.loc[rows, ["skewed", "text", "grade"]] = [1e6, "new", "unused"]
    classes = pd.qcut(amounts, 3, labels=["c", "a", "b"]).astype(str)
    return X[:rows], classes[:rows], amounts[:rows], X[rows:]


def answers(estimator, table):
    X, classes, amounts, X_test = table
    if not is_regressor(estimator):
        return estimator.fit(X, classes).predict_proba(X_test)
    found = estimator.fit(X, amounts).predict(X_test, OUTPUTS, ALPHAS)
    assert [found[name].ndim for name in OUTPUTS] == [1, 1, 2, 2]
    return np.column_stack([found[name] for name in OUTPUTS]) / amounts.std()


def theirs(name, checkpoint, **arguments):
    return getattr(tabicl, name)(model_path=checkpoint, device="cpu", kv_cache=True, **arguments)


def ours(name, engine="native", device="cpu", **arguments):
    skip_unless_usable(engine, device)
    return getattr(compat, name)(device=device, engine=engine, use_amp=False, **arguments)


@pytest.fixture(scope="module", params=CONFIGS)
def random_case(request, tmp_path_factory):
    config, folder = CONFIGS[request.param], tmp_path_factory.mktemp("random")
    checkpoint = write_checkpoint(folder / "random.ckpt", **config)
    name = "TabICLRegressor" if config.get("max_classes") == 0 else "TabICLClassifier"
    X, *targets, X_test = mixed_table(14)
    columns = ["skewed", "grade", "id", "flag"] if config else ["skewed", "grade"]
    table = (X[columns], *targets, X_test[columns][:5])
    expected = answers(theirs(name, checkpoint, n_estimators=1), table)
    assert np.ptp(expected, axis=0).max() > 100 * TOLERANCE
    arguments = {"model_path": convert(checkpoint, folder / "model"), "n_estimators": 1}
    checkpoint.unlink()
    return name, arguments, table, expected


@pytest.mark.parametrize(
    "config", [{"max_classes": 25}, {"max_classes": 0, "num_quantiles": 5000}], ids=str
)
def test_the_numbers_of_classes_and_outputs_come_from_the_model(config, tmp_path):
    checkpoint = write_checkpoint(tmp_path / "wide.ckpt", **SMALL | config)
    name = "TabICLClassifier" if config["max_classes"] else "TabICLRegressor"
    X, _, amounts, X_test = mixed_table(69)
    table = (X, (np.arange(69) % 23).astype(str), amounts, X_test[:9])
    expected = answers(theirs(name, checkpoint, n_estimators=2), table)
    fitted = ours(name, model_path=convert(checkpoint, tmp_path / "model"), n_estimators=2)
    assert_same(answers(fitted, table), expected, TOLERANCE)
    fitted.estimator_.save(tmp_path / "wide.pfn")
    assert (load(tmp_path / "wide.pfn").predict(X_test) == fitted.estimator_.predict(X_test)).all()


@every_engine
def test_random_weights_with_every_switch(random_case, engine, device):
    name, arguments, table, expected = random_case
    fitted = ours(name, engine, device, **arguments)
    assert_same(answers(fitted, table), expected, TOLERANCE)
    assert (fitted.estimator_.engine_, fitted.estimator_.device_) == (engine, device)


TRAINED = {"TabICLClassifier": TRAINED_CLASSIFIER, "TabICLRegressor": TRAINED_REGRESSOR}


@cache
def trained_answers(name, rows, members):
    return answers(theirs(name, TRAINED[name], n_estimators=members), mixed_table(rows))


@every_engine
@pytest.mark.parametrize("name", TRAINED)
def test_trained_weights_on_a_frame_with_categories_and_gaps(name, engine, device):
    rows, members = (30, 2) if (engine, device) == ("triton", "cpu") else (150, 8)
    actual = answers(ours(name, engine, device, n_estimators=members), mixed_table(rows))
    assert_same(actual, trained_answers(name, rows, members), TOLERANCE)


def test_a_plain_boolean_is_a_category_too():
    """Under pandas 3.1 the package drops such a column."""
    X, classes, _, X_test = mixed_table(150)
    table = (X.astype({"flag": bool}), classes, None, X_test.astype({"flag": bool}))
    name = "TabICLClassifier"
    assert_same(answers(ours(name), table), trained_answers(name, 150, 8), TOLERANCE)


@pytest.mark.parametrize(
    "arguments",
    [
        {"random_state": -7, "n_estimators": 5, "class_shuffle_method": "latin"},
        {"random_state": 2**40, "feat_shuffle_method": "random", "class_shuffle_method": "random"},
        {"norm_methods": "power", "feat_shuffle_method": "shift", "outlier_threshold": 1.5},
        {"norm_methods": ["power", "none"], "n_estimators": 3, "class_shuffle_method": "none"},
        {"average_logits": False, "softmax_temperature": 0.5, "feat_shuffle_method": "none"},
    ],
    ids=str,
)
def test_arguments_are_honoured(arguments):
    X, y, X_test, _ = blobs(40, features=7, classes=4, gap=0.6)
    X[::9, 2], X[::4] = np.nan, X[1]  # copies of a row stay rows
    table, name = (np.exp(X), y, None, np.exp(X_test)), "TabICLClassifier"
    expected = answers(theirs(name, TRAINED_CLASSIFIER, **arguments), table)
    assert_same(answers(ours(name, **arguments), table), expected, TOLERANCE)


@pytest.mark.parametrize("name", TRAINED)
def test_every_argument_has_the_packages_place_and_default(name):
    def arguments(function):
        listed = inspect.signature(function).parameters.values()
        return [(each.name, each.default) for each in listed if each.kind != each.KEYWORD_ONLY]

    for method in ("__init__", "fit", "predict", "save", "load"):
        mine, original = (getattr(getattr(package, name), method) for package in (compat, tabicl))
        assert arguments(mine) == arguments(original)


@pytest.mark.parametrize(
    "arguments",
    [
        {"norm_methods": ["none", "quantile"]},
        {"feat_shuffle_method": "sudoku"},
        {"class_shuffle_method": "sudoku"},
        {"offload_mode": "disk"},
        {"inference_config": {"COL_CONFIG": {}}},
        {"kv_cache": "all"},
        {"random_state": np.random.RandomState(0)},
        {"n_jobs": 0},
        {"device": "mps"},
        {"outlier_threshold": -1},
        {"support_many_classes": False},
    ],
    ids=lambda arguments: next(iter(arguments)),
)
def test_an_argument_that_cannot_be_honoured_is_named(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        compat.TabICLClassifier(**arguments).fit(*blobs(44, classes=11)[:2])


def test_each_output_type_alone_is_an_array():
    X, _, y, X_test = mixed_table(60)
    fitted = ours("TabICLRegressor", n_estimators=1).fit(X, y)
    reference = theirs("TabICLRegressor", TRAINED_REGRESSOR, n_estimators=1).fit(X, y)
    for name in OUTPUTS:
        expected = reference.predict(X_test, name)
        assert_same(fitted.predict(X_test, name), expected, TOLERANCE * y.std())
    # The package maps a variance back as if it were a value of the target.
    variances = (reference.predict(X_test, "variance") - y.mean()) * y.std(ddof=0)
    np.testing.assert_allclose(fitted.predict(X_test, "variance"), variances, rtol=1e-3)
    with pytest.raises(ValueError, match="output_type must be one of"):
        fitted.predict(X_test, "mode")


def test_it_is_cloned_pickled_saved_and_loaded(tmp_path):
    X, y, _, X_test = mixed_table(40)
    fitted = compat.TabICLClassifier(3, n_jobs=-2).fit(X, y)
    assert (fitted.n_classes_, list(fitted.feature_names_in_)) == (3, list(X))
    fitted.save(tmp_path / "new" / "fit.pkl")
    loaded = compat.TabICLClassifier.load(tmp_path / "new" / "fit.pkl", device="cpu")
    for twin in (clone(fitted).fit(X, y), pickle.loads(pickle.dumps(fitted)), loaded):
        assert_same(twin.predict_proba(X_test), fitted.predict_proba(X_test), 5e-3)
        assert list(twin.predict(X_test)) == list(fitted.predict(X_test))
    with pytest.raises(ValueError, match="save_training_data=False"):
        fitted.save(tmp_path / "fit.pkl", save_training_data=False)
