"""The transformer: one token a row, and every row attends to the n training rows only."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor, nn
from torch.nn import functional

# (queries, keys, values, heads) -> mixed values, as (members, rows, width)
Attention = Callable[[Tensor, Tensor, Tensor, int], Tensor]
Context = list[tuple[Tensor, Tensor]]  # per layer: the training rows' keys and values


@dataclass(frozen=True)
class Sizes:
    inputs: int
    width: int
    layers: int
    heads: int
    hidden: int
    outputs: int


def split_heads(rows: Tensor, heads: int) -> Tensor:
    """(members, rows, width) -> (members, heads, rows, width / heads)"""
    return rows.unflatten(2, (heads, -1)).transpose(1, 2)


def attend(queries: Tensor, keys: Tensor, values: Tensor, heads: int) -> Tensor:
    mixed = functional.scaled_dot_product_attention(
        split_heads(queries, heads), split_heads(keys, heads), split_heads(values, heads)
    )
    return mixed.transpose(1, 2).flatten(2)


class Block(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.heads = sizes.heads
        self.query = nn.Linear(sizes.width, sizes.width)
        self.key = nn.Linear(sizes.width, sizes.width)
        self.value = nn.Linear(sizes.width, sizes.width)
        self.output = nn.Linear(sizes.width, sizes.width)
        self.norm1 = nn.LayerNorm(sizes.width)
        self.expand = nn.Linear(sizes.width, sizes.hidden)
        self.contract = nn.Linear(sizes.hidden, sizes.width)
        self.norm2 = nn.LayerNorm(sizes.width)

    def forward(self, tokens: Tensor, keys: Tensor, values: Tensor, attention: Attention) -> Tensor:
        mixed = attention(self.query(tokens), keys, values, self.heads)
        tokens = self.norm1(tokens + self.output(mixed))
        tokens = self.norm2(tokens + self.contract(functional.gelu(self.expand(tokens))))
        return tokens


class Network(nn.Module):
    """Maps rows of (members, rows, inputs) to raw outputs. It knows nothing of recipes."""

    architecture = "row_attention"

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes
        self.embed = nn.Linear(sizes.inputs, sizes.width)
        self.blocks = nn.ModuleList(Block(sizes) for _ in range(sizes.layers))
        self.head = nn.Linear(sizes.width, sizes.hidden)
        self.readout = nn.Linear(sizes.hidden, sizes.outputs)

    def encode(self, rows: Tensor, attention: Attention = attend) -> Context:
        """Costs n² a layer. Nothing reads the training rows' last tokens, so they are skipped."""
        tokens = self.embed(rows)
        context: Context = []
        for block in self.blocks:
            assert isinstance(block, Block)
            context.append((block.key(tokens), block.value(tokens)))
            if len(context) < self.sizes.layers:
                tokens = block(tokens, *context[-1], attention)
        return context

    def query(self, rows: Tensor, context: Context, attention: Attention = attend) -> Tensor:
        """Costs n·m a layer."""
        tokens = self.embed(rows)
        for block, (keys, values) in zip(self.blocks, context, strict=True):
            tokens = block(tokens, keys, values, attention)
        outputs: Tensor = self.readout(functional.gelu(self.head(tokens)))
        return outputs

    def forward(self, training_rows: Tensor, test_rows: Tensor) -> Tensor:
        return self.query(test_rows, self.encode(training_rows))
