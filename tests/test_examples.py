import json
import runpy
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.datasets import load_wine

from pfnrt import TabPFNClassifier, compat
from tests.support.tables import assert_same, customers

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def draw(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")

    def draw(name):
        figure = runpy.run_path(EXAMPLES / f"{name}.py")["figure"]
        assert plt.imread(f"{name}.png").std() > 0
        return figure

    yield draw
    plt.close("all")


def test_decision_boundaries(draw):
    assert len(draw("decision_boundaries").axes) == 16


def test_useless_features_do_little_harm(draw):
    assert draw("useless_features").axes[0].lines[0].get_ydata().min() > 0.96


def test_a_growing_context_helps(draw):
    assert (np.diff(draw("growing_context").axes[0].lines[0].get_ydata()) > 0).all()


def test_accuracy_against_time(draw):
    assert draw("accuracy_against_time").axes[0].lines[0].get_ydata().min() > 0.93


def test_the_service_answers_like_the_model(tmp_path):
    X, y = customers()
    fitted = TabPFNClassifier().fit(X[:100], y[:100])
    fitted.save(tmp_path / "a.pfn")
    command = [sys.executable, EXAMPLES / "service.py", tmp_path / "a.pfn", "0"]

    def post(body):
        with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
            connection.request("POST", "/", body)
            response = connection.getresponse()
            return response.status, json.load(response)

    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as service:
        try:
            port = int(service.stdout.readline().rpartition(":")[2])
            for orient in ("records", "values"):
                _, answer = post(X[100:].to_json(orient=orient, date_format="iso"))
                assert_same(answer["probabilities"], fitted.predict_proba(X[100:]))
            assert post('[{"spend": 1}]') == (400, {"error": "A row has no column 'plan'"})
            assert [post(body)[0] for body in ("", "{", "[]", "[1]", "[[1]]")] == [400] * 5
        finally:
            service.kill()


def test_plain_onnxruntime_equals_one_unshifted_member(paper_model):
    X, y = load_wine(return_X_y=True)
    X[0, 0] = X[1, 1] = 500
    example = runpy.run_path(EXAMPLES / "plain_onnxruntime.py")["predict_proba"]
    ours = compat.TabPFNClassifier(
        model=paper_model,
        N_ensemble_configurations=1,
        multiclass_decoder="none",
        feature_shift_decoder=False,
    )
    expected = ours.fit(X[::2], y[::2]).predict_proba(X[1::2])
    assert_same(example(paper_model, X[::2], y[::2], X[1::2]), expected, 1e-4)


def test_the_speed_guard_runs(tmp_path):
    guard = [EXAMPLES / "test_my_model_speed.py", "--benchmark-disable", "-p", "no:cacheprovider"]
    assert "2 passed" in subprocess.check_output(
        [sys.executable, "-m", "pytest", *guard], text=True
    )
