"""What is asked of a run of predictions over files."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

from pfnrt.files.folders import partition_cells
from pfnrt.files.opening import Dialect, open_table
from pfnrt.files.tables import TableFile


@dataclass(frozen=True)
class Job:
    dialect: Dialect
    output: Path | None = None
    keep: Sequence[str] = ()
    quantiles: list[float] = field(default_factory=list)
    threads: int | None = None
    folder: Path | None = None  # that holds the files, if the user named one
    on_unseen: str = "warn"
    exposure: str | None = None
    explained: Sequence[str] = ()  # the fit's columns, if each is to get its reason

    @property
    def is_parquet(self) -> bool:
        return self.output is not None and self.output.suffix.lower() == ".parquet"

    @property
    def reason_names(self) -> list[str]:
        return ["base", *(f"reason_{name}" for name in self.explained)] if self.explained else []

    @property
    def exposure_columns(self) -> list[str]:
        return [self.exposure] if self.exposure else []

    def open(self, path: Path, expected: Sequence[str]) -> AbstractContextManager[TableFile]:
        partition = partition_cells(path, self.folder) if self.folder else None
        return open_table(
            path, self.dialect, expected, self.threads, partition, keeps_empty_rows=True
        )
