"""Time zones, days of the calendar, and dates as digits."""

import datetime
import warnings
from zoneinfo import ZoneInfo

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pytest
from onnx import TensorProto

import pfnrt
from pfnrt import AutoClassifier, Predictor, TabPFNClassifier, TabPFNRegressor
from pfnrt.compiler.onnx.dates import Dates
from pfnrt.compiler.onnx.graph import Graph
from pfnrt.tables.frames import as_frame
from pfnrt.tables.inference import infer_schema
from pfnrt.tables.reading import training_features
from pfnrt.tables.schema import Derivation, Derived, Kind, Schema
from tests.support.c_api import answer_in_c
from tests.support.students import QUICK
from tests.support.tables import assert_same

pytestmark = pytest.mark.filterwarnings("ignore:The ONNX input")
YEAR = pd.date_range("2023-01-01", "2023-12-31", freq="31h", tz="UTC")
RNG = np.random.default_rng(0)
ANY_TIME = pd.to_datetime(RNG.integers(0, 2**31 - 1, 2000), unit="s", utc=True)
DAYS = np.arange(366.0)
PARTS = [
    *(Derived(kind, 0) for kind in (Derivation.HOUR, Derivation.WEEKDAY, Derivation.SEASON)),
    *(Derived(kind, 0, DAYS) for kind in (Derivation.DAY_OF_YEAR, Derivation.MONTH_END)),
]


def frame_of(cells):
    return cells if hasattr(cells, "columns") else pd.DataFrame({"at": cells})


def column_of(cells):
    return infer_schema(as_frame(frame_of(cells)), reads_words=True).columns[0]


def parts_of(column, cells):
    return training_features(Schema([column], PARTS), as_frame(frame_of(cells)))


def seconds_of(times):
    return times.as_unit("s").asi8.astype(float)


def as_objects(times):
    return pd.Series(list(times), dtype=object)


FORMS = {
    "pandas": lambda at: at,
    "dateutil": lambda at: at.tz_convert(f"dateutil/{at.tz}"),
    "polars": lambda at: pl.from_pandas(frame_of(at)),
    "objects": lambda at: as_objects(at.to_pydatetime()),
    "objects with offsets": lambda at: as_objects(
        datetime.datetime.fromisoformat(str(t)) for t in at
    ),
    "offsets": lambda at: at.astype(str),
    "names": lambda at: at.strftime("%d %b %Y %I:%M %p %Z"),
    "unix": lambda at: at.strftime("%a %b %d %H:%M:%S %Z %Y"),
    "java": lambda at: at.strftime(f"%Y-%m-%dT%H:%M%z[{at.tz}]"),
    "go": lambda at: at.strftime("%Y-%m-%d %H:%M:%S %z %Z"),
}


