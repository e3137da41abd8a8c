import io
import os
import sys
import warnings
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np
import pytest
from hypothesis import settings

from tests.support.engines import TRITON_DEVICE, prepare_triton

prepare_triton()
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"  # the manual has an example with it
settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        if not os.environ.get("PFNRT_TEST_PUBLISHED"):
            patch.setenv("PFNRT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def quick_interpreter(monkeypatch):
    """Its time goes by the count of tiles. The kernels' own tests use the sizes that a GPU gets."""
    if TRITON_DEVICE == "cpu" and find_spec("triton"):
        from pfnrt_kernels.tiles import Tile

        sizes = {
            "linear.MANY_ROWS": 128,
            "linear.COLUMNS": 512,
            "linear.DEPTH": 128,
            "cell_attention.PAIRS": 512,
            "query_gate.ROWS": 1024,
            "residual_norm.BLOCK_ELEMENTS": 1 << 16,
            "attention.choose_tile": lambda *_: Tile(64, 128, 4, 1),
            "finish_cells.choose_cell_tile": lambda *_: Tile(1024, 256, 4, 1),
            "inducing_attention.choose_cell_tile": lambda *_: Tile(64, 64, 4, 1),
        }
        for name, size in sizes.items():
            monkeypatch.setattr(f"pfnrt_kernels.{name}", size)


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """A small network in the published layout. Its grandparent is the reference's base_path."""
    from tests.support import reference

    return reference.write_checkpoint(tmp_path_factory.mktemp("reference"), 48, 3, 3)


@pytest.fixture(scope="session")
def paper_model(checkpoint, tmp_path_factory):
    from pfnrt_export.checkpoints import read_checkpoint
    from pfnrt_export.folder import write_folder

    folder = tmp_path_factory.mktemp("paper")
    write_folder(read_checkpoint(checkpoint), folder)
    return folder


@pytest.fixture(scope="session")
def tabicl_cache(tmp_path_factory):
    """A cache in which our small trained networks have the names of TabICLv2's."""
    from tests.support.tabicl_checkpoints import TRAINED_CLASSIFIER, TRAINED_REGRESSOR, convert

    cache = tmp_path_factory.mktemp("tabicl")
    convert(TRAINED_CLASSIFIER, cache / "tabicl-v2")
    convert(TRAINED_REGRESSOR, cache / "tabicl-v2-regression")
    return cache


@pytest.fixture
def small_tabicl(tabicl_cache, monkeypatch):
    """model="tabicl-v2" is then a small network, and downloads nothing."""
    monkeypatch.setenv("PFNRT_CACHE", str(tabicl_cache))


@pytest.fixture(scope="session")
def tabpfn35(tmp_path_factory):
    """A tiny random checkpoint of TabPFN-3.5."""
    from tests.support import tabpfn9

    return tabpfn9.write_checkpoint(tmp_path_factory.mktemp("tabpfn35") / "tabpfn-v3.5.safetensors")


@pytest.fixture
def small_tabpfn(tabpfn35, monkeypatch):
    """model="tabpfn-3.5" and "tabpfn-3.5-fast" then find the tiny checkpoint."""
    from pfnrt.models.finding import TABPFN_FILES

    for name in TABPFN_FILES.values():
        if not tabpfn35.with_name(name).exists():
            tabpfn35.with_name(name).hardlink_to(tabpfn35)
    monkeypatch.setenv("TABPFN_MODEL_CACHE_DIR", str(tabpfn35.parent))


@pytest.fixture(params=["tandem", "compact", "paper"])
def model(request):
    """One classifier of each recipe."""
    return request.getfixturevalue("paper_model") if request.param == "paper" else request.param


@pytest.fixture(scope="session", params=["tandem", "tandem-regression", "compact", "paper"])
def answering(request):
    """From a table of classes and an estimator's arguments, to a function that answers for rows.

    The regressor learns the classes' numbers, and its mean and quantiles are in their spread.
    """
    from pfnrt import TabPFNClassifier, TabPFNRegressor

    model = request.getfixturevalue("paper_model") if request.param == "paper" else request.param

    def answering(X, y, **arguments):
        if model != "tandem-regression":
            return TabPFNClassifier(model, **arguments).fit(X, y).predict_proba
        fitted = TabPFNRegressor(model, **arguments).fit(X, y / y.std())
        return lambda rows: np.c_[fitted.predict(rows), fitted.predict_quantiles(rows, [0.1, 0.9])]

    return answering


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    def table(self):
        import pandas as pd

        assert self.code == 0, self.err
        return pd.read_csv(io.StringIO(self.out), dtype={"prediction": str})

    def fails_with(self, *words):
        assert (self.code, self.out) == (1, "")
        assert self.err.splitlines()[-1].startswith("Error: ")
        for word in words:
            assert word in self.err
        return True


@pytest.fixture
def run(monkeypatch, capsys):
    """Runs the command line in this process."""
    from pfnrt import cli

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "argv", ["pfnrt", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin))))
        with warnings.catch_warnings(action="default"), pytest.raises(SystemExit) as ended:
            cli.main()
        return Outcome(ended.value.code, *capsys.readouterr())

    return run
