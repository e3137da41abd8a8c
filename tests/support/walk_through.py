"""The README's walk-through, run as it is printed."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pandas as pd

from tests.support.service import records_of, serving
from tests.support.tables import assert_same, customers

ROOT = Path(__file__).parents[2]


def blocks(page):
    """The language and the code of each of a page's examples."""
    return re.findall(r"```(\w*)\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def snippets(page, language):
    return [code for its_language, code in blocks(page) if its_language == language]


def commands(script):
    """The words of each command. A command goes on over an indented line."""
    return [shlex.split(line, comments=True) for line in re.split(r"\n(?=\S)", script.strip())]


def walk_through(python, folder):
    """With the pfnrt that this Python has."""
    X, y = customers(260)
    X[:200].assign(churn=y[:200]).to_csv(folder / "customers.csv", index=False)
    X[200:].to_csv(folder / "new.csv", index_label="id")
    [steps] = [block for block in snippets("README.md", "sh") if "customers.csv" in block]
    *first, serve, curl = commands(steps)
    for command in first:
        subprocess.run([python, "-m", *command], cwd=folder, check=True)
    assert "leaves" in (folder / "report.html").read_text("utf-8")
    scored = pd.read_csv(folder / "scored.csv")
    assert (scored.prediction == y[200:]).mean() > 0.8

    assert (serve[:2], curl[0]) == (["pfnrt", "serve"], "curl")
    with serving(folder / serve[2], python=python) as server:
        on_its_port = [word.replace(":8000/", f":{server.port}/") for word in curl]
        assert on_its_port != curl
        assert json.loads(subprocess.check_output(on_its_port))["predictions"][0] in y
        _, answer = server.ask(f"/models/{Path(serve[2]).stem}/predict", records_of(X[200:]))
    assert_same(answer["probabilities"], scored[answer["classes"]])
