import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.stats import spearmanr

from pfnrt import TabPFNClassifier
from pfnrt.networks.row_attention import Network
from pfnrt_train import prior, run
from pfnrt_train.prior import columns
from pfnrt_train.prior.sampler import Sampler
from pfnrt_train.recipes import RECIPES, recorded
from pfnrt_train.settings import PRESETS, Settings
from pfnrt_train.trainer import Trainer
from tests.support.tables import assert_same, blobs

CPU = torch.device("cpu")
TINY = Settings(width=16, layers=2, heads=2, hidden=16, test_rows=16, table_rows=48, batch_rows=128)


def sampler(seed, tables=8):
    return Sampler(np.random.default_rng(seed), tables, CPU)


@pytest.mark.parametrize("mechanism", prior.MECHANISMS)
@pytest.mark.parametrize("refinements", [(), prior.REFINEMENTS])
def test_tables_are_valid_and_their_labels_can_be_learnt(mechanism, refinements):
    gains = []
    for seed in range(8):
        tables = prior.sample(sampler(seed), (mechanism, *refinements), 300, 40)
        assert not tables.values.isinf().any()
        for labels in tables.labels[:, :300]:
            assert labels.unique().tolist() == list(range(labels.max() + 1))
        rows, to_logits = RECIPES["head-start"](tables, torch.tensor(False))
        assert rows.isfinite().all()
        guesses = to_logits(torch.zeros(8, 40, recorded.OUTPUTS)).argmax(2)
        commonest = tables.one_hot.sum(1).argmax(1, keepdim=True)
        truth = tables.labels[:, 300:]
        gains.append((guesses == truth).float().mean() - (commonest == truth).float().mean())
    assert np.mean(gains) > 0.03


def test_the_papers_prior_has_categories_and_no_missing_cell():
    batches = [prior.sample(sampler(seed), ("scm", "bnn"), 30, 2) for seed in range(20)]
    assert not any(tables.values.isnan().any() for tables in batches)
    assert 0.05 < np.mean([tables.categorical.any(2).float().mean() for tables in batches]) < 0.3
    assert prior.sample(sampler(0, 64), ("scm", "missing"), 30, 2).values.isnan().any()


def test_classes_are_intervals_of_the_target_in_shuffled_order():
    target = sampler(0, 40).normal(200, 1)
    ordered = columns.intervals(sampler(1, 40), target, torch.tensor(4), shuffle=False)
    shuffled = columns.intervals(sampler(1, 40), target, torch.tensor(4), shuffle=True)
    along = target.argsort(1)
    assert (ordered.gather(1, along).diff(dim=1) >= 0).all()
    assert ((shuffled.gather(1, along).diff(dim=1) != 0).sum(1) <= 3).all()
    assert shuffled.max() == 3
    signs = [
        spearmanr(t[:, 0], s[:, 0]).statistic > 0 for t, s in zip(target, shuffled, strict=True)
    ]
    assert 0.2 < np.mean(signs) < 0.8


def test_the_papers_recipe_and_optimiser_can_fit_a_repeated_batch():
    """It needs minutes to learn anything that carries over to new tables."""
    trainer = Trainer(replace(TINY, recipe="paper", optimiser="adam", batches=1), CPU)
    losses = []
    for _ in range(60):
        trainer.progress.steps = 0
        losses.append(trainer.step(0.1))
    assert losses[-1] < 0.7 * losses[0]


def test_training_lowers_the_loss_on_unseen_tables():
    trainer = Trainer(replace(TINY, batches=1, batch_rows=1024), CPU)

    def held_out():
        steps, trainer.progress.steps = trainer.progress.steps, 999
        with torch.no_grad():
            loss = torch.cat([trainer._table_losses(batch) for batch in range(5)]).mean()
        trainer.progress.steps = steps
        return loss

    before = held_out()
    for step in range(100):
        trainer.step(step / 100)
    assert held_out() < before - 0.005


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    settings = replace(TINY, steps=6)
    broken = Trainer(settings, CPU)
    for step in range(3):
        broken.step(step / 6)
    broken.save(tmp_path / run.CHECKPOINT)
    resumed = run.train(settings, tmp_path, None, "cpu")
    whole = run.train(settings, tmp_path / "whole", None, "cpu")
    assert resumed.progress.tables == whole.progress.tables
    torch.testing.assert_close(resumed.network.state_dict(), whole.network.state_dict())
    with pytest.raises(ValueError, match="another seed"):
        run.train(replace(settings, seed=1), tmp_path, None, "cpu")


def test_two_processes_train_the_same_model_as_one(tmp_path):
    launcher = ["torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    command = ["pfnrt", "train", "--steps", "3", "--device", "cpu", "-o", tmp_path / "two"]
    subprocess.run([sys.executable, "-m", *launcher, "-m", *command], check=True)
    alone = run.train(replace(PRESETS["compact"], steps=3), tmp_path / "one", None, "cpu")
    shared = torch.load(tmp_path / "two" / run.CHECKPOINT)
    assert shared["progress"]["tables"] == alone.progress.tables
    assert alone.network.readout.weight.abs().max() > 1e-3
    assert_same(shared["network"]["readout.weight"], alone.network.readout.weight.detach(), 1e-4)
    X, y, X_test, y_test = blobs()
    assert TabPFNClassifier(tmp_path / "two").fit(X, y).score(X_test, y_test) > 0.9


THREADS_AFTER_TRAINING = """
import dataclasses, pathlib
from pfnrt_train import run, settings
run.train(dataclasses.replace(settings.PRESETS["compact"], steps=1), pathlib.Path(), None, "cpu")
print(*(name.read_text() for name in pathlib.Path("/proc/self/task").glob("*/comm")))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the threads' names from /proc")
def test_no_thread_of_the_process_group_outlives_training(tmp_path):
    (tmp_path / "script.py").write_text(THREADS_AFTER_TRAINING)
    launcher = ["torch.distributed.run", "--nproc-per-node=1", "--master-addr=127.0.0.1"]
    command = [sys.executable, "-m", *launcher, "script.py"]
    threads = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert "python" in threads
    assert "gloo" not in threads


def test_the_paper_preset_has_the_papers_size_and_batch():
    paper = PRESETS["paper"]
    with torch.device("meta"):
        assert sum(p.numel() for p in Network(paper.sizes).parameters()) == 25_821_706
    assert paper.batches * paper.batch_rows // paper.table_rows == 512
