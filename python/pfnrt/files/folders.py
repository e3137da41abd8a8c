"""The Parquet files of a folder."""

import re
import warnings
from pathlib import Path


def _is_parquet(path: Path) -> bool:
    """Hive names its parts without a suffix. With one, a damaged part must still be an error."""
    with path.open("rb") as file:
        return file.read(4) == b"PAR1" or path.suffix.lower() in (".parquet", ".parq", ".pq")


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
