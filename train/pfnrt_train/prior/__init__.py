"""Synthetic classification tables, drawn in batches on the device that trains."""

from collections.abc import Collection
from dataclasses import dataclass

import torch
from torch import Tensor

from pfnrt_train.prior import columns, graphs, labelled, shapes
from pfnrt_train.prior.labelled import MAX_CLASSES
from pfnrt_train.prior.sampler import Sampler

MAX_FEATURES = 100
UNSEEN = -100  # a test row's label when no training row has its class; the loss skips it

MECHANISMS = ("scm", "bnn", "rules", "clusters")
REFINEMENTS = ("narrow", "categories", "skew", "useless", "missing", "imbalance", "label-noise")
SHAPES = ("trees", "many-levels", "twins")  # the first is a mechanism


@dataclass(frozen=True)
class Tables:
    """The first `training_rows` rows of each table are its context."""

    values: Tensor  # (tables, rows, columns), NaN where missing
    categorical: Tensor  # (tables, 1, columns); such columns hold codes from 0
    labels: Tensor  # (tables, rows): 0 .. classes - 1, or UNSEEN
    training_rows: int
    groups: Tensor | None = None  # (tables, training rows): twins share a number

    @property
    def one_hot(self) -> Tensor:
        """The training labels: (tables, training rows, MAX_CLASSES)."""
        known = self.labels[:, : self.training_rows]
        return torch.nn.functional.one_hot(known, MAX_CLASSES).to(self.values.dtype)


def _renumber(labels: Tensor, training_rows: int) -> Tensor:
    """Closes the gaps that classes without a training row leave."""
    seen = labels.new_zeros(len(labels), MAX_CLASSES).scatter(1, labels[:, :training_rows], 1)
    return torch.where(seen > 0, seen.cumsum(1) - 1, UNSEEN).gather(1, labels)


def sample(draw: Sampler, prior: Collection[str], training_rows: int, test_rows: int) -> Tables:
    """`prior` names the mechanisms and refinements in use. ("scm", "bnn") is the paper's."""
    rows = training_rows + test_rows
    mechanism = draw.rng.choice([name for name in (*MECHANISMS, "trees") if name in prior])
    features = int(draw.rng.integers(1, MAX_FEATURES + 1))
    if "narrow" in prior:  # most real tables have few columns
        features = int(min(MAX_FEATURES, 1 + draw.rng.lognormal(2.4, 0.9)))
    many = (3 + (MAX_CLASSES - 2) * draw.between(0, 1).square()).floor()
    classes = torch.where(draw.chance(), 2, many.clamp_max(MAX_CLASSES))
    log_shares = labelled.class_shares(draw, classes, "imbalance" in prior)

    if mechanism in ("rules", "trees"):
        values = labelled.correlated_features(draw, rows, features)
    elif mechanism == "clusters":
        values, labels = labelled.clusters(draw, rows, features, log_shares)
    else:
        graph = graphs.causal_model if mechanism == "scm" else graphs.neural_network
        values, target = graph(draw, rows, features)
        labels = columns.intervals(draw, target, classes, shuffle=True)
    values, categorical = columns.categorise(draw, values, 0.5 if "categories" in prior else 0.2)
    if mechanism == "rules":  # after the cut into categories, so that levels have effects
        labels = labelled.rule_labels(draw, values, log_shares)
    elif mechanism == "trees":
        labels = shapes.tree_labels(draw, values, log_shares)

    groups = None
    if "many-levels" in prior:
        values, categorical = shapes.many_levels(draw, values, categorical)
    if "twins" in prior:
        values, labels, groups = shapes.twins(draw, values, categorical, labels, training_rows)
    values = columns.refine(draw, values, categorical, prior)
    if "label-noise" in prior:
        flipped = draw.uniform(rows, 1) < draw.log_between(0.01, 0.3) * draw.chance(0.3)
        labels = torch.where(flipped, labels.gather(1, draw.index(rows, rows, 1)), labels)
    labels = _renumber(labels.squeeze(2), training_rows)
    return Tables(values, categorical, labels, training_rows, groups)
