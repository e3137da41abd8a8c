"""Writes ONNX nodes one call at a time. A trace would have no loops over tiles."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from pfnrt_export.tensors import WEIGHTS_FILE

OPSET, IR_VERSION = 20, 9
RUNTIME_DOMAIN = "com.microsoft"
Shape = Sequence[int | str]


def _floats(name: str, shape: Shape | None = None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def _sequence(name: str) -> onnx.ValueInfoProto:
    return helper.make_tensor_sequence_value_info(name, TensorProto.FLOAT, None)


class GraphBuilder:
    """A value is known by its name. `shapes` and `offsets` describe the weights file's tensors."""

    def __init__(self, shapes: dict[str, tuple[int, ...]], offsets: dict[str, int]) -> None:
        self._shapes, self._offsets = shapes, offsets
        self._nodes: list[onnx.NodeProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []
        self._tensors: dict[str, TensorProto] = {}
        self._names = (f"v{number}" for number in itertools.count())

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Adds a node. An input that is not a name is a constant: float32, or else int64."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self._nodes.append(helper.make_node(operator, names, [next(self._names)], **attributes))
        return self._nodes[-1].output[0]

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        name = f"constant {array.tolist()}"
        self._tensors[name] = numpy_helper.from_array(array, name)
        return name

    def weight(self, name: str) -> str:
        shape = self._shapes[name]
        tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=shape, raw_data=b"")
        length = int(np.prod(shape)) * np.float32().itemsize
        onnx.external_data_helper.set_external_data(
            tensor, WEIGHTS_FILE, self._offsets[name], length
        )
        tensor.ClearField("raw_data")
        self._tensors[name] = tensor
        return name

    def input(self, name: str, shape: Shape) -> str:
        self._inputs.append(_floats(name, shape))
        return name

    def optional_count(self, name: str, default: int) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, TensorProto.INT64, [1]))
        self._tensors[name] = numpy_helper.from_array(np.array([default], np.int64), name)
        return name

    def output(self, name: str, value: str, shape: Shape) -> None:
        """`value` has no other reader after this, so it is renamed and not copied."""
        for node in self._nodes:
            for names in (node.input, node.output):
                names[:] = [name if each == value else each for each in names]
        self._outputs.append(_floats(name, shape))

    def size(self, value: str, axis: int) -> str:
        return self("Shape", value, start=axis, end=axis + 1)

    def reshape(self, value: str, *sizes: int | str) -> str:
        """0 keeps an axis's size, and -1 takes the rest."""
        parts = [size if isinstance(size, str) else [size] for size in sizes]
        known = not any(isinstance(size, str) for size in sizes)
        return self("Reshape", value, sizes if known else self("Concat", *parts, axis=0))

    def in_tiles(
        self, total: str, size: str, body: Callable[[str, str], Sequence[str]]
    ) -> list[str]:
        """Runs body(first, end) for each tile of a range, and joins its results along axis 1."""
        count = self("Squeeze", self("Div", self("Add", total, self("Sub", size, [1])), size))
        outer, self._nodes = self._nodes, []
        step, going = next(self._names), next(self._names)
        first = self("Mul", step, size)
        results = body(first, self("Add", first, size))
        before = [next(self._names) for _ in results]
        after = [self("SequenceInsert", *pair) for pair in zip(before, results, strict=True)]
        still_going = self("Identity", going)
        scalar = helper.make_tensor_value_info
        inputs = [scalar(step, TensorProto.INT64, []), scalar(going, TensorProto.BOOL, [])]
        outputs = [scalar(still_going, TensorProto.BOOL, []), *map(_sequence, after)]
        loop = helper.make_graph(self._nodes, step, [*inputs, *map(_sequence, before)], outputs)
        self._nodes = outer
        always = self("Cast", 1, to=TensorProto.BOOL)
        empty = [self("SequenceEmpty") for _ in results]
        tiles = [next(self._names) for _ in results]
        self._nodes.append(helper.make_node("Loop", [count, always, *empty], tiles, body=loop))
        return [self("ConcatFromSequence", parts, axis=1) for parts in tiles]

    def model(self, name: str) -> onnx.ModelProto:
        tensors = list(self._tensors.values())
        graph = helper.make_graph(self._nodes, name, self._inputs, self._outputs, tensors)
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(RUNTIME_DOMAIN, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
