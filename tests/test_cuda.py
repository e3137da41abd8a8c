"""Choosing a GPU. Most of these tests stand in for the driver, and so run anywhere."""

import os
import subprocess
import sys

import pytest

from pfnrt import TabPFNClassifier, engines
from pfnrt.engines import cuda
from tests.support.engines import skip_unless_usable
from tests.support.tables import blobs

with_gpu = pytest.mark.skipif(engines.cuda_devices() == 0, reason="needs a GPU")

# A bundled network is worth a GPU with so many members, on so many rows of ten classes.
MANY_MEMBERS, MANY_ROWS = 20, 800

DRIVER = """
#include <stdlib.h>
int nvmlInit_v2(void) { return 0; }
int nvmlShutdown(void) { return 0; }
int nvmlDeviceGetCount_v2(unsigned* count) { *count = 2; return 0; }
int cuInit(unsigned flags) { abort(); }
"""
DEFAULT_FIT = """
import sys, pfnrt
from pfnrt.engines import cuda_devices
fitted = pfnrt.TabPFNClassifier().fit([[0], [1], [2], [3]], [0, 0, 1, 1])
print(cuda_devices(), fitted.device_, "torch" in sys.modules, "onnxruntime" in sys.modules)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="builds a Linux library")
def test_a_fit_on_the_cpu_starts_no_cuda_and_imports_no_engine(tmp_path):
    for name in ("libcuda.so.1", "libnvidia-ml.so.1"):
        command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / name]
        subprocess.run(command, input=DRIVER, text=True, check=True)
    settings = {"LD_LIBRARY_PATH": str(tmp_path), "CUDA_VISIBLE_DEVICES": "0,1"}
    output = subprocess.check_output([sys.executable, "-c", DEFAULT_FIT], env=os.environ | settings)
    assert output.split() == [b"2", b"cpu", b"False", b"False"]


@pytest.mark.parametrize(
    ("listed", "expected"),
    [("", 0), ("-1", 0), ("1", 1), ("1, 0", 2), ("0,-1,1", 1), ("GPU-8f6e", 1), ("0,1,2,3,4", 3)],
)
def test_only_visible_devices_count(listed, expected, monkeypatch):
    monkeypatch.setattr(cuda, "_attached_devices", lambda: 3)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed)
    assert cuda.cuda_devices() == expected


def test_builds_are_told_apart_as_the_packages_themselves_do():
    import torch

    from pfnrt.engines.onnx_engine import onnxruntime

    assert cuda.has_cuda_build("triton") == (torch.version.cuda is not None)
    listed = "CUDAExecutionProvider" in onnxruntime.get_available_providers()
    assert cuda.has_cuda_build("onnxruntime") == listed


@pytest.mark.skipif(engines.cuda_devices() > 0, reason="a GPU would work")
@pytest.mark.filterwarnings("ignore:Specified provider", "ignore:.* cannot run on cuda")
@pytest.mark.parametrize("engine", engines.CUDA_PACKAGES)
def test_an_installed_engine_that_cannot_start_is_an_error_and_not_a_skip(engine, monkeypatch):
    monkeypatch.setattr(engines, "cuda_devices", lambda: 1)
    monkeypatch.setattr(engines, "has_cuda_build", lambda engine: True)
    X, y, *_ = blobs(30)
    try:
        skip_unless_usable(engine, "cuda")
    except pytest.skip.Exception as skip:
        pytest.fail(f"It was skipped: {skip}")
    with pytest.raises(ValueError, match=r"check (that )?the driver"):
        TabPFNClassifier("compact", device="cuda", engine=engine).fit(X, y)
    large = blobs(MANY_ROWS, classes=10)[:2]
    with pytest.warns(RuntimeWarning, match=f"{engine} cannot run on cuda.* the driver"):
        assert TabPFNClassifier("compact", MANY_MEMBERS).fit(*large).device_ == "cpu"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("gpus", "installed"), [(0, True), (1, False)])
def test_a_machine_without_the_gpu_or_its_engines_is_not_warned(gpus, installed, monkeypatch):
    monkeypatch.setattr(engines, "cuda_devices", lambda: gpus)
    monkeypatch.setattr(engines, "has_cuda_build", lambda engine: installed)
    monkeypatch.setattr(engines, "LEAST_GPU_WORK", 0)
    assert TabPFNClassifier("compact").fit(*blobs(30)[:2]).device_ == "cpu"


@pytest.mark.parametrize(
    ("settings", "rows", "tries_gpu"),
    [
        ({}, 300, False),
        ({"model": "compact"}, MANY_ROWS, False),
        ({"model": "compact", "n_estimators": MANY_MEMBERS}, 40, False),
        ({"model": "compact", "n_estimators": MANY_MEMBERS}, MANY_ROWS, True),
        ({"device": "cuda"}, 40, True),
        ({"engine": "onnxruntime"}, 40, True),
    ],
)
def test_a_cuda_device_is_tried_if_named_or_if_it_pays(settings, rows, tries_gpu, monkeypatch):
    monkeypatch.setattr(engines, "build", lambda placement, model, threads: "float32")
    fitted = TabPFNClassifier(**settings).fit(*blobs(rows, classes=10)[:2])
    assert fitted.device_ == ("cuda" if tries_gpu else "cpu")


@with_gpu
def test_a_large_fit_takes_the_gpu_and_the_default_does_not():
    """It fails where no CUDA engine is installed, so that a check cannot pass by skipping all."""
    X, y, *_ = blobs(MANY_ROWS, classes=10)
    assert TabPFNClassifier("compact", MANY_MEMBERS).fit(X, y).device_ == "cuda"
    assert TabPFNClassifier("compact", device="cuda").fit(X, y).device_ == "cuda"
    assert TabPFNClassifier().fit(X, y).device_ == "cpu"


@pytest.mark.skipif(engines.cuda_devices() > 0, reason="needs a machine with no GPU")
def test_asking_for_a_gpu_is_an_error_even_where_no_network_would_run():
    with pytest.raises(engines.UnavailableError, match="0 GPUs found"):
        TabPFNClassifier(device="cuda").fit([[1.0]] * 4, [0, 0, 1, 1])
