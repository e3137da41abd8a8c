"""Each recipe for training: a batched torch twin that runs on a GPU, or the C++ recipe itself."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from pfnrt_train.prior import Tables
from pfnrt_train.recipes import head_start, paper, recorded


@dataclass(frozen=True)
class Recipe:
    inputs: int
    outputs: int
    # (tables, which of them use the second transform) -> the network's rows, the context's first,
    # and the function from its outputs on the test rows to logits
    prepare: Callable[[Tables, Tensor], tuple[Tensor, Callable[[Tensor], Tensor]]]


RECIPES = {
    "paper": Recipe(paper.INPUTS, paper.OUTPUTS, paper.prepare),
    "head-start": Recipe(head_start.INPUTS, head_start.OUTPUTS, head_start.prepare),
    "tandem": Recipe(head_start.INPUTS, head_start.OUTPUTS, recorded.prepare),
}
