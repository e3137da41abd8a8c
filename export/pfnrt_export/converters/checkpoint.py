"""What a converter gives: a network with its weights, and the name of its recipe."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor

from pfnrt.networks.network import Network

Kind = TypeVar("Kind", bound=Network)


@dataclass(frozen=True)
class Checkpoint:
    network: Network
    recipe: str
    origin: str


def filled(kind: Callable[[Any], Kind], sizes: Any, state: dict[str, Tensor]) -> Kind:
    if not all(tensor.isfinite().all() for tensor in state.values()):
        raise ValueError("some of its weights are not finite")
    with torch.device("meta"):
        network = kind(sizes)
    network.load_state_dict({name: tensor.float() for name, tensor in state.items()}, assign=True)
    return network.eval()
