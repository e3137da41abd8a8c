"""What a file or HTTP adds to a prediction. The fit has the defaults, and 1,000 rows of loans."""

import json
import subprocess
import sys
from itertools import cycle

import pytest

import pfnrt
from bench.workloads import loans
from tests.support.service import serving

ROWS = 300_000
FROM_A_FILE = f"{ROWS:,} rows"


@pytest.fixture(scope="module")
def fits(tmp_path_factory):
    folder, fitted = tmp_path_factory.mktemp("fits"), pfnrt.TabPFNClassifier().fit(*loans(1000))
    fitted.save(folder / "fit.pfn")
    pfnrt.compile(fitted).save(folder / "compiled.pfn")
    return folder


@pytest.fixture(scope="module")
def many_rows():
    return loans(ROWS, seed=1)[0]


def test_in_memory(measure, fits, many_rows):
    served = pfnrt.Predictor(fits / "fit.pfn")
    measure(FROM_A_FILE, "a pandas frame", lambda: served.predict_proba(many_rows), 3, warm=False)


def test_from_csv(measure, fits, many_rows, tmp_path):
    many_rows.to_csv(table := tmp_path / "test.csv", index=False)
    predict = ["pfnrt", "predict", fits / "fit.pfn", table, "-o", tmp_path / "out.csv"]

    def run():
        subprocess.check_call([sys.executable, "-m", *predict])

    measure(FROM_A_FILE, "`pfnrt predict`, CSV to CSV, a whole process", run, 3, warm=False)


@pytest.mark.parametrize("form", ["fit", "compiled"])
def test_over_http(measure, fits, many_rows, form):
    records = json.loads(many_rows[:500].to_json(orient="records"))
    bodies = cycle([json.dumps(record).encode() for record in records])
    with serving(fits / f"{form}.pfn") as ask:
        status, _ = measure("One record over HTTP", form, lambda: ask(next(bodies)), 2000)
    assert status == 200
