"""The manual's links lead somewhere, and its examples run as they are printed."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from contextlib import ExitStack, chdir
from pathlib import Path

import pytest

from tests.support.service import serving
from tests.support.walk_through import ROOT, blocks, commands, snippets

README = ROOT / "README.md"
GUIDES = [README, *sorted((ROOT / "docs").glob("*.md"))]
PAGES = [README, ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]

# These install, build or deploy, so a block that has one is not run.
PROGRAMS_NOT_RUN = {"pip", "make", "cmake", "docker"}
LANGUAGES_NOT_RUN = {"dockerfile", "yaml"}


def name_of(page):
    return str(page.relative_to(ROOT))


def anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_make_targets_and_extras_that_it_names_exist():
    text = "".join(page.read_text("utf-8") for page in GUIDES)
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert {"demo", "test"} <= set(re.findall(r"[`\n]make ([\w-]+)", text)) <= set(targets)

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = set(project["optional-dependencies"])
    installed = ",".join(re.findall(r'pip install "\S*\[(\S+)\]"', text)).split(",")
    assert {*installed, *re.findall(r"`(\w+)` extra", text)} <= extras
    listed = (ROOT / "docs/get-started.md").read_text("utf-8").partition("## Extras")[2]
    assert extras <= set(re.findall(r"`(\w+)`", listed))


class Reader:
    """Follows a page in the working folder. Its examples build on one another."""

    def __init__(self, run, servers):
        self.run, self.servers = run, servers
        self.names, self.port, self.reply = {}, None, None

    def follow(self, language, code):
        """Returns whether the block was run."""
        match language:
            case "python":
                exec(code, self.names)
                return True
            case "sh":
                return self.follow_shell(code)
            case "c":
                Path("app.c").write_text(code)  # for the shell block after it
            case "json":
                assert json.loads(code).keys() == self.reply.keys()
            case _:
                assert language in LANGUAGES_NOT_RUN
        return False

    def follow_shell(self, code):
        programs = {command[0] for command in commands(code)}
        if programs & PROGRAMS_NOT_RUN:
            assert programs <= PROGRAMS_NOT_RUN
            return False
        if programs <= {"pfnrt", "curl"}:
            for command in commands(code):
                self.enter(command)
        else:
            path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
            subprocess.run(["bash", "-euc", code], env=os.environ | {"PATH": path}, check=True)
        return True

    def enter(self, command):
        """A server takes a free port. Other commands run in this process, which is quicker."""
        if command[:2] == ["pfnrt", "serve"]:
            self.port = self.servers.enter_context(serving(*command[2:])).port
        elif command[0] == "curl":
            on_its_port = [word.replace(":8000/", f":{self.port}/") for word in command]
            assert self.port and on_its_port != command
            body = subprocess.check_output([*on_its_port, "--silent", "--noproxy", "*"])
            self.reply = json.loads(body)
            assert self.reply.keys() & {"predictions", "outputs"}, body
        else:
            outcome = self.run(*command[1:])
            assert outcome.code == 0, f"{shlex.join(command)}: {outcome.err}"


@pytest.fixture(scope="module")
def first_files(tmp_path_factory):
    """Those that the first page writes, and the others use."""
    folder = tmp_path_factory.mktemp("manual")
    with chdir(folder):
        exec("".join(snippets("docs/get-started.md", "python")), {})
    return folder


@pytest.mark.parametrize("page", GUIDES, ids=name_of)
def test_examples_run(page, first_files, tmp_path, monkeypatch, request, run):
    if page.name in ("models.md", "moving.md"):  # small networks stand in for the published ones
        request.getfixturevalue("small_tabicl")
        request.getfixturevalue("small_tabpfn")
    shutil.copytree(first_files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    with ExitStack() as servers:
        reader = Reader(run, servers)
        were_run = [reader.follow(language, code) for language, code in blocks(page)]
    assert any(were_run)
