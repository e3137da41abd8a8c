"""From a torch checkpoint's renamed tensors to the sections of a weights file."""

from collections.abc import Callable
from dataclasses import MISSING, fields
from typing import Any

import torch
from torch import Tensor

from pfnrt.networks.network import Network
from pfnrt_export.weights import Sections, header


def sections(
    kind: Callable[[Any], Network], sizes: Any, state: dict[str, Tensor], recipe: str, origin: str
) -> Sections:
    """The tensors pass through the torch module, which checks their shapes and sets their order."""
    if not all(tensor.isfinite().all() for tensor in state.values()):
        raise ValueError("some of its weights are not finite")
    with torch.device("meta"):
        network = kind(sizes)
    network.load_state_dict({name: tensor.float() for name, tensor in state.items()}, assign=True)
    # The sizes that only TabPFN-3.5 sets are left out, which keeps released models' hashes.
    stated = [getattr(sizes, field.name) for field in fields(sizes) if field.default is MISSING]
    tensors = [(name, view.numpy().tobytes()) for name, view in network.stored_tensors().items()]
    return header(network.architecture, stated, recipe, origin) + tensors
