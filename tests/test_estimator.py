import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from pfnrt import TabPFNClassifier, engines
from tests.support.tables import assert_same, blobs, customers

without_gpu = pytest.mark.skipif(engines.cuda_devices() > 0, reason="tests the fallback")


@parametrize_with_checks([TabPFNClassifier(), TabPFNClassifier(engine="onnxruntime")])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_column_names_are_checked_as_in_scikit_learn():
    check_dataframe_column_names_consistency("TabPFNClassifier", TabPFNClassifier())


def test_pipelines_and_parallel_cross_validation():
    pipeline = make_pipeline(StandardScaler(), TabPFNClassifier())
    scores = cross_val_score(pipeline, *load_breast_cancer(return_X_y=True), cv=3, n_jobs=2)
    assert scores.mean() > 0.96


@pytest.mark.parametrize("engine", ["native", "onnxruntime"])
def test_pickle_keeps_a_mixed_table_fit(engine):
    X, y = customers(600)
    fitted = TabPFNClassifier(engine=engine, device="cpu").fit(X[:300], y[:300])
    restored = pickle.loads(pickle.dumps(fitted))
    assert restored.engine_ == engine
    assert restored.score(X[300:], y[300:]) > 0.8
    assert restored.predict_proba(X).dtype == np.float32
    assert_same(restored.predict_proba(X), fitted.predict_proba(X), 0)


def test_a_failed_fit_keeps_the_earlier_one():
    X, y, X_test, _ = blobs()
    classifier = TabPFNClassifier().fit(X, y)
    before = classifier.predict_proba(X_test)
    with pytest.raises(ValueError, match="one class"):
        classifier.fit(X[:, :2], np.zeros(len(X)))
    assert_same(classifier.predict_proba(X_test), before, 0)


def test_engines_agree(answering):
    X, y, X_test, _ = blobs(300)
    native, onnx = (
        answering(X, y, engine=engine, device="cpu")(X_test) for engine in ("native", "onnxruntime")
    )
    assert_same(native, onnx)


@pytest.mark.parametrize(
    ("precision", "tolerance"), [("float16", 0.003), ("bfloat16", 0.02), ("int8", 0.06)]
)
def test_narrow_types_stay_close_to_float32(answering, precision, tolerance):
    X, y, X_test, _ = blobs(300, gap=0.6)
    exact, narrow = (
        answering(X, y, device="cpu", precision=name)(X_test) for name in ("float32", precision)
    )
    assert 0 < np.abs(exact - narrow).max() < tolerance


@without_gpu
@pytest.mark.parametrize(("engine", "ran"), [("auto", "native"), ("onnxruntime", "onnxruntime")])
@pytest.mark.parametrize("driver_claims", [0, 1])
def test_auto_falls_back_to_the_cpu_and_logs_why(engine, ran, driver_claims, monkeypatch, caplog):
    monkeypatch.setattr(engines, "cuda_devices", lambda: driver_claims)
    monkeypatch.setattr(engines, "LEAST_GPU_WORK", 0)
    with caplog.at_level("INFO", "pfnrt"):
        fitted = TabPFNClassifier(engine=engine).fit(*blobs()[:2])
    assert (fitted.engine_, fitted.device_) == (ran, "cpu")
    assert "onnxruntime cannot run on cuda" in caplog.text


@without_gpu
@pytest.mark.parametrize("options", [{"device": "cuda"}, {"device": "cuda:1", "engine": "triton"}])
def test_a_named_device_that_cannot_run_says_what_to_install(options):
    with pytest.raises(ValueError, match="'gpu' extra"):
        TabPFNClassifier(**options).fit(*blobs()[:2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"engine": "onnxruntime", "precision": "float16"}, "float32 only"),
        ({"engine": "triton", "precision": "int8"}, "int8 on native only"),
        ({"engine": "native", "device": "cuda"}, "cpu only"),
        ({"engine": "fast"}, "engine must be"),
        ({"device": "gpu"}, "device must be"),
        ({"precision": "half"}, "precision must be"),
        ({"n_estimators": 0}, "n_estimators"),
        ({"n_threads": 1.5}, "n_threads"),
        ({"categorical_features": [False, True]}, "2 flags for 5"),
        ({"model": "nowhere"}, "nowhere"),
        ({"categorical_features": [9]}, "column 9"),
    ],
)
def test_bad_parameters_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        TabPFNClassifier(**options).fit(*blobs()[:2])


def test_an_instruction_set_that_cannot_run_is_an_error(monkeypatch):
    monkeypatch.setenv("PFNRT_ISA", "mmx")
    with pytest.raises(ValueError, match=r"'mmx'.*baseline"):
        TabPFNClassifier(device="cpu").fit(*blobs()[:2])


@without_gpu
def test_prediction_on_the_cpu_never_imports_torch():
    script = """
import sys, pfnrt
for engine in ("auto", "onnxruntime"):
    pfnrt.TabPFNClassifier(engine=engine).fit([[0], [1], [2]], [0, 1, 1]).predict([[3]])
print("torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
