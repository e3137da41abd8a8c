"""Synthetic regression tables: the classification priors' features, and a number to predict."""

from collections.abc import Collection

import torch
from torch import Tensor

from pfnrt_train.prior import MAX_FEATURES, columns, graphs, labelled
from pfnrt_train.prior.sampler import Sampler, pick_columns, standardise

MECHANISMS = ("scm", "bnn", "rules")
RULES = 8


def _effects(draw: Sampler, values: Tensor) -> Tensor:
    """A random blend of straight lines, curves, products and steps of a few columns."""
    _, rows, features = values.shape
    values = standardise(values)
    importance = (draw.normal(1, features) * draw.between(0, 2.5)).exp()

    def effect(terms: Tensor, least: float) -> Tensor:
        return standardise(terms @ draw.normal(terms.shape[2], 1)) * draw.log_between(least, 1)

    def chosen_columns() -> Tensor:
        places = (importance.log() + draw.gumbel(RULES, features)).argmax(2).unsqueeze(1)
        return pick_columns(values, places)

    def conditions() -> Tensor:
        operands = chosen_columns() * draw.normal(1, RULES).sign()
        return operands >= operands.gather(1, draw.index(rows, 1, RULES))

    curves = torch.sin(values * draw.normal(1, features) * 1.5 + draw.normal(1, features) * 3)
    steps = (conditions() & conditions()) * draw.normal(1, RULES).exp()
    products = chosen_columns() * chosen_columns() * draw.normal(1, RULES).exp()
    bends = effect(curves * importance, 0.02) + effect(products, 0.02) + effect(steps, 0.02)
    return standardise(effect(values * importance, 0.1) + bends * draw.chance(0.85))


def _noise(draw: Sampler, values: Tensor, signal: Tensor) -> Tensor:
    """Gaussian, uniform, skewed or heavy-tailed, of a size that may follow the row."""
    rows = values.shape[1]
    noise = torch.where(draw.chance(0.08), draw.uniform(rows, 1) - 0.5, draw.normal(rows, 1))
    skew = draw.between(-0.5, 0.8)
    noise = torch.where(draw.chance(0.25), (noise * skew).exp(), noise)
    noise = noise * (draw.normal(rows, 1) * draw.between(-0.7, 0.7).clamp_min(0)).exp()
    outlying = draw.uniform(rows, 1) < draw.log_between(0.003, 0.05) * draw.chance(0.12)
    noise = standardise(torch.where(outlying, noise * 6, noise))
    by_columns = _effects(draw, values).clamp(-3, 3) * draw.between(-0.4, 0.8).clamp_min(0)
    by_signal = signal.clamp(-3, 3) * draw.between(-0.5, 0.6) * draw.chance(0.35)
    return standardise(noise * (by_columns + by_signal).exp())


def _observe(draw: Sampler, latent: Tensor) -> Tensor:
    """As real targets come: plain, amounts, saturating, cut off, counts, or a few grades."""
    rows = latent.shape[1]
    amounts = (latent.clamp(-5, 5) * draw.log_between(0.15, 1.4)).exp()
    saturating = torch.sigmoid(latent * draw.log_between(0.7, 5) + draw.normal(1, 1))
    cut_off = (latent - draw.between(-2, 1.3)).clamp_min(0).pow(draw.between(1, 2.5))
    counts = torch.poisson(amounts * draw.log_between(0.2, 20), draw.generator)
    grades = (latent * draw.log_between(0.7, 3)).round()
    has_amount = latent + draw.normal(rows, 1) > draw.between(-1.5, 1.5)
    kind, target = draw.between(0, 1), latent
    shapes = (amounts, saturating, cut_off, counts, grades, amounts * has_amount)
    for start, shape in zip((0.42, 0.68, 0.76, 0.83, 0.9, 0.95), shapes, strict=True):
        target = torch.where(kind > start, shape, target)
    return torch.where(draw.chance(0.15), -target, target)


def sample(draw: Sampler, prior: Collection[str], rows: int) -> tuple[Tensor, Tensor, Tensor]:
    """Values (tables, rows, columns), which columns hold categories, and targets (tables, rows).

    A few tables are sorted by a column, so that their last rows lie past the range of the first.
    """
    mechanism = draw.rng.choice([name for name in MECHANISMS if name in prior] or MECHANISMS)
    features = int(draw.rng.integers(1, MAX_FEATURES + 1))
    if "narrow" in prior:
        features = int(min(MAX_FEATURES, 1 + draw.rng.lognormal(2.1, 0.85)))
    if mechanism == "rules":
        values = labelled.correlated_features(draw, rows, features)
    else:
        graph = graphs.causal_model if mechanism == "scm" else graphs.neural_network
        values, signal = graph(draw, rows, features)
    values, categorical = columns.categorise(draw, values, 0.5 if "categories" in prior else 0.2)
    signal = _effects(draw, values) if mechanism == "rules" else standardise(signal)

    noise_size = draw.log_between(0.03, 2) * draw.chance(0.4 if mechanism == "scm" else 0.92)
    target = _observe(draw, standardise(signal + noise_size * _noise(draw, values, signal)))
    order = torch.where(draw.chance(0.05), values[:, :, :1], draw.uniform(rows, 1)).argsort(1)
    values, target = values.take_along_dim(order, 1), target.take_along_dim(order, 1)

    values = columns.refine(draw, values, categorical, prior)
    return values, categorical.squeeze(1), target.squeeze(2)
