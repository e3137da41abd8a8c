"""Hands a frame's columns to the runtime, in the spelling that they turn out to have."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from pfnrt import _runtime
from pfnrt.tables.frames import Frame
from pfnrt.tables.schema import Column, Schema
from pfnrt.tables.spelling import Spelling
from pfnrt.tables.unseen import Sighting

Result = TypeVar("Result")


def read_with(
    read: Callable[[list[Any], int, Any], Result],
    frame: Frame,
    places: Mapping[int, int],
    width: int,
    columns: Callable[[], list[Column]],
) -> Result:
    """`read` takes a source for each of a fit's `width` columns, the rows, and any notations.

    `places` says where the frame has the columns in use. A file's spelling is always examined, and
    a frame's only if the training table's does not fit it.
    """
    sources: list[Any] = [None] * width
    for j, place in places.items():
        sources[j] = frame.column(place)
    if frame.spelling is None:
        try:
            return read(sources, frame.shape[0], None)
        except _runtime.UnreadableCell:
            pass
    notations = (frame.spelling or Spelling()).notations(columns(), sources)
    return read(sources, frame.shape[0], notations)


def read_features(schema: Schema, frame: Frame) -> tuple[NDArray[np.float64], list[Sighting]]:
    """For a frame that has the schema's columns in their order."""
    places = {j: j for j in schema.used}
    features, unseen = read_with(
        schema.native.read, frame, places, len(schema.columns), lambda: schema.columns
    )
    return features, unseen or []


def training_features(schema: Schema, frame: Frame) -> NDArray[np.float64]:
    """For the frame that the schema was inferred from, whose spelling it therefore has."""
    used = set(schema.used)
    sources = [frame.column(j) if j in used else None for j in range(len(schema.columns))]
    return schema.native.read(sources, frame.shape[0], None)[0]
