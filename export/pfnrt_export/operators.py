"""The ONNX nodes for each step that a network may take. A new kind of step needs an entry here.

Each entry takes `op`, which adds a node and names its result, and then the step's own arguments.
"""

from collections.abc import Callable, Sequence
from typing import Any

from onnx import TensorProto

from pfnrt.networks.layers import Attention, Linear, Norm

RUNTIME_DOMAIN = "com.microsoft"
END = 2**63 - 1  # of any axis
Op = Callable[..., str]


def _linear(op: Op, _: Linear, weights: list[str], x: str, with_gelu: bool = False) -> str:
    results = op("Add", op("MatMul", x, weights[0]), weights[1])
    return op("Gelu", results) if with_gelu else results


def _norm(op: Op, norm: Norm, weights: list[str], x: str, update: str | None = None) -> str:
    name = "SimplifiedLayerNormalization" if norm.bias is None else "LayerNormalization"
    return op(name, op("Add", x, update) if update else x, *weights, epsilon=norm.eps)


def _attention(op: Op, attention: Attention, _: list[str], *parts: str) -> str:
    """On 3-D keys ONNX Runtime takes its tiled path; on 4-D ones it saves a copy of the cache."""
    return op("MultiHeadAttention", *parts, num_heads=attention.heads, domain=RUNTIME_DOMAIN)


def _vector(op: Op, sizes: Sequence[int | str]) -> Any:
    if not any(isinstance(size, str) for size in sizes):
        return sizes
    return op("Concat", *(size if isinstance(size, str) else [size] for size in sizes), axis=0)


def _size(op: Op, x: str, axis: int) -> str:
    return op("Shape", x, start=axis, end=axis + 1)


def _replace_axes(op: Op, x: str, first: int, sizes: Sequence[int | str], last: int) -> str:
    """A 0 in a Reshape keeps that axis's size."""
    after = [] if last == -1 else [op("Shape", x, start=last + 1)]
    return op("Reshape", x, _vector(op, [*[0] * first, *sizes, *after]))


def _getitem(op: Op, x: Any, index: Any) -> Any:
    """Slices of a tensor, or an item of the context or of a loop's results."""
    if not isinstance(x, str):
        return x[index]
    for axis, part in enumerate(index if isinstance(index, tuple) else [index]):
        if part != slice(None):
            start, stop = (_vector(op, [bound]) for bound in (part.start or 0, part.stop or END))
            x = op("Slice", x, start, stop, [axis], [part.step or 1])
    return x


def _log_count(op: Op, keys: str) -> str:
    return op(
        "Reshape", op("Log", op("Cast", _size(op, keys, -2), to=TensorProto.FLOAT)), [1, 1, 1]
    )


LAYERS: dict[type, Callable[..., str]] = {Linear: _linear, Norm: _norm, Attention: _attention}
# By the name of the function or of the tensor's method.
OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": lambda op, x, y: op("Add", x, y),
    "cat": lambda op, parts, axis: op("Concat", *parts, axis=axis),
    "clamp_min": lambda op, x, least: op("Max", x, least),
    "cos": lambda op, x: op("Cos", x),
    "flatten": lambda op, x, first, last=-1: _replace_axes(op, x, first, [-1], last),
    "float": lambda op, x: op("Cast", x, to=TensorProto.FLOAT),
    "getitem": _getitem,
    "index_select": lambda op, x, axis, places: op("Gather", x, places, axis=axis),
    "log": lambda op, x: op("Log", x),
    "log_count": _log_count,
    "long": lambda op, x: op("Cast", x, to=TensorProto.INT64),
    "mean": lambda op, x, axis: op("ReduceMean", x, [axis], keepdims=0),
    "mod": lambda op, x, y: op("Mod", x, y),
    "mul": lambda op, x, y: op("Mul", x, y),
    "one_hot": lambda op, x, classes: op("OneHot", x, classes, [0, 1]),
    "pad": lambda op, x, pads, **_defaults: op("Pad", x, pads, "", [-1]),
    "permute": lambda op, x, *axes: op("Transpose", x, perm=axes),
    "positions": lambda op, x, axis: op("Range", 0, op("Squeeze", _size(op, x, axis)), 1),
    "repeat": lambda op, x, *counts: op("Tile", x, _vector(op, counts)),
    "rotate": lambda op, x, *turns: op("RotaryEmbedding", x, [0], *turns, domain=RUNTIME_DOMAIN),
    "sin": lambda op, x: op("Sin", x),
    "size": _size,
    "tanh": lambda op, x: op("Tanh", x),
    "unflatten": lambda op, x, axis, sizes: _replace_axes(op, x, axis, sizes, axis),
    "unsqueeze": lambda op, x, axis: op("Unsqueeze", x, [axis]),
}
