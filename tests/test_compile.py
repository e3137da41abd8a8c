import ctypes
import pickle
import subprocess
import sys
from types import SimpleNamespace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import entropy
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import get_scorer, r2_score, roc_auc_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier

import pfnrt
from pfnrt.files.opening import Dialect
from pfnrt.files.reading import read_training
from tests.support.students import QUICK, orders, run_onnx

pytestmark = pytest.mark.filterwarnings("ignore:The ONNX input", "ignore:Column")
X, Y, _ = orders(700)
TRAIN, TEST = slice(400), slice(400, None)
NUMBERS = np.random.default_rng(0).normal(size=(400, 3))
SIDE = NUMBERS @ [2, -1, 0.5] > 0


@pytest.fixture(scope="module")
def teacher():
    return pfnrt.TabPFNClassifier().fit(X[TRAIN].drop(columns="remark"), Y[TRAIN])


@pytest.fixture(scope="module")
def fast(teacher):
    return pfnrt.compile(teacher, time_budget=1)


@pytest.fixture(scope="module")
def logistic():
    return LogisticRegression().fit(NUMBERS, SIDE)


def test_the_student_follows_its_teacher_on_new_rows(teacher, fast):
    new = X[TEST].drop(columns="remark")
    taught, learnt = teacher.predict_proba(new), fast.predict_proba(new)
    missed = entropy(taught, learnt, axis=1).mean()
    explained = 1 - missed / entropy(taught, taught.mean(axis=0), axis=1).mean()
    assert explained > 0.97
    assert fast.fidelity.explained == pytest.approx(explained, abs=0.02)
    assert fast.fidelity.agreement > 0.95
    assert fast.classes == teacher.classes_.tolist() == ["kept", "returned"]


def test_gaps_that_training_never_had_are_taught(teacher, fast):
    new = X[TEST].drop(columns="remark").assign(weight=np.nan)
    assert np.abs(fast.predict_proba(new) - teacher.predict_proba(new)).mean() < 0.05


def test_a_row_is_scored_the_same_in_any_batch_and_form(fast):
    long = pd.concat([X] * 3)
    expected = fast.predict_proba(long)
    for row in (0, 47, 48, 2099):
        assert (fast.predict_proba(long.iloc[row].to_dict()) == expected[row]).all()
    assert (fast.predict_proba(pl.from_pandas(long)) == expected).all()


def test_the_file_is_small_and_holds_no_training_row(teacher, fast, tmp_path):
    fast.save(tmp_path / "fast.pfn")
    assert (tmp_path / "fast.pfn").stat().st_size < 100_000
    assert fast.stored.context is None
    columns = fast.schema.used
    real, kept = (model.stored.background[:, columns] for model in (teacher.predictor_, fast))
    assert not (real[:, None] == kept).all(axis=2).any()


def test_it_is_stored_and_stands_in_for_an_estimator(fast, tmp_path):
    fast.save(tmp_path / "fast.pfn")
    loaded = pfnrt.load(tmp_path / "fast.pfn")
    for copy in (loaded, pickle.loads(pickle.dumps(fast))):
        assert (copy.predict_proba(X) == fast.predict_proba(X)).all()
        assert copy.fidelity == fast.fidelity
    loaded.save(tmp_path / "again.pfn")
    assert (tmp_path / "again.pfn").read_bytes() == (tmp_path / "fast.pfn").read_bytes()
    auc = roc_auc_score(Y, fast.predict_proba(X)[:, 1])
    assert get_scorer("roc_auc")(loaded, X, Y) == auc > 0.8
    assert loaded.score(X, Y) == np.mean(fast.predict(X) == Y)


