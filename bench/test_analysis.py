"""The report and the explanations, on 1,000 rows of 20 features."""

import subprocess
import sys

import pytest

from bench.workloads import table, write_table
from pfnrt import TabPFNClassifier, explain


@pytest.mark.parametrize("options", ["--json", "--report report.html"])
def test_evaluate(measure, tmp_path, options):
    data = write_table(tmp_path / "table.csv", 1000)
    command = [sys.executable, "-m", "pfnrt", "evaluate", data, "-t", "label", *options.split()]

    def run():
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)

    measure("pfnrt evaluate, a whole process", f"`{options.split()[0]}`", run, 1, warm=False)


def test_shapley_values(measure):
    X, y, X_test = table(1000, 20, 100)
    fitted = TabPFNClassifier().fit(X, y)

    def run():
        return explain(fitted, X_test, rows=range(100))

    measure("explain, with its imports", "Shapley values for 100 rows", run, 1, warm=False)
