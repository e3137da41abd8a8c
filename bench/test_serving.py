"""What HTTP adds to a prediction. The fit has the defaults, and 1,000 rows of loans."""

import json
from itertools import cycle

import pytest

import pfnrt
from bench.workloads import loans
from tests.support.service import serving


@pytest.fixture(scope="module")
def fits(tmp_path_factory):
    folder, fitted = tmp_path_factory.mktemp("fits"), pfnrt.TabPFNClassifier().fit(*loans(1000))
    fitted.save(folder / "fit.pfn")
    pfnrt.compile(fitted).save(folder / "compiled.pfn")
    return folder


@pytest.mark.parametrize("form", ["fit", "compiled"])
def test_over_http(measure, fits, form):
    records = json.loads(loans(500, seed=1)[0].to_json(orient="records"))
    bodies = cycle([json.dumps(record).encode() for record in records])
    with serving(fits / f"{form}.pfn") as ask:
        status, _ = measure("One record over HTTP", form, lambda: ask(next(bodies)), 2000)
    assert status == 200
