"""A compiled fit beside the fastest trees. All have their defaults, and learn from 1,000 rows."""

import ctypes
from functools import cached_property
from itertools import cycle

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import pfnrt
from bench import publish
from bench.workloads import c_helpers, loans

CATBOOST, LIGHTGBM, TL2CGEN = "CatBoost", "LightGBM's booster", "LightGBM by TL2cgen"
UNCOMPILED, COMPILED = "pfnrt, not compiled", "pfnrt, compiled"
CATEGORIES = ["purpose", "home", "job", "region"]
SINGLE_ROWS, SCORED_ROWS = 3000, 20_000


def typed(frame):
    """Every library's fast path. CatBoost refuses a gap among categories."""
    return frame.fillna({"job": "unknown"}).astype(dict.fromkeys(CATEGORIES, "category"))


def coded(frame):
    return np.ascontiguousarray(frame.assign(**{c: frame[c].cat.codes for c in CATEGORIES}), float)


class Contest:
    def __init__(self, folder):
        (X, y), (test, truth) = loans(1000), loans(90_000, seed=1)
        self.X, self.y, self.test, self.truth = (
            typed(X),
            y == "default",
            typed(test),
            truth == "default",
        )
        self.folder, self.points = folder, {}

    @cached_property
    def teacher(self):
        return pfnrt.TabPFNClassifier().fit(self.X, self.y)

    @cached_property
    def student(self):
        """Its file."""
        pfnrt.compile(self.teacher).save(self.folder / "fast.pfn")
        return self.folder / "fast.pfn"

    @cached_property
    def catboost(self):
        from catboost import CatBoostClassifier

        model = CatBoostClassifier(verbose=0, allow_writing_files=False, cat_features=CATEGORIES)
        return model.fit(self.X, self.y)

    @cached_property
    def booster(self):
        from lightgbm import LGBMClassifier

        return LGBMClassifier(verbose=-1).fit(self.X, self.y).booster_

    @cached_property
    def trees(self):
        """The booster as a shared library's file."""
        import tl2cgen
        import treelite

        model = treelite.frontend.from_lightgbm(self.booster)
        tl2cgen.export_lib(model, "gcc", self.folder / "trees.so")
        return self.folder / "trees.so"

    def scorer(self, name, threads):
        """A function of rows in the quickest form that the library takes: see `table`."""
        if name == CATBOOST:
            return lambda X: self.catboost.predict_proba(X, thread_count=threads or -1)
        if name == LIGHTGBM:
            return lambda X: self.booster.predict(X, num_threads=threads or 0)
        if name == TL2CGEN:
            import tl2cgen

            predictor = tl2cgen.Predictor(self.trees, nthread=threads)
            return lambda X: predictor.predict(tl2cgen.DMatrix(X))
        fit = self.student if name == COMPILED else self.teacher.predictor_.stored
        return pfnrt.Predictor(fit, threads, device="cpu").predict_proba

    def table(self, name, rows):
        return coded(self.test[:rows]) if name in (LIGHTGBM, TL2CGEN) else self.test[:rows]

    def single_rows(self, name):
        table = self.table(name, SINGLE_ROWS)
        if name == CATBOOST:
            return table.to_numpy(object).tolist()
        return list(table[:, None]) if isinstance(table, np.ndarray) else table.to_dict("records")

    def auc(self, name):
        answers = self.scorer(name, None)(self.table(name, SCORED_ROWS))
        return roc_auc_score(self.truth[:SCORED_ROWS], answers.reshape(SCORED_ROWS, -1)[:, -1])


@pytest.fixture(scope="module")
def contest(tmp_path_factory, pytestconfig):
    contest = Contest(tmp_path_factory.mktemp("compiled"))
    yield contest
    if pytestconfig.getoption("--write-docs") and len(contest.points) == 5:
        draw_accuracy_against_latency(contest.points, publish.PAGE.with_name("compiled.svg"))


