"""The README's walk-through, run as it is printed."""

import re
import shlex
import subprocess
from pathlib import Path

import pandas as pd

from tests.support.service import serving
from tests.support.tables import assert_same, customers

ROOT = Path(__file__).parents[2]


def snippets(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def walk_through(python, folder):
    """With the pfnrt that this Python has."""
    X, y = customers(260)
    X[:200].assign(churn=y[:200]).to_csv(folder / "customers.csv", index=False)
    X[200:].to_csv(folder / "new.csv", index=False)
    [steps] = [block for block in snippets("README.md", "sh") if "customers.csv" in block]
    *commands, service = [shlex.split(line, comments=True) for line in steps.splitlines()]
    for command in commands:
        subprocess.run([python, "-m", *command], cwd=folder, check=True)
    assert "leaves" in (folder / "report.html").read_text("utf-8")
    scored = pd.read_csv(folder / "scored.csv")
    assert (scored.prediction == y[200:]).mean() > 0.8

    assert service[:2] == ["python", "examples/service.py"]
    with serving(folder / service[2], python) as ask:
        _, answer = ask(X[200:].to_json(orient="records", date_format="iso"))
    assert_same(answer["probabilities"], scored[answer["classes"]])
