import json
import warnings
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.model_selection import cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pfnrt import Predictor, TabPFNClassifier, TabPFNRegressor, evaluate
from pfnrt.analysis.evaluate.splits import held_out_rows, make_folds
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
    for summary in printed["methods"].values():
        assert {"auc_std", "calibration", "fit_ms", "one_row_ms", "thousand_rows_ms"} < {*summary}


@given(st.lists(st.integers(0, 5), max_size=60), st.integers(2, 5), st.integers(0, 9))
def test_each_row_is_held_out_once_and_every_fold_trains_on_every_class(extra, folds, seed):
    targets = np.unique([0, 1] * folds + extra, return_inverse=True)[1]
    with warnings.catch_warnings(action="ignore"):
        parts = held_out_rows(targets, folds, seed)
    assert sorted(np.concatenate(parts)) == [*np.flatnonzero(np.bincount(targets)[targets] > 1)]
    for held in parts:
        assert set(np.delete(targets, held)) == set(targets)
        assert len(set(targets[held])) > 1


@given(st.lists(st.integers(0, 12), min_size=8, max_size=60), st.integers(2, 4))
def test_no_group_is_on_both_sides_and_no_fold_sees_the_future(values, count):
    values = np.unique([*range(count + 1), *values], return_inverse=True)[1]
    targets = np.zeros(len(values))
    by_group = make_folds(targets, True, count, 0, groups=values)
    assert sorted(np.concatenate([fold.held for fold in by_group])) == [*range(len(values))]
    for fold in by_group:
        assert set(values[fold.held]).isdisjoint(values[fold.training])
    by_time = make_folds(targets, True, count, 0, times=values.astype(float))
    assert len(by_time) == count
    for fold in by_time:
        assert list(fold.training) == [*np.flatnonzero(values < values[fold.held].min())]
    assert len(by_time[-1].training) + len(by_time[-1].held) == len(values)


def people(count, seed):
    """Seven rows each. x0 is the best possible score, and shows how lucky a sample is."""
    random = np.random.default_rng(seed)
    traits, person = random.normal(size=(count, 4)), np.repeat(np.arange(count), 7)
    labels = np.where(traits[:, 0] + random.normal(size=count) > 0, "ill", "well")
    table = pd.DataFrame(traits[person] + 0.02 * random.normal(size=(7 * count, 4)))
    return table.rename(columns="x{}".format).assign(person=person, y=labels[person])


def test_by_group_scores_as_on_new_people_and_without_it_there_is_a_warning(run, tmp_path):
    known, new = people(150, 0), people(2000, 1)[::7]
    known.to_csv(tmp_path / "t.csv", index=False)
    grouped = run("evaluate", tmp_path / "t.csv", "-t", "y", "--group", "person", "--json")
    printed = json.loads(grouped.out)
    assert (printed["split"], printed["warnings"], grouped.err) == ("groups", [], "")
    assert printed["features"] == ["x0", "x1", "x2", "x3"]
    X = known[printed["features"]]
    fitted = TabPFNClassifier().fit(X, known.y, groups=known.person)
    truth = metrics.roc_auc_score(new.y, fitted.predict_proba(new[X.columns])[:, 1])
    luck = metrics.roc_auc_score(known.y, -known.x0) - metrics.roc_auc_score(new.y, -new.x0)
    assert printed["methods"]["pfnrt"]["auc"] == pytest.approx(truth + luck, abs=0.03)

    nearest = KNeighborsClassifier(1)
    with pytest.warns(UserWarning, match="Rows look repeated.*--group"):
        assert evaluate(nearest, X, known.y, with_peers=False).scores["auc"] > 0.99
    by_name = evaluate(nearest, known.drop(columns="y"), known.y, 5, False, groups="person")
    assert by_name.scores["auc"] < 0.8


