"""Renames a TabPFN-3.5 checkpoint's tensors for one task, with NumPy alone.

Engines then see TabICL's network with other switches. A map that has no bias gets zeros.
"""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from pfnrt_export.converters import Sections, header
from pfnrt_export.converters.tabpfn35_config import completed

OLDER = {
    "tabpfn_v2": "2",
    "base": "2.5",
    "tabpfn_v2_5": "2.5",
    "tabpfn_v2_6": "2.6",
    "tabpfn_v3": "3",
}
LICENCE = "TabPFN-3.5 weights by Prior Labs ({}), whose licence allows non-commercial use only"
WAVE_GRAIN = 16  # the native engine takes sines in whole vectors
Floats = NDArray[np.float32]
Readers = dict[str, Callable[[], Any]]  # one tensor at a time, so that all are in memory only once


class _Renaming:
    def __init__(self, tensors: Readers, config: dict[str, Any]) -> None:
        self.unread, self.config = tensors, config
        self.ours: dict[str, bytes] = {}

    def take(self, name: str) -> Floats:
        tensor = np.asarray(self.unread.pop(name)(), np.float32)
        if not np.isfinite(tensor).all():
            raise ValueError(f"some of its weights are not finite, in {name}")
        return tensor

    def copy(self, name: str, source: str) -> None:
        self.ours[name] = self.take(source).tobytes()

    def put(self, name: str, weight: Floats) -> None:
        """`weight` is (outputs, inputs)."""
        self.ours[f"{name}.weight"] = weight.T.tobytes()
        self.ours[f"{name}.bias"] = np.zeros(len(weight), np.float32).tobytes()

    def layer(self, name: str, source: str) -> None:
        """A linear map or a LayerNorm."""
        self.put(name, self.take(f"{source}.weight"))
        if f"{source}.bias" in self.unread:
            self.copy(f"{name}.bias", f"{source}.bias")

    def rms_norm(self, name: str, source: str) -> None:
        self.copy(f"{name}.weight", f"{source}.weight")

    def feed_forward(self, name: str, source: str) -> None:
        self.layer(f"{name}.expand", f"{source}.mlp.0")
        self.layer(f"{name}.contract", f"{source}.mlp.2")

    def scaling(self, name: str, source: str) -> None:
        for ours, theirs in (("length", "base_mlp"), ("gate", "query_mlp")):
            self.layer(f"{name}.{ours}_in", f"{source}.softmax_scaling_layer.{theirs}.0")
            self.layer(f"{name}.{ours}_out", f"{source}.softmax_scaling_layer.{theirs}.2")

    def block(self, name: str, source: str, attention: str) -> None:
        attention = f"{source}.{attention}"
        query, key, value = (self.take(f"{attention}.{part}_projection.weight") for part in "qkv")
        if f"{source}.layernorm_kv.weight" in self.unread:  # two norms' gains go into the maps
            query = query * self.take(f"{source}.layernorm_q.weight")
            gain = self.take(f"{source}.layernorm_kv.weight")
            key, value = key * gain, value * gain
            self.ours[f"{name}.norm1.weight"] = np.ones_like(gain).tobytes()
            self.rms_norm(f"{name}.norm2", f"{source}.layernorm2")
        else:
            self.rms_norm(f"{name}.norm1", f"{source}.layernorm")
            self.rms_norm(f"{name}.norm2", f"{source}.layernorm_mlp")
        self.put(f"{name}.query", query)
        for part, weight in (("key", key), ("value", value)):
            # With fewer key heads, each is repeated for the query heads that share it.
            sharing = len(query) // len(weight)
            heads = weight.reshape(self.config["icl_num_kv_heads"] if sharing > 1 else 1, -1)
            self.put(f"{name}.{part}", heads.repeat(sharing, 0).reshape(query.shape))
        self.rms_norm(f"{name}.query_norm", f"{attention}.q_norm")
        self.rms_norm(f"{name}.key_norm", f"{attention}.k_norm")
        self.layer(f"{name}.output", f"{attention}.out_projection")
        self.feed_forward(name, source)
        if f"{attention}.softmax_scaling_layer.base_mlp.0.bias" in self.unread:
            self.scaling(name, attention)

    def cells(self, source: str) -> int:
        """One map takes a group (z, flags, ranks) to all angles, and another takes their sines,
        their cosines and the group to the cell. Returns the number of angles."""
        frequencies = self.take(f"{source}.fourier.frequencies")
        size, turns = len(frequencies), self.config["cell_ecdf_num_frequencies"]
        of_values = np.split(self.take(f"{source}.fourier.in_linear.weight"), 2, 1)
        direct, of_ranks = np.split(self.take(f"{source}.metadata_linear.weight"), [2 * size], 1)
        used = frequencies.size + size * turns
        angles = np.zeros((used + -used % WAVE_GRAIN, 3 * size), np.float32)
        places = np.arange(size)
        inputs = np.r_[places.repeat(frequencies.shape[1]), 2 * size + places.repeat(turns)]
        half_turns = np.tile(np.arange(1, turns + 1), size)
        angles[np.arange(used), inputs] = np.r_[frequencies.ravel(), np.pi * half_turns]
        embed = np.zeros((len(direct), 2 * len(angles) + 3 * size), np.float32)
        for wave in (0, 1):  # sines, cosines
            ranks = of_ranks.reshape(-1, size, 2, turns)[:, :, wave].reshape(len(embed), -1)
            embed[:, wave * len(angles) :][:, :used] = np.c_[np.tile(of_values[wave], size), ranks]
        embed[:, -3 * size : -size] = direct
        self.put("cells.angles", angles)
        self.put("cells.embed", embed)
        self.layer("cells.norm", f"{source}.layernorm")
        return len(angles)

    def stages(self) -> None:
        for index in range(self.config["dist_embed_num_blocks"]):
            name, source = f"columns.{index}", f"feature_distribution_embedder.layers.{index}"
            self.copy(f"{name}.inducing", f"{source}.inducing_vectors")
            self.block(f"{name}.summarise", f"{source}.cross_attn_block1", "attn")
            self.block(f"{name}.distribute", f"{source}.cross_attn_block2", "attn")
        self.copy("rows.summaries", "column_aggregator.cls_tokens")
        self.copy("rows.frequencies", "column_aggregator.rope.freqs")
        for index in range(self.config["feat_agg_num_blocks"]):
            self.block(f"rows.{index}", f"column_aggregator.blocks.{index}", "attention")
        self.rms_norm("rows.norm", "column_aggregator.out_ln")
        for index in range(self.config["nlayers"]):
            self.block(f"table.{index}", f"icl_blocks.{index}", "icl_attention")
        self.rms_norm("table.norm", "output_norm")

    def task(self, regression: bool) -> None:
        for name, source in (("cells.label", "col_y"), ("table.label", "icl_y")):
            self.layer(f"{name}_norm", f"{source}_layernorm")
            if regression:
                self.layer(name, f"{source}_encoder.regression")
            else:
                self.put(name, self.take(f"{source}_encoder.multiclass.embedding.weight").T)
        head = "heads.mlp_regression" if regression else "heads.mlp_classification"
        self.rms_norm("head.norm", f"{head}.norm")
        self.feed_forward("head", head)
        if regression:
            self.layer("readout", "heads.output_projection")
            is_saved = "criterion.borders" in self.unread
            self.copy("borders", "criterion.borders" if is_saved else "heads.regression_borders")
        else:
            self.layer("decoder.query", "heads.many_class_decoder.q_projection")
            self.layer("decoder.key", "heads.many_class_decoder.k_projection")
            self.scaling("decoder", "heads.many_class_decoder")


