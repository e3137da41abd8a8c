"""Adam as in the paper, or Muon for the blocks' matrices, which learns more in a short run."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from pfnrt.networks.row_attention import Network


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Five quintic Newton-Schulz steps push all singular values to about one."""
    tall = matrix.shape[0] > matrix.shape[1]
    wide = (matrix.T if tall else matrix) / matrix.norm().clamp_min(1e-12)
    for _ in range(5):
        gram = wide @ wide.T
        wide = 3.4445 * wide + (2.0315 * gram @ gram - 4.7750 * gram) @ wide
    return wide.T if tall else wide


class Muon(torch.optim.Optimizer):
    """In float32, because torch's own works in bfloat16, which most CPUs emulate slowly."""

    def __init__(self, matrices: Iterable[Tensor], rate: float) -> None:
        super().__init__(matrices, {"lr": rate})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for matrix in group["params"]:
                momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
                momentum.lerp_(matrix.grad, 0.05)
                update = _orthogonalise(matrix.grad.lerp(momentum, 0.95))
                scale = max(1, matrix.shape[0] / matrix.shape[1]) ** 0.5
                matrix.mul_(1 - 0.02 * group["lr"]).sub_(update, alpha=group["lr"] * scale)


def build(name: str, network: Network, rate: float) -> list[torch.optim.Optimizer]:
    if name == "adam":
        return [torch.optim.Adam(network.parameters(), rate)]
    matrices = [p for p in network.blocks.parameters() if p.ndim == 2]
    matrices.append(network.get_parameter("head.weight"))
    others = [p for p in network.parameters() if all(p is not matrix for matrix in matrices)]
    return [Muon(matrices, 2 * rate), torch.optim.Adam(others, rate / 2, (0.9, 0.98))]
