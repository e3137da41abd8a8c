import json
import os
import runpy
import shutil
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


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
def test_node_reads_cells_as_python_does(tmp_path):
    fitted = TabPFNClassifier("compact").fit(*customers())
    fitted.save(tmp_path / "a.pfn")
    records = [{"spend": spend, "plan": "plus"} for spend in ("$1,200", 1200, "", None, 0)]
    with serving(tmp_path / "a.pfn", PFNRT_API_KEY="secret") as server:
        command = ["node", EXAMPLES / "node" / "predict.js", server.url, "a"]
        settings = {"env": os.environ | {"PFNRT_API_KEY": "secret"}, "capture_output": True}
        answered = subprocess.run([*command, json.dumps(records)], **settings)
        refused = subprocess.run([*command, '{"spend": "much"}'], **settings)
    found = json.loads(answered.stdout)["probabilities"]
    assert_same(found, fitted.predictor_.predict_proba(records))
    assert found[0] == found[1] != found[2] == found[3] != found[4]
    assert refused.returncode == 1 and b"Column 'spend'" in refused.stderr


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
