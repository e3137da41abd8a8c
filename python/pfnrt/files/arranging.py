"""A file's rows as frames of a fit's columns, in one spelling that is settled before any answer."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from pfnrt.files.tables import TableFile
from pfnrt.tables.frames import Frame
from pfnrt.tables.schema import Kind, Schema
from pfnrt.tables.spelling import STYLES, Readings

Places = Mapping[int, int]  # from a column of the fit to its place in the file


def needed_columns(*schemas: Schema) -> list[str]:
    return [schema.columns[j].name for schema in schemas for j in schema.used]


def _places(table: TableFile, schema: Schema) -> dict[int, int]:
    places = {j: table.position(schema.columns[j].name) for j in schema.used}
    if len(set(places.values())) < len(places):  # such as T and t, which would both match t
        absent = [name for name in needed_columns(schema) if name not in table.header]
        raise ValueError(f"{table.name} needs its own column for each of {absent or schema.names}")
    return places


def _spelled(table: TableFile, kinds: Mapping[int, Kind]) -> dict[int, Kind]:
    """Of the `kinds` by place, those of the numbers and dates that the file holds as text."""
    types = table.database.sql(table.query).types
    return {at: kind for at, kind in kinds.items() if kind in STYLES and types[at] == "VARCHAR"}


def _settle(
    table: TableFile, frame: Frame, places: Sequence[int], kinds: Mapping[int, Kind]
) -> bool:
    """Observes a frame of the file's `places`, and says whether each cell now has one reading."""
    is_settled = True
    for j, place in enumerate(places):
        if place in kinds:
            readings = Readings(table.header[place], frame.column(j), kinds[place])
            is_settled &= table.spelling.styles[readings.kind].settle(readings)
    return is_settled


def _arranged(table: TableFile, schema: Schema, places: Places, frame: Frame) -> Frame:
    """`frame` starts with the file's columns at `places`, in their order."""
    notations = [
        table.spelling.notation(table.header[places.get(j, 0)], column)
        for j, column in enumerate(schema.columns)
    ]
    arranged = frame.arrange(schema.names, {j: i for i, j in enumerate(places)})
    return replace(arranged, notations=notations)


def whole_for(table: TableFile, schema: Schema) -> Frame:
    """A column that the fit does not read may be absent."""
    places = _places(table, schema)
    kinds = _spelled(table, {place: schema.columns[j].kind for j, place in places.items()})
    for j, name in enumerate(schema.names):
        if j not in places and len(matches := table.matches(name)) == 1:
            places[j] = matches[0]
    frame = table.read([*places.values()])
    _settle(table, frame, [*places.values()], kinds)
    return _arranged(table, schema, places, frame)


def chunks_for(
    table: TableFile, schema: Schema, numbers: Sequence[int] = (), is_part: bool = False
) -> Iterator[tuple[Frame, Frame]]:
    """Each chunk's features, and its columns of `numbers`.

    A file that `is_part` of a folder shows no spelling of its own: other parts might not share it.
    """
    places = _places(table, schema)
    read = [*places.values(), *numbers]
    kinds = {place: schema.columns[j].kind for j, place in places.items()}
    kinds = {} if is_part else _spelled(table, kinds | dict.fromkeys(numbers, Kind.NUMBER))
    for chunk in table.chunks(read):
        if not _settle(table, chunk, read, kinds):  # the whole file decides before it is answered
            for other in table.chunks([*kinds]):
                _settle(table, other, [*kinds], kinds)
            kinds = {}
        yield _arranged(table, schema, places, chunk), chunk.select(range(len(places), len(read)))