def test_c_dask_and_explanations_run_a_student(fast, tmp_path):
    fast.save(tmp_path / "fast.pfn")
    expected = fast.predict_proba(X)
    c, handle = ctypes.CDLL(pfnrt.get_library()), ctypes.c_void_p()
    assert c.pfnrt_load(bytes(tmp_path / "fast.pfn"), None, ctypes.byref(handle)) == 0
    row = [None if pd.isna(cell) else str(cell).encode() for cell in X[fast.columns].iloc[0]]
    out, size = np.zeros(2, np.float32), ctypes.c_size_t
    cells = (ctypes.c_char_p * len(row))(*row)
    assert c.pfnrt_predict_text(handle, cells, size(1), size(len(row)), out.ctypes, size(2)) == 0
    c.pfnrt_classifier_free(handle)
    assert (out == expected[0]).all()

    scored = pfnrt.predict_dask(fast, dd.from_pandas(X, 2)).compute(scheduler="sync")
    np.testing.assert_allclose(scored[fast.classes], expected)
    explanation = pfnrt.explain(fast, X[:20])
    assert explanation.features[np.argmax(explanation.importance)] == "weight"


def test_serving_imports_nothing_heavier_than_numpy(fast, tmp_path):
    fast.save(tmp_path / "fast.pfn")
    code = (
        "import pfnrt, sys; pfnrt.Predictor(sys.argv[1]).predict({'price': 3});"
        "print(*{'sklearn', 'scipy', 'pandas', 'onnx', 'rich', 'narwhals'} & set(sys.modules))"
    )
    assert not subprocess.check_output([sys.executable, "-c", code, tmp_path / "fast.pfn"]).strip()


def test_a_seed_gives_one_file_on_any_number_of_threads(teacher):
    def content(**options):
        return pickle.dumps(pfnrt.compile(teacher, max_rows=1500, **QUICK, **options).stored)

    assert content(n_threads=1) == content(n_threads=2) != content(random_state=1)


def test_an_easy_teacher_gets_the_narrowest_student(logistic):
    fast = pfnrt.compile(logistic, NUMBERS)
    assert fast.stored.part.matrices()[0][0].shape[1] == 32
    new = np.random.default_rng(1).normal(size=(500, 3))
    assert np.abs(fast.predict_proba(new) - logistic.predict_proba(new)).mean() < 0.005
    assert fast.predict(new).dtype == bool


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_a_pipeline_gets_frames_like_its_own(convert):
    table = convert(X[["size", "items", "weight", "remark"]].fillna({"size": "none"}))
    encode = make_column_transformer(
        (OneHotEncoder(), ["size", "items"]),  # which refuses any category that it has not seen
        (StandardScaler(), ["weight"]),
        (TfidfVectorizer(binary=True), "remark"),  # a student does not count repeats of a word
    )
    pipeline = make_pipeline(encode, LogisticRegression(C=10)).fit(table[TRAIN], Y[TRAIN])
    fast = pfnrt.compile(pipeline, table[TRAIN], **QUICK)
    taught, learnt = pipeline.predict_proba(table[TEST]), fast.predict_proba(table[TEST])
    assert r2_score(taught, learnt) > 0.99


