"""The `inference_config` of a TabPFN-3.5 checkpoint: the settings of its recipe."""

import json
from collections.abc import Mapping
from typing import Any

from pfnrt import _runtime


def _is_positive(value: Any) -> bool:
    return type(value) in (int, float) and value > 0


def _is_count(value: Any) -> bool:
    return type(value) is int and value >= 0


def _are_target_transforms(names: Any) -> bool:
    return isinstance(names, list) and bool(names) and all(n in (None, "safepower") for n in names)


# By field: the package's default, and then the other values that are supported, or a test of them.
FIELDS: dict[str, tuple[Any, ...]] = {
    "PREPROCESS_TRANSFORMS": ([], lambda steps: isinstance(steps, list) and len(steps) == 1),
    "N_ESTIMATORS": ("auto", lambda count: _is_count(count) and count > 0),
    "SOFTMAX_TEMPERATURE": (0.9, _is_positive),
    "OUTLIER_REMOVAL_STD": ("auto", None, _is_positive),
    "_CLASSIFICATION_DEFAULT_OUTLIER_REMOVAL_STD": (12.0, None, _is_positive),
    "_REGRESSION_DEFAULT_OUTLIER_REMOVAL_STD": (None, _is_positive),
    "MAX_UNIQUE_FOR_CATEGORICAL_FEATURES": (30, _is_count),
    "MIN_UNIQUE_FOR_NUMERICAL_FEATURES": (4, _is_count),
    "MIN_NUMBER_SAMPLES_FOR_CATEGORICAL_INFERENCE": (100, _is_count),
    "MIN_CARDINALITY_FOR_TEXT": (30, _is_count),
    "MAX_NUMBER_OF_CLASSES": (10, _is_count),
    "MAX_NUMBER_OF_FEATURES": (500, _is_count),
    "MAX_NUMBER_OF_SAMPLES": (10_000, _is_count),
    "FEATURE_SHIFT_METHOD": ("shuffle", None),
    "CLASS_SHIFT_METHOD": ("shuffle", "rotate", None),
    "FINGERPRINT_FEATURE": (True, False),
    "ENABLE_GPU_PREPROCESSING": (False, True),
    "REGRESSION_Y_PREPROCESS_TRANSFORMS": ([None, "safepower"], _are_target_transforms),
    "FEATURE_SUBSAMPLING_METHOD": ("balanced",),
    "POLYNOMIAL_FEATURES": ("no",),
    "SUBSAMPLE_SAMPLES": (None,),
    "TRANSFORM_DATES": (False,),
    "TRANSFORM_TEXT": (False,),
    "PASSTHROUGH_INF": (False,),
    "USE_SKLEARN_16_DECIMAL_PRECISION": (False,),
    "FIX_NAN_BORDERS_AFTER_TARGET_TRANSFORM": (True,),
    # These tune steps that are refused above, or guard the package's own speed.
    "TEXT_N_COMPONENTS": (30, _is_count),
    "SAMPLE_SUBSAMPLING_METHOD": ("auto", "balanced", "stratified", "majority_downsample"),
    "FEATURE_SUBSAMPLING_CONSTANT_FEATURE_COUNT": (50, _is_count),
    "FEATURE_SUBSAMPLING_IMPORTANCE_TOP_K_COUNT": ("auto", _is_positive),
    "MAX_CPU_SAMPLES": (1000, _is_count),
}
TRANSFORM_FIELDS: dict[str, tuple[Any, ...]] = {
    "name": ("none",),
    "categorical_name": ("ordinal_shuffled",),
    "max_features_per_estimator": (500, lambda count: _is_count(count) and count > 1),
    "append_original": (False,),
    "global_transformer_name": (None,),
    "max_onehot_cardinality": (None, _is_count),
    "differentiable": (False,),
}


def _checked(given: Mapping[str, Any], fields: dict[str, tuple[Any, ...]]) -> dict[str, Any]:
    for name, value in given.items():
        if name not in fields:
            raise ValueError(f"inference_config has the unknown field {name}={value!r}")
        if not any(rule(value) if callable(rule) else rule == value for rule in fields[name]):
            raise ValueError(f"inference_config has {name}={value!r}, which is not supported")
    return {name: given.get(name, rules[0]) for name, rules in fields.items()}


def is_tabpfn(model: _runtime.Model) -> bool:
    return model.recipe.startswith("tabpfn-3.5")


def read_settings(model: _runtime.Model, overrides: str = "{}") -> dict[str, Any]:
    """Every field, with those of its one transform. `overrides` are JSON, like the model's own."""
    given = json.loads(bytes(model.section("inference_config"))) | json.loads(overrides)
    settings = _checked(given, FIELDS)
    if not settings["PREPROCESS_TRANSFORMS"]:
        raise ValueError("inference_config has no PREPROCESS_TRANSFORMS, and one is needed")
    transform = {"categorical_name": "none"} | settings["PREPROCESS_TRANSFORMS"][0]  # its default
    return settings | _checked(transform, TRANSFORM_FIELDS)
