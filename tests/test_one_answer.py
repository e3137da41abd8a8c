"""A row has one answer, whatever is beside it and whichever way it comes; or it is refused."""

import io
import os
import threading
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import pfnrt
from pfnrt import Predictor, TabPFNClassifier
from pfnrt.files import tables
from tests.support.c_api import answer_in_c
from tests.support.tables import assert_same

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "price": RANDOM.uniform(0, 2500, 200).round(2),
        "paid": pd.Timestamp("2024-01-01") + pd.to_timedelta(RANDOM.integers(360, size=200), "D"),
        "shop": RANDOM.choice(["north", "south", "west"], 200),
    }
)
Y = X.price / 800 + X.paid.dt.month / 4 + (X.shop == "west") + RANDOM.logistic(size=200) > 3.5
TRAINING = {
    "typed": X,
    "points, month first": X.assign(price=X.price.map(str), paid=X.paid.dt.strftime("%m/%d/%Y")),
    "commas, day first": X.assign(
        price=X.price.map(lambda price: str(price).replace(".", ",")),
        paid=X.paid.dt.strftime("%d/%m/%Y"),
    ),
}
CELLS = {
    "price": ["1,200", "1.200", "3,5", "3.5", "1.200,50", "$1,200.50", "900", "17", "40", None],
    "paid": ["01/11/2024", "13/02/2024", "02/13/2024", "2024-05-06", "6 May 2024", None, None],
    "shop": ["north", "WEST", " south", None],
}
RECORD = {"price": 900, "paid": "2024-05-06", "shop": "west"}


def saved_fit(folder, table=X, **settings):
    TabPFNClassifier("compact", 1, **settings).fit(table, Y).save(path := folder / "fit.pfn")
    return path


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return saved_fit(tmp_path_factory.mktemp("fit"))


def answer_or_none(route, records):
    try:
        return np.asarray(route(records))[:, 1]
    except (ValueError, AssertionError) as error:  # the second is how C's helper refuses
        refusal = str(error)
    assert "two ways" in refusal
    return None


@pytest.mark.parametrize("training", TRAINING.values(), ids=TRAINING)
def test_a_row_has_one_answer_in_any_batch_and_by_any_route(training, tmp_path):
    served = Predictor(path := saved_fit(tmp_path, training), on_drift="ignore")
    estimator, text = pfnrt.load(path), dict.fromkeys(CELLS, pl.String)
    routes = [
        served.predict_proba,
        lambda rows: served.predict_proba(pd.DataFrame(rows)),
        lambda rows: served.predict_proba(pd.DataFrame(rows * 70))[: len(rows)],
        lambda rows: served.predict_proba(pl.DataFrame(rows, text)),
        lambda rows: served.predict_proba(pa.Table.from_pylist(rows)),
        lambda rows: served.predict_proba(np.array([[*row.values()] for row in rows], object)),
        lambda rows: served.answers_for(served.features(rows)),
        lambda rows: estimator.predict_proba(pd.DataFrame(rows)),
        lambda rows: answer_in_c(path, [[*row.values()] for row in rows]),
    ]
    random, answered = np.random.default_rng(1), 0
    for size in random.integers(1, 5, 30):
        rows = [{name: random.choice(cells) for name, cells in CELLS.items()} for _ in range(size)]
        together = [answer_or_none(route, rows) for route in routes]
        assert len({found is None for found in together}) == 1
        if together[0] is not None:
            answered += size > 1
            for found in together:
                assert_same(found, [served.predict_proba(row)[0, 1] for row in rows])
    assert answered >= 3


@pytest.mark.parametrize("columns", [["code", "size"], slice(None)])
def test_a_pandas_row_is_read_alike_in_frames_of_every_length(columns):
    table = X.assign(
        code=pd.Categorical(2**60 + np.arange(200) % 3),
        size=X.price.astype(np.float32),
        count=pd.array([None, *range(199)], "Int64"),
        wait=X.paid - X.paid.min(),
        at=X.paid.dt.tz_localize("Asia/Tokyo"),
        month=X.paid.dt.to_period("M"),
        large=X.price > 900,
    ).loc[:, columns]
    served = TabPFNClassifier("compact", 1).fit(table, Y).predictor_
    table, expected = table.astype({"code": np.int64}), served.features(table)
    for rows in (slice(0, 1), slice(1, 2), slice(0, 9), slice(None)):
        np.testing.assert_array_equal(served.features(table[rows]), expected[rows])


def test_a_number_in_another_spelling_casts_doubt_on_those_beside_it(saved):
    served, prices = Predictor(saved), ["7", "1.200", "3,5"]
    assert served.features([RECORD | {"price": p} for p in prices[:2]])[1, 0] == 1.2
    with pytest.raises(ValueError, match=r"'1.200'.*two ways \(row 1,"):
        served.predict([RECORD | {"price": price} for price in prices])


