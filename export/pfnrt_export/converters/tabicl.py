"""Renames a TabICL checkpoint's tensors, and folds its switches into them.

Engines then see one kind of LayerNorm, of RoPE, of label and of scaling by length.
"""

import re
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from pfnrt.models.tabpfn_settings import Fields, checked_fields
from pfnrt.networks.blocks import SCALE_HIDDEN
from pfnrt.networks.column_row import Network, Sizes
from pfnrt_export.converters import Sections
from pfnrt_export.converters.checkpoint import State, renamed, sections

GATED = (True, "qassmax-mlp", "qassmax-mlp-elementwise")  # the ways to scale queries by length
UNSCALED, LINEAR = (False, "none"), ("ssmax",)
SCALINGS = (*GATED, *UNSCALED, *LINEAR, "ssmax-mlp", "ssmax-mlp-elementwise")
FIELDS: Fields = {
    "max_classes": (10, 0, int),
    "num_quantiles": (999, int),
    "embed_dim": (128, int),
    "col_num_blocks": (3, int),
    "col_nhead": (8, int),
    "col_num_inds": (128, int),
    "col_feature_group_size": (3, int),
    "row_num_blocks": (3, int),
    "row_nhead": (8, int),
    "row_num_cls": (4, int),
    "icl_num_blocks": (12, int),
    "icl_nhead": (8, int),
    "ff_factor": (2, int),
    "col_affine": (False, True),
    "col_feature_group": ("same", "valid", True, False),
    "col_target_aware": (True, False),
    "col_ssmax": SCALINGS,
    "icl_ssmax": SCALINGS,
    "row_rope_interleaved": (True, False),
    "bias_free_ln": (False, True),
    "activation": ("gelu",),
    "norm_first": (True,),
}
# For training only, or, for the base, stored among the weights as its frequencies.
UNUSED = {"dropout", "zero_init", "recompute", "row_rope_base"}
NAMES = {
    "col_embedder.tf_col.blocks": "columns",
    "col_embedder": "cells",
    "row_interactor": "rows",
    "icl_predictor.decoder.0": "head",
    "icl_predictor.decoder.2": "readout",
    "icl_predictor": "table",
    "tf_row.blocks.": "",
    "tf_icl.blocks.": "",
    "in_linear": "embed",
    "y_encoder": "label",
    "out_w": "gain",
    "ln_w": "gain_norm",
    "out_b": "offset",
    "ln_b": "offset_norm",
    "ind_vectors": "inducing",
    "multihead_attn1": "summarise",
    "multihead_attn2": "distribute",
    "cls_tokens": "summaries",
    "tf_row.rope.freqs": "frequencies",
    "out_ln": "norm",
    "table.ln": "table.norm",
    "attn.": "",
    "ssmax_layer.query_mlp.0": "gate_in",
    "ssmax_layer.query_mlp.2": "gate_out",
    "base_mlp": "mlp",
    "ssmax_layer.mlp.0": "length_in",
    "ssmax_layer.mlp.2": "length_out",
}


def _sizes(config: dict[str, Any]) -> Sizes:
    sizes = Sizes(
        cell_width=config["embed_dim"],
        column_blocks=config["col_num_blocks"],
        column_heads=config["col_nhead"],
        inducing=config["col_num_inds"],
        row_blocks=config["row_num_blocks"],
        row_heads=config["row_nhead"],
        summaries=config["row_num_cls"],
        table_blocks=config["icl_num_blocks"],
        table_heads=config["icl_nhead"],
        hidden_factor=config["ff_factor"],
        classes=config["max_classes"],
        outputs=config["max_classes"] or config["num_quantiles"],
        group_size=config["col_feature_group_size"] if config["col_feature_group"] else 1,
        cyclic_groups=int(config["col_feature_group"] in ("same", True)),
        affine=int(config["col_affine"]),
        column_gate=int(config["col_ssmax"] in GATED),
        table_gate=int(config["icl_ssmax"] in GATED),
    )
    cell_width = sizes.cell_width
    widths = {"col_nhead": cell_width, "row_nhead": cell_width, "icl_nhead": sizes.width}
    for name, width in widths.items():
        if width % config[name]:
            raise ValueError(f"its {name}={config[name]} does not divide the width of {width}")
    if cell_width // sizes.row_heads % 2:
        raise ValueError(f"its row_nhead={sizes.row_heads} gives heads of an odd size to RoPE")
    if sizes.affine and sizes.group_size != 1:
        raise ValueError("its col_affine=True needs a col_feature_group of single columns")
    if sizes.classes == 1:
        raise ValueError("its max_classes=1 leaves nothing to predict")
    return sizes