def _sizes(config: dict[str, Any], waves: int, regression: bool) -> list[int]:
    """In the order of column_row's."""
    classes = 0 if regression else config["max_num_classes"]
    return [
        config["embed_dim"],
        *(config[f"dist_embed_num_{name}"] for name in ("blocks", "heads", "inducing_points")),
        *(config[f"feat_agg_num_{name}"] for name in ("blocks", "heads", "cls_tokens")),
        *(config[name] for name in ("nlayers", "icl_num_heads", "ff_factor")),
        *(classes, classes or config["num_buckets"], config["feature_group_size"]),
        *(True, False, True, True),  # cyclic_groups, affine, column_gate, table_gate
        *(True, True, waves, config["cell_ecdf_num_buckets"]),  # rms_norms, label_norms
        *(config["icl_num_kv_heads_test"] == 1, True),  # one_test_head, residual_head
        *((config["decoder_num_heads"], config["decoder_head_dim"]) if classes else (0, 0)),
    ]


def _convert(entries: dict[str, str], tensors: Readers, source: str, regression: bool) -> Sections:
    """`entries` are JSON texts."""
    name = json.loads(entries["architecture_name"])
    if name != "tabpfn_v3_5":
        kind = f"TabPFN {OLDER[name]}" if name in OLDER else f"the architecture {name!r}"
        raise ValueError(f"it holds {kind}, and of TabPFN's versions pfnrt runs only 1 and 3.5")
    config = completed(json.loads(entries["config"]))
    renaming = _Renaming(tensors, config)
    renaming.ours["inference_config"] = entries["inference_config"].encode()
    renaming.ours["licence"] = LICENCE.format(source).encode()
    sizes = _sizes(config, renaming.cells("x_embed"), regression)
    renaming.stages()
    renaming.task(regression)
    for unread in sorted(renaming.unread):
        if not unread.startswith(("heads.", "criterion.", "col_y_encoder.", "icl_y_encoder.")):
            raise ValueError(f"it has more weights than its config calls for, such as {unread}")
    recipe = "tabpfn-3.5-regression" if regression else "tabpfn-3.5"
    return [*header("column_row", sizes, recipe, f"TabPFN-3.5 {source}"), *renaming.ours.items()]


def convert_safetensors(path: Path, source: str, regression: bool) -> Sections:
    with safe_open(path, "np") as file:
        tensors: Readers = {name: partial(file.get_tensor, name) for name in file.offset_keys()}
        return _convert(file.metadata() or {}, tensors, source, regression)


def convert(saved: dict[str, Any], source: str, regression: bool) -> Sections:
    """Of what torch saved. TabPFN 2's files do not name their architecture."""
    tensors = {name: tensor.detach().float for name, tensor in saved["state_dict"].items()}
    saved = {"architecture_name": "tabpfn_v2"} | saved
    wanted = saved.keys() & {"architecture_name", "config", "inference_config"}
    entries = {key: json.dumps(saved[key], default=repr) for key in wanted}
    return _convert(entries, tensors, source, regression)