@pytest.mark.parametrize("cells", [4, 1000])
def test_a_file_has_one_spelling_however_it_is_cut(saved, run, monkeypatch, cells):
    monkeypatch.setattr(tables, "CHUNK_CELLS", cells)
    rows = pd.DataFrame([RECORD | {"price": "1.200", "paid": "01/11/2024"}] * 9)
    rows.loc[9] = "3,5", "13/11/2024", "west"
    meant = rows.assign(price=[1200] * 9 + [3.5], paid=["2024-11-01"] * 9 + ["2024-11-13"])
    found = run("predict", saved, "-", stdin=rows.to_csv(index=False).encode()).table()
    assert_same(found["True"], Predictor(saved).predict_proba(meant)[:, 1])


def test_the_parts_of_a_folder_have_one_spelling(saved, run, tmp_path):
    for part, prices in enumerate([["1.200"], ["1.200", "3,5"]]):
        pd.DataFrame([RECORD | {"price": p} for p in prices]).to_parquet(tmp_path / f"{part}.pq")
    assert run("predict", saved, tmp_path).fails_with("1.pq", "'3,5'", "row 2", "--decimal")
    found = run("predict", saved, tmp_path, "--decimal", ",").table()["True"]
    assert_same(found[:2], [Predictor(saved).predict_proba(RECORD | {"price": 1200})[0, 1]] * 2)


@pytest.mark.parametrize("key", ["prce", "prise", "pirce", "pricee", "Pric", "_price", "p rice"])
def test_a_slip_of_the_finger_is_no_missing_value(saved, key):
    served = Predictor(saved)
    with pytest.raises(ValueError, match=f"{key!r}, but the column is 'price'"):
        served.predict([RECORD, {key: 900, "shop": "west"}])
    assert_same(served.predict_proba(RECORD | {key: 1}), served.predict_proba(RECORD))


@pytest.mark.parametrize("key", ["id", "place", "price2", "prices_seen"])
def test_other_keys_are_ignored(saved, key):
    served, record = Predictor(saved), {"shop": "west"}
    assert_same(served.predict_proba(record | {key: 1}), served.predict_proba(record))


