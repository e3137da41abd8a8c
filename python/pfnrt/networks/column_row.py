"""TabICLv2 and TabPFN-3.5: attention down each column, across each row's cells, and over rows.

No tensor is rows x columns x width. The price is that the training cells pass twice through the
column blocks: in tiles of columns to make their context, and again in tiles of rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from pfnrt.networks import network
from pfnrt.networks.blocks import Block, InducingBlock, RotaryBlock, ScaledBlock
from pfnrt.networks.heads import LabelAttention, ResidualHead
from pfnrt.networks.layers import Linear, Norm, Tiles, positions, split_heads

AnyBlock = TypeVar("AnyBlock", bound=Block)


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
    rms_norms: int = 0
    label_norms: int = 0
    waves: int = 0
    rank_edges: int = 0
    one_test_head: int = 0
    residual_head: int = 0
    decoder_heads: int = 0
    decoder_head_size: int = 0

    @property
    def width(self) -> int:
        return self.cell_width * self.summaries

    @property
    def planes(self) -> int:
        """A row has its columns' values, and perhaps then their flags and their ranks."""
        return 3 if self.waves else 1

    def block(self, width: int, heads: int) -> tuple[int, int, int, int]:
        return width, heads, self.hidden_factor * width, self.rms_norms


class WithLabels(nn.Module):
    def add_labels(self, sizes: Sizes, width: int) -> None:
        self.label = Linear(max(sizes.classes, 1), width, keep_float32=True)
        self.label_norm = Norm(width, keep_float32=True) if sizes.label_norms else nn.Identity()

    def label_vectors(self, rows: Tensor) -> Tensor:
        labels, classes = rows[:, :, -1:], self.label.in_features
        if classes > 1:
            labels = functional.one_hot(labels.long(), classes).flatten(2).float()
        return self.label_norm(self.label(labels))


class CellEncoder(WithLabels):
    """Makes each cell's token from a group of the row's values."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes, width = sizes, sizes.cell_width
        inputs = sizes.planes * sizes.group_size
        self.embed = Linear(2 * sizes.waves + inputs, width, keep_float32=True)
        self.add_labels(sizes, width)
        if sizes.waves:
            self.angles = Linear(inputs, sizes.waves, keep_float32=True)
            self.norm = Norm(width, keep_float32=True)
        if sizes.affine:
            self.gain = Linear(width, width, keep_float32=True)
            self.gain_norm = Norm(width, keep_float32=True)
            self.offset = Linear(width, width, keep_float32=True)
            self.offset_norm = Norm(width, keep_float32=True)

    def groups(self, rows: Tensor) -> Tensor:
        """(members, rows, inputs) -> (members, cells, rows, planes * group_size)"""
        values, size = rows[:, :, :-1].unflatten(2, (self.sizes.planes, -1)), self.sizes.group_size
        columns = positions(values, 3)
        if self.sizes.cyclic_groups:
            places = [(columns + 2**i) % values.size(3) for i in range(size)]
        else:
            values = functional.pad(values, (0, size))
            places = [columns[::size] + i for i in range(size)]
        parts = [values.index_select(3, place).unsqueeze(4) for place in places]
        return torch.cat(parts, 4).permute(0, 3, 1, 2, 4).flatten(3)

    def forward(self, groups: Tensor, labelled_rows: Tensor | None) -> Tensor:
        """(members * cells, rows, cell_width)"""
        if self.sizes.waves:
            angles = self.angles(groups)
            cells = self.norm(self.embed(torch.cat([angles.sin(), angles.cos(), groups], 3)))
        else:
            cells = self.embed(groups)
        if labelled_rows is not None:
            cells = cells + self.label_vectors(labelled_rows).unsqueeze(1)
        return cells.flatten(0, 1)

    def finish(self, groups: Tensor, cells: Tensor) -> Tensor:
        """After the column blocks: (members, cells, rows, cell_width)"""
        cells = cells.unflatten(0, (groups.size(0), -1))
        if not self.sizes.affine:
            return cells
        return groups * self.gain_norm(self.gain(cells)) + self.offset_norm(self.offset(cells))


class ColumnBlock(nn.Module):
    """Inducing vectors summarise a column's training cells, and every cell attends to them."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        shape = sizes.block(sizes.cell_width, sizes.column_heads)
        self.inducing = nn.Parameter(torch.empty(sizes.inducing, sizes.cell_width))
        self.summarise = ScaledBlock(*shape, sizes.column_gate)
        self.distribute = InducingBlock(*shape)

    def keys_and_values(self, cells: Tensor) -> tuple[Tensor, Tensor]:
        inducing = self.inducing.unsqueeze(0).repeat(cells.size(0), 1, 1)
        summary = self.summarise(inducing, *self.summarise.keys_and_values(cells))
        return self.distribute.keys_and_values(summary)


class Stage(nn.Module, Generic[AnyBlock]):
    """Blocks named 0, 1, ..., and the norm that follows them."""

    def __init__(self, blocks: list[AnyBlock], width: int, rms: int) -> None:
        super().__init__()
        self.blocks = blocks
        for index, block in enumerate(blocks):
            self.add_module(str(index), block)
        self.norm = Norm(width, keep_float32=True, rms=rms)