@pytest.mark.parametrize("source", ["frame", "file"])
def test_automl_teaches_with_its_own_reading_of_columns(source, tmp_path):
    table = X[["price", "weight", "items", "size"]]
    rows = table[TRAIN]
    if source == "file":
        rows.assign(y=Y[TRAIN]).to_csv(tmp_path / "t.csv", index=False, sep=";", decimal=",")
        rows = read_training(tmp_path / "t.csv", Dialect(), "y").features
    teacher = pfnrt.AutoClassifier(0.5, 1, ["items"]).fit(rows, Y[TRAIN])
    fast = pfnrt.compile(teacher, rows, **QUICK)
    assert fast.schema.columns == teacher.schema.columns
    assert r2_score(teacher.predict_proba(table[TEST]), fast.predict_proba(table[TEST])) > 0.8


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_words_dates_and_many_levels_are_taught_by_a_saved_fit(task, tmp_path):
    table, returned, amount = orders(3000, shops=600)
    is_regression = task == "regression"
    teacher = pfnrt.TabPFNRegressor() if is_regression else pfnrt.TabPFNClassifier()
    teacher.fit(table[:2000], (amount if is_regression else returned)[:2000])
    teacher.save(tmp_path / "fit.pfn")
    fast, new = pfnrt.compile(tmp_path / "fit.pfn", time_budget=1), table[2000:]
    read = {lookup.slot for lookup in fast.stored.part.lookups()}
    kinds = {slot.kind.name for j, slot in enumerate(fast.schema.derived, 7) if j in read}
    assert kinds >= {"HOUR", "LEVEL_SCORE", "WORD_SCORE"}
    assert r2_score(teacher.predictor_.answers(new), fast.answers(new)) > 0.95
    if is_regression:
        taught, learnt = (m.predict_quantiles(new, [0.05, 0.95]) for m in (teacher, fast))
        assert np.diff(learnt).mean() == pytest.approx(np.diff(taught).mean(), rel=0.1)
        covered = (learnt[:, 0] < amount[2000:]) & (amount[2000:] < learnt[:, 1])
        assert covered.mean() == pytest.approx(0.9, abs=0.06)

    fast.to_onnx(tmp_path / "fast.onnx")
    expected = fast.predict(new) if is_regression else fast.predict_proba(new)
    first_output, *_ = run_onnx(tmp_path / "fast.onnx", new).values()
    np.testing.assert_allclose(first_output, expected, rtol=0, atol=1e-4)


def test_a_booster_gets_its_own_category_types():
    table = X[["size", "weight", "items"]].astype({"size": "category", "items": "Int64"})
    teacher = XGBClassifier(n_estimators=20, max_depth=2, enable_categorical=True)
    teacher.fit(table[TRAIN], Y[TRAIN] == "returned")
    fast = pfnrt.compile(teacher, table[TRAIN], **QUICK)
    assert r2_score(teacher.predict_proba(table[TEST]), fast.predict_proba(table[TEST])) > 0.97


def test_many_classes():
    labels = np.digitize(NUMBERS[:, 0] + NUMBERS[:, 1], np.linspace(-2, 2, 6))
    teacher = LogisticRegression().fit(NUMBERS, labels)
    fast = pfnrt.compile(teacher, NUMBERS.tolist(), **QUICK)
    assert np.abs(fast.predict_proba(NUMBERS) - teacher.predict_proba(NUMBERS)).mean() < 0.01


def test_a_foreign_regressor_has_a_mean_and_no_quantiles():
    prices = 5e5 + 1e4 * np.sin(2 * NUMBERS[:, 0]) * NUMBERS[:, 1]
    teacher = RandomForestRegressor(20, min_samples_leaf=4, random_state=0).fit(NUMBERS, prices)
    fast = pfnrt.compile(teacher, NUMBERS, **QUICK)
    new = np.random.default_rng(1).normal(size=(500, 3))
    assert r2_score(teacher.predict(new), fast.predict(new)) > 0.95
    with pytest.raises(ValueError, match="no quantiles"):
        fast.predict_quantiles(new, [0.5])


def test_a_regression_follows_a_trend_as_far_again_as_its_range():
    days = np.arange(60.0)[:, None] + 0.5
    fast = pfnrt.compile(LinearRegression().fit(days, 2 * days[:, 0]), days, **QUICK)
    assert fast.predict([[30], [70], [115]]) == pytest.approx([60, 140, 230], rel=0.02)
    assert fast.predict([[120]]) == fast.predict([[500]])


def test_a_teacher_that_reads_no_column_is_copied(tmp_path):
    teacher = pfnrt.TabPFNRegressor().fit(NUMBERS, np.full(400, 7.5))
    pfnrt.compile(teacher).save(tmp_path / "fast.pfn")
    assert pfnrt.load(tmp_path / "fast.pfn").predict(NUMBERS[:2]).tolist() == [7.5, 7.5]
    blank = np.zeros((8, 2))
    foreign = LogisticRegression().fit(blank, [0, 0, 0, 1] * 2)
    fast = pfnrt.compile(foreign, blank)
    np.testing.assert_allclose(fast.predict_proba(blank), foreign.predict_proba(blank), atol=1e-6)
    with pytest.raises(ValueError, match="reads no column"):
        fast.to_onnx(tmp_path / "fast.onnx")