@pytest.mark.parametrize("column", ["price", "paid", "shop"])
def test_an_error_about_a_cell_gives_its_row(saved, run, monkeypatch, column):
    monkeypatch.setattr(tables, "CHUNK_CELLS", 300)
    rows = pd.DataFrame([RECORD] * 300).astype(str)
    rows.loc[261, column] = "soon"
    served = Predictor(saved, on_unseen="error")
    for table in (rows, rows.to_dict("records"), pl.from_pandas(rows)):
        with pytest.raises(ValueError, match=r"'soon'.*row 261, counting from 0"):
            served.predict(table)
    with pytest.raises(ValueError, match="row 261"):
        pfnrt.evaluate(served, rows, np.arange(300) % 2 == 0, sample_weight=np.arange(300) // 9)
    for content, place in (
        (rows.to_csv(index=False).encode(), "line 263"),
        (rows.to_parquet(), "row 262"),
    ):
        outcome = run("predict", saved, "-", "--on-unseen", "error", stdin=content)
        assert outcome.fails_with("'soon'", place)


def test_a_saved_precision_holds(run, tmp_path):
    path = saved_fit(tmp_path, precision="int8")
    expected = pfnrt.load(path).predict_proba(X)
    assert np.abs(Predictor(path, precision="auto").predict_proba(X) - expected).max() > 1e-4
    for device in ("auto", "cpu"):
        assert_same(Predictor(path, device=device).predict_proba(X), expected, 0)
        found = run("predict", path, "-", "--device", device, stdin=X.to_parquet()).table()
        assert_same(found["True"], expected[:, 1])
    assert Predictor(path, engine="onnxruntime").placement.precision == "float32"


def test_a_strict_fit_stays_strict(run, tmp_path):
    path, new = saved_fit(tmp_path, on_unseen="error"), X.assign(shop="east")
    pfnrt.compile(path, time_budget=0.1).save(compiled := tmp_path / "compiled.pfn")
    for file in (path, compiled):
        for model in (Predictor(file), pfnrt.load(file)):
            with pytest.raises(ValueError, match="'east'"):
                model.predict(new)
        assert run("predict", file, "-", stdin=new.to_parquet()).fails_with("'east'")
        lenient = run("predict", file, "-", "--on-unseen", "ignore", stdin=new.to_parquet())
        assert len(lenient.table()) == len(new)


def test_a_file_opens_while_it_is_replaced(saved, tmp_path):
    other, path, is_over = (
        saved_fit(tmp_path, X[["price"]]),
        tmp_path / "live.pfn",
        threading.Event(),
    )

    def replace_again_and_again():
        while not is_over.is_set():
            for version in (saved, other):
                os.link(version, tmp_path / "next")
                (tmp_path / "next").replace(path)

    os.link(other, path)
    (writer := threading.Thread(target=replace_again_and_again)).start()
    try:
        widths = {len(pfnrt._runtime.Fit.load(path, 1, list).schema.names) for _ in range(100)}
    finally:
        is_over.set()
        writer.join()
    assert widths <= {1, 3}


def test_parquet_keeps_the_case_of_names_and_wide_integers(run, tmp_path):
    wide = pl.Series([(-1) ** n * n * 10**20 for n in range(200)], dtype=pl.Int128)
    table = pl.DataFrame({"nested": [{"t": [1]}] * 200, "T": X.price.tolist(), "t": wide})
    fitted = TabPFNClassifier("compact", 1).fit(table["T", "t"], wide > 0)
    fitted.save(path := tmp_path / "fit.pfn")
    table.write_parquet(content := io.BytesIO())
    found = run("predict", path, "-", stdin=content.getvalue()).table()
    assert_same(found["True"], fitted.predict_proba(table["T", "t"])[:, 1])
    assert run("predict", path, "-", stdin=b"t\n1\n").fails_with("['T']")


def test_one_long_label_takes_no_room_in_other_rows(run, tmp_path):
    labels = ["x" * 200_000, *np.where(Y, "yes", "no")[1:].tolist()]
    X.assign(label=labels).to_csv(path := tmp_path / "long.csv", index=False)
    tracemalloc.start()
    try:
        for y in (labels, pl.Series(labels)):
            assert labels[0] in TabPFNClassifier("compact", 1).fit(X, y).classes_
        run("fit", path, "-t", "label", "--model", "compact", "-o", tmp_path / "fit.pfn")
        assert len(Predictor(tmp_path / "fit.pfn").predict(X)) == 200
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 200 * 200_000 * 4 / 2


def test_class_weights_find_labels_that_are_digits():
    def probabilities(labels, class_weight):
        fitted = TabPFNClassifier("compact", 1, class_weight=class_weight).fit(X, labels)
        return fitted.predict_proba(X)

    digits = Y.astype(int).astype(str)
    assert_same(probabilities(digits, {"1": 5}), probabilities(Y, {True: 5}))
    with pytest.raises(ValueError, match="not classes"):
        probabilities(digits, {"2": 5})


@pytest.mark.parametrize("cells", [4, 1000])
def test_a_spelling_may_show_long_after_a_cell_with_two_readings(saved, run, monkeypatch, cells):
    monkeypatch.setattr(tables, "CHUNK_CELLS", cells)
    prices = ["17"] * 5 + ["1.200"] + ["40"] * 5 + ["3,5"]
    days = ["2024-05-06"] * 7 + ["01/11/2024"] * 4 + ["13/11/2024"]
    rows = pd.DataFrame({"price": prices, "paid": days, "shop": "west"})
    meant = rows.replace({"1.200": "1200", "3,5": "3.5", "01/11/2024": "2024-11-01"})
    found = run("predict", saved, "-", stdin=rows.to_csv(index=False).encode()).table()
    assert_same(found["True"], Predictor(saved).predict_proba(meant)[:, 1])


@pytest.mark.parametrize("shop", ["west", '"we\nst"'])
def test_a_long_file_keeps_each_answer_beside_its_row(run, tmp_path, shop):
    """It is longer than several of DuckDB's batches and buffers, which threads read at once."""
    model = tmp_path / "a.pfn"
    TabPFNClassifier("compact", 1).fit(X[["price", "shop"]][:20], Y[:20]).save(model)
    prices = np.arange(280_000) % 2311
    lines = [f"{i},{price},{'x' * 130},{shop}\n" for i, price in enumerate(prices)]
    content = "".join(["id,price,note,shop\n", *lines]).encode()
    found = run("predict", model, "-", "--keep", "id", stdin=content).table()
    distinct = pd.DataFrame({"price": np.arange(2311), "shop": shop.strip('"')})
    assert found.id.tolist() == list(range(len(prices)))
    expected = Predictor(model, on_unseen="ignore", on_drift="ignore").predict_proba(distinct)
    assert_same(found["True"], expected[prices, 1])
    last_line = content.count(b"\n") + 1
    assert run("predict", model, "-", stdin=content + b"1,2\n").fails_with(f"line {last_line}")
