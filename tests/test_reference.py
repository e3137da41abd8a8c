"""The Python reference is made from the docstrings, so they must describe every parameter."""

import inspect
import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

import pfnrt

PAGE = (Path(__file__).parents[1] / "docs/reference/python.md").read_text()
ENTRIES = re.findall(r"^::: (\S+)\n((?: +.*\n)*)", PAGE, re.MULTILINE)
SHOWN = [
    name
    for path, options in ENTRIES
    for members in [re.findall(r"\w+", "".join(re.findall(r"members: \[(.*)\]", options)))]
    for name in [path, *(f"{path}.{member}" for member in members)]
]
# Users never construct these.
RESULTS = ("CompiledModel", "Evaluation", "Explanation")
# The packages that pfnrt.compat replaces document its parameters.
OWN = [name for name in SHOWN if ".compat." not in name and not name.endswith(RESULTS)]


def undescribed(thing):
    """A parameter is described in a line `name : text`, or as `name` in a sentence."""
    text = inspect.getdoc(thing) or ""
    heads = re.findall(r"^([\w, ]+) : \S", text, re.MULTILINE)
    described = {*re.findall(r"\w+", " ".join(heads)), *re.findall(r"`(\w+)[`=(]", text)}
    return set(inspect.signature(thing).parameters) - described - {"self", "X", "y"}


def test_the_page_has_every_exported_name_and_no_stale_one():
    assert {f"pfnrt.{name}" for name in pfnrt.__all__ if name != "__version__"} <= set(SHOWN)
    for name in SHOWN:
        resolve_name(name)


@pytest.mark.parametrize("name", [name for name in OWN if callable(resolve_name(name))])
def test_every_parameter_is_described(name):
    assert not undescribed(resolve_name(name))


def test_a_parameter_that_is_only_a_word_in_a_sentence_is_not_described():
    def function(rows, seed, depth):
        """Takes some rows, and a `seed`.

        depth : This is described.
        """

    assert undescribed(function) == {"rows"}
