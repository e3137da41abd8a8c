"""The `config` of a TabPFN-3.5 checkpoint: its defaults, and what we refuse."""

from typing import Any

LARGEST_SIZE = 1 << 14  # that a weights file may state
COUNTS = {
    "max_num_classes": 0,  # this and the next have no default
    "num_buckets": 0,
    "embed_dim": 128,
    "dist_embed_num_blocks": 3,
    "dist_embed_num_heads": 8,
    "dist_embed_num_inducing_points": 128,
    "feature_group_size": 3,
    "feat_agg_num_blocks": 3,
    "feat_agg_num_heads": 8,
    "feat_agg_num_cls_tokens": 8,
    "nlayers": 24,
    "icl_num_heads": 16,
    "decoder_head_dim": 64,
    "decoder_num_heads": 6,
    "ff_factor": 2,
    "fourier_encoding_num_frequencies": 32,
    "cell_ecdf_num_frequencies": 4,
    "cell_ecdf_num_buckets": 8192,
}
# The one value that we run. Most are switches that the package has retired.
FIXED = {
    "softmax_scaling_mlp_hidden_dim": 64,
    "decoder_use_softmax_scaling": True,
    "feat_agg_use_softmax_scaling": False,
    "icl_bf16": False,
    "layernorm_elementwise_affine": True,
    "use_fourier_cell_embedding": True,
    "use_mlp_heads": True,
    "use_nan_indicators": True,
    "use_qk_norm": True,
    "use_rope": True,
    "y_encoder_layernorm": True,
}
KEY_HEADS = {"icl_num_kv_heads": None, "icl_num_kv_heads_test": 1}
# They change no answer. The base is stored among the weights, as its frequencies.
UNUSED = ("name", "feat_agg_rope_base")
UNUSED_WORDS = {"chunk", "batched"}


def completed(config: dict[str, Any]) -> dict[str, Any]:
    """With the defaults for what is missing, and both numbers of key heads."""
    full: dict[str, Any] = COUNTS | FIXED | KEY_HEADS | config
    for name, value in full.items():
        if name in COUNTS:
            if not isinstance(value, int) or not 0 < value <= LARGEST_SIZE:
                raise ValueError(f"its {name}={value!r} is not a whole number, 1 to {LARGEST_SIZE}")
        elif name in FIXED:
            if value != FIXED[name]:
                raise ValueError(f"its {name}={value!r} is not supported: only {FIXED[name]!r}")
        elif name not in (*KEY_HEADS, *UNUSED) and UNUSED_WORDS.isdisjoint(name.split("_")):
            raise ValueError(f"its config has {name}={value!r}, which tabpfn 9.2.0 does not")
    key_heads = full["icl_num_kv_heads"] = full["icl_num_kv_heads"] or full["icl_num_heads"]
    test_heads = full["icl_num_kv_heads_test"] = full["icl_num_kv_heads_test"] or key_heads
    if test_heads not in (1, key_heads):
        raise ValueError(f"its icl_num_kv_heads_test={test_heads} is not supported: only 1 or None")
    return full
