"""The default model's prior, and its training on the C++ recipe."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.tree import DecisionTreeClassifier

from pfnrt import TabPFNClassifier
from pfnrt.models.finding import open_model
from pfnrt.networks import read_network
from pfnrt_train import prior
from pfnrt_train.prior.sampler import Sampler
from pfnrt_train.recipes import RECIPES
from pfnrt_train.settings import PRESETS
from pfnrt_train.trainer import Trainer
from tests.support.tables import assert_same, blobs

CPU = torch.device("cpu")


def draw(names, rows, tables=40):
    return prior.sample(Sampler(np.random.default_rng(0), tables, CPU), names, rows, 50)


@pytest.mark.parametrize("rows", [50, 300])
def test_training_computes_the_classifiers_own_logits(rows, monkeypatch):
    monkeypatch.setattr("pfnrt.fitting.trees.growing.FEWEST_TREE_ROWS", np.inf)
    X, y, X_test, _ = blobs(rows, gap=0.6)
    X[::6, 1] = np.nan
    fitted = TabPFNClassifier(n_estimators=6).fit(X, y)

    values = torch.tensor(np.vstack([X, X_test[:20]]))[None]
    tables = prior.Tables(values, torch.zeros(1, 1, 5, dtype=bool), torch.tensor(y)[None], rows)
    network, logits = read_network(open_model("tandem")), 0
    for shift in range(3):
        shifted = replace(tables, labels=(tables.labels + shift) % 3)
        for alternate in (False, True):
            inputs, to_logits = RECIPES["tandem"](shifted, torch.tensor(alternate))
            assert inputs.shape[1] == min(rows, 256) + 20
            outputs = network(inputs[:, :-20], inputs[:, -20:]).detach()
            logits += to_logits(outputs)[0, :, :3].roll(-shift, 1) / 6
    # Past 256 rows, the order of the classes decides which rows are attended to.
    tolerance = 1e-3 if rows <= 256 else 0.02
    assert_same(logits.softmax(1), fitted.predict_proba(X_test[:20]), tolerance)


def test_twins_share_a_label_and_lie_close():
    tables = draw(("rules", "twins"), 120)
    has_twins = (tables.groups != torch.arange(120)).any(1)
    assert 2 <= has_twins.sum() <= 14
    for values, labels, firsts in zip(tables.values, tables.labels, tables.groups, strict=True):
        assert (labels[:120] == labels[firsts]).all()
        assert (values[:120] - values[firsts]).abs().mean() < 0.3


def test_some_categories_have_many_levels():
    tables = draw(("rules", "many-levels"), 400)
    levels = (tables.values * tables.categorical).amax((1, 2)) + 1
    assert 2 <= (levels > 16).sum() <= 14


def test_a_tree_learns_the_labels_that_trees_made():
    tables, gains = draw(("trees", "narrow"), 600, 12), []
    for X, y in zip(tables.values.numpy(), tables.labels.numpy(), strict=True):
        tree = DecisionTreeClassifier(min_samples_leaf=10, random_state=0).fit(X[:600], y[:600])
        gains.append(
            tree.score(X[600:], y[600:]) - np.mean(y[600:] == np.bincount(y[:600]).argmax())
        )
    assert np.mean(gains) > 0.1


def test_steps_of_the_preset_lower_the_loss():
    small = {"width": 16, "layers": 1, "heads": 2, "hidden": 16, "table_rows": 64, "batches": 1}
    trainer, losses = Trainer(replace(PRESETS["tandem"], learning_rate=4e-3, **small), CPU), []
    for _ in range(10):
        trainer.progress.steps = 0  # the same tables again
        losses.append(float(trainer.step(0.1)))
    assert losses[-1] < losses[0] - 0.002
