import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as oracle
from sklearn.utils import Bunch

import pfnrt
from bench import ablation
from pfnrt.analysis import metrics
from pfnrt_train.evaluation import comparison, datasets
from tests.support.tables import customers


@pytest.mark.parametrize("classes", [2, 5])
def test_metrics_match_scikit_learn(classes):
    rng = np.random.default_rng(0)
    labels, counts = rng.integers(classes, size=200), rng.integers(1, 6, (200, classes))
    probabilities = counts / counts.sum(axis=1, keepdims=True)
    scores = probabilities if classes > 2 else probabilities[:, 1]
    result = metrics.measure(labels, probabilities)
    assert result["auc"] == pytest.approx(oracle.roc_auc_score(labels, scores, multi_class="ovo"))
    assert result["log_loss"] == pytest.approx(oracle.log_loss(labels, probabilities))


def test_calibration_error_is_the_gap_between_confidence_and_accuracy():
    sure = np.tile([0.95, 0.05], (4, 1))
    assert metrics.measure(np.array([0, 0, 0, 1]), sure)["calibration"] == pytest.approx(0.2)


def test_a_folder_is_scored_once_and_then_read_from_the_cache(run, tmp_path, monkeypatch):
    X, y = customers(400)
    (folder := tmp_path / "tables").mkdir()
    X.drop(columns="joined").assign(target=y).to_csv(folder / "churn.csv.gz", index=False)
    (folder / "index.csv").write_text("name,categorical_columns\nchurn,visits\n")
    assert next(datasets.read_folder(folder)).categorical == ["plan", "visits", "active"]
    first = run("score", folder, "--splits", 1, "-o", tmp_path / "all.csv")
    results = pd.read_csv(tmp_path / "all.csv")
    assert list(results.method) == ["tandem", "logistic", "forest", "catboost", "lightgbm"]
    assert results.auc.min() > 0.7
    monkeypatch.delattr(comparison, "measure")
    assert run("score", folder, "--splits", 1).out == first.out


def test_an_openml_id_is_fetched(run, monkeypatch):
    X, y = customers()
    served = {31: Bunch(data=X.drop(columns="joined"), target=pd.Series(y), details={"name": "g"})}
    monkeypatch.setattr(datasets, "fetch_openml", lambda data_id, as_frame: served[data_id])
    assert "1 tables, 2 splits" in run("score", 31, "--splits", 2, "--baselines", "").out


def test_other_weights_or_other_steps_of_fitting_miss_the_cache(tmp_path, monkeypatch):
    def key(model):
        return comparison.model_method(model).cache_key

    package = Path(pfnrt.__file__).parent
    bundled = key("tandem")
    assert key(str(shutil.copytree(package / "weights/tandem", tmp_path / "same"))) == bundled
    assert key("compact") != bundled
    copy = shutil.copytree(package, tmp_path / "pfnrt", ignore=shutil.ignore_patterns("*.so*"))
    monkeypatch.setattr(pfnrt, "__file__", str(copy / "__init__.py"))
    assert key("tandem") == bundled
    (copy / "fitting/trees/growing.py").write_text("STRIDE = 5\n")
    assert key("tandem") != bundled


def test_an_ablation_shows_only_the_steps_that_change_a_table(tmp_path, capsys):
    X, y = customers(1600)
    X.drop(columns="joined").assign(target=y).to_csv(tmp_path / "churn.csv", index=False)
    ablation.main(str(tmp_path), "all", "1")
    steps = [line.split()[0] for line in capsys.readouterr().out.splitlines()[2:]]
    assert steps == ["additive", "network-trials", "second-trees", "trees"]
