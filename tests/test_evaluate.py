import json
import warnings
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pfnrt import TabPFNClassifier
from pfnrt.analysis.evaluation import evaluate, held_out_rows
from tests.support.tables import blobs, customers


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, text):
        self.texts.append(text)


def test_scores_equal_scikit_learns_on_the_same_folds(run, tmp_path):
    X, y, *_ = blobs(gap=0.6)
    pd.DataFrame(X, columns=list("abcde")).assign(kind=y).to_csv(tmp_path / "t.csv", index=False)
    printed = json.loads(run("evaluate", tmp_path / "t.csv", "-t", "kind", "--json").out)
    assert (printed["rows"], printed["folds"], printed["classes"]) == (120, 5, ["0", "1", "2"])
    folds = [(np.delete(np.arange(120), held), held) for held in held_out_rows(y, 5, 0)]
    scorers = {"auc": "roc_auc_ovo", "accuracy": "accuracy", "log_loss": "neg_log_loss"}
    for name, model in {
        "pfnrt": TabPFNClassifier(),
        "Logistic regression": make_pipeline(StandardScaler(), LogisticRegression()),
    }.items():
        expected = cross_validate(model, X, y, cv=folds, scoring=scorers)
        for score in scorers:
            mean = abs(expected[f"test_{score}"].mean())
            assert printed["methods"][name][score] == pytest.approx(mean, abs=1e-4)
    shown = run("evaluate", tmp_path / "t.csv", "-t", "kind").out
    assert f"{printed['methods']['Gradient boosting']['auc']:.3f}" in shown


@given(st.lists(st.integers(0, 5), max_size=60), st.integers(2, 5), st.integers(0, 9))
def test_each_row_is_held_out_once_and_every_fold_trains_on_every_class(extra, folds, seed):
    targets = np.unique([0, 1] * folds + extra, return_inverse=True)[1]
    with warnings.catch_warnings(action="ignore"):
        parts = held_out_rows(targets, folds, seed)
    assert sorted(np.concatenate(parts)) == [*np.flatnonzero(np.bincount(targets)[targets] > 1)]
    for held in parts:
        assert set(np.delete(targets, held)) == set(targets)
        assert len(set(targets[held])) > 1


def test_importance_comes_from_held_out_rows():
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 4))
    y = X[:, 2] + 0.3 * random.normal(size=200) > 0
    rises = evaluate(TabPFNClassifier(), X, y, 3, False, True).importance
    assert rises[2] > 0.5
    assert np.abs(np.delete(rises, 2)).max() < 0.05


@pytest.mark.parametrize("classes", [2, 14])
def test_the_report_is_self_contained_and_names_stay_text(run, tmp_path, classes):
    X, y = customers()
    names = {"spend": "<script>alert(1)</script>", "plan": r"$5 to $\bad", "visits": "_日本 & <b>"}
    labels = np.where(y == "stays", "</svg><img src=x>", np.arange(len(y)) % (classes - 1))
    X.rename(columns=names).assign(**{"<i>": labels}).to_csv(tmp_path / "t.csv", index=False)
    report = tmp_path / "report.html"
    outcome = run("evaluate", tmp_path / "t.csv", "-t", "<i>", "--folds", 2, "--report", report)
    assert outcome.code == 0, outcome.err
    page = Page(report.read_text(encoding="utf-8"))
    assert page.tags.count("svg") == 4
    assert not {"script", "img", "image", "link", "b", "i"} & set(page.tags)
    assert {*names.values(), "</svg><img src=x>", "Predicting <i> in t.csv"} <= set(page.texts)
    ids = [value for name, value in page.attributes if name == "id"]
    assert len(ids) == len(set(ids))
    for name, value in page.attributes:
        assert "://" not in value
        assert name != "href" or value[1:] in ids


def test_mistakes_are_named_and_the_table_is_kept(run, tmp_path):
    (table := tmp_path / "t.csv").write_text(text := "x,y\n1,a\n2,a\n3,a\n4,b\n5,b\n")
    assert run("evaluate", table, "-t", "y").fails_with("5 folds", "has 2")
    assert run("evaluate", table, "-t", "y", "--report", table).fails_with("t.csv")
    assert run("evaluate", table, "-t", "y", "--report", tmp_path / "no/r.html").fails_with(
        "folder"
    )
    assert table.read_text() == text
    assert run("evaluate", table, "-t", "y", "--folds", 2).code == 0
