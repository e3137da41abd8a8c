import numpy as np
import onnxruntime
import pytest
from sklearn.metrics import r2_score

import pfnrt
from tests.support.students import orders

X, Y, _ = orders(500)
X = X.drop(columns=["remark", "placed", "shop"])
CLASSES = ["kept", "returned"]


@pytest.fixture
def fitted(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X[:300].assign(outcome=Y[:300]).to_csv("train.csv", index=False, sep=";", decimal=",")
    X[300:].to_csv("test.csv", index=False, sep=";", decimal=",")
    assert run("fit", "train.csv", "-t", "outcome", "-o", "fit.pfn").code == 0


def test_a_saved_fit_is_compiled_and_then_predicts(run, fitted):
    outcome = run("compile", "fit.pfn", "-o", "fast.pfn", "--time-budget", 0.5)
    assert outcome.code == 0 and "of its teacher's variation" in outcome.err
    taught, learnt = (run("predict", file, "test.csv").table() for file in ("fit.pfn", "fast.pfn"))
    assert r2_score(taught[CLASSES], learnt[CLASSES]) > 0.95

    assert "already compiled" in run("compile", "fast.pfn", "--onnx", "fast.onnx").err
    cells = {"price": 20.5, "weight": 0.1, "items": 2.0, "size": "Small"}
    feed = {name: np.array([[cell]]) for name, cell in cells.items()}
    answer = onnxruntime.InferenceSession("fast.onnx").run(None, feed)[0]
    np.testing.assert_allclose(answer, pfnrt.Predictor("fast.pfn").predict_proba(cells), atol=1e-5)


def test_a_threshold_a_constraint_and_reasons(run, fitted):
    rules = ["--threshold", 0.2, "--positive", "returned", "--monotone", "weight=+1"]
    assert run("compile", "fit.pfn", "-o", "fast.pfn", "--time-budget", 0.2, *rules).code == 0
    served = pfnrt.Predictor("fast.pfn")
    assert served.info["monotone"] == {"weight": 1}
    table = run("predict", "fast.pfn", "test.csv", "--reasons").table()
    assert ((table["prediction"] == "returned") == (table["returned"] >= 0.2)).all()
    reasons = table[[f"reason_{column}" for column in X]]
    np.testing.assert_allclose(reasons, served.reasons(X[300:]), atol=1e-6)
    np.testing.assert_allclose(table["base"] + reasons.sum(axis=1), table["returned"], atol=1e-6)

    assert run("predict", "fit.pfn", "test.csv", "--reasons").fails_with("compiled")
    assert run("compile", "fast.pfn", "-o", "b.pfn", *rules).fails_with("already compiled")
    assert run("compile", "fit.pfn", "-o", "b.pfn", "--monotone", "weight").fails_with("COLUMN=1")


def test_bad_files_are_refused(run, fitted):
    assert run("compile", "fit.pfn").fails_with("--output or --onnx")
    assert run("compile", "fit.pfn", "-o", "fit.pfn").fails_with("fit.pfn")
    assert run("compile", "fit.pfn", "-o", "a", "--onnx", "a").fails_with("different files")
    assert run("compile", "fit.pfn", "--onnx", "nowhere/a.onnx").fails_with("no folder")
    assert run("compile", "train.csv", "-o", "fast.pfn").fails_with("not a .pfn file")
    assert run("compile", "fit.pfn", "-o", "fast.pfn", "--time-budget", 0).fails_with("positive")
