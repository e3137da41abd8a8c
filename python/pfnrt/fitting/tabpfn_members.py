"""Draws TabPFN-3.5's members. The same seed gives those of the `tabpfn` package.

So each call of a generator here is one that the package makes, in the same order.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator, default_rng

from pfnrt import _runtime
from pfnrt.fitting.rows import Rows
from pfnrt.models.tabpfn_settings import read_settings
from pfnrt.support.statistics import Floats, Indices
from pfnrt.tables.schema import Kind, Schema

USUAL_MEMBERS, MOST_COVERING_MEMBERS = 8, 32  # for N_ESTIMATORS="auto"
MISSING_TEXT = "__MISSING__"  # in a column of text, it uses up a code


@dataclass(frozen=True)
class Feature:
    slot: int
    values: Floats  # the distinct ones; none for a number that stays as it is
    codes: Indices  # each one's place in the package's order
    levels: int = 0  # a category's, of which a missing value is the last

    def coding(self, rng: Generator) -> _runtime.Coding:
        if self.levels:
            return _runtime.Coding(self.values, rng.permutation(self.levels)[self.codes], np.nan)
        return _runtime.Coding(self.values, self.codes, -1)


def _sorted_places(names: list[str]) -> Indices:
    numbers = [_runtime.parse_plain_number(name) for name in names]
    return np.argsort(np.array(names if None in numbers else numbers, object)).argsort()


def _feature(
    slot: int, cells: Floats, schema: Schema, is_declared: bool, settings: dict[str, Any]
) -> Feature | None:
    """None for a constant."""
    column, values = schema.columns[slot], np.unique(cells[~np.isnan(cells)])
    has_missing = bool(np.isnan(cells).any())
    levels = len(values) + has_missing
    if levels < 2:
        return None
    if column.kind == Kind.CATEGORY:
        names = [column.categories[int(code)] for code in values]
        if not is_declared and levels > settings["MIN_CARDINALITY_FOR_TEXT"]:
            places = _sorted_places(names + [MISSING_TEXT] * has_missing)
            return Feature(slot, values, places[: len(values)])
        places = _sorted_places(names)
    else:
        is_long = len(cells) > settings["MIN_NUMBER_SAMPLES_FOR_CATEGORICAL_INFERENCE"]
        most = is_long * (settings["MIN_UNIQUE_FOR_NUMERICAL_FEATURES"] - 1)
        if levels > (settings["MAX_UNIQUE_FOR_CATEGORICAL_FEATURES"] if is_declared else most):
            return Feature(slot, np.empty(0), np.empty(0, int))
        places = np.arange(len(values))
    return Feature(slot, values, places, levels)


def _column_subsets(columns: int, most: int, rng: Generator) -> Iterator[Indices]:
    """Each member takes the next from a shuffled pool, so that all columns are used equally."""
    order, pool = rng.permutation(columns), np.empty(0, int)
    while True:
        taken, pool = pool[:most], pool[most:]
        if missing := min(most, columns) - len(taken):
            pool = rng.permutation(np.setdiff1d(np.arange(columns), taken))
            taken, pool = np.append(taken, pool[:missing]), pool[missing:]
        yield np.sort(order[taken])


def _class_orders(classes: int, members: int, method: str | None, rng: Generator) -> Any:
    rng.integers(0, 1000)  # these two draws are for rotating the columns, which is not used
    rng.choice(members, members, replace=False)
    if method is None or not classes:
        return [np.arange(classes)] * members
    if method == "rotate":
        shifts = rng.permutation(classes)[rng.choice(classes, members)]
        return [np.roll(np.arange(classes), shift) for shift in shifts]
    orders = np.unique(rng.random((3 * members, classes)).argsort(axis=1), axis=0)
    turns, rest = divmod(members, len(orders))
    return np.vstack([orders.repeat(turns, axis=0), orders[rng.choice(len(orders), rest)]])


def _check_limits(settings: dict[str, Any], **sizes: int) -> None:
    for name, size in sizes.items():
        field = f"MAX_NUMBER_OF_{name.upper()}"
        if size > settings[field]:
            raise ValueError(
                f"The table has {size:,} {name}, but this model's {field} is {settings[field]:,}"
            )


def draw_members(
    model: _runtime.Model,
    options: _runtime.Options,
    schema: Schema,
    rows: Rows,
    declared: Collection[int],
) -> list[_runtime.Draw]:
    """No members if no column varies. `declared` are the columns that were called categories."""
    settings = read_settings(model, options.settings.get("inference_config", "{}"))
    classes, columns = len(rows.task.native.classes), len(schema.columns)
    _check_limits(settings, samples=len(rows), features=columns, classes=classes)
    if classes > model.capabilities.classes:
        raise ValueError(f"y has {classes} classes, and the network {model.capabilities.classes}")
    found = (
        _feature(j, rows.features[:, j], schema, j in declared, settings) for j in range(columns)
    )
    features = [feature for feature in found if feature]
    if not features:
        return []

    bits = settings["FINGERPRINT_FEATURE"] * (32 if settings["ENABLE_GPU_PREPROCESSING"] else 64)
    most_columns = settings["max_features_per_estimator"]
    members = options.members or settings["N_ESTIMATORS"]
    if members == "auto":
        members = int(np.clip(-(-columns // most_columns), USUAL_MEMBERS, MOST_COVERING_MEMBERS))
    deviations = settings["OUTLIER_REMOVAL_STD"]
    if deviations == "auto":
        task = "CLASSIFICATION" if classes else "REGRESSION"
        deviations = settings[f"_{task}_DEFAULT_OUTLIER_REMOVAL_STD"]
    transforms = [None] if classes else settings["REGRESSION_Y_PREPROCESS_TRANSFORMS"]
    transforms = [*np.repeat(np.array(transforms, object), members // len(transforms)), *transforms]

    of_members, of_columns, _ = default_rng(options.seed).integers(0, 2**63 - 1, 3)
    subsets = _column_subsets(len(features), most_columns - (bits == 64), default_rng(of_columns))
    orders = _class_orders(
        classes, members, settings["CLASS_SHIFT_METHOD"], default_rng(options.seed)
    )
    draws = []
    for m, seed in enumerate(default_rng(of_members).integers(0, 2**31 - 1, members)):
        chosen = sorted((features[j] for j in next(subsets)), key=lambda each: not each.levels)
        for_codes, width = default_rng(seed), len(chosen) + bool(bits)
        order = default_rng(seed).permutation(width)
        draw = _runtime.Draw(
            [feature.slot for feature in chosen],
            [feature.coding(for_codes) for feature in chosen],
            order if settings["FEATURE_SHIFT_METHOD"] else np.arange(width),
            orders[m],
            transforms[m] is not None,
            bits,
            model.sizes["rank_edges"],
            deviations or np.inf,
            settings["SOFTMAX_TEMPERATURE"],
            options.settings.get("average") != "logits",
            rows.task.native.borders,
        )
        draws.append(draw)
    return draws
