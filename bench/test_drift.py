"""What counting for drift adds to a compiled record: the same student, without its summary."""

import ctypes
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import numpy as np
import pandas as pd
import pytest

import pfnrt
from bench.workloads import c_helpers, loans
from pfnrt import _runtime
from tests.support.c_api import opened_in_c

ROWS, TURNS = 4000, 15
NAMES = ("Without a summary", "Counting")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drift")
    student = pfnrt.compile(pfnrt.TabPFNClassifier().fit(*loans(1000)))
    student.save(folder / "counting.pfn")
    fit = student.stored
    assert fit.summary
    parts = fit.schema, fit.task, None, fit.part, fit.mix, fit.background, fit.notes
    pfnrt.Predictor(_runtime.Fit(*parts)).save(folder / "bare.pfn")
    return folder / "bare.pfn", folder / "counting.pfn"


def from_python(path, X, threads, stack):
    served, records = pfnrt.Predictor(path, 1), X.to_dict("records")
    pool = stack.enter_context(ThreadPoolExecutor(threads))

    def serve(_):
        for record in records:
            served.predict_proba(record)

    return lambda: list(pool.map(serve, range(threads)))


def from_c(path, X, threads, stack, as_text):
    _, handle = stack.enter_context(opened_in_c(path))
    texts = [None if pd.isna(cell) else str(cell).encode() for cell in X.to_numpy(object).ravel()]
    cells = (ctypes.c_char_p * len(texts))(*texts) if as_text else None
    numbers = np.ascontiguousarray(pfnrt.Predictor(path).features(X)[:, : X.shape[1]])
    helpers = c_helpers("drift_threads.c", path.parent)

    def serve():
        assert helpers.serve_in_threads(handle, cells, numbers.ctypes, *X.shape, threads) == 0

    return serve


CALLERS = {
    "A dict from Python": from_python,
    "Text cells from C": partial(from_c, as_text=True),
    "Numbers from C": partial(from_c, as_text=False),
}


@pytest.fixture(scope="module", params=[(c, t) for c in CALLERS for t in (1, 16)], ids=str)
def timed(request, files):
    """CPU seconds a record. The two take turns, since they differ by less than a machine varies."""
    (caller, threads), X = request.param, loans(ROWS, seed=1)[0]
    seconds = {name: [] for name in NAMES}
    with ExitStack() as stack:
        servers = [CALLERS[caller](path, X, threads, stack) for path in files]
        for _ in range(TURNS):
            for name, serve in zip(NAMES, servers, strict=True):
                start = time.process_time()
                serve()
                seconds[name].append((time.process_time() - start) / (ROWS * threads))
    return f"{caller}, {threads} thread{'s' * (threads > 1)}", seconds


@pytest.mark.parametrize("name", NAMES)
def test_counting(measure, timed, name):
    group, seconds = timed
    measure(group, name, lambda: seconds[name], 1, times_itself=True)
