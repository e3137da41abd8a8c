"""Each architecture as a torch module. Import this only on demand, since it imports torch.

The same module is trained, is traced into the ONNX graphs, and runs on the GPU with Triton kernels
plugged into its layers and blocks.
"""

from dataclasses import fields

import torch

from pfnrt import _runtime
from pfnrt.models.finding import read_tensor
from pfnrt.networks import column_row, row_attention
from pfnrt.networks.network import Network

__all__ = ["Network", "empty_network", "read_network"]
ARCHITECTURES = {"row_attention": row_attention, "column_row": column_row}


def empty_network(model: _runtime.Model) -> Network:
    """Its tensors have their shapes, and no memory."""
    module = ARCHITECTURES[model.architecture]
    sizes = module.Sizes(*(model.sizes[field.name] for field in fields(module.Sizes)))
    with torch.device("meta"):
        return module.Network(sizes).eval()


def read_network(model: _runtime.Model) -> Network:
    network = empty_network(model)
    for name, view in network.to_empty(device="cpu").stored_tensors().items():
        view.copy_(torch.tensor(read_tensor(model, name)).view(view.shape))
    return network
