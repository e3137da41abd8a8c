"""What earlier releases stored still opens, and predicts as it did."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pfnrt import Predictor, TabPFNClassifier, load
from tests.support.c_api import answer_in_c
from tests.support.tables import assert_same

FIXTURES = Path(__file__).parent / "fixtures"
V1 = FIXTURES / "v1"
TABLE = pd.read_csv(V1 / "table.csv")
X, y = TABLE.drop(columns="label"), TABLE.label


def named(path):
    return path.relative_to(FIXTURES).as_posix()


def expected_of(path):
    return np.loadtxt(path.with_suffix(".txt"), ndmin=2)


@pytest.mark.parametrize("engine", ["native", "onnxruntime"])
@pytest.mark.parametrize("recipe", ["paper", "head-start"])
def test_files_and_model_folders_of_version_1(recipe, engine):
    opened = load(V1 / f"{recipe}.pfn", engine=engine)
    assert isinstance(opened, TabPFNClassifier)
    assert_same(opened.predict_proba(X), expected_of(V1 / recipe), 1e-4)
    refitted = TabPFNClassifier(V1 / recipe, 4, engine=engine).fit(X, y)
    assert_same(refitted.predict_proba(X), expected_of(V1 / recipe), 1e-4)


@pytest.mark.parametrize("engine", ["native", "onnxruntime"])
def test_a_model_folder_of_version_3(engine):
    fitted = TabPFNClassifier(FIXTURES / "v3" / "tabicl", 2, engine=engine).fit(X, y)
    assert_same(fitted.predict_proba(X), expected_of(FIXTURES / "v3" / "tabicl"), 1e-4)


def test_a_file_of_version_1_saves_as_todays(tmp_path):
    load(V1 / "head-start.pfn").save(path := tmp_path / "new.pfn")
    assert path.read_bytes()[8] == 4
    assert_same(Predictor(path).predict_proba(X), expected_of(V1 / "head-start"), 1e-4)


def test_a_file_of_version_1_keeps_its_training_files_spelling(run):
    expected = expected_of(V1 / "head-start")
    spelled = run("predict", V1 / "spelled.pfn", V1 / "spelled.csv").table()
    assert_same(spelled[["leaves", "stays"]], expected, 1e-4)
    first = (V1 / "spelled.csv").read_text().splitlines()[1].split(";")[:-1]
    assert first[3] == "07/03/2023"  # which alone could be in March or in July
    assert_same(answer_in_c(V1 / "spelled.pfn", [first]), expected[:1], 1e-4)


@pytest.mark.parametrize("name", ["classifier", "compat", "auto"])
def test_pickles_of_version_1(name):
    opened = pickle.loads((V1 / f"{name}.pickle").read_bytes())
    again = pickle.loads(pickle.dumps(opened))
    for estimator in (opened, again):
        assert_same(estimator.predict_proba(X), expected_of(V1 / name), 1e-4)
        assert list(estimator.classes_) == ["leaves", "stays"]
        assert estimator.get_params() == opened.get_params()


def assert_answers_as_released(opened, path):
    """A regression's columns are its mean and, in most files, its quantiles at 0.1 and 0.9."""
    expected, served = expected_of(path), getattr(opened, "predictor_", opened)
    if getattr(served, "is_regression", False):
        found = np.c_[opened.predict(X), opened.predict_quantiles(X, [0.1, 0.9])]
    else:
        found = opened.predict_proba(X)
    assert_same(found[:, : expected.shape[1]], expected, 1e-4 * max(1, abs(expected).max()))


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("v[234]/**/*.pfn")), ids=named)
def test_files_of_later_versions(path, tmp_path):
    assert_answers_as_released(Predictor(path), path)
    load(path).save(tmp_path / "again.pfn")
    assert_answers_as_released(load(tmp_path / "again.pfn"), path)


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("v[234]/*.pickle")), ids=named)
def test_pickles_of_later_versions(path):
    opened = pickle.loads(path.read_bytes())
    assert_answers_as_released(opened, path)
    assert_answers_as_released(pickle.loads(pickle.dumps(opened)), path)


@pytest.mark.parametrize("name", ["pairs", "compiled-monotone"])
def test_a_file_of_version_3_keeps_its_decision_and_summary(name):
    served = Predictor(FIXTURES / "v3" / f"{name}.pfn", on_drift="ignore")
    leaves = expected_of(FIXTURES / "v3" / name)[:, 0] >= 0.3
    assert list(served.predict(X)) == list(np.where(leaves, "leaves", "stays"))
    assert (served.info["threshold"], served.info["rows"]) == (0.3, 900)
    served.predict(pd.concat([X.assign(spend=-1)] * 5))
    assert served.drift()["spend"]["moved"]
