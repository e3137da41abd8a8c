"""Six kernel ridge regressions on the centred one-hot labels."""

from typing import Literal

import torch
from torch import Tensor

from pfnrt_train.recipes.features import Features

EXPERTS = 6
Kernel = Literal["linear", "gaussian", "laplace"]


def _points(kernel: Kernel, values: Tensor, weights: Tensor, sharpness: float, n: int) -> Tensor:
    """Weighted, then scaled so that a typical pair of training rows is `sharpness` apart."""
    points = values * weights
    known = points[:, :n]
    if kernel == "laplace":
        size = 1.3 * known.abs().mean(1, keepdim=True).sum(2, keepdim=True)
        return points * (sharpness / size.clamp_min(1e-12))
    size = 2 * known.square().mean(1, keepdim=True).sum(2, keepdim=True)
    return points * (sharpness / size.clamp_min(1e-12)).sqrt()


def _similarities(kernel: Kernel, points: Tensor, n: int) -> Tensor:
    """(tables, rows, n)"""
    if kernel == "laplace":
        return torch.cdist(points, points[:, :n], p=1).neg_().exp_()
    products = points @ points[:, :n].mT
    if kernel == "linear":
        return products.add_(1)
    squares = points.square().sum(2, keepdim=True)
    return products.mul_(2).sub_(squares).sub_(squares[:, :n].mT).clamp_(-60, 0).exp_()


def _inverse_factor(matrix: Tensor) -> Tensor:
    """Inverse of the Cholesky factor, by halves: three times as fast as a triangular solve."""
    n = matrix.shape[1]
    if n <= 64:
        identity = torch.eye(n, dtype=matrix.dtype, device=matrix.device)
        factor = torch.linalg.cholesky_ex(matrix).L
        inverse: Tensor = torch.linalg.solve_triangular(factor, identity, upper=False)
        return inverse
    half = n // 2
    inverse = torch.zeros_like(matrix)
    inverse[:, :half, :half] = first = _inverse_factor(matrix[:, :half, :half])
    below = matrix[:, half:, :half] @ first.mT
    rest = torch.baddbmm(matrix[:, half:, half:], below, below.mT, alpha=-1)
    inverse[:, half:, half:] = second = _inverse_factor(rest)
    inverse[:, half:, :half] = second @ (below @ -first)
    return inverse


def _ridge(similarities: Tensor, targets: Tensor, penalty: float) -> tuple[Tensor, Tensor]:
    """Scores of all rows, leave-one-out for the training rows; and the dual coefficients."""
    n = targets.shape[1]
    system = similarities[:, :n].clone()
    system.diagonal(dim1=1, dim2=2).add_(penalty)
    inverse_factor = _inverse_factor(system)
    duals = inverse_factor.mT @ (inverse_factor @ targets)
    left_out = targets - duals / inverse_factor.square().sum(1).unsqueeze(2)
    return torch.cat([left_out, similarities[:, n:] @ duals], 1), duals


def _slopes(similarities: Tensor, points: Tensor, duals: Tensor) -> Tensor:
    """Root of the summed squared gradient of a Gaussian expert along each axis of its points."""
    n = duals.shape[1]
    near = similarities[:, :n]
    pulls = near @ (duals.unsqueeze(3) * points[:, :n].unsqueeze(2)).flatten(2)
    pushes = (near @ duals).unsqueeze(3) * points[:, :n].unsqueeze(2)
    return (pulls.view_as(pushes) - pushes).square().sum((1, 2)).sqrt().unsqueeze(1)


def score(features: Features, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Scores as (tables, rows, EXPERTS, classes), and the weights found for the features."""
    n = targets.shape[1]
    mild = (features.relevance + 0.5 / n).pow(0.25) * features.present
    points = _points("gaussian", features.ranks, mild, 0.5, n)
    similarities = _similarities("gaussian", points, n)
    first, duals = _ridge(similarities, targets, 0.3)
    slopes = _slopes(similarities, points, duals) * mild
    weights = (slopes / slopes.amax(2, keepdim=True).clamp_min(1e-20) + 1e-3) * features.present

    equal = features.present.to(targets.dtype)
    others: list[tuple[Kernel, Tensor, Tensor, float, float]] = [
        ("linear", features.ranks, weights.square(), 2, 1),
        ("linear", features.scaled, equal, 2, 0.03),
        ("gaussian", features.scaled, weights, 0.3, 0.02),
        ("laplace", features.scaled, weights, 0.1, 0.1),
        ("laplace", features.ranks, weights.sqrt(), 2, 0.3),
    ]
    scores = [first]
    for kernel, values, weighting, sharpness, penalty in others:
        points = _points(kernel, values, weighting, sharpness, n)
        scores.append(_ridge(_similarities(kernel, points, n), targets, penalty)[0])
    return torch.stack(scores, 2).clamp(-2, 2), weights