def _implied(state: State, config: dict[str, Any], sizes: Sizes) -> Iterator[tuple[str, Tensor]]:
    """The tensors that the config's switches leave out, as values that give the same answers."""
    if not config["col_target_aware"]:
        yield "cells.label.weight", torch.zeros(sizes.cell_width, max(sizes.classes, 1))
        yield "cells.label.bias", torch.zeros(sizes.cell_width)
    signs = torch.zeros(SCALE_HIDDEN)
    signs[0], signs[1] = 1, -1  # gelu(x) - gelu(-x) = x
    for name in list(state):
        if config["bias_free_ln"] and re.search(r"norm\d?\.weight", name):
            yield name.replace("weight", "bias"), torch.zeros_like(state[name])
        if block := re.match(r"(columns\.\d+\.summarise|table\.\d+)\.query\.weight", name):
            kind = config["icl_ssmax" if name.startswith("table") else "col_ssmax"]
            if kind in UNSCALED + LINEAR:
                scales = f"{block[1]}.ssmax_layer.scales"
                slopes = state.pop(scales).float() if kind in LINEAR else torch.zeros(1)
                yield f"{block[1]}.length_in.weight", signs[:, None]
                yield f"{block[1]}.length_in.bias", torch.zeros(SCALE_HIDDEN)
                yield f"{block[1]}.length_out.weight", slopes.outer(signs)
                yield f"{block[1]}.length_out.bias", torch.full_like(slopes, kind in UNSCALED)


def _by_channel(name: str, tensor: Tensor, config: dict[str, Any], sizes: Sizes) -> Tensor:
    """With an output for each channel of each head, in our order."""
    if config["row_rope_interleaved"] and re.match(r"rows\.\d+\.(query|key)\.", name):
        # Each head's outputs 2c and 2c + 1 move to c and c + head / 2. Scores stay the same.
        return tensor.unflatten(0, (sizes.row_heads, -1, 2)).transpose(1, 2).flatten(0, 2)
    if "length_out" in name or "gate_out" in name:  # which may have one output a head
        width, heads = sizes.cell_width, sizes.column_heads
        if name.startswith("table"):
            width, heads = sizes.width, sizes.table_heads
        outputs = width // heads if "gate_out" in name else width
        return tensor.repeat_interleave(outputs // len(tensor), 0)
    return tensor


def convert(saved: State, config: dict[str, Any], source: str) -> Sections:
    # A classifier may hold anything for the number of quantiles.
    unused = UNUSED | {"num_quantiles"} if config.get("max_classes") != 0 else UNUSED
    config = checked_fields({k: config[k] for k in config.keys() - unused}, FIELDS, "its config")
    sizes, state = _sizes(config), renamed(saved, NAMES)
    for name, tensor in list(_implied(state, config, sizes)):
        if state.setdefault(name, tensor) is not tensor:
            raise ValueError(f"it has more weights than its config calls for, such as {name}")
    state = {name: _by_channel(name, tensor, config, sizes) for name, tensor in state.items()}
    recipe = "tabicl" if sizes.classes else "tabicl-regression"
    return sections(Network, sizes, state, recipe, f"TabICL {source}")
