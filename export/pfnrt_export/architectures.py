"""What exporting needs of each architecture, by the name that a weights file gives it."""

from collections.abc import Callable
from typing import Any, NamedTuple

from onnx import ModelProto

from pfnrt_export.row_attention import checkpoints, graphs, network
from pfnrt_export.tensors import Checkpoint


class Architecture(NamedTuple):
    network: Any  # the torch module's class
    sizes: Any  # its dataclass of sizes, in the file's order
    convert: Callable[[Any, str], Checkpoint | None]  # None for another architecture's checkpoint
    graphs: Callable[[Any, dict[str, int]], dict[str, ModelProto]]  # given each tensor's offset


ARCHITECTURES = {
    "row_attention": Architecture(
        network.Network, network.Sizes, checkpoints.convert, graphs.trace_graphs
    ),
}
