"""The published model's checkpoint, and those of `pfnrt train`."""

from typing import Any

import torch
from torch import Tensor

from pfnrt.networks.row_attention import Network, Sizes
from pfnrt_export.converters.checkpoint import sections
from pfnrt_export.weights import Sections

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


def _sections(state: dict[str, Tensor], heads: int, recipe: str, origin: str) -> Sections:
    width, inputs = state["embed.weight"].shape
    outputs, hidden = state["readout.weight"].shape
    layers = sum(name.endswith(".query.weight") for name in state)
    if width % heads:
        raise ValueError(f"{heads} heads do not divide its width of {width}")
    sizes = Sizes(inputs, width, layers, heads, hidden, outputs)
    return sections(Network, sizes, state, recipe, origin)


def convert_published(saved: dict[str, Tensor], config: dict[str, Any], source: str) -> Sections:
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
            block = f"transformer_encoder.layers.{layer}"
            stacked = theirs.pop(f"{block}.self_attn.in_proj_{kind}").chunk(3)
            for part, tensor in zip(("query", "key", "value"), stacked, strict=True):
                ours[f"blocks.{layer}.{part}.{kind}"] = tensor
            for their_part, part in BLOCK_PARTS.items():
                ours[f"blocks.{layer}.{part}.{kind}"] = theirs.pop(f"{block}.{their_part}.{kind}")
    if theirs:
        raise ValueError(f"it is a variant with more weights, such as {next(iter(theirs))}")
    return _sections(ours, config["nhead"], "paper", f"TabPFN v1 {source}")


def convert_ours(state: dict[str, Tensor], settings: Any, progress: Any) -> Sections:
    origin = (
        f"pfnrt train: {progress['steps']:,} steps, {progress['tables']:,} synthetic "
        f"tables, seed {settings['seed']}, prior {','.join(settings['prior'])}"
    )
    return _sections(state, settings["heads"], settings["recipe"], origin)
