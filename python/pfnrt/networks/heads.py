"""What follows the last norm in TabPFN-3.5."""

from torch import Tensor, cat, nn
from torch.nn import functional

from pfnrt.networks.blocks import Scaling
from pfnrt.networks.layers import Attention, Linear, Norm, split_heads

LEAST, ADDED = 1e-5, 3e-5  # of a probability before its log, as the network was trained


class ResidualHead(nn.Module):
    def __init__(self, width: int, hidden: int, rms: int) -> None:
        super().__init__()
        self.norm = Norm(width, rms=rms)
        self.expand, self.contract = Linear(width, hidden), Linear(hidden, width)

    def forward(self, vectors: Tensor) -> Tensor:
        return vectors + self.contract(self.expand(self.norm(vectors), with_gelu=True))


class LabelAttention(Scaling):
    """A class's probability is the weight that its training rows get, averaged over the heads."""

    def __init__(self, inputs: int, heads: int, size: int, classes: int) -> None:
        super().__init__()
        self.attention, self.size, self.classes = Attention(heads), size, classes
        self.query = Linear(inputs, heads * size, keep_float32=True)
        self.key = Linear(inputs, heads * size, keep_float32=True)
        self.add_scaling(heads * size, gated=True, keep_float32=True)

    def keys_and_labels(self, vectors: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The labels become one-hot, as (members, 1, n, the classes in whole heads)."""
        marks = functional.one_hot(labels.long(), self.classes + -self.classes % self.size)
        keys = split_heads(self.key(vectors), self.attention.heads)
        return keys, marks.float().permute(0, 2, 1, 3)

    def forward(self, vectors: Tensor, keys: Tensor, labels: Tensor) -> Tensor:
        """Values are as wide as keys in every attention kernel, so the classes take turns."""
        queries, heads, parts = self.scaled(self.query(vectors), keys), self.attention.heads, []
        for first in range(0, self.classes, self.size):
            values = labels[:, :, :, first : first + self.size].repeat(1, heads, 1, 1)
            parts.append(self.attention(queries, keys, values).unflatten(2, (heads, -1)).mean(2))
        return (cat(parts, 2)[:, :, : self.classes].clamp_min(LEAST) + ADDED).log()
