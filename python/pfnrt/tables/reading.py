"""A frame's cells as a schema's features."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from pfnrt._runtime import Source
from pfnrt.tables.cells import CellError
from pfnrt.tables.frames import Frame
from pfnrt.tables.schema import Schema
from pfnrt.tables.unseen import Sighting


def sources_of(frame: Frame, places: Mapping[int, int], width: int) -> list[Source | None]:
    """For each of a fit's `width` columns. `places` says where the frame has those in use."""
    return [frame.column(places[j]) if j in places else None for j in range(width)]


def read_features(schema: Schema, frame: Frame) -> tuple[NDArray[np.float64], list[Sighting]]:
    """For a frame that has the schema's columns in their order."""
    sources = sources_of(frame, {j: j for j in schema.used}, len(schema.columns))
    try:
        features, unseen = schema.native.read(sources, frame.shape[0], frame.notations)
    except CellError as error:
        raise frame.refusal(error) from None
    return features, unseen or []


def training_features(schema: Schema, frame: Frame) -> NDArray[np.float64]:
    """For the frame that the schema was inferred from, which has no unseen category."""
    return read_features(schema, frame)[0]
