"""The published model's checkpoint, and those of `pfnrt train`."""

from typing import Any

import torch

from pfnrt.networks.row_attention import Network, Sizes
from pfnrt_export.converters import Sections
from pfnrt_export.converters.checkpoint import State, renamed, sections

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
NAMES = {
    "module.": "",
    "transformer_encoder.layers": "blocks",
    "self_attn.": "",
    "decoder.0": "head",
    "decoder.2": "readout",
}


def _sections(state: State, heads: int, recipe: str, origin: str) -> Sections:
    width, inputs = state["embed.weight"].shape
    outputs, hidden = state["readout.weight"].shape
    layers = sum(name.endswith(".query.weight") for name in state)
    if width % heads:
        raise ValueError(f"{heads} heads do not divide its width of {width}")
    sizes = Sizes(inputs, width, layers, heads, hidden, outputs)
    return sections(Network, sizes, state, recipe, origin)


def convert_published(saved: State, config: dict[str, Any], source: str) -> Sections:
    for name, expected in PUBLISHED_VARIANT.items():
        if config.get(name, expected) != expected:
            raise ValueError(f"it is a variant with {name}={config[name]!r}, not {expected!r}")
    state = renamed(saved, NAMES)
    state.pop("criterion.weight", None)
    # The label's encoder becomes two more inputs: the label, and a 1 that adds its bias.
    columns = [state.pop(name) for name in ("encoder.weight", "y_encoder.weight", "y_encoder.bias")]
    state |= {"embed.weight": torch.column_stack(columns), "embed.bias": state.pop("encoder.bias")}
    return _sections(state, config["nhead"], "paper", f"TabPFN v1 {source}")


def convert_ours(state: State, settings: Any, progress: Any) -> Sections:
    origin = (
        f"pfnrt train: {progress['steps']:,} steps, {progress['tables']:,} synthetic "
        f"tables, seed {settings['seed']}, prior {','.join(settings['prior'])}"
    )
    return _sections(state, settings["heads"], settings["recipe"], origin)
