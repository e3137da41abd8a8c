"""The training rows' vectors tell their targets no better than new rows' do."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pfnrt import TabPFNClassifier, TabPFNRegressor, load
from tests.support.tables import assert_same, blobs


@pytest.mark.parametrize("model", ["tandem", "compact", "tandem-regression", "tabicl-v2"])
def test_a_model_on_the_vectors_validates_as_it_scores(model, small_tabicl):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(900, 8))).add_prefix("x")
    X["shop"] = pd.Categorical(rng.integers(90, size=900))
    y = (1.5 * X.x0 + rng.logistic(size=900)).to_numpy()
    if model == "tandem-regression":
        fitted = TabPFNRegressor(on_unseen="ignore").fit(X[:300], y[:300])
    else:
        fitted = TabPFNClassifier(model, 1, on_unseen="ignore").fit(X[:300], y[:300] > 0)
    own, new = fitted.embed(X[:300]), fitted.embed(X[300:])
    second = make_pipeline(StandardScaler(), RidgeClassifier(30))
    promised = cross_val_score(second, own, y[:300] > 0).mean()
    real = second.fit(own, y[:300] > 0).score(new, y[300:] > 0)
    assert real > 0.64
    assert promised < real + 0.08


def test_a_rows_vector_is_the_same_alone_and_from_a_file(tmp_path):
    X, y, X_test, _ = blobs()
    fitted = TabPFNClassifier().fit(X, y)
    fitted.save(tmp_path / "fit.pfn")
    vectors = fitted.embed(np.r_[X, X_test])
    for opened in (load(tmp_path / "fit.pfn"), pickle.loads(pickle.dumps(fitted))):
        assert_same(opened.embed(X[7:8].astype(np.float32)), vectors[7:8], 1e-4)
        assert_same(opened.embed(X_test[:1]), vectors[120:121], 1e-4)


def test_an_older_fit_refuses_its_training_rows():
    fixtures = Path(__file__).parent / "fixtures"
    X = pd.read_csv(fixtures / "v1" / "table.csv").drop(columns="label")
    opened = pickle.loads((fixtures / "v3" / "regressor.pickle").read_bytes())
    assert opened.embed(X.assign(spend=0.123)).shape == (40, 64)
    with pytest.raises(ValueError, match="training rows"):
        opened.embed(X)
