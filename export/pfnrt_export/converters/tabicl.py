"""Renames a TabICL checkpoint's tensors, and folds its switches into them.

Engines then see one kind of LayerNorm, of RoPE, of label and of scaling by length.
"""

from typing import Any

import torch
from torch import Tensor

from pfnrt.networks.blocks import SCALE_HIDDEN
from pfnrt.networks.column_row import Network
from pfnrt_export.converters.checkpoint import sections
from pfnrt_export.converters.tabicl_config import completed, sizes_of
from pfnrt_export.weights import Sections

Pair = tuple[Tensor, Tensor]  # a weight and a bias


def _spread(pair: Pair, outputs: int) -> Pair:
    """A map with one output a head, as one with an output for each of the head's channels."""
    weight, bias = (part.repeat_interleave(outputs // len(part), 0) for part in pair)
    return weight, bias


def _halves_from_pairs(tensor: Tensor, heads: int) -> Tensor:
    """Moves each head's outputs 2c and 2c + 1 to c and c + head / 2. Scores stay the same."""
    return tensor.unflatten(0, (heads, -1, 2)).transpose(1, 2).flatten(0, 2)


class _Renaming:
    def __init__(self, state: dict[str, Tensor], config: dict[str, Any]) -> None:
        self.theirs, self.config, self.sizes = dict(state), config, sizes_of(config)
        self.ours: dict[str, Tensor] = {}

    def take(self, name: str) -> Pair:
        return self.theirs.pop(f"{name}.weight"), self.theirs.pop(f"{name}.bias")

    def put(self, name: str, pair: Pair) -> None:
        self.ours[f"{name}.weight"], self.ours[f"{name}.bias"] = pair

    def norm(self, name: str, source: str) -> None:
        if self.config["bias_free_ln"]:
            gain = self.theirs.pop(f"{source}.weight")
            self.put(name, (gain, torch.zeros_like(gain)))
        else:
            self.put(name, self.take(source))

    def block(self, name: str, source: str) -> None:
        weights = self.theirs.pop(f"{source}.attn.in_proj_weight").chunk(3)
        biases = self.theirs.pop(f"{source}.attn.in_proj_bias").chunk(3)
        for part, weight, bias in zip(("query", "key", "value"), weights, biases, strict=True):
            self.put(f"{name}.{part}", (weight, bias))
        self.put(f"{name}.output", self.take(f"{source}.attn.out_proj"))
        self.put(f"{name}.expand", self.take(f"{source}.linear1"))
        self.put(f"{name}.contract", self.take(f"{source}.linear2"))
        for part in ("norm1", "norm2"):
            self.norm(f"{name}.{part}", f"{source}.{part}")

    def length_maps(self, source: str, kind: str) -> tuple[Pair, Pair]:
        if "mlp" in kind:
            maps = f"{source}.base_mlp" if kind.startswith("qassmax") else f"{source}.mlp"
            return self.take(f"{maps}.0"), self.take(f"{maps}.2")
        signs = torch.zeros(SCALE_HIDDEN)
        signs[0], signs[1] = 1, -1  # gelu(x) - gelu(-x) = x
        slopes = torch.zeros(1) if kind == "none" else self.theirs.pop(f"{source}.scales").float()
        constant = torch.full_like(slopes, float(kind == "none"))
        return (signs[:, None], torch.zeros(SCALE_HIDDEN)), (slopes.outer(signs), constant)

    def scaled_block(self, name: str, source: str, kind: str, width: int, heads: int) -> None:
        self.block(name, source)
        source = f"{source}.attn.ssmax_layer"
        first, second = self.length_maps(source, kind)
        self.put(f"{name}.length_in", first)
        self.put(f"{name}.length_out", _spread(second, width))
        if kind.startswith("qassmax"):
            gate_out = self.take(f"{source}.query_mlp.2")
            self.put(f"{name}.gate_in", self.take(f"{source}.query_mlp.0"))
            self.put(f"{name}.gate_out", _spread(gate_out, width // heads))

    def cells(self, source: str) -> None:
        self.put("cells.embed", self.take(f"{source}.in_linear"))
        if self.config["col_target_aware"]:
            self.put("cells.label", self.take(f"{source}.y_encoder"))
        else:
            width, inputs = self.sizes.cell_width, max(self.sizes.classes, 1)
            self.put("cells.label", (torch.zeros(width, inputs), torch.zeros(width)))
        if self.sizes.affine:
            for part, letter in (("gain", "w"), ("offset", "b")):
                self.put(f"cells.{part}", self.take(f"{source}.out_{letter}"))
                self.norm(f"cells.{part}_norm", f"{source}.ln_{letter}")

    def columns(self, source: str) -> None:
        scaling = (self.config["col_ssmax"], self.sizes.cell_width, self.sizes.column_heads)
        for index in range(self.sizes.column_blocks):
            name, block = f"columns.{index}", f"{source}.tf_col.blocks.{index}"
            self.ours[f"{name}.inducing"] = self.theirs.pop(f"{block}.ind_vectors")
            self.scaled_block(f"{name}.summarise", f"{block}.multihead_attn1", *scaling)
            self.block(f"{name}.distribute", f"{block}.multihead_attn2")

    def rows(self, source: str) -> None:
        self.ours["rows.summaries"] = self.theirs.pop(f"{source}.cls_tokens")
        self.ours["rows.frequencies"] = self.theirs.pop(f"{source}.tf_row.rope.freqs")
        self.norm("rows.norm", f"{source}.out_ln")
        for index in range(self.sizes.row_blocks):
            self.block(f"rows.{index}", f"{source}.tf_row.blocks.{index}")
            if self.config["row_rope_interleaved"]:
                for part in ("query.weight", "query.bias", "key.weight", "key.bias"):
                    name = f"rows.{index}.{part}"
                    self.ours[name] = _halves_from_pairs(self.ours[name], self.sizes.row_heads)

    def table(self, source: str) -> None:
        scaling = (self.config["icl_ssmax"], self.sizes.width, self.sizes.table_heads)
        self.put("table.label", self.take(f"{source}.y_encoder"))
        for index in range(self.sizes.table_blocks):
            self.scaled_block(f"table.{index}", f"{source}.tf_icl.blocks.{index}", *scaling)
        self.norm("table.norm", f"{source}.ln")
        self.put("head", self.take(f"{source}.decoder.0"))
        self.put("readout", self.take(f"{source}.decoder.2"))


def convert(state: dict[str, Tensor], config: dict[str, Any], source: str) -> Sections:
    renaming = _Renaming(state, completed(config))
    renaming.cells("col_embedder")
    renaming.columns("col_embedder")
    renaming.rows("row_interactor")
    renaming.table("icl_predictor")
    if renaming.theirs:
        unread = next(iter(renaming.theirs))
        raise ValueError(f"it has more weights than its config calls for, such as {unread}")
    recipe = "tabicl" if renaming.sizes.classes else "tabicl-regression"
    return sections(Network, renaming.sizes, renaming.ours, recipe, f"TabICL {source}")
