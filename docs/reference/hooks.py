"""What MkDocs needs beyond its plugins to build the manual."""

import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any

import griffe
import typer
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from typer.cli import get_docs_for_click

from pfnrt.cli import _app

ROOT = Path(__file__).resolve().parents[2]
LOCAL_LINK = re.compile(r"\]\(([^)#:]+)[)#]")
SECTION = re.compile(r"^(Parameter|Attribute)s\n-+\n((?:.+\n?)+)", re.MULTILINE)


class SourcePage(File):
    """Shows a source file, or a folder of them, that the manual links to."""

    def is_documentation_page(self) -> bool:
        return True

    @cached_property
    def dest_uri(self) -> str:
        return f"{self.src_uri}.html"


def listing(path: Path) -> str:
    parts = ["---\nsearch: {exclude: true}\n---", f"# {path.relative_to(ROOT).as_posix()}"]
    for file in sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]:
        language = file.suffix[1:] or "text"
        parts.append(f'````{language} title="{file.name}"\n{file.read_text("utf-8")}````')
    return "\n\n".join(parts)


def command_reference() -> str:
    command = typer.main.get_command(_app(None))
    for each in command.commands.values():
        each.short_help = each.help  # or the list of commands would cut each sentence short
    text = get_docs_for_click(obj=command, ctx=typer.Context(command), name="pfnrt")
    return text.replace("# `pfnrt`", "## `pfnrt`", 1)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Lays the site out as the repository is, so that the same links work in both."""
    own = [file for file in files if file.src_dir == config.docs_dir]
    site = Files(file for file in files if file not in own)
    for path in ["README.md", "CHANGELOG.md", *(f"docs/{file.src_uri}" for file in own)]:
        site.append(File(path, str(ROOT), config.site_dir, config.use_directory_urls))

    for page in site.documentation_pages():
        page.content_string = page.content_string.replace("<!-- commands -->", command_reference())
        for link in LOCAL_LINK.findall(page.content_string):
            path = Path(os.path.normpath((ROOT / page.src_uri).parent / link))
            uri = path.relative_to(ROOT).as_posix()
            if path.exists() and uri not in site.src_uris:
                unlisted = InclusionLevel.NOT_IN_NAV
                site.append(
                    SourcePage.generated(config, uri, content=listing(path), inclusion=unlisted)
                )
    return site


def as_table(section: re.Match[str]) -> str:
    rows = [f"| {section[1]} | Description |", "| --- | --- |"]
    for entry in re.sub(r"\n +", " ", section[2]).splitlines():
        names, description = entry.split(" : ", 1)
        rows.append(f"| `{names.replace(', ', '`, `')}` | {description} |")
    return "\n".join(rows) + "\n"


class ParameterTables(griffe.Extension):
    """Shows a docstring's lines of the form `name : description` as a table."""

    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring:
            obj.docstring.value = SECTION.sub(as_table, obj.docstring.value)
