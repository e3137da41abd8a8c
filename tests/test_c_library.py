"""libpfnrt as installed, and files that cross between C and Python."""

import ctypes
import re
import subprocess
import sys
from ctypes import byref, c_char_p, c_size_t, c_void_p
from pathlib import Path

import numpy as np
import pytest

from pfnrt import TabPFNClassifier, load
from tests.support.tables import assert_same, customers

ROOT = Path(__file__).parents[1]
BUILD = ROOT / "build" / "release"
pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not BUILD.exists(), reason="needs Linux and `make library`"
)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    subprocess.check_output(["cmake", "--install", BUILD, "--prefix", prefix, "--strip"])
    return next(prefix.glob("lib*/libpfnrt.so"))


def test_it_is_small_and_needs_only_the_systems_libraries(library):
    assert library.stat().st_size < 3_000_000
    dynamic = subprocess.check_output(["readelf", "--dynamic", library], text=True)
    needed = set(re.findall(r"NEEDED.*\[([a-z_+]+)", dynamic))
    assert {"libc"} <= needed <= {"libc", "libm", "libstdc++", "libgcc_s", "libpthread", "ld"}


def test_the_example_builds_through_find_package_and_python_opens_its_file(library, tmp_path):
    prefix = library.parents[1]
    source = ["-S", ROOT / "examples" / "c", f"-DCMAKE_PREFIX_PATH={prefix}"]
    subprocess.check_output(["cmake", *source, "-B", tmp_path, "-DCMAKE_C_FLAGS=-Wall -Werror"])
    subprocess.check_output(["cmake", "--build", tmp_path])
    command = [tmp_path / "classify", prefix / "share/pfnrt/compact", tmp_path / "machines.pfn"]
    printed = re.findall(r"\d\.\d+", subprocess.check_output(command, text=True))
    loaded = load(tmp_path / "machines.pfn")
    assert list(loaded.classes_) == [0, 1]
    assert_same(loaded.predict_proba([[50, 1], [90, None]])[:, 1], np.float32(printed), 6e-4)


def test_a_file_from_python_predicts_the_same_from_c(library, tmp_path, model):
    X, y = customers()
    fitted = TabPFNClassifier(model, device="cpu").fit(X, y)
    fitted.save(tmp_path / "churn.pfn")
    c, handle = ctypes.CDLL(library), c_void_p()
    assert c.pfnrt_load(bytes(tmp_path / "churn.pfn"), None, byref(handle)) == 0
    c.pfnrt_category_name.restype = c_char_p
    codes = {
        c.pfnrt_category_name(handle, c_size_t(1), c_size_t(code)).decode(): code
        for code in range(c.pfnrt_category_count(handle, c_size_t(1)))
    }
    seconds = X.joined.astype("datetime64[s]").astype("int64")
    table = np.ascontiguousarray(X.assign(plan=X.plan.map(codes), joined=seconds), np.float64)
    out = np.zeros((len(X), 2), np.float32)
    shape = map(c_size_t, table.shape)
    assert c.pfnrt_predict(handle, table.ctypes, *shape, out.ctypes, c_size_t(out.size)) == 0
    c.pfnrt_classifier_free(handle)
    assert_same(out, fitted.predict_proba(X), 0)
