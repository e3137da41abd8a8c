import json

import numpy as np
import onnx
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.linear_model import LinearRegression

import pfnrt
from tests.support.students import QUICK, orders, run_onnx

pytestmark = pytest.mark.filterwarnings("ignore:The ONNX input", "ignore:Column")
X = orders(400)[0].assign(
    floor=lambda table: pd.Categorical(table.index % 5 * 10),
    rank=lambda table: pd.Categorical(table.index % 30 + 0.5, ordered=True),
)


class Rules(BaseEstimator):
    """Three classes, from every column and every part of the date."""

    classes_, predict = np.array(["a", "b", "c"]), None

    def fit(self):
        return self

    def __sklearn_is_fitted__(self):
        return True

    def predict_proba(self, table):
        placed, rank = table["placed"].dt, table["rank"].astype(float)
        first = table["weight"] + table["remark"].str.contains("café") + placed.hour / 12
        second = np.log(table["price"].fillna(1)) / 2 + (table["size"] == "Small") + rank / 15
        third = (placed.day_of_week > 4) + placed.month / 6 + table["floor"].astype(float) / 40
        weights = np.exp(np.column_stack([first, second, third]).astype(float))
        return weights / weights.sum(axis=1, keepdims=True)


@pytest.fixture(scope="module")
def fast():
    return pfnrt.compile(Rules(), X, max_rows=5000, **QUICK)


def awkward_rows():
    """Gaps in every column, unseen categories, other cases, and numbers far out of range."""
    table = X.astype({"floor": float, "rank": str})
    for row, column in enumerate(table):
        table[column] = table[column].mask(table.index % 20 == row)
    table.loc[50:55, "size"] = ["SMALL", "large", "Huge", "", "NA", "small"]
    table.loc[60:64, "weight"] = [1e9, -1e300, np.inf, -np.inf, 0]
    table.loc[70:71, "floor"] = [15, 10.5]
    table.loc[80:83, "remark"] = ["", "unheard of words", "café café the café", "late"]
    table.loc[90:91, "placed"] = pd.to_datetime(["1931-02-03 04:05", "2100-01-01 00:00"])
    return table


def test_onnx_runtime_agrees_on_raw_rows(fast, tmp_path):
    with pytest.warns(UserWarning, match="must hold") as cautions:
        inputs = fast.to_onnx(tmp_path / "fast.onnx")
    assert list(inputs) == list(X)
    assert [str(caution.message).split("'")[1] for caution in cautions] == ["placed", "remark"]
    model = onnx.load(tmp_path / "fast.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert {node.domain for node in model.graph.node} == {"", "ai.onnx.ml"}
    assert json.loads(model.metadata_props[0].value) == fast.classes

    table = awkward_rows()
    decomposed = table.assign(remark=table["remark"].str.normalize("NFD"))
    for rows in (table, decomposed, table[80:81], table[:0]):
        outputs = run_onnx(tmp_path / "fast.onnx", rows)
        assert list(outputs) == ["probabilities", "label", "unseen"]
        np.testing.assert_allclose(outputs["probabilities"], fast.predict_proba(rows), atol=1e-5)
        assert (outputs["label"] == fast.predict(rows)).all()


def test_numbers_that_were_text_get_one_caution(tmp_path):
    numbers = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 3)), columns=[*"abc"])
    table = numbers.assign(a=numbers.a.map("{:.2f}%".format), c=numbers.c.map("${:.2f}".format))
    fast = pfnrt.compile(pfnrt.TabPFNClassifier().fit(table, numbers.a > 0), time_budget=0.05)
    with pytest.warns(UserWarning, match="had numbers as text") as cautions:
        fast.to_onnx(tmp_path / "fast.onnx")
    assert len(cautions) == 1


def test_each_input_says_its_unit(tmp_path):
    minutes = np.random.default_rng(0).uniform(10, 20, 200)
    table = pd.DataFrame({"wait": pd.to_timedelta(minutes, "min")})
    fast = pfnrt.compile(pfnrt.TabPFNClassifier().fit(table, minutes > 15), time_budget=0.05)
    said = fast.to_onnx(tmp_path / "fast.onnx")["wait"]
    assert said == onnx.load(tmp_path / "fast.onnx").graph.input[0].doc_string
    assert "seconds for a duration" in said
    low, high = map(float, said.rpartition("from ")[2].split(" to "))
    assert (low, high) == pytest.approx((600, 1200), rel=0.1)


