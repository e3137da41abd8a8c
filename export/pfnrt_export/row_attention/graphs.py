"""Traces the network into context.onnx and query.onnx, with members, n and m all dynamic."""

import copy
import logging
import warnings
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from torch.export import Dim

from pfnrt_export.row_attention.network import Network, split_heads
from pfnrt_export.tensors import WEIGHTS_FILE

OPSET = 20


class _StoredLinear(nn.Module):
    """Holds its weight as (inputs, outputs), so that MatMul reads the weights file as it is."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight = nn.Parameter(linear.weight.detach().T.contiguous())
        self.bias = linear.bias

    def forward(self, rows: Tensor) -> Tensor:
        return rows @ self.weight + self.bias


def _as_stored(network: Network) -> Network:
    """A copy whose state_dict is the weights file's tensors."""
    stored = copy.deepcopy(network)
    for name, module in list(stored.named_modules()):
        if isinstance(module, nn.Linear):
            stored.set_submodule(name, _StoredLinear(module))
    return stored.eval()


def _fused_attention(queries: Tensor, keys: Tensor, values: Tensor, heads: int) -> Tensor:
    """On 3-D keys ONNX Runtime takes its tiled path; on 4-D ones it saves a copy of the cache."""
    return torch.onnx.ops.symbolic(
        "com.microsoft::MultiHeadAttention",
        (queries, keys, values),
        {"num_heads": heads},
        dtype=queries.dtype,
        shape=queries.shape,
        version=1,
    )


class _ContextGraph(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, rows: Tensor) -> list[Tensor]:
        context = self.network.encode(rows, _fused_attention)
        return [split_heads(part, self.network.sizes.heads) for layer in context for part in layer]


class _QueryGraph(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, rows: Tensor, cache: list[Tensor]) -> Tensor:
        context = list(zip(cache[::2], cache[1::2], strict=True))
        return self.network.query(rows, context, _fused_attention)


def _trace(module: nn.Module, example: tuple[Any, ...], **options: Any) -> onnx.ModelProto:
    exporter_log = logging.getLogger("torch.onnx")
    level = exporter_log.level
    exporter_log.setLevel(logging.ERROR)  # it lists the optional packages that it misses
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                module.eval(), example, dynamo=True, opset_version=OPSET, verbose=False, **options
            )
    finally:
        exporter_log.setLevel(level)
    assert program is not None
    return program.model_proto


def _point_into_weights(model: onnx.ModelProto, offsets: dict[str, int]) -> None:
    for tensor in model.graph.initializer:
        offset = offsets.get(tensor.name.removeprefix("network."))
        if offset is not None:
            length = len(tensor.raw_data)
            onnx.external_data_helper.set_external_data(tensor, WEIGHTS_FILE, offset, length)
            tensor.ClearField("raw_data")
    graph = model.graph
    # Stack traces, with this machine's paths.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        part.ClearField("metadata_props")


def write_graphs(network: Network, offsets: dict[str, int]) -> dict[str, onnx.ModelProto]:
    """`offsets` gives each tensor's place in the weights file."""
    stored, sizes = _as_stored(network), network.sizes
    members, n, m = Dim("members"), Dim("n"), Dim("m")
    names = [f"{part}.{layer}" for layer in range(sizes.layers) for part in ("keys", "values")]
    cache = [torch.zeros(3, sizes.heads, 7, sizes.width // sizes.heads) for _ in names]
    graphs = {
        "context.onnx": _trace(
            _ContextGraph(stored),
            (torch.zeros(3, 7, sizes.inputs),),
            input_names=["rows"],
            output_names=names,
            dynamic_shapes=({0: members, 1: n},),
        ),
        "query.onnx": _trace(
            _QueryGraph(stored),
            (torch.zeros(3, 5, sizes.inputs), cache),
            input_names=["rows", *names],
            output_names=["outputs"],
            dynamic_shapes=({0: members, 1: m}, [{0: members, 2: n} for _ in names]),
        ),
    }
    for graph in graphs.values():
        _point_into_weights(graph, offsets)
    return graphs
