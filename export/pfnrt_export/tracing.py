"""Traces a network into context.onnx and query.onnx, for any number of members, rows and columns.

torch.fx records the network's steps, and operators.py has the ONNX nodes for each. torch's own ONNX
exporter would lose the loops over tiles that bound memory, and takes seconds for each block.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import fx, nn

from pfnrt import _runtime
from pfnrt.networks import Network, empty_network
from pfnrt.networks.layers import Tiles
from pfnrt_export.operators import LAYERS, OPERATIONS, RUNTIME_DOMAIN

OPSET, IR_VERSION = 20, 9
TILE_CELLS = 4096  # unless the graph's caller gives `tile_cells`
Shapes = dict[str, Sequence[int | str]]


class _Tracer(fx.Tracer):
    """Stops at layers, and records the body of a loop over tiles once, between two marks."""

    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return type(module) in LAYERS

    def _mark(self, name: str, *arguments: Any) -> Any:
        return self.create_proxy("call_method", name, arguments, {})

    def call_module(self, module: nn.Module, forward: Any, args: Any, kwargs: Any) -> Any:
        if not isinstance(module, Tiles):
            return super().call_module(module, forward, args, kwargs)
        step, items, cells_each = args
        bounds = self._mark("begin_loop", items, cells_each)
        results = step(slice(bounds[0], bounds[1]))
        tiles = self._mark("end_loop", results)
        return [self._mark("join_tiles", tiles[index]) for index in range(len(results))]


class _Writer:
    """Writes a trace as ONNX nodes. A value is known by its name, and a size is one int64."""

    def __init__(self, network: Network, model: _runtime.Model) -> None:
        self._network, self._model, self._weights = network, model, network.stored_tensors()
        self._nodes: list[onnx.NodeProto] = []
        self._tensors: dict[str, TensorProto] = {}
        self._names = (f"v{number}" for number in itertools.count())

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Adds a node. An input that is not a name is a constant: float32, or else int64."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self._nodes.append(helper.make_node(operator, names, [next(self._names)], **attributes))
        return self._nodes[-1].output[0]

    def _constant(self, value: Any, name: str = "") -> str:
        array = np.asarray(value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        name = name or f"constant {array.tolist()}"
        self._tensors[name] = numpy_helper.from_array(array, name)
        return name

    def _weight(self, name: str) -> str:
        """It points into the weights file."""
        stored, offset = self._weights[name], self._model.offset(name)
        tensor = TensorProto(
            name=name, data_type=TensorProto.FLOAT, dims=stored.shape, raw_data=b""
        )
        onnx.external_data_helper.set_external_data(tensor, "weights.bin", offset, stored.nbytes)
        tensor.ClearField("raw_data")
        self._tensors[name] = tensor
        return name

    def begin_loop(self, items: str, cells_each: str) -> list[str]:
        """Returns the bounds of a tile. Nodes then go into the loop's body."""
        size = self("Max", self("Div", self._constant([TILE_CELLS], "tile_cells"), cells_each), 1)
        count = self("Squeeze", self("Div", self("Add", items, self("Sub", size, 1)), size))
        self._loop, self._nodes = (self._nodes, count, step := next(self._names)), []
        first = self("Mul", step, size)
        return [first, self("Add", first, size)]

    def end_loop(self, results: list[str]) -> list[str]:
        """Returns a sequence of tiles for each result."""
        (outer, count, step), going = self._loop, next(self._names)
        before, tiles = ([next(self._names) for _ in results] for _ in range(2))
        after = [self("SequenceInsert", *pair) for pair in zip(before, results, strict=True)]
        scalar, sequence = helper.make_tensor_value_info, helper.make_tensor_sequence_value_info
        inputs = [scalar(step, TensorProto.INT64, []), scalar(going, TensorProto.BOOL, [])]
        inputs += [sequence(name, TensorProto.FLOAT, None) for name in before]
        outputs = [scalar(self("Identity", going), TensorProto.BOOL, [])]
        outputs += [sequence(name, TensorProto.FLOAT, None) for name in after]
        body, self._nodes = helper.make_graph(self._nodes, step, inputs, outputs), outer
        always = self("Cast", 1, to=TensorProto.BOOL)
        empty = [self("SequenceEmpty") for _ in results]
        self._nodes.append(helper.make_node("Loop", [count, always, *empty], tiles, body=body))
        return tiles

    def join_tiles(self, tiles: str) -> str:
        return self("ConcatFromSequence", tiles, axis=1)

    def _translate(self, node: fx.Node, args: Any, kwargs: Any) -> Any:
        name = node.target if isinstance(node.target, str) else node.target.__name__
        if node.op == "get_attr":
            return self._weight(name)
        if node.op == "call_module":
            layer = self._network.get_submodule(name)
            weights = [self._weight(f"{name}.{part}") for part, _ in layer.named_parameters()]
            return LAYERS[type(layer)](self, layer, weights, *args, **kwargs)
        if name in ("begin_loop", "end_loop", "join_tiles"):
            return getattr(self, name)(*args)
        if name not in OPERATIONS:
            raise NotImplementedError(f"The network uses {name}, which operators.py lacks")
        return OPERATIONS[name](self, *args, **kwargs)

    def write(self, method: str, inputs: Shapes, outputs: Shapes) -> bytes:
        """The method takes `rows` and perhaps a context, and returns its outputs by name."""
        tracer = _Tracer()
        tracer.traced_func_name = method
        *steps, last = tracer.trace(self._network).nodes
        output_names = {node: name for name, node in last.args[0].items()}
        values: dict[fx.Node, Any] = {}
        for node in steps:
            if node.op == "placeholder":
                values[node] = "rows" if node.target == "rows" else {name: name for name in inputs}
                continue
            values[node] = self._translate(node, *fx.map_arg((node.args, node.kwargs), values.get))
            if node in output_names:  # renamed before anything reads it, so that nothing is copied
                values[node] = self._nodes[-1].output[0] = output_names[node]

        declare = helper.make_tensor_value_info
        taken, given = (
            [declare(name, TensorProto.FLOAT, shape) for name, shape in shapes.items()]
            for shapes in (inputs, outputs)
        )
        if "tile_cells" in self._tensors:  # an input with a default
            taken.append(declare("tile_cells", TensorProto.INT64, [1]))
        graph = helper.make_graph(self._nodes, method, taken, given, list(self._tensors.values()))
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(RUNTIME_DOMAIN, 1)]
        written = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
        return written.SerializeToString()


def _context_shape(part: torch.Tensor) -> list[int | str]:
    """Of a column's keys or values, or of the training rows'."""
    if part.ndim == 5:
        return ["members", "cells", *part.shape[2:]]
    return ["members", part.size(1), "n", part.size(3)]


def trace_graphs(model: _runtime.Model) -> dict[str, bytes]:
    """The graphs point into the model's weights file, so an empty network serves."""
    network = empty_network(model)
    inputs = getattr(network.sizes, "inputs", None)  # or they follow the table
    with torch.no_grad():
        example = network.encode(torch.zeros(1, 1, inputs or 4, device="meta"))
    context: Shapes = {name: _context_shape(part) for name, part in example.items()}
    training, test = ({"rows": ["members", rows, inputs or "inputs"]} for rows in ("n", "m"))
    answers: Shapes = {
        "outputs": ["members", "m", network.sizes.outputs],
        "vectors": ["members", "m", network.sizes.width],
    }
    return {
        "context.onnx": _Writer(network, model).write("encode", {**training}, context),
        "query.onnx": _Writer(network, model).write(
            "outputs_and_vectors", {**test, **context}, answers
        ),
    }