def test_by_time_shows_a_drift_that_shuffled_rows_hide(run, tmp_path):
    random = np.random.default_rng(0)
    day, x = random.permutation(300), random.normal(size=300)
    dates = (pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D")).strftime("%d/%m/%Y")
    table = pd.DataFrame({"when": dates, "x": x, "y": (x > 0) == (day < 200)})
    table.to_csv(tmp_path / "t.csv", index=False)
    printed = run(
        "evaluate", tmp_path / "t.csv", "-t", "y", "--folds", 2, "--time", "When", "--json"
    )
    assert json.loads(printed.out)["methods"]["pfnrt"]["auc"] == pytest.approx(0.5, abs=0.05)
    found = evaluate(LogisticRegression(), table[["x"]], table.y, 2, False, time=table.when)
    assert sorted(day[found.held_out]) == [*range(100, 300)]
    assert [fold["auc"] for fold in found.results[found.name].scores] == pytest.approx([1, 0])


@pytest.mark.parametrize("leak", ["amount", "status", "gap", "number", None])
def test_a_column_that_gives_the_target_away_is_named(leak):
    X, y = customers(300)
    noise, leaves = np.random.default_rng(1).random(300), y == "leaves"
    estimator = DummyClassifier()
    if leak == "number":
        estimator, y = DummyRegressor(), 100 * noise
    columns = {
        "amount": leaves * (1 + noise),
        "status": np.where(leaves ^ (noise < 0.02), "closed", "open"),
        "gap": np.where(leaves, noise, np.nan),
        "number": np.log(1 + noise),
    }
    X = X.assign(extra=columns.get(leak, noise))
    with warnings.catch_warnings(record=True, action="always") as caught:
        found = evaluate(estimator, X, y, 2, False)
    assert [str(warning.message) for warning in caught] == found.warnings
    assert ["'extra' alone" in warning for warning in found.warnings] == [True] * bool(leak)


@pytest.mark.parametrize("spell", [int, "p{}".format])
def test_an_id_that_recurs_is_named(spell):
    random = np.random.default_rng(0)
    person = np.repeat(np.arange(60), 7)
    y = random.normal(size=60)[person] + random.normal(size=420) > 0
    X = pd.DataFrame({"customer": [*map(spell, person)], "x": random.normal(size=420)})
    with pytest.warns(UserWarning, match="Rows look repeated: each value of 'customer'"):
        evaluate(DummyClassifier(), X, y, 2, False)


def test_runs_of_like_rows_are_noticed_but_a_sorted_table_is_not():
    random = np.random.default_rng(0)
    traits = np.repeat(random.normal(size=(100, 2)), 7, axis=0) + random.normal(size=(700, 2))
    with pytest.warns(UserWarning, match="neighbours in the table"):
        evaluate(DummyClassifier(), traits[:, :1], traits[:, 1] > 0, 2, False)
    age = np.sort(random.integers(18, 80, 700))
    y = age + 20 * random.normal(size=700) > 50
    for order in (np.arange(700), np.argsort(y)):
        assert not evaluate(DummyClassifier(), age[order, None], y[order], 2, False).warnings


def test_weighted_scores_and_thresholds_equal_scikit_learns():
    X, y, *_ = blobs(200, classes=4, gap=0.6)
    y, weights = np.where(y == 0, "bad", "good"), np.arange(200) % 4
    found = evaluate(LogisticRegression(), X, y, 2, sample_weight=weights)
    assert found.classes[found.positive] == "bad"
    assert sorted(found.held_out) == [*np.flatnonzero(weights)]
    is_bad, weights = y[found.held_out] == "bad", weights[found.held_out]
    stated = found.answers[:, 0]
    for line in found.thresholds[2:8]:
        is_flagged = stated >= line["threshold"]
        expected = metrics.precision_recall_fscore_support(
            is_bad, is_flagged, average="binary", sample_weight=weights
        )
        assert (line["precision"], line["recall"]) == pytest.approx(expected[:2])
        counts = metrics.confusion_matrix(is_bad, is_flagged).ravel()
        assert [line["false_alarms"], line["missed"], line["caught"]] == list(counts[1:])
    result = found.results[found.name]
    first = slice(len(result.parts[0]))
    for name, oracle in {
        "auc": metrics.roc_auc_score,
        "average_precision": metrics.average_precision_score,
        "log_loss": metrics.log_loss,
    }.items():
        expected = oracle(is_bad[first], stated[first], sample_weight=weights[first])
        assert result.scores[0][name] == pytest.approx(expected)
    majority = found.methods["Majority class"]
    assert majority["auc"] == pytest.approx(0.5)
    assert majority["accuracy"] == pytest.approx(found.balance[1]["share"], abs=0.01)


def test_a_regressions_scores_and_report(run, tmp_path):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(300, 2)), columns=["a", "b"])
    y = 5000 + 300 * X.a + 100 * random.normal(size=300)
    found = evaluate(LinearRegression(), X, y, 2, False)
    held = found.held_out[:150]
    predicted = LinearRegression().fit(X.drop(held), y.drop(held)).predict(X.iloc[held])
    scores = found.results[found.name].scores[0]
    assert scores["rmse"] == pytest.approx(metrics.root_mean_squared_error(y[held], predicted))
    assert scores["mae"] == pytest.approx(metrics.mean_absolute_error(y[held], predicted))
    assert scores["r2"] == pytest.approx(metrics.r2_score(y[held], predicted))
    assert "Intervals" not in found.report()

    X.assign(row_id=range(300), y=y).to_csv(tmp_path / "t.csv", index=False)
    options = ("--task", "regression", "--folds", 2, "--json", "--report", tmp_path / "r.html")
    printed = json.loads(run("evaluate", tmp_path / "t.csv", "-t", "y", *options).out)
    for method in ("pfnrt", "pfnrt, compiled", "Linear regression"):
        assert printed["methods"][method]["rmse"] == pytest.approx(100, rel=0.12)
    assert printed["methods"]["Mean"]["r2"] == pytest.approx(0, abs=0.05)
    for line in printed["intervals"]:
        assert line["coverage"] == pytest.approx(line["interval"], abs=0.08)
    texts = set(Page((tmp_path / "r.html").read_text(encoding="utf-8")).texts)
    assert {"Intervals", "Residuals", "left out: it looks like an id"} <= texts


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_boosting_baseline_learns_categories_and_targets_of_any_size(classes):
    codes = np.random.default_rng(0).integers(3, size=240)
    X = pd.DataFrame({"kind": np.array(["a", "b", "c"])[codes]})
    if classes:
        found, score = evaluate(DummyClassifier(), X, codes % classes, 2), "accuracy"
    else:
        found, score = evaluate(DummyRegressor(), X, 1e12 + (codes == 1), 2), "r2"
    assert found.boosting == "LightGBM"
    assert found.methods["Gradient boosting"][score] > 0.99


