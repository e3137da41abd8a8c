"""The network on the Triton kernels. All members' tokens go through each map together.

No tensor is rows x columns x width: the training cells pass through the column blocks by tiles of
columns, to make their context, and again by tiles of rows.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from pfnrt.engines.column_row import cell_count
from pfnrt.engines.column_row.triton_blocks import ColumnBlock, RowBlock, ScaledBlock
from pfnrt.engines.triton_weights import Linear, Weights
from pfnrt_kernels.residual_norm import residual_norm

TILE_CELLS = 1 << 18  # about 1 GB of working memory at the published size
MOST_GRID_ROWS = (1 << 16) - 1  # CUDA's limit, which attention's columns x heads must keep
CELL_WORK = 72  # multiply-adds a training cell, in cell_width², at the published depth


@dataclass(frozen=True)
class Context:
    columns: Tensor  # (blocks, members, cells, inducing, 2 * cell_width): keys, then values
    table: Tensor  # (blocks, members, n, 2 * width)
    scales: list[Tensor]  # each table block's, for this n
    places: Tensor  # (cells, group_size): each cell's columns; one past the last reads a zero
    turns: Tensor  # for cell_attention


def _tiles(total: int, size: int) -> Iterator[slice]:
    size = max(1, size)
    return (slice(first, first + size) for first in range(0, total, size))


class TritonNetwork:
    """The first and last maps are small and sensitive, so they stay in float32."""

    def __init__(self, weights: Weights) -> None:
        self.sizes = sizes = weights.model.sizes
        self.device, self.dtype = weights.device, weights.dtype
        self.first, self.cell_label, self.row_label, self.readout = (
            weights.linear(name, dtype=torch.float32)
            for name in ("cells.embed", "cells.label", "table.label", "readout")
        )
        self.column_blocks = [
            ColumnBlock(weights, f"columns.{index}") for index in range(sizes["column_blocks"])
        ]
        self.affine = [
            (weights.linear(name, dtype=torch.float32), weights.pair(f"{name}_norm"))
            for name in ("cells.gain", "cells.offset")
            if sizes["affine"]
        ]
        self.summaries = weights.flat("rows.summaries").view(sizes["summaries"], -1)
        self.frequencies = weights.flat("rows.frequencies")
        self.row_blocks = [RowBlock(weights, f"rows.{i}") for i in range(sizes["row_blocks"])]
        self.table_blocks = [
            ScaledBlock(weights, f"table.{index}", sizes["table_heads"], sizes["table_gate"])
            for index in range(sizes["table_blocks"])
        ]
        self.row_norm, self.table_norm = weights.pair("rows.norm"), weights.pair("table.norm")
        self.head = weights.linear("head")

    def row_floats(self, inputs: int) -> int:
        return 2 * inputs + (6 + self.sizes["hidden_factor"]) * self.sizes["width"]

    def _places(self, cells: int, columns: int) -> Tensor:
        size, firsts = self.sizes["group_size"], torch.arange(cells)[:, None]
        if self.sizes["cyclic_groups"]:
            return (firsts + torch.tensor([pow(2, i, columns) for i in range(size)])) % columns
        return (firsts * size + torch.arange(size)).clamp(max=columns)

    def _turns(self, tokens: int) -> Tensor:
        angles = torch.arange(tokens, device=self.device)[:, None] * self.frequencies
        cos, sin = angles.cos(), angles.sin()
        return torch.cat([cos, cos, -sin, sin], 1).view(tokens, 2, -1)

    def new_context(self, members: int, n: int, inputs: int) -> Context:
        sizes, cells = self.sizes, cell_count(self.sizes, inputs)
        shapes = (
            (sizes["column_blocks"], members, cells, sizes["inducing"], 2 * sizes["cell_width"]),
            (sizes["table_blocks"], members, n, 2 * sizes["width"]),
        )
        columns, table = (torch.empty(s, dtype=self.dtype, device=self.device) for s in shapes)
        scales = [block.scales(n) for block in self.table_blocks]
        places = self._places(cells, inputs - 1).to(self.device)
        return Context(columns, table, scales, places, self._turns(sizes["summaries"] + cells))

    def _label_vectors(self, embed: Linear, rows: Tensor) -> Tensor:
        if self.sizes["classes"]:
            return embed.weight[rows[:, :, -1].long()] + embed.bias
        return embed(rows[:, :, -1:])

    def _first_cells(self, rows: Tensor, places: Tensor, labelled: bool) -> tuple[Tensor, Tensor]:
        """Each cell's values and its vector, as (members * cells, rows, ...)."""
        values = functional.pad(rows[:, :, :-1], (0, 1))[:, :, places].transpose(1, 2).flatten(0, 1)
        cells = self.first(values)
        if labelled:
            labels = self._label_vectors(self.cell_label, rows).unsqueeze(1)
            cells.unflatten(0, (len(rows), -1)).add_(labels)
        return values, cells

    def _encode_columns(self, rows: Tensor, context: Context) -> None:
        members, n, _ = rows.shape
        at_once = min(TILE_CELLS // n, MOST_GRID_ROWS // self.sizes["column_heads"])
        for group in _tiles(members, at_once):
            part = rows[group]
            for tile in _tiles(len(context.places), at_once // len(part)):
                _, cells = self._first_cells(part, context.places[tile], labelled=True)
                for block, stored in zip(self.column_blocks, context.columns, strict=True):
                    cache = block.summarise(cells)
                    stored[group, tile] = cache.unflatten(0, (len(part), -1))
                    if block is not self.column_blocks[-1]:
                        block.distribute(cells, cache)

    def _tile_vectors(self, rows: Tensor, context: Context, labelled: bool) -> Tensor:
        members, m, _ = rows.shape
        values, cells = self._first_cells(rows, context.places, labelled)
        for column_block, cache in zip(self.column_blocks, context.columns, strict=True):
            column_block.distribute(cells, cache.flatten(0, 1))
        if self.affine:
            gain, offset = (
                residual_norm(linear(cells), *norm, torch.float32) for linear, norm in self.affine
            )
            cells = torch.addcmul(offset, values, gain)
        by_row = cells.unflatten(0, (members, -1)).transpose(1, 2)
        tokens = torch.cat([self.summaries.expand(members, m, -1, -1), by_row], 2)
        tokens = tokens.contiguous().flatten(0, 1)
        for block in self.row_blocks:
            kept = len(self.summaries) if block is self.row_blocks[-1] else tokens.shape[1]
            tokens = block(tokens, context.turns, kept)
        return residual_norm(tokens, *self.row_norm, torch.float32).view(members, m, -1)

    def _row_vectors(self, rows: Tensor, context: Context, labelled: bool) -> Tensor:
        tiles = _tiles(rows.shape[1], TILE_CELLS // (len(rows) * len(context.turns)))
        return torch.cat([self._tile_vectors(rows[:, t], context, labelled) for t in tiles], 1)

    def _share_of_cells(self, n: int, cells: int) -> float:
        """Of the work of encoding."""
        sizes, width = self.sizes, self.sizes["width"]
        table = sizes["table_blocks"] * width * ((4 + 2 * sizes["hidden_factor"]) * width + 2 * n)
        return 1 / (1 + table / (cells * CELL_WORK * sizes["cell_width"] ** 2))

    def encode(
        self,
        rows: Tensor,
        context: Context,
        members: slice,
        tile_rows: int,
        report: Callable[[float], None],
    ) -> None:
        context = replace(
            context, columns=context.columns[:, members], table=context.table[:, members]
        )
        self._encode_columns(rows, context)
        vectors = self._row_vectors(rows, context, labelled=True)
        vectors += self._label_vectors(self.row_label, rows)
        tiles = list(_tiles(rows.shape[1], tile_rows // len(rows)))
        parts = [vectors[:, tile].contiguous() for tile in tiles]
        cells_share = self._share_of_cells(rows.shape[1], len(context.places))
        for index, block in enumerate(self.table_blocks):
            cache, scales = context.table[index], context.scales[index]
            for tile, tokens in zip(tiles, parts, strict=True):
                cache[:, tile] = block.key_value(block.normed(tokens))
            if block is not self.table_blocks[-1]:  # nothing reads the training rows' last tokens
                for tokens in parts:
                    tokens += block.last_update(tokens, block.normed(tokens), cache, scales)
            report(cells_share + (1 - cells_share) * (index + 1) / len(self.table_blocks))

    def embed(self, rows: Tensor, context: Context) -> Tensor:
        tokens, update = self._row_vectors(rows, context, labelled=False), None
        for block, cache, scales in zip(
            self.table_blocks, context.table, context.scales, strict=True
        ):
            update = block.last_update(tokens, block.normed(tokens, update), cache, scales)
        return residual_norm(tokens, *self.table_norm, self.dtype, update)

    def query(self, rows: Tensor, context: Context) -> Tensor:
        return self.readout(self.head(self.embed(rows, context), with_gelu=True).float())
