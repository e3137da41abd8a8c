"""TabPFN-3.5 Fast with random weights: 4 members, 500 + 500 rows of 20 columns."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from bench.tabpfn35_worker import CACHED, COLUMNS, DEFAULTS, ROWS
from bench.workloads import MODELS, share_of_limit
from tests.support import tabpfn9

BYTES = {"bfloat16": 2, "int8": 1}
CONTENDERS = [CACHED, DEFAULTS, "onnxruntime", "native", *(f"native {name}" for name in BYTES)]
MEMBERS, BLOCKS, CELL, WIDTH, HEAD, INDUCING, SUMMARIES, DECODER = 4, 8, 128, 1024, 64, 128, 8, 384
CELLS = COLUMNS + 1  # with the fingerprint
TOKENS = CELLS + SUMMARIES


def attending(width, keys):
    """Multiply-adds of a token's query, attention, output map and feed-forward in one block."""
    return 6 * width**2 + 2 * keys * width


ANY_ROW = 3 * CELLS * attending(CELL, INDUCING) + 3 * TOKENS * 2 * CELL**2
ANY_ROW += (2 * TOKENS + SUMMARIES) * attending(CELL, TOKENS)
ANY_ROW += BLOCKS * attending(WIDTH, ROWS) + 4 * WIDTH**2 + WIDTH * DECODER
ONLY_TRAINING = BLOCKS * 2 * WIDTH**2 + 3 * CELLS * (2 * CELL**2 + 2 * INDUCING * CELL)
FLOPS = 2 * MEMBERS * ROWS * (2 * ANY_ROW + ONLY_TRAINING + ROWS * DECODER)
# What one row reads: in the chosen precision, in 16 bits at least, and always in float32.
NARROW = (BLOCKS * 6 + 4) * WIDTH**2 + 3 * (6 + 8) * CELL**2 + MEMBERS * BLOCKS * 2 * ROWS * HEAD
HALVED = MEMBERS * 2 * 3 * CELLS * INDUCING * CELL
WIDE = (WIDTH + MEMBERS * ROWS) * DECODER


@pytest.fixture(scope="module")
def checkpoint():
    """With its converted folder beside it."""
    from pfnrt_export.command import export

    path = MODELS / "tabpfn-v3.5-fast-random.safetensors"
    if not (path.with_suffix("") / "weights.bin").exists():
        MODELS.mkdir(parents=True, exist_ok=True)
        export(tabpfn9.write_checkpoint(path, tabpfn9.FAST), path.with_suffix(""))
    return path


@pytest.fixture(scope="module", params=CONTENDERS)
def worker(request, checkpoint):
    """A contender's tests run in a row, and share its process. Each job gives its peak memory."""
    name = request.param
    command = [sys.executable, "-m", "bench.tabpfn35_worker", name, checkpoint]
    variables = os.environ | (tabpfn9.ENVIRONMENT if name in (CACHED, DEFAULTS) else {})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=variables, text=True, **pipes) as process:

        def do(job):
            print(job, file=process.stdin, flush=True)
            state.peak = process.stdout.readline().strip()
            assert state.peak.startswith("peak"), f"{name} failed"

        state = SimpleNamespace(name=name, do=do, peak=None)
        yield state


@pytest.fixture
def fitted(worker):
    if not worker.peak:
        worker.do("fit and predict")
    return worker


def test_a_whole_process(measure, worker):
    """Its imports, opening the model, the fit and 500 rows."""
    group, run = "TabPFN-3.5 Fast: a whole process", lambda: worker.do("fit and predict")
    measure(group, worker.name, run, rounds=1, warm=False, note=lambda _: worker.peak)


def test_fit_and_predict(measure, fitted):
    measure(
        "TabPFN-3.5 Fast: fit and 500 rows",
        fitted.name,
        lambda: fitted.do("fit and predict"),
        rounds=1 if fitted.name == DEFAULTS else 2,
        warm=False,
        note=lambda seconds: share_of_limit("matrix rate", fitted.name, FLOPS / seconds),
    )


def test_one_row(measure, fitted):
    """At its defaults the package has no cache, and runs the training rows again."""
    width = BYTES.get(fitted.name.split()[-1], 4)
    size = NARROW * width + HALVED * max(width, 2) + WIDE * 4
    measure(
        "TabPFN-3.5 Fast: one row",
        fitted.name,
        lambda: fitted.do("one row"),
        rounds={DEFAULTS: 1, CACHED: 30}.get(fitted.name, 100),
        warm=fitted.name != DEFAULTS,
        note=lambda seconds: share_of_limit("bandwidth", fitted.name, size / seconds),
    )


def test_a_saved_fits_first_answer(measure, worker, checkpoint):
    if not worker.name.startswith("native"):
        pytest.skip("only the native engine stores its encoded context")
    if not worker.peak:
        worker.do("fit and predict")
    worker.do("save")
    path = checkpoint.with_suffix(".pfn")
    code = f"import pfnrt, sys; pfnrt.Predictor(sys.argv[1]).predict_proba([[0.5] * {COLUMNS}])"
    measure(
        "TabPFN-3.5 Fast: a new process gives a saved fit's first answer",
        worker.name,
        lambda: subprocess.check_call([sys.executable, "-c", code, path]),
        rounds=5,
        note=lambda _: f"{path.stat().st_size / 1e6:,.0f} MB",
    )
    path.unlink()
