"""The Parquet files of a folder, and the columns that its folders name."""

import re
import warnings
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

NULL_PARTITIONS = ("__HIVE_DEFAULT_PARTITION__", "NULL")


def _is_parquet(path: Path) -> bool:
    """Hive names its parts without a suffix. With one, a damaged part must still be an error."""
    with path.open("rb") as file:
        return file.read(4) == b"PAR1" or path.suffix.lower() in (".parquet", ".parq", ".pq")


def partition_cells(path: Path, folder: Path) -> dict[str, str | None]:
    """By name, the cells that folders such as year=2024 give to a file in `folder`.

    `folder` may itself be a partition. Above the first plain name, such names are a coincidence.
    """
    own = takewhile(lambda name: "=" in name, reversed(folder.absolute().parts))
    inner = path.absolute().relative_to(folder.absolute()).parts[:-1]
    pairs = [name.split("=", 1) for name in (*reversed([*own]), *inner) if "=" in name]
    return {unquote(key): None if cell in NULL_PARTITIONS else unquote(cell) for key, cell in pairs}


def parquet_files(folder: Path) -> list[Path]:
    """In the order of their names, with part.2 before part.10."""

    def natural(path: Path) -> list[str | int]:
        pieces = re.split(r"(\d+)", str(path))
        return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)]

    found = [
        path
        for path in folder.rglob("*")
        # Writers keep their metadata and unfinished parts under such names.
        if path.is_file() and not any(part[0] in "._" for part in path.relative_to(folder).parts)
    ]
    files = list(filter(_is_parquet, found))
    if not files:
        raise ValueError(f"{folder} is a folder with no Parquet file")
    if others := set(found) - set(files):
        warnings.warn(
            f"Files that are not Parquet are skipped, such as {min(others)}", stacklevel=2
        )
    return sorted(files, key=natural)
