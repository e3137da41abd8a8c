"""Scores one file or many, in this process or on a Dask cluster."""

import re
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

from pfnrt import TabPFNClassifier
from pfnrt.cli.fitting import spelling_of
from pfnrt.cli.reading import FileOptions, read_test
from pfnrt.cli.writing import prediction_lines
from pfnrt.cluster import Shipment
from pfnrt.extras import require_extra

CONNECT_SECONDS = 10
Part = tuple[int, str]  # a number of rows, and their CSV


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


def score_here(
    classifier: TabPFNClassifier, paths: Sequence[Path], options: FileOptions, keep: Sequence[str]
) -> Iterator[Part]:
    for path in paths:
        chunks = read_test(path, classifier._layout, spelling_of(classifier), options, keep)
        try:
            yield from prediction_lines(classifier, chunks)
        except ValueError as error:
            if str(path) in str(error) or str(path) == "-":
                raise
            raise ValueError(f"{path}: {error}") from None


def _score_file(model: Shipment, path: Path, options: FileOptions, keep: list[str]) -> list[Part]:
    return list(score_here(model.open(), [path], options, keep))


def score_on_cluster(
    classifier: TabPFNClassifier,
    paths: Sequence[Path],
    options: FileOptions,
    keep: Sequence[str],
    address: str,
) -> Iterator[Part]:
    """A task a file. Each result is taken once and in order, however often Dask ran its task."""
    require_extra("dask", "--scheduler")
    from distributed import Client, Future, KilledWorker

    if any(str(path) == "-" for path in paths):
        raise ValueError("Workers cannot read standard input: name a file or folder that they see")
    with Client(address, timeout=CONNECT_SECONDS, set_as_default=False) as client:
        model = client.compute(Shipment.of(classifier).task())
        pending: deque[Future] = deque()
        try:
            for path in paths:
                pending.append(client.submit(_score_file, model, path.absolute(), options, [*keep]))
                if len(pending) > 2 * max(1, sum(client.nthreads().values())):  # bounds the memory
                    yield from pending.popleft().result()
            while pending:
                yield from pending.popleft().result()
        except KilledWorker as error:
            raise OSError(f"Several workers died on one file. {error}") from None
