"""What a fit is asked to do, and its table once that is read."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from pfnrt import _runtime
from pfnrt.fitting.tasks import Floats, Indices, Task
from pfnrt.predictor.notes import Notes
from pfnrt.tables.frames import Frame
from pfnrt.tables.inference import infer_schema
from pfnrt.tables.reading import training_features
from pfnrt.tables.schema import Derivation, Kind, Schema


@dataclass(frozen=True)
class Request:
    frame: Frame
    task: Task
    weights: Floats
    groups: Indices | None  # the rows of a group come from one source
    model: _runtime.Model
    options: _runtime.Options
    threads: int = 0  # 0 for the default
    categorical_features: Any = None
    notes: Notes = field(default_factory=Notes)
    tree_share: float | None = None  # a classifier's, for ablations; else held-out rows decide
    schema: Schema | None = None  # else it is inferred

    def reweighted(self, weights: Floats) -> Self:
        """Without the rows whose new weight is zero."""
        if weights.all():
            return replace(self, weights=weights)
        kept = np.flatnonzero(weights)
        frame, task = self.frame.take(kept), self.task[kept]
        groups = None if self.groups is None else self.groups[kept]
        return replace(self, frame=frame, task=task, weights=weights[kept], groups=groups)


@dataclass(frozen=True)
class Words:
    """A column of free text."""

    vocabulary: list[str]  # sorted
    matrix: Any  # sparse, rows × vocabulary: 1 where a row has the word

    def keep(self, chosen: Indices) -> "Words":
        return Words([self.vocabulary[i] for i in chosen], self.matrix[:, chosen].sorted_indices())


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


def read_words(source: _runtime.Source) -> Words:
    vocabulary, starts, indices = source.tokenise()
    shape = len(starts) - 1, len(vocabulary)
    matrix = sparse.csr_array((np.ones(len(indices)), indices, starts), shape)
    return Words(vocabulary, matrix).keep(np.argsort(np.array(vocabulary, object)))


def read_table(request: Request) -> Table:
    frame, capabilities = request.frame, request.model.capabilities
    reads_words = capabilities.takes_scores
    schema = request.schema or infer_schema(frame, request.categorical_features, reads_words)
    if capabilities.follows_package:  # which reads a category by its codes, and so in its order
        kept = [slot for slot in schema.derived if slot.kind != Derivation.LEVEL_SCORE]
        schema = replace(schema, derived=kept)
    texts = [j for j, column in enumerate(schema.columns) if column.kind == Kind.TEXT]
    features = training_features(schema, frame)
    return Table(schema, features, {j: read_words(frame.column(j)) for j in texts})
