"""A few conveniences for writing an ONNX graph."""

from itertools import count
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from pfnrt._runtime import version

STANDARD_OPSET, ML_OPSET, IR_VERSION = 20, 4, 9


def _element(element: type) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(element))


class Graph:
    """Values are their names. Any other operand becomes a constant."""

    def __init__(self, reserved: set[str]) -> None:
        self._fresh = (name for name in map("v{}".format, count()) if name not in reserved)
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs: list[ValueInfoProto] = []
        self._outputs: list[ValueInfoProto] = []

    def input(self, name: str, element: int, description: str) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, element, ["rows", 1], description))
        return name

    def output(
        self, name: str, value: str, element: type, width: int | None, description: str
    ) -> None:
        """Of shape (rows, width), or with no width (rows,). An input's name gets underscores."""
        while any(name == taken.name for taken in self._inputs):
            name += "_"
        shape: list[str | int] = ["rows"] if width is None else ["rows", width]
        self._outputs.append(
            helper.make_tensor_value_info(name, _element(element), shape, description)
        )
        self._nodes.append(helper.make_node("Identity", [value], [name]))

    def constant(self, value: Any) -> str:
        self._constants.append(numpy_helper.from_array(np.asarray(value), next(self._fresh)))
        return self._constants[-1].name

    def several(self, operator: str, outputs: int, *operands: Any, **attributes: Any) -> list[str]:
        names = [value if isinstance(value, str) else self.constant(value) for value in operands]
        results = [next(self._fresh) for _ in range(outputs)]
        self._nodes.append(helper.make_node(operator, names, results, **attributes))
        return results

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        return self.several(operator, 1, *operands, **attributes)[0]

    def cast(self, value: str, element: type) -> str:
        return self("Cast", value, to=_element(element))

    def codes(self, value: str, known: dict[Any, Any], default: int | str) -> str:
        """The keys are all strings, or all floats. The codes have the default's type."""
        element = object if isinstance(default, str) else np.int64
        keys = np.array(list(known), object if isinstance(next(iter(known)), str) else np.float64)
        return self(
            "LabelEncoder",
            value,
            domain="ai.onnx.ml",
            keys_tensor=numpy_helper.from_array(keys),
            values_tensor=numpy_helper.from_array(np.array(list(known.values()), element)),
            default_tensor=numpy_helper.from_array(np.array([default], element)),
        )

    def model(self, metadata: dict[str, str]) -> ModelProto:
        model = helper.make_model(
            helper.make_graph(self._nodes, "student", self._inputs, self._outputs, self._constants),
            opset_imports=[
                helper.make_opsetid("", STANDARD_OPSET),
                helper.make_opsetid("ai.onnx.ml", ML_OPSET),
            ],
            ir_version=IR_VERSION,
            producer_name="pfnrt",
            producer_version=version,
        )
        helper.set_model_props(model, metadata)
        return model
