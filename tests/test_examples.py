import runpy
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.datasets import load_wine

from pfnrt import TabPFNClassifier, compat
from tests.support.service import serving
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


def test_decision_boundaries_go_around_the_inner_circle(draw):
    panels = {axes.get_title(): axes for axes in draw("decision_boundaries").axes}

    def bands_at(title, points):
        bands = panels[title].collections[0]
        paths = zip(bands.layers, bands.get_paths(), strict=True)
        inside = [(layer, path.contains_points(points)) for layer, path in paths]
        return [max(layer for layer, found in inside if found[i]) for i in range(len(points))]

    centre, *ring = bands_at("Circles: pfnrt", [(0, 0), (1.8, 0), (-1.8, 0), (0, 1.8), (0, -1.8)])
    assert centre > 0.7 > 0.3 > max(ring)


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
    with serving(tmp_path / "a.pfn") as ask:
        for orient in ("records", "values"):
            _, answer = ask(X[100:].to_json(orient=orient, date_format="iso"))
            assert_same(answer["probabilities"], fitted.predict_proba(X[100:]))
        with_gap = X[X.spend.isna() & X.plan.notna()][:1]
        _, answer = ask(with_gap.iloc[0].dropna().to_json(date_format="iso"))
        assert answer["classes"] == ["leaves", "stays"]
        assert_same(answer["probabilities"], fitted.predict_proba(with_gap))

        assert ask('{"plan": "gold"}')[0] == 200
        assert ask(None, "GET")[1]["unseen"] == {"plan": 1}
        mistaken = {"error": "A record has 'Spend', but the column is 'spend'"}
        assert ask('{"Spend": 1}') == (400, mistaken)
        for body in ("", "{", "7", "[]", "[1]", "[[1]]", '{"spend": [1]}', b"\xff", "[" * 99_999):
            assert ask(body)[0] == 400
        assert ask(iter([b" " * 1_000_001]))[0] == 413  # in chunks, with no stated length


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