@pytest.mark.parametrize("zone", ["America/Chicago", "Europe/London", "Australia/Adelaide"])
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_an_instant_gets_the_local_hour_of_trainings_zone(form, zone):
    cells = form(YEAR.tz_convert(ZoneInfo(zone)))
    column, local = column_of(cells), ANY_TIME.tz_convert(ZoneInfo(zone))
    assert_same(parts_of(column, cells)[:, 0], seconds_of(YEAR), 0)
    parts = parts_of(column, ANY_TIME)
    assert np.array_equal(parts[:, 1] // 1, local.hour)
    assert np.array_equal(parts[:, 2], local.day_of_week)


def test_one_season_shows_a_zone_only_by_its_name():
    winter, noon = YEAR[:40].tz_convert("Europe/Berlin"), ["2024-07-01T12:00+02:00"]
    assert parts_of(column_of(FORMS["names"](winter)), noon)[0, 1] == 12
    with pytest.warns(UserWarning, match=r"all have the offset \+01:00"):
        assert parts_of(column_of(winter.astype(str)), noon)[0, 1] == 11
    with warnings.catch_warnings(action="error"):
        india = column_of(YEAR.tz_convert("Asia/Kolkata").astype(str))
    assert parts_of(india, noon)[0, 1] == 15.5


@pytest.mark.parametrize("zone", ["IST", "CST", "Europe/Paris"])
def test_a_zone_of_uncertain_offset_is_refused(zone):
    with pytest.raises(ValueError, match=f"'at' has times in the zone '{zone}'"):
        column_of(YEAR.strftime(f"%Y-%m-%d %H:%M:%S {zone}"))


@pytest.mark.parametrize("zone", ["UTC", "Asia/Tokyo", "America/New_York", "digits"])
def test_onnx_and_pandas_agree_with_the_runtime_on_every_part(zone):
    days = pd.date_range("1900-01-01", "2199-12-01", freq="5D", tz="UTC")
    if zone == "digits":
        times, cells = days, days.strftime("%Y%m%d").to_numpy(float)
        column = column_of(cells)
    else:
        times = ANY_TIME.tz_convert(ZoneInfo(zone))
        column, cells = column_of(times), seconds_of(times)
    cells = np.append(cells, np.nan)[:, None]
    expected = Schema([column], PARTS).native.derive(cells)
    march_first = pd.to_datetime((times.year - (times.month < 3)).astype(str) + "-03-01")
    assert np.array_equal(expected[:-1, 4], (times.tz_localize(None) - march_first).days)

    graph = Graph({"at"})
    dates = Dates(graph, column, graph.input("at", TensorProto.DOUBLE, ""))
    graph.output(
        "all", graph("Concat", dates.seconds, *map(dates.part, PARTS), axis=1), float, 6, ""
    )
    session = onnxruntime.InferenceSession(graph.model({}).SerializeToString())
    np.testing.assert_allclose(session.run(None, {"at": cells})[0], expected, atol=1e-9)


@pytest.mark.parametrize(
    ("special", "kind"),
    [
        (lambda days: days.day.isin([10, 25]), Derivation.DAY_OF_MONTH),
        (lambda days: days.days_in_month - days.day == 1, Derivation.MONTH_END),
        (lambda days: days.strftime("%m%d").isin(["0704", "1225"]), Derivation.DAY_OF_YEAR),
    ],
    ids=["pay days", "the day before a month's last", "holidays"],
)
def test_days_that_stand_out_are_learnt_beside_a_trend(special, kind):
    days = pd.date_range("2015-01-01", "2021-12-31")
    noise = np.random.default_rng(0).normal(size=len(days))
    y = np.arange(len(days)) / 100 + 4 * (days.day_of_week > 4) - 10 * special(days) + noise
    past = days.year < 2021
    model = TabPFNRegressor(n_estimators=1).fit(frame_of(days[past]), y[past])
    assert [d.kind for d in model.predictor_.schema.derived if len(d.scores)] == [kind]
    errors = model.predict(frame_of(days[~past])) - y[~past]
    assert abs(errors[special(days[~past])].mean() - errors.mean()) < 4


def test_dates_whose_days_say_nothing_get_no_score():
    rng = np.random.default_rng(0)
    day = rng.integers(900, size=600)
    y = rng.standard_t(2, 900)[day] + np.sin(day / 58) + day / 300  # each date has its own shock
    model = TabPFNRegressor(n_estimators=1).fit(frame_of(day.astype("datetime64[D]")), y)
    assert not any(len(derived.scores) for derived in model.predictor_.schema.derived)


def test_only_a_column_of_many_valid_dates_is_digits():
    digits = YEAR.strftime("%Y%m%d").astype(int).to_numpy()
    for cells in (digits, digits.astype(str), np.append(digits, np.nan)):
        assert column_of(cells).kind == Kind.DATE
    for cells in (digits[:5], np.append(digits, 20230230), digits + 0.5):
        assert column_of(cells).kind == Kind.NUMBER
    assert infer_schema(as_frame(frame_of(digits))).columns[0].kind == Kind.NUMBER


def test_digits_and_zones_answer_alike_by_every_route(tmp_path, run):
    rng = np.random.default_rng(0)
    at = (YEAR[0] + pd.to_timedelta(rng.integers(9000, size=400), "h")).tz_convert("Europe/Madrid")
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=400), "D")
    X = pd.DataFrame({"at": at, "day": day.strftime("%Y%m%d").astype(int)})
    y = (at.hour < 6) | (day.day < 8)
    model = TabPFNClassifier(n_estimators=1).fit(X[:300], y[:300])
    fast, test, path = pfnrt.compile(model, **QUICK), X[300:], tmp_path / "fit.pfn"
    test.to_csv(tmp_path / "test.csv", index=False)
    test.to_parquet(tmp_path / "test.parquet")
    for fitted in model, fast:
        assert np.mean(fitted.predict(test) == y[300:]) > 0.85
        fitted.save(path)
        served, expected = Predictor(path), fitted.predict_proba(test)
        elsewhere = test.assign(at=at[300:].tz_convert("Asia/Tokyo"), day=day[300:])
        for table in test.to_dict("records"), pl.from_pandas(test), test.astype(str), elsewhere:
            assert_same(served.predict_proba(table), expected)
        assert_same(answer_in_c(path, test.astype(str).to_numpy().tolist()), expected)
        for name in "test.csv", "test.parquet":
            assert_same(run("predict", path, tmp_path / name).table().iloc[:, -2:], expected, 1e-4)
    fast.to_onnx(tmp_path / "fast.onnx")
    inputs = {"at": seconds_of(at[300:])[:, None], "day": test[["day"]].to_numpy(float)}
    session = onnxruntime.InferenceSession(tmp_path / "fast.onnx")
    assert_same(session.run(["probabilities"], inputs)[0], expected)


def test_an_automl_reads_digits_and_compiles():
    days = YEAR[np.random.default_rng(0).integers(len(YEAR), size=300)]
    X, y = frame_of(days.strftime("%Y%m%d").astype(int)), days.day_of_week > 4
    fast = pfnrt.compile(AutoClassifier(1e-3).fit(X[:200], y[:200]), X[:200], **QUICK)
    assert np.mean(fast.predict(X[200:]) == y[200:]) > 0.9