class RowStage(Stage[RotaryBlock]):
    def __init__(self, sizes: Sizes) -> None:
        width, heads = sizes.cell_width, sizes.row_heads
        blocks = [RotaryBlock(*sizes.block(width, heads)) for _ in range(sizes.row_blocks)]
        super().__init__(blocks, width, sizes.rms_norms)
        self.summary_count = sizes.summaries
        self.summaries = nn.Parameter(torch.empty(sizes.summaries, width))
        self.frequencies = nn.Parameter(torch.empty(width // heads // 2))

    def forward(self, cells: Tensor) -> Tensor:
        """(rows, cells, cell_width) -> (rows, width)"""
        tokens = torch.cat([self.summaries.unsqueeze(0).repeat(cells.size(0), 1, 1), cells], 1)
        angles = positions(tokens, 1).float().unsqueeze(1) * self.frequencies
        cos, sin = angles.cos(), angles.sin()
        for block in self.blocks:
            kept = self.summary_count if block is self.blocks[-1] else None
            tokens = block.across(tokens, cos, sin, kept)
        return self.norm(tokens).flatten(1)


class TableStage(Stage[ScaledBlock], WithLabels):
    def __init__(self, sizes: Sizes) -> None:
        shape = sizes.block(sizes.width, sizes.table_heads)
        blocks = [ScaledBlock(*shape, sizes.table_gate) for _ in range(sizes.table_blocks)]
        super().__init__(blocks, sizes.width, sizes.rms_norms)
        self.add_labels(sizes, sizes.width)


def _run_tile(block: Block, tokens: Tensor, cache: tuple[Tensor, ...], tile: slice) -> list[Tensor]:
    return [block(tokens[:, tile], *cache)]


class Network(network.Network):
    """A row's last input is its label, which only a training row's tokens read."""

    architecture = "column_row"

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes, self.in_tiles = sizes, Tiles()
        self.column_names = network.cache_names(sizes.column_blocks, "column_")
        self.context_names = self.column_names + network.cache_names(sizes.table_blocks, "table_")
        self.cells = CellEncoder(sizes)
        self.column_blocks = [ColumnBlock(sizes) for _ in range(sizes.column_blocks)]
        self.columns = nn.ModuleList(self.column_blocks)
        self.rows, self.table = RowStage(sizes), TableStage(sizes)
        width = sizes.width
        if not sizes.residual_head:
            self.head = Linear(width, 2 * width)
            self.readout = Linear(2 * width, sizes.outputs, keep_float32=True)
            return
        self.head = ResidualHead(width, sizes.hidden_factor * width, sizes.rms_norms)
        if sizes.decoder_heads:
            shape = (sizes.decoder_heads, sizes.decoder_head_size)
            self.decoder = LabelAttention(width, *shape, sizes.outputs)
            self.context_names += ["decoder_keys", "decoder_labels"]
        else:
            self.readout = Linear(width, sizes.outputs, keep_float32=True)

    def _column_context(self, rows: Tensor, groups: Tensor) -> list[Tensor]:
        """Each block's keys and values, as (members, cells, heads, inducing, head)."""
        members, heads = rows.size(0), self.sizes.column_heads

        def step(tile: slice) -> list[Tensor]:
            cells, parts = self.cells(groups[:, tile], rows), list[Tensor]()
            for block in self.column_blocks:
                parts += block.keys_and_values(cells)
                if block is not self.column_blocks[-1]:
                    cells = block.distribute(cells, *parts[-2:])
            return [split_heads(part, heads).unflatten(0, (members, -1)) for part in parts]

        return self.in_tiles(step, groups.size(1), members * rows.size(1))

    def _row_vectors(
        self, groups: Tensor, column_context: list[Tensor], labelled_rows: Tensor | None
    ) -> Tensor:
        """The first two stages: (members, rows, width)"""
        members, parts = groups.size(0), [part.flatten(0, 1) for part in column_context]

        def step(tile: slice) -> list[Tensor]:
            values = groups[:, :, tile]
            cells = self.cells(values, None if labelled_rows is None else labelled_rows[:, tile])
            for index, block in enumerate(self.column_blocks):
                cells = block.distribute(cells, *parts[2 * index : 2 * index + 2])
            by_row = self.cells.finish(values, cells).permute(0, 2, 1, 3).flatten(0, 1)
            return [self.rows(by_row).unflatten(0, (members, -1))]

        return self.in_tiles(step, groups.size(2), members * groups.size(1))[0]

    def context_parts(self, rows: Tensor) -> Iterator[Tensor]:
        groups = self.cells.groups(rows)
        column_context = self._column_context(rows, groups)
        tokens = self._row_vectors(groups, column_context, rows)
        tokens = tokens + self.table.label_vectors(rows)
        yield from column_context
        for block in self.table.blocks:
            cache = block.keys_and_values(tokens)
            for part in (split_heads(part, self.sizes.table_heads) for part in cache):
                yield part[:, :1] if self.sizes.one_test_head else part
            # Only a decoder reads the training rows' last tokens.
            if block is not self.table.blocks[-1] or self.sizes.decoder_heads:
                step = partial(_run_tile, block, tokens, cache)
                (tokens,) = self.in_tiles(step, rows.size(1), rows.size(0))
        if self.sizes.decoder_heads:
            vectors = self.head(self.table.norm(tokens))
            yield from self.decoder.keys_and_labels(vectors, rows[:, :, -1:])

    def last_vectors(self, rows: Tensor, context: network.Context) -> Tensor:
        column_context = [context[name] for name in self.column_names]
        tokens = self._row_vectors(self.cells.groups(rows), column_context, None)
        for index, block in enumerate(self.table.blocks):
            step = block.with_one_key_head if self.sizes.one_test_head else block
            tokens = step(tokens, context[f"table_keys.{index}"], context[f"table_values.{index}"])
        return self.table.norm(tokens)

    def outputs(self, vectors: Tensor, context: network.Context) -> Tensor:
        if not self.sizes.residual_head:
            return super().outputs(vectors, context)
        if not self.sizes.decoder_heads:
            return self.readout(self.head(vectors))
        return self.decoder(self.head(vectors), context["decoder_keys"], context["decoder_labels"])
