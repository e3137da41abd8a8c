"""The bundled model. The reference runs a network of the same size, with the paper's recipe."""

import subprocess
from pathlib import Path

import pytest

from bench.workloads import RandomModel, contender, random_model, table
from pfnrt.models import COMPACT, open_model

ROOT = Path(__file__).parents[1]
CONTENDERS = ["onnxruntime", "reference", "torch", "catboost", "native", "native int8"]
ONE_ROW = "compact, 1 member, 500 × 20: one row"

X, y, X_test = table(500, 20)


@pytest.fixture(scope="module")
def compact():
    sizes = open_model("compact").sizes
    return RandomModel(
        random_model(sizes["width"], sizes["layers"], sizes["heads"]).base_path, COMPACT
    )


@pytest.mark.parametrize("name", CONTENDERS)
def test_one_row(measure, compact, name):
    fitted, row = contender(name, compact, 1).fit(X, y), X_test[:1]
    measure(ONE_ROW, name, lambda: fitted.predict_proba(row), 20 if name == "reference" else 3000)


def test_one_row_from_c(measure, compact, tmp_path):
    """The C program times each call itself; the round only shows that it ran."""
    contender("native", compact, 1).fit(X, y).save(tmp_path / "fit.pfn")
    library = ROOT / "build" / "release" / "runtime"
    flags = [f"-I{ROOT}/runtime/include", f"-L{library}", f"-Wl,-rpath,{library}", "-lpfnrt"]
    subprocess.check_call(["cc", "-O2", ROOT / "bench/latency.c", *flags, "-o", tmp_path / "run"])
    printed = []

    def run():
        printed.append(subprocess.check_output([tmp_path / "run", tmp_path / "fit.pfn"], text=True))

    measure("The same from C", "3,000 calls", run, 1, warm=False, note=lambda _: printed[0])


@pytest.mark.parametrize("name", CONTENDERS)
def test_batch(measure, compact, name):
    fitted = contender(name, compact, 1).fit(X, y)
    measure(
        "compact, 1 member, 500 × 20: 1,000 rows", name, lambda: fitted.predict_proba(X_test), 30
    )


@pytest.mark.parametrize("name", ["catboost", "torch", "onnxruntime", "native"])
def test_fit(measure, compact, name):
    classifier, (features, labels, _) = contender(name, compact, 4), table(1000, 20)
    rounds = 2 if name == "catboost" else 10
    measure(
        "compact, 4 members, 1,000 × 20: fit",
        name,
        lambda: classifier.fit(features, labels),
        rounds,
    )


def test_pythons_share(measure):
    """With no column that varies, the runtime has next to nothing to do."""
    fitted, row = contender("native", RandomModel(None, COMPACT), 1).fit(0 * X, y), X_test[:1]
    measure("Python's share of one row", "native", lambda: fitted.predict_proba(row), 3000)
