"""Thresholds, and what a saved fit says about itself."""

import ctypes
import datetime
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_score, recall_score, roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline

import pfnrt
from pfnrt import Predictor, TabPFNClassifier, _runtime, evaluate
from pfnrt.analysis.evaluate.comparison import paired_differences
from pfnrt.analysis.evaluate.thresholds import Flagging
from tests.support.c_api import opened_in_c
from tests.support.tables import blobs, loans

OLDER_FILES = sorted(Path(__file__).parent.glob("fixtures/v[12]/*.pfn"))


@pytest.fixture(scope="module")
def lender(tmp_path_factory):
    """A fit with a threshold, and a folder with its file and 600 later loans."""
    folder, (X, y) = tmp_path_factory.mktemp("lender"), loans(1200)
    fitted = TabPFNClassifier(threshold=0.1, positive="bad").fit(X[:600], y[:600])
    fitted.save(folder / "loans.pfn", metadata={"owner": "risk", "limit": np.int64(3)})
    X[600:].assign(outcome=y[600:]).to_csv(folder / "later.csv", index=False)
    return fitted, folder, X[600:], y[600:]


def test_every_predict_honours_the_threshold(lender, run):
    fitted, folder, X, _ = lender
    path, probabilities = folder / "loans.pfn", fitted.predict_proba(X)
    expected = np.where(probabilities[:, 0] >= 0.1, "bad", "good").tolist()
    assert expected.count("bad") > 3 * np.sum(probabilities[:, 0] > 0.5) + 20
    for model in (fitted, Predictor(path), pfnrt.load(path), pickle.loads(pickle.dumps(fitted))):
        assert model.predict(X).tolist() == expected
    assert pfnrt.load(path).get_params() == fitted.get_params()
    assert run("predict", path, folder / "later.csv").table().prediction.tolist() == expected

    table = pytest.importorskip("dask.dataframe").from_pandas(X, npartitions=2)
    for model in (path, make_pipeline(fitted)):
        scored = pfnrt.predict_dask(model, table).compute(scheduler="sync")
        assert scored.prediction.tolist() == expected

    with opened_in_c(path) as (c, handle):
        codes = np.zeros(len(X), np.int32)
        c.pfnrt_threshold.restype = ctypes.c_double
        assert (c.pfnrt_threshold(handle), c.pfnrt_positive_class(handle)) == (0.1, 0)
        rows = ctypes.c_size_t(len(X))
        assert c.pfnrt_decide(handle, probabilities.ctypes, rows, codes.ctypes) == 0
    assert fitted.classes_[codes].tolist() == expected


def test_a_threshold_that_is_set_after_the_fit_takes_effect(lender, tmp_path):
    _, folder, X, _ = lender
    fitted = pfnrt.load(folder / "loans.pfn")
    risk = fitted.predict_proba(X)[:, 0]
    fitted.set_params(threshold=0.97, positive="good")
    assert ((fitted.predict(X) == "good") == (fitted.predict_proba(X)[:, 1] >= 0.97)).all()
    fitted.threshold, fitted.positive = 0.03, None
    fitted.save(tmp_path / "changed.pfn")
    for model in (pfnrt.load(tmp_path / "changed.pfn"), pickle.loads(pickle.dumps(fitted))):
        assert model.threshold == 0.03
        assert ((model.predict(X) == "bad") == (risk >= 0.03)).all()
        assert model.predictor_.info["metadata"]["owner"] == "risk"
    with pytest.raises(ValueError, match="from 0 to 1"):
        fitted.set_params(threshold=3).predict(X)


@pytest.mark.parametrize("positive", range(3))
@pytest.mark.parametrize("threshold", [0, 0.125, 0.75, 1])
def test_a_row_below_the_threshold_gets_the_likeliest_other_class(positive, threshold):
    eighths = np.random.default_rng(0).multinomial(8, [1 / 3] * 3, 200).astype(np.float32) / 8
    others = np.where(np.arange(3) == positive, -1, eighths).argmax(axis=1)
    expected = np.where(eighths[:, positive] >= threshold, positive, others)
    assert (_runtime.Decision(positive, True, threshold).choose(eighths) == expected).all()
    assert (_runtime.Decision(positive).choose(eighths) == eighths.argmax(axis=1)).all()


@pytest.mark.parametrize(
    ("common", "rare", "named", "expected"),
    [
        ("good", "bad", None, "bad"),
        (1, 0, None, 1),
        (True, False, None, True),
        ("Yes", "No", None, "Yes"),
        (1.0, 2.0, "1", 1.0),
        ("true", "false", False, "false"),
    ],
)
def test_the_positive_class_is_named_or_usual(common, rare, named, expected):
    y = [common] * 16 + [rare] * 4
    fitted = TabPFNClassifier("compact", threshold=0.2, positive=named).fit(np.eye(20, 3), y)
    assert fitted.predictor_.info["positive"] == expected


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"threshold": 10}, "from 0 to 1"),
        ({"threshold": np.nan}, "from 0 to 1"),
        ({"threshold": "0.1"}, "from 0 to 1"),
        ({"positive": "c"}, "none of the classes: a, b"),
        ({"threshold": 0.2}, "clearly the rarest"),
    ],
)
def test_a_decision_that_is_wrong_or_unclear_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        TabPFNClassifier(**settings).fit(np.eye(20), ["a", "b"] * 10)


