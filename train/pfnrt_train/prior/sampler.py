"""Seeded random draws for one batch of tables."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor


def upload(values: Tensor, device: torch.device) -> Tensor:
    """Only a copy from pinned memory does not wait for the work that a GPU has queued."""
    staged = values.pin_memory() if device.type == "cuda" else values
    return staged.to(device, non_blocking=True)


class Sampler:
    """Hyperparameters come from the host, so no draw waits for the device; bulk noise does not.

    A per-table draw has shape (tables, 1, 1), to broadcast over (tables, rows, columns).
    """

    def __init__(self, rng: np.random.Generator, tables: int, device: torch.device) -> None:
        self.rng = rng
        self.tables = tables
        self.device = device
        self.generator = torch.Generator(device).manual_seed(int(rng.integers(2**62)))

    def per_table(self, values: Sequence[float] | np.ndarray) -> Tensor:
        return upload(torch.as_tensor(values, dtype=torch.float32), self.device).view(-1, 1, 1)

    def between(self, low: float, high: float) -> Tensor:
        return self.per_table(self.rng.uniform(low, high, self.tables))

    def log_between(self, low: float, high: float) -> Tensor:
        return self.between(math.log(low), math.log(high)).exp()

    def chance(self, probability: float = 0.5) -> Tensor:
        return self.between(0, 1) < probability

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(self.tables, *shape, generator=self.generator, device=self.device)

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(self.tables, *shape, generator=self.generator, device=self.device)

    def index(self, size: int, *shape: int) -> Tensor:
        shape = (self.tables, *shape)
        return torch.randint(size, shape, generator=self.generator, device=self.device)

    def gumbel(self, *shape: int) -> Tensor:
        return -(-self.uniform(*shape).clamp_min(1e-20).log()).log()

    def arange(self, size: int) -> Tensor:
        return torch.arange(size, device=self.device)

    def tnlu(self, low: float, high: float) -> float:
        """The paper's Table 5: a normal cut at zero, whose mean and spread are log-uniform."""
        mean, spread = np.exp(self.rng.uniform(math.log(low), math.log(high), 2))
        while (value := self.rng.normal(mean, spread)) < 0:
            pass
        return float(value)

    def tnlu_per_table(self, low: float, high: float) -> Tensor:
        return self.per_table([self.tnlu(low, high) for _ in range(self.tables)])


def standardise(values: Tensor) -> Tensor:
    """Zero mean and unit variance along the rows."""
    values = values - values.mean(1, keepdim=True)
    values = values / values.abs().amax(1, keepdim=True).clamp_min(1e-30)  # squares cannot overflow
    return values / values.square().mean(1, keepdim=True).sqrt().clamp_min(1e-6)


def varies(values: Tensor) -> Tensor:
    """Along the rows, with NaN left out."""
    largest = values.nan_to_num(-math.inf).amax(1, keepdim=True)
    return largest > values.nan_to_num(math.inf).amin(1, keepdim=True)


def pick_columns(values: Tensor, columns: Tensor) -> Tensor:
    """values (tables, rows, any) at columns (tables, 1, k) -> (tables, rows, k)"""
    return values.gather(2, columns.expand(-1, values.shape[1], -1))
