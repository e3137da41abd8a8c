"""What the default models leave out to answer quickly must not change or worsen their answers."""

import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.gaussian_process.kernels import RBF
from sklearn.metrics import log_loss, root_mean_squared_error

from pfnrt import Predictor, TabPFNClassifier, TabPFNRegressor, _runtime
from pfnrt.fitting import blending


class CountingEngine:
    """It gives zeros, and counts the rows that it is asked about."""

    def __init__(self, fitted):
        self.stored, self.rows = fitted.predictor_.stored, 0
        self.predictor = _runtime.Predictor(self.stored, self, 1)

    def encode(self, rows, report):
        pass

    def query(self, rows):
        self.rows += rows.shape[1]
        outputs = self.stored.context.model.sizes["outputs"]
        return np.zeros((*rows.shape[:2], outputs), np.float32)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("is_skewed", [False, True])
def test_a_mean_needs_no_network_and_is_the_same_beside_quantiles(seed, is_skewed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (500, 4))
    y = np.sin(2 * X[:, 0]) + (X[:, 1] > 0) * seed + rng.normal(0, 0.2, 500)
    rows = [40, 300][seed % 2]  # the shorter has no trees
    fitted = TabPFNRegressor(n_estimators=1 + seed // 2)
    fitted.fit(X[:rows], (np.exp(y) if is_skewed else y)[:rows])
    asked = X[300:] * rng.choice([1, 3], (200, 1))  # half lie past the training range
    asked[::7, 2] = np.nan
    beside = fitted.predictor_.answers(asked, [0.5])[:, 0]
    np.testing.assert_array_equal(fitted.predict(asked), beside)

    engine = CountingEngine(fitted)
    engine.predictor.on_numbers(asked, [])
    assert engine.rows == 0
    engine.predictor.on_numbers(asked, [0.5])
    assert engine.rows == len(asked)


def test_a_noisy_target_keeps_fewer_centres_than_an_exact_one(tmp_path):
    X, exact = make_friedman1(3000, 8, random_state=0)
    noisy = exact + np.random.default_rng(0).normal(0, 4, 3000)
    sizes = []
    for y, allowed_error in ((exact, 0.15), (noisy, 1.3)):
        TabPFNRegressor().fit(X[:1500], y[:1500]).save(path := tmp_path / "a.pfn", weights="linked")
        assert (
            root_mean_squared_error(exact[1500:], Predictor(path).predict(X[1500:])) < allowed_error
        )
        sizes.append(path.stat().st_size)
    all_centres = 4 * 1500 * 8 * 4  # bytes, in four processes
    assert sizes[0] - sizes[1] > all_centres / 2


@pytest.mark.parametrize("classes", [2, 4])
def test_fitted_gates_do_as_well_as_the_network(classes, tmp_path, monkeypatch):
    rng = np.random.default_rng(classes)
    X = rng.normal(size=(3000, 5))
    logits = RBF(1.5)(X, rng.normal(size=(40, 5))) @ rng.normal(0, 6, (40, classes))
    y = (logits - logits.mean(0) + rng.gumbel(size=logits.shape)).argmax(1)
    gated = TabPFNClassifier().fit(X[:1000], y[:1000])
    monkeypatch.setattr(blending, "FEWEST_JUDGED_ROWS", np.inf)
    attending = TabPFNClassifier().fit(X[:1000], y[:1000])
    found = gated.predict_proba(X[1000:])
    assert log_loss(y[1000:], found) < log_loss(y[1000:], attending.predict_proba(X[1000:])) + 0.01

    for fitted, rows in ((gated, 0), (attending, 5)):
        engine = CountingEngine(fitted)
        engine.predictor.on_numbers(X[:5], None)
        assert engine.rows == rows
    gated.save(tmp_path / "gated.pfn")
    np.testing.assert_array_equal(Predictor(tmp_path / "gated.pfn").predict_proba(X[1000:]), found)
    assert gated.embed(X[1000:1010]).std(axis=0).min() > 0
