"""Guards a fitted model's latency. Put your own pfnrt.load(...) and rows in the fixture.

pytest test_my_model_speed.py --benchmark-autosave
pytest test_my_model_speed.py --benchmark-compare --benchmark-compare-fail=median:15%
"""

import pytest
from sklearn.datasets import load_breast_cancer

from pfnrt import TabPFNClassifier


@pytest.fixture(scope="module")
def model_and_rows():
    X, y = load_breast_cancer(return_X_y=True)
    return TabPFNClassifier(n_threads=1).fit(X[:400], y[:400]), X[400:]


@pytest.mark.parametrize("batch", [1, 100])
def test_latency(benchmark, model_and_rows, batch):
    model, rows = model_and_rows
    probabilities = benchmark(model.predict_proba, rows[:batch])
    assert probabilities.sum(axis=1) == pytest.approx(1, abs=1e-5)
