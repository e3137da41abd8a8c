"""The training table, once its cells are numbers."""

from dataclasses import dataclass, field, replace

import numpy as np

from pfnrt._runtime import RecipeKind
from pfnrt.support.statistics import Floats
from pfnrt.tables.frames import Frame
from pfnrt.tables.reading import training_features
from pfnrt.tables.schema import Derivation, Kind, Schema
from pfnrt.tables.words import Words, read_words


@dataclass(frozen=True)
class Table:
    schema: Schema
    features: Floats  # (rows, the schema's width), as a prediction would see them
    texts: dict[int, Words] = field(default_factory=dict)  # by column

    def fingerprints(self) -> list[Floats]:
        """Numbers that differ between rows with different words, if there is free text."""
        rng = np.random.default_rng(0)
        parts = [words.matrix @ rng.random(len(words.vocabulary)) for words in self.texts.values()]
        return [np.sum(parts, axis=0)] if parts else []


def read_table(frame: Frame, schema: Schema, recipe: RecipeKind) -> Table:
    if recipe == RecipeKind.published:  # which reads a category by its codes, and so in its order
        kept = [feature for feature in schema.derived if feature.kind != Derivation.LEVEL_SCORE]
        schema = replace(schema, derived=kept)
    texts = [j for j, column in enumerate(schema.columns) if column.kind == Kind.TEXT]
    features = training_features(schema, frame)
    return Table(schema, features, {j: read_words(frame.column(j)) for j in texts})
