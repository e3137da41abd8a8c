"""What a converter gives: a network with its weights, and the name of its recipe."""

from collections.abc import Callable
from dataclasses import MISSING, dataclass, fields
from typing import Any, TypeVar

import torch
from torch import Tensor

from pfnrt.networks.network import Network
from pfnrt_export.weights import Sections, header

Kind = TypeVar("Kind", bound=Network)


@dataclass(frozen=True)
class Checkpoint:
    network: Network
    recipe: str
    origin: str

    def sections(self) -> Sections:
        """The sizes that only TabPFN-3.5 sets are left out, which keeps released models' hashes."""
        network = self.network
        sizes = [
            getattr(network.sizes, f.name) for f in fields(network.sizes) if f.default is MISSING
        ]
        tensors = (
            (name, tensor.numpy().tobytes()) for name, tensor in network.stored_tensors().items()
        )
        return [*header(network.architecture, sizes, self.recipe, self.origin), *tensors]


def filled(kind: Callable[[Any], Kind], sizes: Any, state: dict[str, Tensor]) -> Kind:
    if not all(tensor.isfinite().all() for tensor in state.values()):
        raise ValueError("some of its weights are not finite")
    with torch.device("meta"):
        network = kind(sizes)
    network.load_state_dict({name: tensor.float() for name, tensor in state.items()}, assign=True)
    return network.eval()
