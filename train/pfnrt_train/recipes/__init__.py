"""Each recipe for training: the C++ recipe itself, or for the paper's a batched torch twin.

It takes tables, and which of them use the second transform. It returns the network's rows, the
context's first, and the function from the network's outputs on the test rows to logits.
"""

from collections.abc import Callable
from functools import partial

from torch import Tensor

from pfnrt_train.recipes import paper, recorded

RECIPES: dict[str, Callable[..., tuple[Tensor, Callable[[Tensor], Tensor]]]] = {
    "paper": paper.prepare,
    "head-start": partial(recorded.prepare, "compact"),
    "tandem": partial(recorded.prepare, "tandem"),
}