def test_a_gap_that_a_foreign_teacher_cannot_score_is_neutral():
    teacher = LinearRegression().fit(NUMBERS, NUMBERS.sum(axis=1) + 10)
    fast = pfnrt.compile(teacher, NUMBERS, **QUICK)
    assert fast.predict([[1, np.nan, -0.5]]) == pytest.approx(10.5, abs=0.3)


def test_a_slow_teacher_scores_no_more_than_max_rows(logistic):
    class Counting:
        classes_, predict, rows = logistic.classes_, logistic.predict, 0

        def predict_proba(self, table):
            self.rows += len(table)
            return logistic.predict_proba(table)

    counting = Counting()
    pfnrt.compile(counting, NUMBERS[:50], max_rows=700, **QUICK)
    assert counting.rows == 50 + 700


def test_a_teacher_far_too_slow_for_the_budget_gets_fewer_rows(logistic, monkeypatch):
    class Slow:
        classes_, predict, seconds = logistic.classes_, logistic.predict, 0

        def predict_proba(self, table):
            self.seconds += 0.01 * len(table)
            return logistic.predict_proba(table)

    slow = Slow()
    monkeypatch.setattr(
        "pfnrt.compiler.student.plan.time", SimpleNamespace(perf_counter=lambda: slow.seconds)
    )
    with pytest.warns(UserWarning, match="takes 10 ms a row, so it will score 1,024"):
        pfnrt.compile(slow, NUMBERS[:50], **QUICK)
    assert slow.seconds == pytest.approx(0.01 * (50 + 512 + 1024))


def test_a_poor_student_warns():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(3000, 6))
    noise = KNeighborsRegressor(1).fit(table, rng.normal(size=3000))
    with pytest.warns(UserWarning, match="follows its teacher poorly"):
        assert pfnrt.compile(noise, table, max_rows=2000, **QUICK).fidelity.explained < 0.9


def test_bad_teachers_and_tables_are_refused(teacher, fast, logistic):
    named = pd.DataFrame(NUMBERS, columns=["a", "b", "c"])
    two_targets = LinearRegression().fit(NUMBERS, NUMBERS[:, :2])
    for arguments, error, message in [
        ((pfnrt.TabPFNClassifier(),), NotFittedError, "not fitted"),
        ((make_pipeline(StandardScaler(), SVC()), NUMBERS), NotFittedError, "not fitted"),
        ((SVC().fit(NUMBERS, SIDE), NUMBERS), ValueError, "no predict_proba"),
        ((KMeans(2).fit(NUMBERS), NUMBERS), TypeError, "neither a classifier"),
        ((NUMBERS,), TypeError, "takes a fitted classifier"),
        ((two_targets, NUMBERS), ValueError, "one target"),
        ((logistic,), ValueError, "does not keep its rows"),
        ((logistic, NUMBERS[:1]), ValueError, "at least two rows"),
        ((logistic, NUMBERS[:, :2]), ValueError, "fitted on 3 columns, but X has 2"),
        ((logistic, np.where(NUMBERS > 2, np.nan, NUMBERS)), ValueError, "predict_proba failed"),
        (
            (LogisticRegression().fit(named, SIDE), named[["b", "a", "c"]]),
            ValueError,
            "the columns",
        ),
        ((teacher, X.drop(columns="price")), ValueError, "'price'"),
        ((fast,), ValueError, "already compiled"),
    ]:
        with pytest.raises(error, match=message):
            pfnrt.compile(*arguments)
    for option in ({"time_budget": 0}, {"time_budget": np.nan}, {"max_rows": 3}):
        with pytest.raises(ValueError, match=next(iter(option))):
            pfnrt.compile(teacher, **option)
