"""The `config` of a TabICL checkpoint: its defaults, and what we refuse."""

from typing import Any

from pfnrt.networks.column_row import Sizes

USUAL_SCALING = "qassmax-mlp-elementwise"
SCALINGS = ("none", "ssmax", "ssmax-mlp", "ssmax-mlp-elementwise", "qassmax-mlp", USUAL_SCALING)
COUNTS = {
    "max_classes": 10,
    "num_quantiles": 999,
    "embed_dim": 128,
    "col_num_blocks": 3,
    "col_nhead": 8,
    "col_num_inds": 128,
    "col_feature_group_size": 3,
    "row_num_blocks": 3,
    "row_nhead": 8,
    "row_num_cls": 4,
    "icl_num_blocks": 12,
    "icl_nhead": 8,
    "ff_factor": 2,
}
# The default first.
CHOICES: dict[str, tuple[Any, ...]] = {
    "col_affine": (False, True),
    "col_feature_group": ("same", "valid", True, False),
    "col_target_aware": (True, False),
    "col_ssmax": (True, False, *SCALINGS),
    "icl_ssmax": (True, False, *SCALINGS),
    "row_rope_interleaved": (True, False),
    "bias_free_ln": (False, True),
    "activation": ("gelu",),
    "norm_first": (True,),
}
# For training only, or, for the base, stored among the weights as its frequencies.
UNUSED = ("dropout", "zero_init", "recompute", "row_rope_base")


def completed(config: dict[str, Any]) -> dict[str, Any]:
    """With the defaults for what is missing, and each kind of scaling by its name."""
    full: dict[str, Any] = COUNTS | {name: choices[0] for name, choices in CHOICES.items()} | config
    if full["max_classes"]:
        full["num_quantiles"] = COUNTS["num_quantiles"]  # a classifier may hold anything there
    for name, value in full.items():
        if name == "max_classes":
            if not isinstance(value, int) or value < 0 or value == 1:
                raise ValueError(f"its {name}={value!r} is neither 0 nor a whole number above 1")
        elif name in COUNTS:
            if not isinstance(value, int) or value < 1:
                raise ValueError(f"its {name}={value!r} is not a whole number above 0")
        elif name in CHOICES:
            if value not in CHOICES[name]:
                choices = ", ".join(map(repr, CHOICES[name]))
                raise ValueError(f"its {name}={value!r} is not supported: only {choices}")
        elif name not in UNUSED:
            raise ValueError(f"its config has {name}={value!r}, which tabicl 2.2.0 does not")
    for name in ("col_ssmax", "icl_ssmax"):
        if isinstance(full[name], bool):
            full[name] = USUAL_SCALING if full[name] else "none"
    return full


def sizes_of(config: dict[str, Any]) -> Sizes:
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
        column_gate=int(config["col_ssmax"].startswith("qassmax")),
        table_gate=int(config["icl_ssmax"].startswith("qassmax")),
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
    return sizes
