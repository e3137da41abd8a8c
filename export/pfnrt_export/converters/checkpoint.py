"""From a torch checkpoint's tensors to the sections of a weights file."""

from collections.abc import Callable
from dataclasses import MISSING, fields
from typing import Any

import torch
from torch import Tensor

from pfnrt.networks.network import Network
from pfnrt_export.converters import Sections, header

State = dict[str, Tensor]
# The parts of torch's own transformer layer, which both published networks are built from.
LAYER_NAMES = {"out_proj": "output", "linear1": "expand", "linear2": "contract"}


def renamed(state: State, names: dict[str, str]) -> State:
    """Each of the `names` is replaced in turn, and attention's three stacked maps are split."""
    ours = {}
    for name, tensor in state.items():
        for theirs, own in (names | LAYER_NAMES).items():
            name = name.replace(theirs, own)
        parts = ("query.", "key.", "value.") if "in_proj_" in name else ("",)
        for part, piece in zip(parts, tensor.chunk(len(parts)), strict=True):
            ours[name.replace("in_proj_", part)] = piece
    return ours


def sections(
    kind: Callable[[Any], Network], sizes: Any, state: State, recipe: str, origin: str
) -> Sections:
    """The tensors pass through the torch module, which checks their shapes and sets their order."""
    if not all(tensor.isfinite().all() for tensor in state.values()):
        raise ValueError("some of its weights are not finite")
    with torch.device("meta"):
        network = kind(sizes)
    wanted = {name: state[name].float() for name in network.state_dict()}
    if extra := state.keys() - wanted.keys():
        raise ValueError(f"it has more weights than its config calls for, such as {min(extra)}")
    network.load_state_dict(wanted, assign=True)
    # The sizes that only TabPFN-3.5 sets are left out, which keeps released models' hashes.
    stated = [getattr(sizes, field.name) for field in fields(sizes) if field.default is MISSING]
    tensors = [(name, view.numpy().tobytes()) for name, view in network.stored_tensors().items()]
    return header(network.architecture, stated, recipe, origin) + tensors
