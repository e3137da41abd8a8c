"""A network's tensors, into torch and out to the weights file."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

WEIGHTS_FILE = "weights.bin"
Module = TypeVar("Module", bound=nn.Module)


@dataclass(frozen=True)
class Checkpoint:
    network: Any  # it has `architecture` and `sizes`, and maps training and test rows to outputs
    recipe: str
    origin: str


def filled(kind: Callable[[Any], Module], sizes: Any, state: dict[str, Tensor]) -> Module:
    if not all(tensor.isfinite().all() for tensor in state.values()):
        raise ValueError("some of its weights are not finite")
    with torch.device("meta"):
        network = kind(sizes)
    network.load_state_dict({name: tensor.float() for name, tensor in state.items()}, assign=True)
    return network.eval()


def stored_tensors(network: nn.Module) -> dict[str, Tensor]:
    """Views, as the weights file holds them: a linear map's weight is (inputs, outputs)."""
    return {
        name: tensor.T if name.endswith(".weight") and tensor.ndim == 2 else tensor
        for name, tensor in network.state_dict().items()
    }
