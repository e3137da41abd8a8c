"""Reads a checkpoint, the published model's or one from `pfnrt train`, running none of its code."""

import collections
import hashlib
import pickle
import types
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from pfnrt_export.network import Network, Sizes

PUBLISHED_VARIANT = {
    "num_features": 100,
    "max_num_classes": 10,
    "efficient_eval_masking": True,
    "normalize_by_used_features": True,
    "normalize_with_sqrt": False,
    "normalize_to_ranking": False,
    "canonical_y_encoder": False,
    "differentiable_hps_as_style": False,
    "nan_prob_no_reason": 0,
    "nan_prob_unknown_reason": 0,
    "nan_prob_a_reason": 0,
    "pre_norm": False,
}
BLOCK_PARTS = {
    "self_attn.out_proj": "output",
    "linear1": "expand",
    "linear2": "contract",
    "norm1": "norm1",
    "norm2": "norm2",
}
TENSOR_GLOBALS = {
    ("collections", "OrderedDict"): collections.OrderedDict,
    ("torch._utils", "_rebuild_tensor_v2"): torch._utils._rebuild_tensor_v2,
    ("torch._utils", "_rebuild_parameter"): torch._utils._rebuild_parameter,
}


@dataclass(frozen=True)
class Checkpoint:
    network: Network
    recipe: str
    origin: str


class _Inert:
    """Stands in for every other global, and absorbs whatever a pickle does with it."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        pass

    def _absorb(self, *arguments: Any) -> "_Inert":
        return self

    __call__ = __setstate__ = __setitem__ = append = extend = add = _absorb


class _TensorUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return TENSOR_GLOBALS.get((module, name), _Inert)


def _unpickle(path: Path) -> Any:
    """Unlike `weights_only=True`, this is not stopped by what a config happens to hold."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if any(name.endswith("constants.pkl") for name in archive.namelist()):
                raise ValueError("it is a TorchScript program")  # which torch.load would run
    restricted = types.SimpleNamespace(
        __name__="restricted",
        Unpickler=_TensorUnpickler,
        load=lambda file, **options: _TensorUnpickler(file, **options).load(),
    )
    return torch.load(path, "cpu", pickle_module=restricted, weights_only=False)


def build_network(state: dict[str, Tensor], heads: int) -> Network:
    width, inputs = state["embed.weight"].shape
    outputs, hidden = state["readout.weight"].shape
    layers = sum(name.endswith(".query.weight") for name in state)
    if width % heads:
        raise ValueError(f"{heads} heads do not divide its width of {width}")
    if not all(tensor.isfinite().all() for tensor in state.values()):
        raise ValueError("some of its weights are not finite")
    with torch.device("meta"):
        network = Network(Sizes(inputs, width, layers, heads, hidden, outputs))
    network.load_state_dict({name: tensor.float() for name, tensor in state.items()}, assign=True)
    return network.eval()


def _from_published(saved: dict[str, Tensor], config: dict[str, Any]) -> Network:
    for name, expected in PUBLISHED_VARIANT.items():
        if config.get(name, expected) != expected:
            raise ValueError(f"it is a variant with {name}={config[name]!r}, not {expected!r}")
    theirs = {name.removeprefix("module."): tensor for name, tensor in saved.items()}
    theirs.pop("criterion.weight", None)

    # The label's encoder becomes two more inputs: the label, and a 1 that adds its bias.
    columns = [
        theirs.pop(name) for name in ("encoder.weight", "y_encoder.weight", "y_encoder.bias")
    ]
    ours = {"embed.weight": torch.column_stack(columns), "embed.bias": theirs.pop("encoder.bias")}
    for kind in ("weight", "bias"):
        ours[f"head.{kind}"] = theirs.pop(f"decoder.0.{kind}")
        ours[f"readout.{kind}"] = theirs.pop(f"decoder.2.{kind}")
        for layer in range(config["nlayers"]):
            source = f"transformer_encoder.layers.{layer}"
            stacked = theirs.pop(f"{source}.self_attn.in_proj_{kind}").chunk(3)
            for part, tensor in zip(("query", "key", "value"), stacked, strict=True):
                ours[f"blocks.{layer}.{part}.{kind}"] = tensor
            for their_part, part in BLOCK_PARTS.items():
                ours[f"blocks.{layer}.{part}.{kind}"] = theirs.pop(f"{source}.{their_part}.{kind}")
    if theirs:
        raise ValueError(f"it is a variant with more weights, such as {next(iter(theirs))}")
    return build_network(ours, config["nhead"])


def read_checkpoint(path: Path) -> Checkpoint:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    try:
        match _unpickle(path):
            case (dict(state), _, dict(config)):
                origin = f"TabPFN v1 checkpoint {path.name}, SHA-256 {digest}"
                return Checkpoint(_from_published(state, config), "paper", origin)
            case {"network": state, "settings": settings, "progress": progress}:
                network = build_network(state, settings["heads"])
                origin = (
                    f"pfnrt train: {progress['steps']:,} steps, {progress['tables']:,} synthetic "
                    f"tables, seed {settings['seed']}, prior {','.join(settings['prior'])}"
                )
                return Checkpoint(network, settings["recipe"], origin)
        raise ValueError("it has neither the published layout nor that of pfnrt train")
    except Exception as error:  # a damaged pickle can raise nearly anything
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is not a checkpoint that pfnrt can use: {cause}") from error