def test_reasons_are_for_the_positive_class(lender, run):
    fitted, folder, X, _ = lender
    risk = fitted.predict_proba(X[:3])[:, 0]
    found = pfnrt.explain(fitted, X[:3], rows=range(3), background_rows=4).reasons
    np.testing.assert_allclose(found.baselines + found.values.sum(axis=1), risk, atol=1e-5)
    other = pfnrt.explain(fitted, X[:3], rows=range(3), background_rows=4, positive="good").reasons
    np.testing.assert_allclose(other.values, -found.values, atol=1e-5)
    files = folder / "loans.pfn", folder / "later.csv"
    printed = run("explain", *files, "--rows", 1, "--positive", "good").table()
    assert printed.iloc[-1, [0, 2]].tolist() == [
        "(probability of good)",
        pytest.approx(1 - risk[0], abs=1e-5),
    ]


def test_a_saved_fit_says_what_it_is(lender, run, tmp_path):
    folder = lender[1]
    served = Predictor(folder / "loans.pfn")
    info = served.info
    expected = {"target": "outcome", "rows": 600, "model": "tandem", "version": pfnrt.__version__}
    expected |= {"threshold": 0.1, "positive": "bad", "metadata": {"owner": "risk", "limit": 3}}
    assert expected.items() <= info.items()
    assert abs(datetime.date.fromisoformat(info["date"]) - datetime.date.today()).days <= 2
    assert json.loads(run("info", folder / "loans.pfn", "--json").out) == info
    assert "owner              risk" in run("info", folder / "loans.pfn").out

    with opened_in_c(folder / "loans.pfn") as (c, handle):
        c.pfnrt_notes.restype = ctypes.c_char_p
        notes = json.loads(c.pfnrt_notes(handle))
    assert (notes["origin"]["target"], notes["metadata"]) == ("outcome", info["metadata"])

    served.save(tmp_path / "kept.pfn")
    served.save(tmp_path / "other.pfn", metadata={})
    assert Predictor(tmp_path / "kept.pfn").info == served.info == info
    assert Predictor(tmp_path / "other.pfn").info == info | {"metadata": {}}
    for metadata in ("risk", {1: 2}, {"when": object()}, {"score": np.nan}):
        with pytest.raises(ValueError, match="metadata must be"):
            served.save(tmp_path / "bad.pfn", metadata=metadata)

    flags = "-t", "outcome", "--threshold", 0.2, "--metadata", "query=a=b", "--model", "compact"
    assert run("fit", folder / "later.csv", *flags, "-o", tmp_path / "new.pfn").code == 0
    expected = {"target": "outcome", "threshold": 0.2, "metadata": {"query": "a=b"}}
    assert expected.items() <= Predictor(tmp_path / "new.pfn").info.items()


@pytest.mark.parametrize("path", OLDER_FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_older_files_say_what_they_lack(path, run):
    served = Predictor(path)
    assert [served.info[key] for key in ("has_summary", "threshold", "date")] == [False, None, None]
    with pytest.raises(ValueError, match="no summary"):
        served.drift()
    assert "no summary" in run("info", path).out
    assert run("drift", path, path).fails_with("no summary")


def test_a_saved_fit_is_scored_as_it_is(lender, run, tmp_path):
    fitted, folder, X, y = lender
    served, weights = Predictor(folder / "loans.pfn"), np.arange(len(y)) % 3
    found = evaluate(served, X[X.columns[::-1]], y, sample_weight=weights)
    risk, is_flagged, is_bad = fitted.predict_proba(X)[:, 0], fitted.predict(X) == "bad", y == "bad"
    assert found.scores["auc"] == pytest.approx(
        roc_auc_score(is_bad, risk, sample_weight=weights), abs=1e-4
    )
    for name, score in {"recall": recall_score, "precision": precision_score}.items():
        assert found.scores[name] == pytest.approx(score(is_bad, is_flagged, sample_weight=weights))
    assert served.drift()["rate"]["rows"] == 0
    assert np.isnan(evaluate(folder / "loans.pfn", X[~is_bad], y[~is_bad]).scores["auc"])
    with pytest.raises(ValueError, match="'late' is not one of the classes"):
        evaluate(served, X[:2], ["good", "late"])

    X.assign(outcome=y.where(weights > 0)).to_csv(tmp_path / "some.csv", index=False)
    flags = "--json", "--costs", "10,1", "--report", tmp_path / "report.html"
    outcome = run("evaluate", folder / "loans.pfn", tmp_path / "some.csv", *flags)
    printed, known = json.loads(outcome.out), weights > 0
    assert "200 rows are not scored" in outcome.err
    assert printed["methods"]["pfnrt"]["recall"] == recall_score(is_bad[known], is_flagged[known])
    assert f"is {printed['best_threshold']['threshold']}." in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("is_ours", [True, False])
def test_cross_validation_scores_the_estimators_own_decisions(is_ours):
    X, y, _, _ = blobs(150, classes=2, gap=0.4)
    foreign = FixedThresholdClassifier(LogisticRegression(), threshold=0.2)
    found = evaluate(
        TabPFNClassifier("compact", threshold=0.2) if is_ours else foreign, X, y, 2, False
    )
    assert (found.predicted == (found.answers[:, 1] >= 0.2)).all()
    assert found.balance[1]["recall"] > np.mean(found.answers[found.targets == 1, 1] > 0.5)


def test_thresholds_serve_a_very_rare_class():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 1))
    y = rng.random(20_000) < 0.003 * np.exp(0.4 * X[:, 0])
    flagged = [t["flagged"] for t in evaluate(LogisticRegression(), X, y, 2, False).thresholds]
    for share in (0.003, 0.012, 0.05):
        assert any(share / 1.5 < each < share * 1.5 for each in flagged)


