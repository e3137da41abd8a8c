"""context.onnx and query.onnx, for any number of members, rows and columns.

Both work in tiles of about `tile_cells` cells, so that no value is rows x columns x width. The
price is that the training cells pass twice through the column blocks: by column, and then by row.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import onnx
from onnx import TensorProto

from pfnrt_export.column_row.graph_builder import RUNTIME_DOMAIN, GraphBuilder
from pfnrt_export.column_row.network import Network, Sizes
from pfnrt_export.tensors import stored_tensors

TILE_CELLS = 4096
PARTS = ("keys", "values")
Cache = Sequence[str]  # keys and values, as (batch, n, width) or (batch, heads, n, head)


class _Layers(GraphBuilder):
    """A layer is known by its name in the weights file. Tokens are (batch, tokens, width)."""

    def linear(self, name: str, x: str) -> str:
        product = self("MatMul", x, self.weight(f"{name}.weight"))
        return self("Add", product, self.weight(f"{name}.bias"))

    def norm(self, name: str, x: str) -> str:
        gain, bias = self.weight(f"{name}.weight"), self.weight(f"{name}.bias")
        return self("LayerNormalization", x, gain, bias, epsilon=1e-5)

    def two_maps(self, first: str, second: str, x: str) -> str:
        return self.linear(second, self("Gelu", self.linear(first, x)))

    def project(self, block: str, tokens: str, *parts: str) -> list[str]:
        normed = self.norm(f"{block}.norm1", tokens)
        return [self.linear(f"{block}.{part}", normed) for part in parts]

    def scaled_queries(self, block: str, tokens: str, n: str, heads: int, gated: int) -> str:
        (queries,) = self.project(block, tokens, "query")
        length = self.reshape(self("Log", self("Cast", n, to=TensorProto.FLOAT)), 1, 1)
        scale = self.two_maps(f"{block}.length_in", f"{block}.length_out", length)
        if gated:
            by_head = self.reshape(queries, 0, 0, heads, -1)
            gate = self("Tanh", self.two_maps(f"{block}.gate_in", f"{block}.gate_out", by_head))
            queries = self.reshape(self("Mul", by_head, self("Add", gate, 1.0)), 0, 0, -1)
        return self("Mul", queries, scale)

    def finish(self, block: str, tokens: str, queries: str, cache: Cache, heads: int) -> str:
        mixed = self("MultiHeadAttention", queries, *cache, num_heads=heads, domain=RUNTIME_DOMAIN)
        tokens = self("Add", tokens, self.linear(f"{block}.output", mixed))
        normed = self.norm(f"{block}.norm2", tokens)
        return self("Add", tokens, self.two_maps(f"{block}.expand", f"{block}.contract", normed))

    def split_heads(self, x: str, heads: int) -> str:
        return self("Transpose", self.reshape(x, 0, 0, heads, -1), perm=[0, 2, 1, 3])


class _Stages(_Layers):
    """What both graphs do."""

    def __init__(self, network: Network, offsets: dict[str, int], rows: str) -> None:
        super().__init__({k: tuple(v.shape) for k, v in stored_tensors(network).items()}, offsets)
        self.sizes: Sizes = network.sizes
        self.rows = self.input("rows", ["members", rows, "inputs"])
        self.members, self.count = self.size(self.rows, 0), self.size(self.rows, 1)
        self.groups = self._grouped_values()
        self.cells = self.size(self.groups, 1)

    def cache_shapes(self) -> dict[str, list[int | str]]:
        """The context, by name."""
        sizes = self.sizes
        heads, head = sizes.column_heads, sizes.cell_width // sizes.column_heads
        stages: dict[str, tuple[int, list[int | str]]] = {
            "column": (sizes.column_blocks, ["members", "cells", heads, sizes.inducing, head]),
            "table": (
                sizes.table_blocks,
                ["members", sizes.table_heads, "n", sizes.width // sizes.table_heads],
            ),
        }
        return {
            f"{stage}_{part}.{index}": shape
            for stage, (blocks, shape) in stages.items()
            for index in range(blocks)
            for part in PARTS
        }

    def _grouped_values(self) -> str:
        """(members, cells, rows, group_size)"""
        size, values = self.sizes.group_size, self("Slice", self.rows, [0], [-1], [2])
        columns = self("Squeeze", self.size(values, 2))
        firsts = self("Range", 0, columns, 1 if self.sizes.cyclic_groups else size)
        firsts = self.reshape(firsts, -1, 1)
        if self.sizes.cyclic_groups:
            places = self("Mod", self("Add", firsts, 2 ** np.arange(size)), columns)
        else:
            values = self("Pad", values, [0, 0, 0, 0, 0, size])
            places = self("Add", firsts, np.arange(size))
        return self("Transpose", self("Gather", values, places, axis=2), perm=[0, 2, 1, 3])

    def tile_size(self, tile_cells: str, cells_each: str) -> str:
        return self("Max", self("Div", tile_cells, self("Mul", self.members, cells_each)), [1])

    def label_vectors(self, name: str, rows: str) -> str:
        if not self.sizes.classes:
            return self.linear(name, self("Slice", rows, [-1], self.size(rows, 2), [2]))
        classes = self("Cast", self("Gather", rows, -1, axis=2), to=TensorProto.INT64)
        vectors = self("Gather", self.weight(f"{name}.weight"), classes)
        return self("Add", vectors, self.weight(f"{name}.bias"))

    def first_cells(self, groups: str, labelled_rows: str | None) -> str:
        """(members * cells, rows, cell_width)"""
        cells = self.linear("cells.embed", groups)
        if labelled_rows:
            labels = self.label_vectors("cells.label", labelled_rows)
            cells = self("Add", cells, self("Unsqueeze", labels, [1]))
        return self.reshape(cells, -1, self.size(groups, 2), self.sizes.cell_width)

    def distribute(self, index: int, cells: str, cache: Cache) -> str:
        block = f"columns.{index}.distribute"
        (queries,) = self.project(block, cells, "query")
        return self.finish(block, cells, queries, cache, self.sizes.column_heads)

    def _across_rows(self, cells: str) -> str:
        """(rows, cells, cell_width) -> (rows, summaries, cell_width)"""
        sizes, batch = self.sizes, self("Concat", self.size(cells, 0), [1, 1], axis=0)
        summaries = self("Expand", self.weight("rows.summaries"), batch)
        tokens = self("Concat", summaries, cells, axis=1)
        places = self("Range", 0, self("Squeeze", self.size(tokens, 1)), 1)
        places = self.reshape(self("Cast", places, to=TensorProto.FLOAT), -1, 1)
        angles = self("Mul", places, self.weight("rows.frequencies"))
        turns = (self("Cos", angles), self("Sin", angles))

        def rotated(x: str) -> str:
            return self("RotaryEmbedding", x, [0], *turns, domain=RUNTIME_DOMAIN)

        for index in range(sizes.row_blocks):
            block = f"rows.{index}"
            normed = self.norm(f"{block}.norm1", tokens)
            keys, values = (self.linear(f"{block}.{part}", normed) for part in ("key", "value"))
            if index == sizes.row_blocks - 1:  # only the summaries go on
                tokens, normed = (
                    self("Slice", x, [0], [sizes.summaries], [1]) for x in (tokens, normed)
                )
            queries = rotated(self.linear(f"{block}.query", normed))
            tokens = self.finish(block, tokens, queries, (rotated(keys), values), sizes.row_heads)
        return self.norm("rows.norm", tokens)

    def row_vectors(self, tile_cells: str, column_cache: Sequence[str], labelled: bool) -> str:
        """(members, rows, width)"""
        sizes = self.sizes
        each = (sizes.column_heads, sizes.inducing, sizes.cell_width // sizes.column_heads)
        cache = [self.reshape(part, -1, *each) for part in column_cache]

        def tile(first: str, end: str) -> list[str]:
            groups = self("Slice", self.groups, first, end, [2])
            rows = self("Slice", self.rows, first, end, [1]) if labelled else None
            cells = self.first_cells(groups, rows)
            for index in range(sizes.column_blocks):
                cells = self.distribute(index, cells, cache[2 * index : 2 * index + 2])
            cells = self.reshape(cells, self.members, self.cells, -1, sizes.cell_width)
            if sizes.affine:
                gain, offset = (
                    self.norm(f"cells.{part}_norm", self.linear(f"cells.{part}", cells))
                    for part in ("gain", "offset")
                )
                cells = self("Add", self("Mul", groups, gain), offset)
            by_row = self("Transpose", cells, perm=[0, 2, 1, 3])
            summaries = self._across_rows(self.reshape(by_row, -1, self.cells, sizes.cell_width))
            return [self.reshape(summaries, self.members, -1, sizes.width)]

        return self.in_tiles(self.count, self.tile_size(tile_cells, self.cells), tile)[0]

    def table_block(self, index: int, tokens: str, cache: Cache, n: str) -> str:
        block, heads = f"table.{index}", self.sizes.table_heads
        queries = self.scaled_queries(block, tokens, n, heads, self.sizes.table_gate)
        return self.finish(block, tokens, queries, cache, heads)


def _column_cache(graph: _Stages, first: str, end: str) -> list[str]:
    sizes, heads, cache = graph.sizes, graph.sizes.column_heads, []
    cells = graph.first_cells(graph("Slice", graph.groups, first, end, [1]), graph.rows)
    batch = graph("Concat", graph.size(cells, 0), [1, 1], axis=0)
    for index in range(sizes.column_blocks):
        block = f"columns.{index}.summarise"
        inducing = graph("Unsqueeze", graph.weight(f"columns.{index}.inducing"), [0])
        queries = graph.scaled_queries(block, inducing, graph.count, heads, sizes.column_gate)
        inducing, queries = (graph("Expand", x, batch) for x in (inducing, queries))
        known = graph.project(block, cells, "key", "value")
        summary = graph.finish(block, inducing, queries, known, heads)
        cache += graph.project(f"columns.{index}.distribute", summary, "key", "value")
        if index < sizes.column_blocks - 1:
            cells = graph.distribute(index, cells, cache[-2:])
    shape = (graph.members, -1, heads, sizes.inducing, sizes.cell_width // heads)
    return [graph.reshape(graph.split_heads(part, heads), *shape) for part in cache]


def _table_tile(
    graph: _Stages, index: int, tokens: str, cache: Cache, first: str, end: str
) -> list[str]:
    return [graph.table_block(index, graph("Slice", tokens, first, end, [1]), cache, graph.count)]


def _context_graph(graph: _Stages) -> onnx.ModelProto:
    sizes, tile_cells = graph.sizes, graph.optional_count("tile_cells", TILE_CELLS)
    columns_at_once = graph.tile_size(tile_cells, graph.count)
    context = graph.in_tiles(graph.cells, columns_at_once, partial(_column_cache, graph))
    tokens = graph.row_vectors(tile_cells, context, labelled=True)
    tokens = graph("Add", tokens, graph.label_vectors("table.label", graph.rows))
    for index in range(sizes.table_blocks):
        cache = graph.project(f"table.{index}", tokens, "key", "value")
        context += [graph.split_heads(part, sizes.table_heads) for part in cache]
        if index < sizes.table_blocks - 1:  # nothing reads the training rows' last tokens
            tile = partial(_table_tile, graph, index, tokens, cache)
            (tokens,) = graph.in_tiles(graph.count, tile_cells, tile)
    for (name, shape), value in zip(graph.cache_shapes().items(), context, strict=True):
        graph.output(name, value, shape)
    return graph.model("context")


def _query_graph(graph: _Stages) -> onnx.ModelProto:
    sizes = graph.sizes
    context = [graph.input(name, shape) for name, shape in graph.cache_shapes().items()]
    columns, table = context[: 2 * sizes.column_blocks], context[2 * sizes.column_blocks :]
    tile_cells, n = graph.optional_count("tile_cells", TILE_CELLS), graph.size(table[0], 2)
    tokens = graph.row_vectors(tile_cells, columns, labelled=False)
    for index in range(sizes.table_blocks):
        tokens = graph.table_block(index, tokens, table[2 * index : 2 * index + 2], n)
    vectors = graph.norm("table.norm", tokens)
    outputs = graph.two_maps("head", "readout", vectors)
    graph.output("outputs", outputs, ["members", "m", sizes.outputs])
    graph.output("vectors", vectors, ["members", "m", sizes.width])
    return graph.model("query")


def write_graphs(network: Network, offsets: dict[str, int]) -> dict[str, onnx.ModelProto]:
    return {
        "context.onnx": _context_graph(_Stages(network, offsets, "n")),
        "query.onnx": _query_graph(_Stages(network, offsets, "m")),
    }