def test_cells_that_match_no_category_are_counted(fast, tmp_path):
    fast.to_onnx(tmp_path / "fast.onnx")
    rows = X[:4].assign(size=["Small ", "small", None, "Huge"], floor=[0, 10, np.nan, 15])
    rows = rows.astype({"rank": str})
    assert run_onnx(tmp_path / "fast.onnx", rows)["unseen"].tolist() == [1, 0, 0, 2]


@pytest.mark.parametrize(
    ("levels", "spellings"),
    [
        ([1.5, 2.0, 2.5], ["1.50", "2.0", " 25e-1"]),
        ([1 / 3, 0.1 * 3, 7.0], [repr(1 / 3), repr(0.1 * 3), "7.0"]),
        (np.float32([1.1, 1 / 3, 5]), ["1.100000023841858", "0.33333334", "5"]),
        (["2", "3", "other"], ["2.0", "3", "OTHER"]),
        (
            pd.date_range("2024-01-01", periods=3),
            ["2024-01-01T00:00:00", "2024-01-02 00:00:00", "2024-01-03"],
        ),
    ],
)
def test_a_category_matches_however_its_value_is_spelled(levels, spellings, tmp_path):
    table = pd.DataFrame({"label": pd.Categorical(levels).take(np.arange(60) % 3)})
    teacher = pfnrt.TabPFNClassifier().fit(table, np.arange(60) % 3)
    fast = pfnrt.compile(teacher, time_budget=0.05, max_rows=400)
    fast.to_onnx(tmp_path / "fast.onnx")
    outputs = run_onnx(tmp_path / "fast.onnx", pd.DataFrame({"label": [*spellings, "1e999", "x"]}))
    assert outputs["label_"][:3].tolist() == [0, 1, 2]
    assert outputs["unseen"].tolist() == [0, 0, 0, 1, 1]


def test_a_regression_on_a_log_scale_has_its_quantiles(tmp_path):
    table = X[["weight", "price"]]
    noise = np.random.default_rng(0).normal(0, 0.2, len(table))
    teacher = pfnrt.TabPFNRegressor().fit(table, np.exp(5 + 2 * table["weight"] + noise))
    fast = pfnrt.compile(teacher, **QUICK)
    assert fast.stored.task.mean_unit > 0
    fast.to_onnx(tmp_path / "fast.onnx")
    metadata = {
        entry.key: entry.value for entry in onnx.load(tmp_path / "fast.onnx").metadata_props
    }
    rows, levels = awkward_rows()[list(table)], json.loads(metadata["quantile_levels"])
    outputs = run_onnx(tmp_path / "fast.onnx", rows)
    np.testing.assert_allclose(outputs["prediction"], fast.predict(rows), rtol=1e-4)
    np.testing.assert_allclose(
        outputs["quantiles"], fast.predict_quantiles(rows, levels), rtol=1e-4
    )


def test_a_failed_write_keeps_the_old_file(fast, tmp_path):
    resource, path = pytest.importorskip("resource"), tmp_path / "fast.onnx"
    path.write_bytes(b"earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            fast.to_onnx(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"earlier"]


def test_a_regression_and_a_column_with_the_outputs_name(tmp_path):
    table = X[["weight", "items"]].set_axis(["v0", "prediction"], axis=1)
    fast = pfnrt.compile(LinearRegression().fit(table, table.sum(axis=1) + 1e6), table, **QUICK)
    with pytest.warns(UserWarning, match="'prediction_', for the column 'prediction'"):
        fast.to_onnx(tmp_path / "fast.onnx")
    outputs = run_onnx(tmp_path / "fast.onnx", table.rename(columns={"prediction": "prediction_"}))
    assert list(outputs) == ["prediction"]
    np.testing.assert_allclose(outputs["prediction"], fast.predict(table), rtol=0, atol=1e-4)