def draw_accuracy_against_latency(points, path):
    from matplotlib.figure import Figure

    from pfnrt.analysis.report.plots import style

    with style.styled():
        figure = Figure((7, 3.4), layout="constrained")
        axes = figure.subplots()
        for name, (p50, auc) in points.items():
            colour = style.BLUE if name.startswith("pfnrt") else style.GREY
            axes.plot(1e6 * p50, auc, "o", color=colour)
            offset = (0, -15 if name in (CATBOOST, TL2CGEN) else 8)  # clear of their neighbours
            axes.annotate(name, (1e6 * p50, auc), offset, textcoords="offset points", ha="center")
        axes.set(xscale="log", xlabel="Median µs for one row from Python")
        axes.set(ylabel="ROC AUC on new rows")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.margins(0.15, 0.2)
    style.save(figure, path, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))


def test_compiling(measure, contest):
    assert contest.teacher.classes_.size == 2  # and so the fit is not timed

    def size(_):
        return f"{contest.student.stat().st_size / 1000:.0f} KB"

    measure("Compiling", "pfnrt.compile, and saving", lambda: contest.student, 1, False, size)


@pytest.mark.parametrize("name", [CATBOOST, LIGHTGBM, TL2CGEN, UNCOMPILED, COMPILED])
def test_one_row(measure, benchmark, contest, name):
    score, rows, auc = contest.scorer(name, 1), cycle(contest.single_rows(name)), contest.auc(name)
    group, note = "One row from Python", f"AUC {auc:.4f}"
    measure(group, name, lambda: score(next(rows)), SINGLE_ROWS, note=lambda _: note)
    if benchmark.stats:
        contest.points[name] = benchmark.extra_info["p50"], auc


@pytest.mark.parametrize("name", [CATBOOST, LIGHTGBM, TL2CGEN, COMPILED])
def test_many_rows(measure, contest, name):
    score, table = contest.scorer(name, None), contest.table(name, len(contest.test))

    def rate(seconds):
        return f"{len(table) / seconds / 1e6:.2f} million rows a second"

    measure("90,000 rows", name, lambda: score(table), 10, note=rate)


@pytest.mark.parametrize("name", [CATBOOST, COMPILED])
@pytest.mark.parametrize(
    ("group", "count", "rounds"), [("one row", 1, 30), ("20,000 rows", 20_000, 2)]
)
def test_reasons(measure, contest, name, group, count, rounds):
    """CatBoost's are its SHAP values. Both use all threads."""
    from catboost import Pool

    rows, served = contest.test[:count], pfnrt.Predictor(contest.student)
    records = rows.iloc[0].to_dict() if count == 1 else rows
    trees, pool = contest.catboost, Pool(rows, cat_features=CATEGORIES)
    explain = {
        CATBOOST: lambda: trees.get_feature_importance(pool, type="ShapValues"),
        COMPILED: lambda: served.reasons(records),
    }
    assert (
        len(measure(f"Reasons for {group}", name, explain[name], rounds, warm=count == 1)) == count
    )


@pytest.fixture(scope="module")
def timers(contest):
    return c_helpers("compiled_latency.c", contest.folder)


@pytest.mark.parametrize("name", [TL2CGEN, COMPILED])
def test_one_row_from_c(measure, contest, timers, name):
    expected = contest.scorer(name, 1)(contest.table(name, SCORED_ROWS)).reshape(SCORED_ROWS, -1)
    if name == COMPILED:
        timer, model = timers.time_pfnrt, bytes(contest.student)
        features = pfnrt.Predictor(contest.student).features(contest.test[:SCORED_ROWS])
        table = np.ascontiguousarray(features[:, : contest.test.shape[1]])
    else:
        timer, model = timers.time_trees, ctypes.CDLL(contest.trees).predict
        table = contest.table(name, SCORED_ROWS)
    seconds, answers = np.empty((2, SCORED_ROWS))

    def run():
        assert timer(model, table.ctypes, *table.shape, seconds.ctypes, answers.ctypes) == 0
        return seconds

    measure("One row of numbers from C", name, run, 1, times_itself=True)
    np.testing.assert_allclose(answers, expected[:, -1], atol=1e-6)
