"""The words in a column of free text."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from pfnrt import _runtime
from pfnrt.support.statistics import Indices


@dataclass(frozen=True)
class Words:
    """A column of free text."""

    vocabulary: list[str]  # sorted
    matrix: Any  # sparse, rows × vocabulary: 1 where a row has the word

    def keep(self, chosen: Indices) -> "Words":
        return Words([self.vocabulary[i] for i in chosen], self.matrix[:, chosen].sorted_indices())


def read_words(source: _runtime.Source) -> Words:
    vocabulary, starts, indices = source.tokenise()
    shape = len(starts) - 1, len(vocabulary)
    matrix = sparse.csr_array((np.ones(len(indices)), indices, starts), shape)
    return Words(vocabulary, matrix).keep(np.argsort(np.array(vocabulary, object)))
