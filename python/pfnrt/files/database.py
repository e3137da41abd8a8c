"""DuckDB, which reads, casts and writes the command line's tables."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pfnrt import _runtime


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def file_literal(path: Path) -> str:
    """A name, not a pattern."""
    return literal(re.sub(r"([*?\[])", r"[\1]", str(path.absolute())))


@contextmanager
def scratch_database(threads: int | None) -> Iterator[tuple[Any, Path]]:
    """A connection, and the temporary folder that it spills into."""
    import duckdb

    with tempfile.TemporaryDirectory(prefix="pfnrt-") as folder:
        settings: Any = {
            "threads": _runtime.usable_threads(threads or 0),
            "temp_directory": folder,
            "autoinstall_known_extensions": False,
        }
        with duckdb.connect(config=settings) as database:
            database.execute("SET enable_progress_bar = false")
            yield database, Path(folder)