def test_records_score_as_their_frame_does():
    X, y = customers(60)
    of_frame, of_records = (
        evaluate(TabPFNClassifier(), table, y, 2, False, groups="visits")
        for table in (X, X.to_dict("records"))
    )
    np.testing.assert_array_equal(of_records.answers, of_frame.answers)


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
    X["plan"] = X.plan.replace("pro", "<u>pro")
    X.rename(columns=names).assign(**{"<i>": labels}).to_csv(tmp_path / "t.csv", index=False)
    report = tmp_path / "report.html"
    outcome = run(
        "evaluate",
        tmp_path / "t.csv",
        "-t",
        "<i>",
        "--folds",
        2,
        "--report",
        report,
        "--no-compiled",
    )
    assert outcome.code == 0, outcome.err
    page = Page(report.read_text(encoding="utf-8"))
    assert page.tags.count("svg") == 5
    assert not {"script", "img", "image", "link", "b", "i", "u"} & set(page.tags)
    assert any("<u>pro" in text for text in page.texts)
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
    assert run("evaluate", table, "-t", "y", "--time", "xx").fails_with("'xx'")
    assert run("evaluate", table, "-t", "y", "--time", "x").fails_with("6 different times")
    assert run("evaluate", table, "-t", "y", "--time", "x", "--group", "x").fails_with("not both")
    assert run("evaluate", table, "-t", "y", "--folds", 2, "--positive", "c").fails_with("a, b")
    assert table.read_text() == text
    shown = run("evaluate", table, "-t", "y", "--folds", 2).out
    assert "Gradient boosting" in shown
    assert "Classes: a 60.0%, b 40.0%" in shown


def claims(rows, seed):
    rng = np.random.default_rng(seed)
    X, years = pd.DataFrame({"power": rng.normal(size=rows)}), rng.choice([0, 0.1, 1, 3], rows)
    return X, rng.poisson(years * np.exp(0.7 * X.power - 1)), years


@pytest.mark.parametrize("estimator", [TabPFNRegressor(), make_pipeline(PoissonRegressor(alpha=0))])
def test_every_method_is_scored_for_each_rows_exposure(estimator):
    X, y, years = claims(800, 0)
    found = evaluate(estimator, X, y, 2, exposure=years)
    assert sorted(found.held_out) == list(np.flatnonzero(years))
    best = metrics.mean_poisson_deviance(
        y[years > 0], (years * np.exp(0.7 * X.power - 1))[years > 0]
    )
    assert found.scores["poisson_deviance"] == pytest.approx(best, rel=0.1)
    assert all(0.8 < each["total_ratio"] < 1.25 for each in found.methods.values())


def test_a_saved_regression_shows_its_bias_and_is_compared(run, tmp_path):
    X, y, years = claims(300, 0)
    files = tmp_path / "half.pfn", tmp_path / "whole.pfn", tmp_path / "later.csv"
    for path, share in zip(files, (0.5, 1), strict=False):
        TabPFNRegressor().fit(X, pd.Series(share * y, name="claims"), exposure=years).save(path)
    X, y, years = claims(2000, 1)
    X, y, years = X[years > 0], y[years > 0], years[years > 0]
    X.assign(years=years, claims=y).to_csv(files[2], index=False)

    found = json.loads(run("evaluate", files[0], files[2], "--exposure", "years", "--json").out)
    scores, predicted = found["methods"]["pfnrt"], Predictor(files[0]).predict(X, exposure=years)
    assert scores["total_ratio"] == pytest.approx(predicted.sum() / y.sum())
    assert scores["total_ratio"] == pytest.approx(0.5, abs=0.1)
    assert scores["poisson_deviance"] == pytest.approx(metrics.mean_poisson_deviance(y, predicted))
    tweedie = metrics.mean_tweedie_deviance(y, predicted, power=1.5)
    assert scores["tweedie_deviance"] == pytest.approx(tweedie)
    highest = np.argsort(predicted / years)[-found["totals"][-1]["rows"] :]
    assert found["totals"][-1]["ratio"] == pytest.approx(
        predicted[highest].sum() / y[highest].sum()
    )
    assert run("evaluate", files[0], files[2]).fails_with("fitted with an exposure")

    compared = json.loads(run("compare", *files, "--exposure", "years", "--json").out)
    deviance = compared["scores"]["poisson_deviance"]
    assert (deviance["old"], deviance["verdict"]) == (
        pytest.approx(scores["poisson_deviance"]),
        "better",
    )
    assert run("compare", *files).fails_with("--exposure")
