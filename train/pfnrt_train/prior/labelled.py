"""Mechanisms of our own whose classes have no order: rules over columns, and clusters.

`classes` is (tables, 1, 1), and `log_shares` (tables, 1, MAX_CLASSES) with -inf for unused classes.
"""

import torch
from torch import Tensor

from pfnrt_train.prior.sampler import Sampler, pick_columns, standardise

MAX_CLASSES = 10
RULES = 12
CONDITIONS = 3
CLUSTERS_A_CLASS = 4


def class_shares(draw: Sampler, classes: Tensor, imbalanced: bool) -> Tensor:
    spread = draw.between(-0.3, 1.5).clamp_min(0) * imbalanced
    log_shares = draw.normal(1, MAX_CLASSES) * spread
    return log_shares.masked_fill(draw.arange(MAX_CLASSES) >= classes, -torch.inf)


def correlated_features(draw: Sampler, rows: int, features: int) -> Tensor:
    """From independent columns to near copies of a few factors."""
    factors = int(draw.rng.integers(1, 8))
    loadings = draw.normal(factors, features) * draw.normal(factors, features).abs()
    common = standardise(draw.normal(rows, factors) @ loadings) * draw.log_between(0.1, 3)
    return standardise(common + draw.normal(rows, features))


def rule_labels(draw: Sampler, values: Tensor, log_shares: Tensor) -> Tensor:
    """A random blend of linear effects, curves and conjunctions of thresholds, plus noise."""
    _, rows, features = values.shape
    values = standardise(values)
    importance = (draw.normal(1, features) * draw.between(0, 2)).exp()

    def effect(terms: Tensor) -> Tensor:
        scores = standardise(terms @ draw.normal(terms.shape[2], MAX_CLASSES))
        return scores * draw.log_between(0.03, 1)

    curves = torch.sin(values * draw.normal(1, features) * 1.5 + draw.normal(1, features) * 3)
    tested = (importance.log() + draw.gumbel(RULES * CONDITIONS, features)).argmax(2).unsqueeze(1)
    operands = pick_columns(values, tested) * draw.normal(1, RULES * CONDITIONS).sign()
    holds = operands >= operands.gather(1, draw.index(rows, 1, RULES * CONDITIONS))
    holds |= draw.uniform(1, RULES * CONDITIONS) < 0.3  # shorter rules
    rules = holds.unflatten(2, (RULES, CONDITIONS)).all(3) * draw.normal(1, RULES).exp()

    scores = effect(values * importance) + effect(curves * importance) * 0.6 + effect(rules)
    scores = standardise(scores)
    ordinal = scores[:, :, :1] * draw.normal(1, MAX_CLASSES) * 1.5
    scores = torch.where(draw.chance(0.25), ordinal, scores)
    sharpness = draw.log_between(0.3, 4) * torch.where(draw.chance(0.25), 8.0, 1.0)
    scores = scores * sharpness + log_shares * (1 + 0.4 * sharpness)
    return (scores + draw.gumbel(rows, MAX_CLASSES)).argmax(2, keepdim=True)


def clusters(draw: Sampler, rows: int, features: int, log_shares: Tensor) -> tuple[Tensor, Tensor]:
    """The class causes the features: Gaussian clusters in a latent space, bent and blurred."""
    latent = int(draw.rng.integers(2, 4 + min(features, 16)))
    labels = (log_shares + draw.gumbel(rows, MAX_CLASSES)).argmax(2, keepdim=True)
    cluster = labels * CLUSTERS_A_CLASS + draw.index(CLUSTERS_A_CLASS, rows, 1)

    def lookup(entries: int, index: Tensor) -> Tensor:
        return draw.normal(entries, latent).gather(1, index.expand(-1, -1, latent))

    within_class = draw.between(-1, 1.5).clamp_min(0)
    centres = lookup(MAX_CLASSES, labels)
    centres = centres + within_class * lookup(MAX_CLASSES * CLUSTERS_A_CLASS, cluster)
    spread = (lookup(MAX_CLASSES, labels) * draw.between(0, 0.5)).exp()
    points = centres * draw.log_between(0.6, 8) / latent**0.5 + spread * draw.normal(rows, latent)
    points = points * (draw.normal(1, latent) * draw.between(0, 1)).exp()

    mixing = draw.normal(latent, features)
    values = standardise(points @ (mixing.sign() * mixing.abs().pow(draw.between(1, 4))))
    bent = standardise(torch.tanh(values * draw.between(0.3, 1.5) + draw.normal(1, features)))
    values = torch.where(draw.chance(0.4), bent, values)
    blur = draw.log_between(0.02, 1) * (draw.normal(1, features) * 0.7).exp()
    return standardise(values + blur * draw.normal(rows, features)), labels
