"""The `inference_config` of a TabPFN-3.5 checkpoint: the settings of its recipe."""

import json
from typing import Any

from pfnrt import _runtime

# By field: the package's default, and then the other values that are supported. A type stands for
# any positive number of it, or any list that is not empty.
Fields = dict[str, tuple[Any, ...]]

FIELDS: Fields = {
    "PREPROCESS_TRANSFORMS": (None, list),
    "N_ESTIMATORS": ("auto", int),
    "SOFTMAX_TEMPERATURE": (0.9, int, float),
    "OUTLIER_REMOVAL_STD": ("auto", None, int, float),
    "_CLASSIFICATION_DEFAULT_OUTLIER_REMOVAL_STD": (12.0, None, float),
    "_REGRESSION_DEFAULT_OUTLIER_REMOVAL_STD": (None, float),
    "MAX_UNIQUE_FOR_CATEGORICAL_FEATURES": (30, 0, int),
    "MIN_UNIQUE_FOR_NUMERICAL_FEATURES": (4, 0, int),
    "MIN_NUMBER_SAMPLES_FOR_CATEGORICAL_INFERENCE": (100, 0, int),
    "MIN_CARDINALITY_FOR_TEXT": (30, 0, int),
    "MAX_NUMBER_OF_CLASSES": (10, int),
    "MAX_NUMBER_OF_FEATURES": (500, int),
    "MAX_NUMBER_OF_SAMPLES": (10_000, int),
    "FEATURE_SHIFT_METHOD": ("shuffle", None),
    "CLASS_SHIFT_METHOD": ("shuffle", None),
    "FINGERPRINT_FEATURE": (True, False),
    "ENABLE_GPU_PREPROCESSING": (False, True),
    "REGRESSION_Y_PREPROCESS_TRANSFORMS": ([None, "safepower"], [None], ["safepower"]),
    "FEATURE_SUBSAMPLING_METHOD": ("balanced",),
    "POLYNOMIAL_FEATURES": ("no",),
    "SUBSAMPLE_SAMPLES": (None,),
    "TRANSFORM_DATES": (False,),
    "TRANSFORM_TEXT": (False,),
    "PASSTHROUGH_INF": (False,),
    "USE_SKLEARN_16_DECIMAL_PRECISION": (False,),
    "FIX_NAN_BORDERS_AFTER_TARGET_TRANSFORM": (True,),
    # These tune steps that are refused above, or guard the package's own speed.
    "TEXT_N_COMPONENTS": (30, int),
    "SAMPLE_SUBSAMPLING_METHOD": ("auto", "balanced", "stratified", "majority_downsample"),
    "FEATURE_SUBSAMPLING_CONSTANT_FEATURE_COUNT": (50, 0, int),
    "FEATURE_SUBSAMPLING_IMPORTANCE_TOP_K_COUNT": ("auto", int, float),
    "MAX_CPU_SAMPLES": (1000, int),
}
TRANSFORM_FIELDS: Fields = {
    "name": ("none",),
    "categorical_name": ("ordinal_shuffled",),
    "max_features_per_estimator": (500, int),
    "append_original": (False,),
    "global_transformer_name": (None,),
    "max_onehot_cardinality": (None, int),
    "differentiable": (False,),
}


def checked_fields(given: dict[str, Any], fields: Fields, owner: str) -> dict[str, Any]:
    """With the defaults for what is missing."""
    for name, value in given.items():
        if name not in fields:
            raise ValueError(f"{owner} has the unknown field {name}={value!r}")
        is_of_type = type(value) in fields[name] and value > type(value)()
        if not is_of_type and value not in fields[name]:
            raise ValueError(f"{owner} has {name}={value!r}, which is not supported")
    return {name: given.get(name, rules[0]) for name, rules in fields.items()}


def is_tabpfn(model: _runtime.Model) -> bool:
    return model.recipe.startswith("tabpfn-3.5")


def read_settings(model: _runtime.Model, overrides: str = "{}") -> dict[str, Any]:
    """Every field, with those of its one transform. `overrides` are JSON, like the model's own."""
    given = json.loads(bytes(model.section("inference_config"))) | json.loads(overrides)
    settings = checked_fields(given, FIELDS, "inference_config")
    if len(transforms := settings["PREPROCESS_TRANSFORMS"] or []) != 1:
        raise ValueError(f"inference_config has PREPROCESS_TRANSFORMS={transforms}; one is needed")
    transform = {"categorical_name": "none"} | transforms[0]
    return settings | checked_fields(transform, TRANSFORM_FIELDS, "inference_config")
