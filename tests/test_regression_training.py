from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

from pfnrt import TabPFNRegressor, _runtime
from pfnrt_export.command import export
from pfnrt_train import regression, run
from pfnrt_train.evaluation.regression import log_likelihood
from pfnrt_train.prior import REFINEMENTS, continuous
from pfnrt_train.settings import PRESETS
from tests.support.engines import record


@pytest.mark.parametrize("mechanism", continuous.MECHANISMS)
def test_many_of_the_priors_targets_can_be_learnt(mechanism):
    rng, prior = np.random.default_rng(0), (mechanism, *REFINEMENTS)
    batch = regression.make_batch(rng, prior, 12, 150)
    assert all(part.isfinite().all() for part in batch)
    links = stats.pearsonr(batch.start[:, :, 0].numpy(), batch.targets.numpy(), axis=1)
    assert np.mean((links.statistic > 0) & (links.pvalue < 1e-4)) > 1 / 3


def test_training_reads_the_outputs_as_the_runtime_does():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 3))
    fitted = TabPFNRegressor().fit(X[:50], np.exp(X[:50, 0]) + rng.normal(size=50))
    outputs = rng.normal(size=(1, 30, _runtime.recipe_sizes("regression")[1])).astype(np.float32)
    engine, start = record(fitted, X[50:])
    expected = record(fitted, X[50:], lambda rows: outputs)[1]
    found = regression.scores(*map(torch.tensor, (engine.test, start[None], outputs)))
    np.testing.assert_allclose(found[0, :, 1:], expected[:, 1:], atol=1e-4, rtol=1e-4)
    np.testing.assert_array_equal(expected[:, 0], start[:, 0])  # the runtime leaves the mean alone


def test_training_lowers_the_loss_and_exports_a_model(tmp_path):
    settings = replace(PRESETS["regression"], width=16, table_rows=40, batches=1, steps=40)
    trainer = run.train(settings, tmp_path, None, "cpu")
    assert np.nextafter(0, 1) > 0  # training gave the process its denormals back
    batch = trainer.pool.batch(0)
    silent = regression.losses(lambda _, rows: torch.zeros(*rows.shape[:2], 21), batch)
    assert regression.losses(trainer.network, batch).mean() < 0.98 * silent.mean()
    export(tmp_path / run.CHECKPOINT, tmp_path)
    X = np.random.default_rng(0).normal(size=(80, 2))
    assert TabPFNRegressor(tmp_path).fit(X[:40], X[:40, 0]).score(X[40:], X[40:, 0]) > 0.99


def test_the_density_between_quantiles_is_a_density_near_the_true_one():
    grid = np.linspace(-9, 9, 20001)
    quantiles = np.tile(stats.norm.ppf(_runtime.quantile_levels), (len(grid), 1))
    logs = log_likelihood(grid, quantiles)
    assert np.trapezoid(np.exp(logs), grid) == pytest.approx(1, abs=2e-3)
    expected = np.trapezoid(stats.norm.pdf(grid) * logs, grid)
    assert expected == pytest.approx(-stats.norm.entropy(), abs=0.01)


def test_score_uses_a_tables_own_splits(run, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(50, 2)), columns=["a", "b"])
    table["target"] = table["a"] + np.where(table.index < 5, 100, 0)
    table.to_csv(tmp_path / "line.csv", index=False)
    np.savez(tmp_path / "line.splits.npz", test=[np.arange(5)])
    options = ["--task", "regression", "--baselines", "", "-o", tmp_path / "scores.txt"]
    assert run("score", tmp_path, *options).code == 0
    scores = pd.read_csv(tmp_path / "scores.txt")
    assert scores["rmse"].tolist() == pytest.approx([100], abs=0.1)
    assert scores["coverage"].tolist() == [0]


def test_score_shows_totals_and_deviances(run, tmp_path):
    """The test rows have half the counts of the training rows that are like them."""
    counts = np.tile([0, 2, 4, 100], 50) // np.repeat([2, 1], 100)
    table = pd.DataFrame({"a": np.tile([0, 1, 2, 3], 50), "target": counts})
    table.to_csv(tmp_path / "counts.csv", index=False)
    np.savez(tmp_path / "counts.splits.npz", test=[np.arange(100)])
    options = ["--task", "regression", "--baselines", "", "-o", tmp_path / "scores.txt"]
    assert "worst_tenth" in run("score", tmp_path, *options).out
    scores = pd.read_csv(tmp_path / "scores.txt").iloc[0]
    found = scores[["training_total", "total_ratio", "tenth_4"]].tolist()
    assert found == pytest.approx([1, 2, 2], rel=0.02)
    expected = 2 * (1 - np.log(2)) * counts[:100].mean()
    assert scores["poisson_deviance"] == pytest.approx(expected, rel=0.05)
