"""Draws TabPFN-3.5's members, as the arrays that docs/maintainers/formats.md describes.

Each call of a generator is one that the `tabpfn` package makes, so a seed gives the same members.
"""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator, default_rng
from scipy import special, stats

from pfnrt import _runtime
from pfnrt.fitting.rows import Rows
from pfnrt.support.statistics import Floats, Indices
from pfnrt.tables.schema import Column, Kind, Schema

USUAL_MEMBERS, MOST_COVERING_MEMBERS = 8, 32  # for N_ESTIMATORS="auto"
FARTHEST_BORDER = 1000  # in deviations of the target: a bucket beyond it gets no probability
HALF_NORMAL_MEAN = 1.1829454199577  # in medians: see runtime/src/task/quantiles.h
Settings = dict[str, Any]


class Feature(NamedTuple):
    values: Floats  # the distinct ones; none for a number that stays as it is
    codes: Indices  # each one's place in the package's order
    levels: int = 0  # a category's, of which a missing value is the last


def _feature(cells: Floats, column: Column, is_declared: bool, settings: Settings) -> Feature:
    values, levels = np.unique(cells[~np.isnan(cells)]), len(np.unique(cells))
    names = [column.categories[int(code)] for code in values if column.kind == Kind.CATEGORY]
    if None in map(_runtime.parse_plain_number, names):
        is_category = is_declared or levels <= settings["MIN_CARDINALITY_FOR_TEXT"]
        if not is_category and levels > len(values):
            names.append("__MISSING__")  # which uses up a code
        codes = np.array(names, object).argsort().argsort()
        return Feature(values, codes[: len(values)], levels * is_category)
    is_long = len(cells) > settings["MIN_NUMBER_SAMPLES_FOR_CATEGORICAL_INFERENCE"]
    most = is_long * (settings["MIN_UNIQUE_FOR_NUMERICAL_FEATURES"] - 1)
    most = settings["MAX_UNIQUE_FOR_CATEGORICAL_FEATURES"] if is_declared else most
    if levels <= most or names:  # numbers that are written as text always become codes
        return Feature(values, np.arange(len(values)), levels * (levels <= most))
    return Feature(np.empty(0), np.empty(0, int))


def _subsets(slots: Indices, most: int, rng: Generator) -> Iterator[Indices]:
    """Each member takes the next from a shuffled pool, so that all columns are used equally."""
    slots, pool = rng.permutation(slots), np.empty(0, int)
    while True:
        taken, pool = pool[:most], pool[most:]
        if missing := min(most, len(slots)) - len(taken):
            pool = rng.permutation(np.setdiff1d(np.arange(len(slots)), taken))
            taken, pool = np.append(taken, pool[:missing]), pool[missing:]
        yield np.sort(slots[taken])


def _labels(rows: Rows, members: int, settings: Settings, rng: Generator) -> list[Settings]:
    rng.integers(0, 1000)  # these two draws are for rotating the columns, which is not used
    rng.choice(members, members, replace=False)
    orders = np.unique(rng.random((3 * members, len(rows.task.native.classes))).argsort(), axis=0)
    turns, rest = divmod(members, len(orders))
    orders = np.vstack([orders.repeat(turns, axis=0), orders[rng.choice(len(orders), rest)]])
    if not settings["CLASS_SHIFT_METHOD"]:
        orders.sort()
    return [{"class_order": order, "labels": order[rows.task.targets]} for order in orders]


def _power_transformed(targets: Floats, borders: Floats) -> Settings:
    """The targets after Yeo-Johnson, and the place of each border among the buckets of those."""
    values, power = stats.yeojohnson(targets)
    own = borders * values.std() + values.mean()
    own = np.sign(own) * special.inv_boxcox1p(np.abs(own), np.where(own < 0, 2 - power, power))
    usable = np.flatnonzero(np.abs(own) <= FARTHEST_BORDER)
    places = np.interp(borders, own[usable], usable)
    for inner, outer in ((1, 0), (len(own) - 2, len(own) - 1)):
        if outer in usable:
            widths = (borders - own[inner]) / (own[outer] - own[inner])
            tail = inner + (outer - inner) * special.erf(widths * special.erfinv(0.5))
            places = np.where(widths > 0, tail, places)
    places[[0, -1]] = usable[[0, -1]]
    return {"labels": stats.zscore(values), "places": places}


