"""The network in plain torch: it names the tensors, and is what the graphs are checked against."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from pfnrt_export.row_attention.network import attend

SCALE_HIDDEN = 64  # the width of the two small networks that scale queries
KeysAndValues = tuple[Tensor, Tensor]


@dataclass(frozen=True)
class Sizes:
    cell_width: int
    column_blocks: int
    column_heads: int
    inducing: int
    row_blocks: int
    row_heads: int
    summaries: int
    table_blocks: int
    table_heads: int
    hidden_factor: int
    classes: int  # 0 for a regressor
    outputs: int
    group_size: int
    cyclic_groups: int
    affine: int
    column_gate: int
    table_gate: int

    @property
    def width(self) -> int:
        return self.cell_width * self.summaries


@dataclass(frozen=True)
class Context:
    columns: list[KeysAndValues]  # each block's, as (members * cells, inducing, cell_width)
    table: list[KeysAndValues]  # each block's, as (members, n, width)


class Block(nn.Module):
    """Pre-norm attention, then a feed-forward map."""

    def __init__(self, width: int, heads: int, hidden_factor: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query, self.key = nn.Linear(width, width), nn.Linear(width, width)
        self.value, self.output = nn.Linear(width, width), nn.Linear(width, width)
        self.expand = nn.Linear(width, hidden_factor * width)
        self.contract = nn.Linear(hidden_factor * width, width)

    def keys_and_values(self, tokens: Tensor) -> KeysAndValues:
        normed = self.norm1(tokens)
        return self.key(normed), self.value(normed)

    def queries(self, tokens: Tensor, n: int) -> Tensor:
        return self.query(self.norm1(tokens))

    def finish(self, tokens: Tensor, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        tokens = tokens + self.output(attend(queries, keys, values, self.heads))
        return tokens + self.contract(functional.gelu(self.expand(self.norm2(tokens))))

    def forward(self, tokens: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        return self.finish(tokens, self.queries(tokens, keys.shape[1]), keys, values)


class ScaledBlock(Block):
    """Its queries grow with the n keys, so that attention does not fade over a long context."""

    def __init__(self, width: int, heads: int, hidden_factor: int, gated: int) -> None:
        super().__init__(width, heads, hidden_factor)
        self.length_in = nn.Linear(1, SCALE_HIDDEN)
        self.length_out = nn.Linear(SCALE_HIDDEN, width)
        self.gated = gated
        if gated:
            self.gate_in = nn.Linear(width // heads, SCALE_HIDDEN)
            self.gate_out = nn.Linear(SCALE_HIDDEN, width // heads)

    def queries(self, tokens: Tensor, n: int) -> Tensor:
        queries = super().queries(tokens, n)
        if self.gated:
            by_head = queries.unflatten(2, (self.heads, -1))
            gate = self.gate_out(functional.gelu(self.gate_in(by_head))).tanh()
            queries = queries * (1 + gate.flatten(2))
        length = queries.new_tensor([math.log(n)])
        return queries * self.length_out(functional.gelu(self.length_in(length)))


def _label_vectors(embed: nn.Linear, labels: Tensor) -> Tensor:
    if embed.in_features == 1:
        return embed(labels.unsqueeze(2))
    return embed(functional.one_hot(labels.long(), embed.in_features).to(labels.dtype))


class Cells(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes, width = sizes, sizes.cell_width
        self.embed = nn.Linear(sizes.group_size, width)
        self.label = nn.Linear(max(sizes.classes, 1), width)
        if sizes.affine:
            self.gain, self.gain_norm = nn.Linear(width, width), nn.LayerNorm(width)
            self.offset, self.offset_norm = nn.Linear(width, width), nn.LayerNorm(width)

    def inputs(self, rows: Tensor) -> Tensor:
        """(members, rows, columns + 1) -> (members, cells, rows, group_size)"""
        values, size = rows[:, :, :-1], self.sizes.group_size
        if self.sizes.cyclic_groups:
            groups = torch.stack([values.roll(-(2**i), 2) for i in range(size)], 3)
        else:
            groups = functional.pad(values, (0, -values.shape[2] % size)).unflatten(2, (-1, size))
        return groups.transpose(1, 2)

    def finish(self, inputs: Tensor, cells: Tensor) -> Tensor:
        if not self.sizes.affine:
            return cells
        return inputs * self.gain_norm(self.gain(cells)) + self.offset_norm(self.offset(cells))


class ColumnBlock(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        shape = (sizes.cell_width, sizes.column_heads, sizes.hidden_factor)
        self.inducing = nn.Parameter(torch.empty(sizes.inducing, sizes.cell_width))
        self.summarise = ScaledBlock(*shape, sizes.column_gate)
        self.distribute = Block(*shape)

    def keys_and_values(self, cells: Tensor) -> KeysAndValues:
        inducing = self.inducing.expand(len(cells), -1, -1)
        summary = self.summarise(inducing, *self.summarise.keys_and_values(cells))
        return self.distribute.keys_and_values(summary)


class Stage(nn.Module):
    """Blocks named 0, 1, ..., and the norm that follows them."""

    def __init__(self, blocks: list[Block], width: int) -> None:
        super().__init__()
        self.blocks = blocks
        for index, block in enumerate(blocks):
            self.add_module(str(index), block)
        self.norm = nn.LayerNorm(width)


class RowStage(Stage):
    def __init__(self, sizes: Sizes) -> None:
        width, heads = sizes.cell_width, sizes.row_heads
        blocks = [Block(width, heads, sizes.hidden_factor) for _ in range(sizes.row_blocks)]
        super().__init__(blocks, width)
        self.summaries = nn.Parameter(torch.empty(sizes.summaries, width))
        self.frequencies = nn.Parameter(torch.empty(width // heads // 2))

    def _rotated(self, tokens: Tensor) -> Tensor:
        angles = torch.arange(tokens.shape[1])[:, None, None] * self.frequencies
        low, high = tokens.unflatten(2, (-1, 2, len(self.frequencies))).unbind(3)
        cos, sin = angles.cos(), angles.sin()
        return torch.stack([low * cos - high * sin, high * cos + low * sin], 3).flatten(2)

    def forward(self, cells: Tensor) -> Tensor:
        """(rows, cells, cell_width) -> (rows, width)"""
        tokens = torch.cat([self.summaries.expand(len(cells), -1, -1), cells], 1)
        for block in self.blocks:
            keys, values = block.keys_and_values(tokens)
            queries = block.queries(tokens, keys.shape[1])
            tokens = block.finish(tokens, self._rotated(queries), self._rotated(keys), values)
        return self.norm(tokens[:, : len(self.summaries)]).flatten(1)


class TableStage(Stage):
    def __init__(self, sizes: Sizes) -> None:
        shape = (sizes.width, sizes.table_heads, sizes.hidden_factor, sizes.table_gate)
        super().__init__([ScaledBlock(*shape) for _ in range(sizes.table_blocks)], sizes.width)
        self.label = nn.Linear(max(sizes.classes, 1), sizes.width)


class Network(nn.Module):
    """Rows are (members, rows, columns + 1). The last is the label, which only `encode` reads."""

    architecture = "column_row"

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes
        self.cells = Cells(sizes)
        self.column_blocks = [ColumnBlock(sizes) for _ in range(sizes.column_blocks)]
        self.columns = nn.ModuleList(self.column_blocks)
        self.rows, self.table = RowStage(sizes), TableStage(sizes)
        self.head = nn.Linear(sizes.width, 2 * sizes.width)
        self.readout = nn.Linear(2 * sizes.width, sizes.outputs)

    def _row_vectors(self, inputs: Tensor, cells: Tensor) -> Tensor:
        cells = self.cells.finish(inputs, cells.unflatten(0, inputs.shape[:2]))
        return self.rows(cells.transpose(1, 2).flatten(0, 1)).unflatten(0, (len(inputs), -1))

    def encode(self, rows: Tensor) -> Context:
        context, inputs, labels = Context([], []), self.cells.inputs(rows), rows[:, :, -1]
        cells = self.cells.embed(inputs) + _label_vectors(self.cells.label, labels).unsqueeze(1)
        cells = cells.flatten(0, 1)
        for column_block in self.column_blocks:
            context.columns.append(column_block.keys_and_values(cells))
            cells = column_block.distribute(cells, *context.columns[-1])
        tokens = self._row_vectors(inputs, cells) + _label_vectors(self.table.label, labels)
        for block in self.table.blocks:
            context.table.append(block.keys_and_values(tokens))
            tokens = block(tokens, *context.table[-1])
        return context

    def embed(self, rows: Tensor, context: Context) -> Tensor:
        inputs = self.cells.inputs(rows)
        cells = self.cells.embed(inputs).flatten(0, 1)
        for column_block, cache in zip(self.column_blocks, context.columns, strict=True):
            cells = column_block.distribute(cells, *cache)
        tokens = self._row_vectors(inputs, cells)
        for block, cache in zip(self.table.blocks, context.table, strict=True):
            tokens = block(tokens, *cache)
        return self.table.norm(tokens)

    def query(self, rows: Tensor, context: Context) -> Tensor:
        return self.readout(functional.gelu(self.head(self.embed(rows, context))))

    def forward(self, training_rows: Tensor, test_rows: Tensor) -> Tensor:
        return self.query(test_rows, self.encode(training_rows))
