"""TabICLv2 at its published size: 8 members, 1,000 + 1,000 rows of 20 columns."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from bench.workloads import MODELS, share_of_limit, tabicl_contender, table

PEER = "tabicl, with its cache"
BYTES = {"float16": 2, "bfloat16": 2, "int8": 1}
CONTENDERS = [PEER, "onnxruntime", "native", *(f"native {precision}" for precision in BYTES)]
MEMBERS, ROWS, COLUMNS, CELL, WIDTH, INDUCING, SUMMARIES = 8, 1000, 20, 128, 512, 128, 4
TOKENS = COLUMNS + SUMMARIES


def attending(width, keys):
    """Multiply-adds of a token's query, attention, output map and feed-forward in one block."""
    return 6 * width**2 + 2 * keys * width


FIRST_STAGES = 3 * COLUMNS * attending(CELL, INDUCING) + 3 * TOKENS * 2 * CELL**2
FIRST_STAGES += (2 * TOKENS + SUMMARIES) * attending(CELL, TOKENS)
TEST_ROW = FIRST_STAGES + 12 * attending(WIDTH, ROWS) + 2 * WIDTH**2
TRAINING_ROW = FIRST_STAGES + 11 * attending(WIDTH, ROWS) + 12 * 2 * WIDTH**2
TRAINING_ROW += 3 * COLUMNS * (2 * CELL**2 + 2 * INDUCING * CELL)
FLOPS = 2 * MEMBERS * ROWS * (TRAINING_ROW + TEST_ROW)
CONTEXT_VALUES = MEMBERS * 2 * (12 * ROWS * WIDTH + 3 * COLUMNS * INDUCING * CELL)
ONE_ROW_VALUES = CONTEXT_VALUES + (12 * 6 + 2) * WIDTH**2 + 3 * (6 + 8) * CELL**2

X, y, X_test = table(ROWS, COLUMNS)


@pytest.fixture(scope="module")
def checkpoint():
    """Of random weights, with its converted folder beside it."""
    from pfnrt_export.checkpoints import read_checkpoint
    from pfnrt_export.folder import write_folder
    from tests.support.tabicl_checkpoints import write_checkpoint

    path = MODELS / "tabicl.ckpt"
    if not (path.with_suffix("") / "weights.bin").exists():
        MODELS.mkdir(parents=True, exist_ok=True)
        write_folder(read_checkpoint(write_checkpoint(path)), path.with_suffix(""))
    return path


@pytest.fixture(scope="module", params=CONTENDERS)
def named(request, checkpoint):
    """A contender that has loaded its model. Its two tests run in a row, and share their fit."""
    classifier = tabicl_contender(request.param, checkpoint)
    classifier.fit(X[:20], y[:20]).predict_proba(X_test[:1])
    return SimpleNamespace(name=request.param, classifier=classifier, has_all_rows=False)


def test_fit_and_predict(measure, named):
    measure(
        "TabICLv2: fit and predict",
        named.name,
        lambda: named.classifier.fit(X, y).predict_proba(X_test),
        rounds=3,
        warm=False,
        note=lambda seconds: share_of_limit("matrix rate", named.name, FLOPS / seconds),
    )
    named.has_all_rows = True


def test_one_row(measure, named):
    fitted = named.classifier if named.has_all_rows else named.classifier.fit(X, y)
    size = ONE_ROW_VALUES * BYTES.get(named.name.split()[-1], 4)
    measure(
        "TabICLv2: one row",
        named.name,
        lambda: fitted.predict_proba(X_test[:1]),
        rounds=100,
        note=lambda seconds: share_of_limit("bandwidth", named.name, size / seconds),
    )


@pytest.mark.parametrize("name", [PEER, "onnxruntime", "native", "native int8"])
def test_peak_memory(measure_process, checkpoint, name):
    job = ("tabicl", name, checkpoint, MEMBERS, ROWS, ROWS)
    measure_process("TabICLv2: a whole process", name, *job)


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_opening_a_saved_fit(measure, checkpoint, tmp_path, precision):
    tabicl_contender(f"native {precision}", checkpoint).fit(X, y).save(path := tmp_path / "a.pfn")
    code = (
        "import pfnrt, sys, time; start = time.perf_counter(); pfnrt.Predictor(sys.argv[1]); "
        "print(time.perf_counter() - start)"
    )
    measure(
        "TabICLv2: a new process opens a saved fit",
        precision,
        lambda: [
            float(subprocess.check_output([sys.executable, "-c", code, path])) for _ in range(5)
        ],
        rounds=1,
        warm=False,
        note=lambda _: f"{path.stat().st_size / 1e6:,.0f} MB",
        times_itself=True,
    )
    path.unlink()


@pytest.mark.skipif(not os.environ.get("PFNRT_LONG"), reason="takes minutes: set PFNRT_LONG=1")
def test_a_long_context(measure_process, checkpoint):
    job = ("tabicl", "native", checkpoint, 1, 50_000, 100)
    measure_process("TabICLv2: 50,000 + 100 rows, one member", "native", *job)
