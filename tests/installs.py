"""Installs as users make them, in empty environments. Slow, so only `make test-install` runs it."""

import os
import re
import subprocess
import sys
import zlib
from pathlib import Path
from urllib.parse import quote

import pytest

from tests.support.walk_through import snippets, walk_through

ROOT = Path(__file__).parents[1]


SCORE_A_ROW = r"""
#include <pfnrt/pfnrt.h>
#include <stdio.h>

int main(void) {
  const char* row[] = {"plus", "31.5", NULL};
  float probabilities[2];
  pfnrt_classifier* classifier;
  if (pfnrt_load("churn.pfn", NULL, &classifier) ||
      pfnrt_predict_text(classifier, row, 1, 3, probabilities, 2))
    return puts(pfnrt_last_error()), 1;
  printf("%.7f", probabilities[1]);
}
"""
SCORE_IN_PYTHON = """
import pfnrt
row = {"plan": "plus", "spend": 31.5, "visits": None}
print(pfnrt.Predictor("churn.pfn").predict_proba(row)[0, 1])
print(pfnrt.get_include())
print(pfnrt.get_library())
"""


def output_of(*command, folder):
    return subprocess.check_output(command, cwd=folder, text=True)


@pytest.fixture(scope="module")
def wheel():
    [path] = (ROOT / "dist").glob("*.whl")  # from `make wheel`
    return path


@pytest.fixture(scope="module")
def python(wheel, tmp_path_factory):
    return install(wheel, tmp_path_factory.mktemp("wheel"))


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


def test_the_wheel_has_a_tag_that_an_index_takes(wheel):
    report = output_of(sys.executable, "-m", "auditwheel", "show", wheel, folder=ROOT)
    tag = re.search(
        r'consistent with the following platform tag: "(manylinux\w+)"', " ".join(report.split())
    )[1]
    assert tag in wheel.name


def test_a_c_program_scores_a_raw_row_with_the_wheel_alone(python, tmp_path):
    plans = ("basic", "plus", "pro")
    rows = [f"{plans[i % 3]},{i}.5,{i % 7},{'yes' if i % 3 == 1 else 'no'}" for i in range(90)]
    (tmp_path / "churn.csv").write_text("\n".join(["plan,spend,visits,left", *rows]))
    fit = ("fit", "churn.csv", "-t", "left", "-o", "churn.pfn")
    output_of(python.with_name("pfnrt"), *fit, folder=tmp_path)
    expected, include, library = output_of(
        python, "-c", SCORE_IN_PYTHON, folder=tmp_path
    ).splitlines()
    assert float(expected) > 0.7
    assert Path(library).is_relative_to(python.parents[1].resolve())

    (tmp_path / "score.c").write_text(SCORE_A_ROW)
    flags = (f"-I{include}", library, f"-Wl,-rpath,{Path(library).parent}")
    output_of("cc", "score.c", *flags, "-o", "score", folder=tmp_path)
    assert float(output_of("./score", folder=tmp_path)) == pytest.approx(float(expected), abs=1e-6)

    prefix = Path(include).parent
    example = ("-S", ROOT / "examples" / "c", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", *example, folder=tmp_path)
    output_of("cmake", "--build", "build", folder=tmp_path)
    output_of("build/classify", prefix / "weights" / "compact", "machines.pfn", folder=tmp_path)


def test_a_wheel_works_bare_and_with_each_onnx_runtime(wheel, python, tmp_path):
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
import logging, sys, pfnrt.engines
logging.basicConfig(level="INFO", stream=sys.stdout)
pfnrt.engines.cuda_devices = lambda: 1
fitted = pfnrt.TabPFNClassifier("compact", engine="onnxruntime").fit([[0], [1], [2]], [0, 1, 1])
print(fitted.predict_proba([[2]]).shape, fitted.engine_, fitted.device_)
"""
    output = output_of(python, "-c", script, folder=tmp_path)
    assert "CUDA provider did not start" in output
    assert output.endswith("(1, 2) onnxruntime cpu\n")


def test_the_manuals_examples_run_from_the_wheel(wheel, python, tmp_path):
    add(python, f"{wheel}[report,dask,serve]")
    walk_through(python, tmp_path)
    for snippet in snippets("docs/files.md", "python"):
        output_of(python, "-c", snippet, folder=tmp_path)
    assert list((tmp_path / "scored").glob("*.parquet"))


def test_installing_and_removing_it_changes_no_other_package(wheel, tmp_path):
    python = install("xgboost", tmp_path, "--no-deps")  # its NCCL takes 300 MB
    add(python, "lightgbm", "transformers")

    def contents():
        [packages] = python.parents[1].glob("lib/*/site-packages")
        names = ("xgboost", "lightgbm", "transformers", "tokenizers", "huggingface_hub")
        paths = [path for name in names for path in packages.glob(f"{name}*/**/*")]
        kept = [path for path in paths if path.is_file() and path.suffix != ".pyc"]
        return {path: zlib.crc32(path.read_bytes()) for path in kept}

    before, versions = contents(), set(installed(python).splitlines())
    assert any(path.name == "libxgboost.so" for path in before)
    add(python, f"{wheel}[auto]")
    assert classifies_wine(python)
    assert versions <= set(installed(python).splitlines())
    assert contents() == before
    output_of(python, "-m", "pip", "uninstall", "--yes", "pfnrt", folder=tmp_path)
    assert contents() == before
    output_of(python, "-c", "import lightgbm, transformers, xgboost", folder=tmp_path)


def test_a_git_url_works_with_the_cpu_extra(tmp_path, monkeypatch):
    # The pip that Python 3.11 ships refuses a URL without a host.
    requirement = f"pfnrt[cpu] @ git+file://localhost{quote(str(ROOT))}"
    # With the wheel's flags and relative paths, a ccache that is in use has all but the bindings.
    for variable in ("TMPDIR", "CCACHE_BASEDIR"):
        monkeypatch.setenv(variable, str(tmp_path))
    settings = {
        "build-dir": "build/python",
        "cmake.define.PFNRT_WERROR": os.environ.get("WERROR", "OFF"),
        "cmake.define.PFNRT_BINDINGS_LEVEL": "-O0",
    }
    options = [f"--config-settings={name}={value}" for name, value in settings.items()]
    python = install(requirement, tmp_path, *options)
    assert "torch" not in installed(python)
    assert classifies_wine(python, "--engine", "onnxruntime")
