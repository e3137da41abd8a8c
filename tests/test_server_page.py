"""The page, in Chromium, with the application mounted under a prefix and asking for a key."""

import json
import os
import shutil
import subprocess
from contextlib import closing

import pytest
from fastapi import FastAPI
from playwright.sync_api import expect, sync_playwright

from pfnrt.server import App
from tests.support.served_models import MARKUP, ODD_NAME, models, predictor, sha256
from tests.support.service import hosting
from tests.support.tables import assert_same

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]
KEY = "secret"


@pytest.fixture(scope="module")
def url():
    own = FastAPI()
    with closing(App(models(), api_key=KEY)) as app:
        own.mount("/ml", app)
        with hosting(own) as server:
            yield f"{server.url}/ml"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)


@pytest.fixture
def page(browser, url):
    surprises = []
    with browser.new_page() as page:
        page.on("pageerror", lambda error: surprises.append(error))
        page.on("dialog", lambda dialog: surprises.append(dialog.message) or dialog.dismiss())
        page.on("request", lambda sent: sent.url.startswith(url) or surprises.append(sent.url))
        page.goto(url)
        for key in ("wrong", KEY):
            expect(page.get_by_role("alert")).to_contain_text("not the" if key == KEY else "needs")
            page.get_by_label("API key").fill(key)
            page.get_by_role("button", name="Connect").click()
        yield page
    assert surprises == []


def predict(page, model, record):
    page.locator("#model").select_option(model)
    expect(page.locator("#about")).to_contain_text(sha256(models() / f"{model}.pfn")[:12])
    fields = page.locator("#fields label").all()
    for name, text in record.items():
        [field] = [each for each in fields if each.locator("span").inner_text() == name]
        menu = field.locator("select")
        menu.select_option(text) if menu.count() else field.locator("input").fill(text)
    page.get_by_role("button", name="Predict").click()


def cells(page, table):
    expect(page.locator("#answer")).to_be_visible()
    return [row.locator("td").all_inner_texts() for row in page.locator(f"#{table} tr").all()]


def test_a_classifier_shows_its_probabilities_reasons_and_drift(page):
    record, served = (
        {"spend": "$1,200", "plan": "pro", "joined": "2022-05-01"},
        predictor("fast-churn"),
    )
    predict(page, "fast-churn", record)
    chances = zip(served.classes, served.predict_proba(record)[0], strict=True)
    assert cells(page, "probabilities") == [[label, f"{p:.1%}", ""] for label, p in chances]
    reasons = dict(zip(served.columns, served.reasons(record)[0], strict=True))
    shown = {name: float(part) for name, part, _ in cells(page, "reasons")}
    assert shown == pytest.approx({name: part for name, part in reasons.items() if part}, rel=1e-3)
    expect(page.locator("#drift tr", has_text="visits")).to_contain_text("100.0%")


def test_a_regression_shows_its_interval_and_bad_input_its_cause(page):
    predict(page, "value", {"visits": "many"})
    expect(page.get_by_role("alert")).to_contain_text("Column 'visits'")
    predict(page, "value", {"visits": "3"})
    low, high = predictor("value").predict_quantiles({"visits": 3}, [0.05, 0.95])[0]
    expect(page.locator("#interval")).to_have_text(f"90% interval: {low:.4g} to {high:.4g}")


def test_labels_past_the_range_of_a_double_stay_exact(page):
    predict(page, "integers", {"visits": "3"})
    assert [label for label, *_ in cells(page, "probabilities")] == [str(2**60), str(2**60 + 1)]


@pytest.mark.parametrize("level", [MARKUP, "it's"])
def test_names_stay_text_and_the_curl_line_runs(page, level):
    predict(page, ODD_NAME, {MARKUP: level})
    assert cells(page, "probabilities")[0][0] == cells(page, "reasons")[0][0] == MARKUP
    assert page.locator("img, b").count() == 0
    line = page.locator("#curl").inner_text()
    assert KEY not in line
    printed = subprocess.check_output(line, shell=True, env=os.environ | {"PFNRT_API_KEY": KEY})
    expected = predictor(ODD_NAME).predict_proba({MARKUP: level})
    assert_same(json.loads(printed)["probabilities"], expected, 1e-6)
