"""Opens a Parquet file as a query, with the types that its writer meant."""

import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pfnrt.files.database import file_literal, literal
from pfnrt.files.parquet_notes import read_notes
from pfnrt.files.tables import TableFile
from pfnrt.tables.periods import Periods
from pfnrt.tables.spelling import Spelling

NESTED_TYPES = ("]", "STRUCT", "MAP", "UNION", "BIT", "VARIANT")
ZONED_TYPES = ("TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ_NS")


def _column_names(database: Any, file: str) -> list[str]:
    """As the file has them. A query renames those that differ only in case."""
    tree = database.execute(f"SELECT name, num_children FROM parquet_schema({file})").fetchall()
    names, nested = [], 0
    for name, children in tree[1:]:  # depth first, after the root
        if nested:
            nested -= 1
        else:
            names.append(name.strip())
        nested += children or 0
    return names


def _wide_integer(column: str, is_signed: bool) -> str:
    """Polars writes one of 128 bits as its bytes, from the lowest up."""
    digits = f"array_to_string(list_reverse(regexp_extract_all(hex({column}), '..')), '')"
    return f"unhex({digits})::BIT::{'HUGEINT' if is_signed else 'UHUGEINT'}"


def open_parquet(
    name: str, path: Path, spelling: Spelling, database: Any, partition: Mapping[str, str | None]
) -> TableFile:
    """The `partition` has a cell for all rows, by name. It never replaces a column of the file."""
    import duckdb

    def damaged(cause: object) -> str:
        return f"{name} is a damaged Parquet file: {str(cause).splitlines()[0]}"

    file = file_literal(path)
    source = f"read_parquet({file}, hive_partitioning = false)"
    try:
        columns = database.execute(f"DESCRIBE SELECT * FROM {source}").fetchall()
        entries = database.execute(f"SELECT key, value FROM parquet_kv_metadata({file})").fetchall()
        header, notes = _column_names(database, file), read_notes(path, dict(entries))
    except (duckdb.Error, struct.error, ValueError, LookupError) as error:
        raise ValueError(damaged(error)) from None
    kinds = [column[1] for column in columns]

    def cast(place: int, kind: str) -> str:
        column = f"#{place + 1}"
        if place in notes.periods and kind == "BIGINT":
            return Periods.of(notes.periods[place], header[place]).starts_in_sql(column)
        if place in notes.durations and kind == "BIGINT":
            return f"to_microseconds(({column}::DOUBLE * {notes.durations[place]})::BIGINT)"
        if place in notes.integers and kind == "BLOB":
            return _wide_integer(column, notes.integers[place])
        return f"{column}::VARCHAR" if any(mark in kind for mark in NESTED_TYPES) else column

    cells = [cast(place, kind) for place, kind in enumerate(kinds)]
    own = {column.casefold() for column in header}
    for key, cell in partition.items():
        if key.casefold() not in own:
            header.append(key)
            cells.append("NULL::VARCHAR" if cell is None else literal(cell))
    selected = ", ".join(f"{cell} AS c{place}" for place, cell in enumerate(cells))
    zoned = [place for place, kind in enumerate(kinds) if kind in ZONED_TYPES]
    return TableFile(
        name,
        header,
        database,
        f"SELECT {selected} FROM {source}",
        spelling,
        lambda row: f"row {row + 1}",
        damaged,
        notes.index,
        notes.categorical,
        notes.order,
        {place: notes.zones.get(place, "UTC") for place in zoned},
    )