def _targets(rows: Rows, members: int, settings: Settings) -> list[Settings]:
    targets, borders = np.asarray(rows.task.targets, float), np.array(rows.task.native.borders)
    means = (borders[:-1] + borders[1:]) / 2
    means[[0, -1]] = borders[[1, -2]] + HALF_NORMAL_MEAN * (borders[[0, -1]] - borders[[1, -2]])
    plain = {"labels": targets, "places": np.arange(len(borders)), "means": means}
    powered = plain | _power_transformed(targets, borders) if np.ptp(targets) else plain
    kinds = [powered if name else plain for name in settings["REGRESSION_Y_PREPROCESS_TRANSFORMS"]]
    return [kind for kind in kinds for _ in range(members // len(kinds))] + kinds


def draw_members(
    options: _runtime.Options,
    schema: Schema,
    rows: Rows,
    declared: Collection[int],
    settings: Settings,
) -> Iterator[Settings]:
    """No members if no column varies. `declared` are the columns that were called categories."""
    classes, columns = len(rows.task.native.classes), len(schema.columns)
    for name, size in {"samples": len(rows), "features": columns, "classes": classes}.items():
        if size > settings[field := f"MAX_NUMBER_OF_{name.upper()}"]:
            raise ValueError(f"The table has {size:,} {name}, but {field} is {settings[field]:,}")
    features = {
        j: _feature(cells, schema.columns[j], j in declared, settings)
        for j, cells in enumerate(rows.features.T[:columns])
        if len(np.unique(cells)) > 1
    }
    bits = settings["FINGERPRINT_FEATURE"] * (32 if settings["ENABLE_GPU_PREPROCESSING"] else 64)
    most, members = (
        settings["max_features_per_estimator"],
        options.members or settings["N_ESTIMATORS"],
    )
    if members == "auto":
        members = int(np.clip(-(-columns // most), USUAL_MEMBERS, MOST_COVERING_MEMBERS))
    if (deviations := settings["OUTLIER_REMOVAL_STD"]) == "auto":
        task = "CLASSIFICATION" if classes else "REGRESSION"
        deviations = settings[f"_{task}_DEFAULT_OUTLIER_REMOVAL_STD"]

    of_members, of_columns, _ = default_rng(options.seed).integers(0, 2**63 - 1, 3)
    subsets = _subsets(np.array(list(features)), most - (bits == 64), default_rng(of_columns))
    rng = default_rng(options.seed)
    tasks = _labels(rows, members, settings, rng) if classes else _targets(rows, members, settings)
    seeds = default_rng(of_members).integers(0, 2**31 - 1, members if features else 0)
    for seed, of_task, subset in zip(seeds, tasks, subsets, strict=False):
        slots, rng = sorted(subset, key=lambda j: not features[j].levels), default_rng(seed)
        levels = [features[j].levels for j in slots] + [0] * bool(bits)
        order = default_rng(seed).permutation(len(levels))
        draw = {
            "slots": slots,
            "table": rows.features[:, slots].ravel(),
            "column_order": order if settings["FEATURE_SHIFT_METHOD"] else np.sort(order),
            "outlier_deviations": np.where(levels, np.inf, deviations or np.inf),
            "fingerprint_bits": [bits],
            "rank_edges": [settings["rank_edges"]],
            "temperature": [settings["SOFTMAX_TEMPERATURE"]],
            "averages_logits": [settings.get("average_before_softmax", False)],
        }
        for place, (values, codes, count) in enumerate(features[j] for j in slots):
            draw[f"values.{place}"] = values
            draw[f"codes.{place}"] = (
                [*rng.permutation(count)[codes], np.nan] if count else [*codes, -1]
            )
        yield {"class_order": [], "places": []} | draw | of_task
