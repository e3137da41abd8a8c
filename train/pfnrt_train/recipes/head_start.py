"""Rows that carry the experts' scores, and logits that mix those scores through learned gates."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from pfnrt_train.prior import MAX_CLASSES, Tables
from pfnrt_train.recipes import experts
from pfnrt_train.recipes.experts import EXPERTS
from pfnrt_train.recipes.features import expand

DIRECT_FEATURES = 24
INPUTS = DIRECT_FEATURES + (EXPERTS + 2) * MAX_CLASSES + 3 * EXPERTS + 6
OUTPUTS = MAX_CLASSES + 2 * EXPERTS + 1
# Places among a row's inputs.
SCORES = slice(DIRECT_FEATURES + MAX_CLASSES, DIRECT_FEATURES + (EXPERTS + 1) * MAX_CLASSES)
SHARES = slice(SCORES.stop, SCORES.stop + MAX_CLASSES)


def logits(outputs: Tensor, scores: Tensor, shares: Tensor) -> Tensor:
    """With all outputs zero this is an even mix of the experts."""
    free, linear, logarithmic, prior = outputs.split([MAX_CLASSES, EXPERTS, EXPERTS, 1], 2)
    safe_shares = shares.clamp_min(1e-6)
    raw = scores + safe_shares.unsqueeze(2)
    # Ridge scores go below zero; this keeps them positive and in order.
    positive = (raw + (raw.square() + 0.04 * safe_shares.unsqueeze(2)).sqrt()).clamp_min(1e-6) / 2
    mixed = (linear.unsqueeze(3) + 0.25) * scores
    mixed = mixed + (0.25 * logarithmic.unsqueeze(3) + 0.125) * positive.log()
    total = free + mixed.sum(2) + (0.25 * prior + 0.125) * safe_shares.log()
    return total.masked_fill(shares == 0, -torch.inf)


def prepare(tables: Tables, alternate: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    n, rows = tables.training_rows, tables.values.shape[1]
    features = expand(tables)
    shares = tables.one_hot.mean(1, keepdim=True)
    targets = tables.one_hot - shares
    scores, weights = experts.score(features, targets)

    direct = torch.where(alternate, features.scaled, features.ranks) * weights
    direct = functional.pad(direct, (0, DIRECT_FEATURES - direct.shape[2]))
    variance = targets.square().sum(2, keepdim=True).mean(1, keepdim=True).clamp_min(1e-3)
    errors = (targets.unsqueeze(2) - scores[:, :n]).square().sum(3) / variance
    log_error = (errors.mean(1, keepdim=True) + 0.01).log()
    best = log_error.amin(2, keepdim=True)
    strength = (scores.square().sum(3) / variance).sqrt()

    def training_only(values: Tensor) -> Tensor:
        return functional.pad(values, (0, 0, 0, rows - n))

    parts = [
        direct,
        training_only(2 * targets),
        (scores / variance.sqrt().unsqueeze(3)).flatten(2),
        2 * shares,
        training_only(errors.sqrt()),
        strength,
        torch.tanh((log_error - best) * math.sqrt(n) / 4) * 2,
        training_only(torch.ones_like(targets[:, :, :1])),
        best,
        torch.full_like(best, math.log(min(n, 1024) / 200)),
        (features.present.sum(2, keepdim=True).clamp(1, 128).to(best.dtype) / 12).log(),
        ((shares > 0).sum(2, keepdim=True).to(best.dtype) / 3).log(),
        (2 * variance).log(),
    ]
    inputs = torch.cat([part.expand(-1, rows, -1) for part in parts], 2)
    return inputs, lambda outputs: logits(outputs, scores[:, n:], shares)