def test_the_best_threshold_is_for_the_class_that_would_store_it():
    X, y = loans(400)
    X, repaid = X[["rate"]], (y == "good").astype(int)  # 1 is the commoner
    found = evaluate(
        LogisticRegression(), X, repaid, 2, False, costs={"missed": 1, "false_alarm": 9}
    )
    assert found.to_dict()["positive"] == "1"
    assert 0.8 < found.best_threshold["threshold"] < 0.97  # in theory 0.9


@pytest.mark.parametrize("seed", range(12))
def test_no_threshold_costs_less_than_the_best(seed):
    rng = np.random.default_rng(seed)
    stated = (rng.random(60) ** 3).round(rng.integers(1, 9)).astype(np.float32)
    costs = {"missed": 10 ** rng.uniform(-2, 3), "false_alarm": 1}
    flagging = Flagging(stated, rng.random(60) < stated + 0.05, rng.random(60), costs)
    least = min(flagging.at(threshold)["cost"] for threshold in [0, *stated, 1])
    assert flagging.at(flagging.cheapest())["cost"] == pytest.approx(least)


def test_two_fits_are_compared_row_by_row(lender, run, tmp_path):
    fitted, folder, X, y = lender
    earlier, outcomes = loans(600, seed=1)
    blind = TabPFNClassifier("compact", threshold=0.1).fit(earlier[["region", "age"]], outcomes)
    blind.save(tmp_path / "blind.pfn")
    files = tmp_path / "blind.pfn", folder / "loans.pfn", folder / "later.csv"
    found = json.loads(run("compare", *files, "--json", "--costs", "10,1").out)
    old, new = blind.predict_proba(X[["region", "age"]])[:, 0], fitted.predict_proba(X)[:, 0]
    gain, auc = (
        roc_auc_score(y == "bad", new) - roc_auc_score(y == "bad", old),
        found["scores"]["auc"],
    )
    assert (auc["difference"], auc["verdict"]) == (pytest.approx(gain, abs=1e-4), "better")
    assert 0 < auc["low"] < gain < auc["high"]
    cost = np.where(y == "bad", 10 * (new < 0.1), new >= 0.1).mean()
    assert found["scores"]["cost"]["new"] == pytest.approx(cost)
    [flagged] = [change for change in found["changes"] if change["new"] == "bad"]
    rows = np.flatnonzero((old < 0.1) & (new >= 0.1))
    assert (flagged["rows"], flagged["now_right"]) == ([*(rows + 1)], sum(y.iloc[rows] == "bad"))

    X.to_csv(tmp_path / "unlabelled.csv", index=False)
    printed = run("compare", files[1], files[1], tmp_path / "unlabelled.csv").out
    assert "no scores" in printed
    assert "0 of 600 decisions change" in printed
    TabPFNClassifier("compact").fit(X, X.region).save(tmp_path / "regions.pfn")
    assert run("compare", tmp_path / "regions.pfn", *files[1:]).fails_with("different classes")


@pytest.mark.parametrize("rows_a_group", [1, 10])
def test_the_interval_of_a_difference_is_that_of_a_paired_t_test(rows_a_group):
    rng, rows = np.random.default_rng(0), np.arange(50 * rows_a_group)
    old, gains, groups = 100 * rng.normal(size=len(rows)), rng.normal(size=50), rows // rows_a_group
    new = old + gains[groups]
    scores = [lambda chosen, errors=errors: {"mae": errors[chosen].mean()} for errors in (old, new)]
    found = paired_differences(*scores, rows, groups)["mae"]
    expected = stats.ttest_1samp(gains, 0).confidence_interval()
    assert (found["low"], found["high"]) == pytest.approx(expected)
