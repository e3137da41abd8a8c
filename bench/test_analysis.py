"""The report and the explanations, on a loan book of 1,000 rows and 13 mixed columns."""

import subprocess
import sys

import pytest

import pfnrt
from bench.workloads import loans


@pytest.mark.parametrize("options", ["--json", "--report report.html --no-compiled"])
def test_evaluate(measure, tmp_path, options):
    X, y = loans(1000)
    X.assign(label=y).to_csv(tmp_path / "loans.csv", index=False)
    arguments = ["evaluate", "loans.csv", "-t", "label", *options.split()]

    def run():
        command = [sys.executable, "-m", "pfnrt", *arguments]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)

    name = options.replace(" report.html", "")
    measure("pfnrt evaluate, a whole process", f"`{name}`", run, 1, warm=False)


@pytest.fixture(scope="module")
def fitted():
    return pfnrt.TabPFNClassifier().fit(*loans(1000))


@pytest.mark.parametrize("form", ["The fit", "Compiled"])
def test_reasons(measure, fitted, form):
    model = pfnrt.compile(fitted) if form == "Compiled" else fitted
    new = loans(11, seed=1)[0]
    rows = iter(range(len(new)))

    def run():
        return pfnrt.explain(model, new.iloc[[next(rows)]], rows=[0])

    measure("explain, a call for one row", form, run, 9)
