"""The network of TabPFN v1 and of the bundled models: one token a row, and post-norm blocks."""

from collections.abc import Iterator
from dataclasses import dataclass

from torch import Tensor, nn

from pfnrt.networks import network
from pfnrt.networks.blocks import PostNormBlock
from pfnrt.networks.layers import Linear, split_heads


@dataclass(frozen=True)
class Sizes:
    inputs: int
    width: int
    layers: int
    heads: int
    hidden: int
    outputs: int


class Network(network.Network):
    architecture = "row_attention"

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes, self.context_names = sizes, network.cache_names(sizes.layers)
        self.embed = Linear(sizes.inputs, sizes.width, keep_float32=True)
        shape = (sizes.width, sizes.heads, sizes.hidden)
        self.layers = [PostNormBlock(*shape) for _ in range(sizes.layers)]
        self.blocks = nn.ModuleList(self.layers)
        self.head = Linear(sizes.width, sizes.hidden)
        self.readout = Linear(sizes.hidden, sizes.outputs, keep_float32=True)

    def context_parts(self, rows: Tensor) -> Iterator[Tensor]:
        """Costs n² a layer."""
        tokens = self.embed(rows)
        for block in self.layers:
            cache = block.keys_and_values(tokens)
            yield from (split_heads(part, self.sizes.heads) for part in cache)
            if block is not self.layers[-1]:  # nothing reads the training rows' last tokens
                tokens = block(tokens, *cache)

    def last_vectors(self, rows: Tensor, context: network.Context) -> Tensor:
        """Costs n·m a layer."""
        tokens = self.embed(rows)
        for index, block in enumerate(self.layers):
            tokens = block(tokens, context[f"keys.{index}"], context[f"values.{index}"])
        return tokens
