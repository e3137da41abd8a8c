"""Installs as users make them, in empty environments. Slow, so only `make test-install` runs it."""

import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import pytest

ROOT = Path(__file__).parents[1]


def output_of(*command, folder):
    return subprocess.check_output(command, cwd=folder, text=True)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    options = ["--no-deps", "--no-build-isolation", "--config-settings=build-dir=build/python"]
    output_of(sys.executable, "-m", "pip", "wheel", *options, "-w", folder, ".", folder=ROOT)
    return next(folder.glob("*.whl"))


def install(requirement, folder, *options):
    """Returns the environment's Python."""
    output_of(sys.executable, "-m", "venv", "env", folder=folder)
    add(python := folder / "env" / "bin" / "python", requirement, *options)
    return python


def add(python, *arguments):
    output_of(python, "-m", "pip", "install", "--no-compile", *arguments, folder=python.parent)


def classifies_wine(python, *options):
    output = output_of(python, ROOT / "examples" / "wine.py", *options, folder=python.parent)
    return float(output.split()[-1].rstrip("%")) > 93


def installed(python):
    return output_of(python, "-m", "pip", "freeze", folder=python.parent)


def test_a_wheel_works_bare_and_with_each_onnx_runtime(wheel, tmp_path):
    python = install(wheel, tmp_path)
    assert "onnx" not in installed(python)
    assert classifies_wine(python)
    add(python, f"{wheel}[cpu]")
    assert classifies_wine(python, "--engine", "onnxruntime")
    add(python, "onnxruntime==1.30.*")
    assert classifies_wine(python, "--engine", "onnxruntime")
    assert "torch" not in installed(python)

    # The GPU package lists CUDA as available even where it cannot start.
    output_of(python, "-m", "pip", "uninstall", "--yes", "onnxruntime", folder=tmp_path)
    add(python, "onnxruntime-gpu")
    script = """
import logging, sys, pfnrt
logging.basicConfig(level="INFO", stream=sys.stdout)
pfnrt.engines.cuda_devices = lambda: 1
fitted = pfnrt.TabPFNClassifier(engine="onnxruntime").fit([[0], [1], [2]], [0, 1, 1])
print(fitted.predict_proba([[2]]).shape, fitted.engine_, fitted.device_)
"""
    output = output_of(python, "-c", script, folder=tmp_path)
    assert "CUDA provider did not start" in output
    assert output.endswith("(1, 2) onnxruntime cpu\n")


def test_a_git_url_works_with_the_cpu_extra(tmp_path):
    # The pip that Python 3.11 ships refuses a URL without a host.
    requirement = f"pfnrt[cpu] @ git+file://localhost{quote(str(ROOT))}"
    # The wheel above is the optimised build, which takes minutes to repeat.
    python = install(requirement, tmp_path, "--config-settings=cmake.build-type=None")
    assert "torch" not in installed(python)
    assert classifies_wine(python, "--engine", "onnxruntime")
