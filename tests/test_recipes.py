"""Training and inference give the network the same rows, and read its outputs alike."""

import numpy as np
import pytest
import torch

from pfnrt import TabPFNClassifier, _runtime
from pfnrt.compat import VariedClassifier
from pfnrt_train.prior import Tables
from pfnrt_train.recipes import RECIPES
from tests.support.engines import record
from tests.support.tables import assert_same, blobs


def mixed_table(rows, features, classes):
    X, y, X_test, _ = blobs(rows, features + 5, classes, gap=0.7)
    X = np.vstack([X, X_test[:20]])
    X[:, 0] = np.digitize(X[:, 0], np.quantile(X[:, 0], [0.2, 0.5, 0.6, 0.9]))
    X[:, 1] = X[:, 1] > np.median(X[:, 1])
    X[:, 2] = np.exp(2 * X[:, 2])
    X[:, 3] = 4
    X[:, 4] = X[:, 4].round()
    X[::7, 0] = X[1::5, 2] = X[2, 4] = np.nan
    return X, y


@pytest.mark.parametrize("shape", [(40, 0, 2), (97, 8, 3), (300, 40, 10)])
@pytest.mark.parametrize("model", ["compact", "paper"], indirect=True)
def test_training_and_inference_compute_the_same_rows_and_logits(model, shape):
    X, y = mixed_table(*shape)
    n, classes = len(y), shape[2]
    recipe = "head-start" if model == "compact" else "paper"
    members = 2 if model == "compact" else 1
    fitted = VariedClassifier(model, members, categorical_features=[0, 1])
    fitted.vary(class_shifts=False, feature_shifts=False).fit(X[:n], y)
    _, width = _runtime.recipe_sizes(recipe)
    outputs = torch.randn(members, 20, width, generator=torch.Generator().manual_seed(0))
    engine, logits = record(fitted, X[n:], lambda _: outputs.numpy())

    categorical = (torch.arange(X.shape[1]) < 2).expand(members, 1, -1)
    batch = [part.expand(members, *part.shape) for part in (torch.tensor(X), torch.tensor(y))]
    tables = Tables(batch[0], categorical, batch[1], n)
    rows, to_logits = RECIPES[recipe](tables, torch.arange(members).view(-1, 1, 1) > 0)
    assert_same(engine.training, rows[:, :n], 2e-3)
    assert_same(engine.test, rows[:, n:], 2e-3)
    temperature = 1 if model == "compact" else 0.8
    assert_same(logits, to_logits(outputs.double()).mean(0)[:, :classes] / temperature, 5e-3)


def test_a_class_shift_moves_labels_and_scores_together():
    X, y, X_test, _ = blobs(gap=0.7)
    engine, logits = record(TabPFNClassifier("compact", 6).fit(X, y), X_test)
    assert len({member[:, 24:27].tobytes() for member in engine.training}) == 3
    assert_same(logits, record(TabPFNClassifier("compact", 1).fit(X, y), X_test)[1])
