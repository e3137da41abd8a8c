"""A model's tensors on the device. Large 16-bit products go to cuBLAS, and the rest to Triton."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from pfnrt import _runtime
from pfnrt.models.finding import read_tensor
from pfnrt_kernels.bias_gelu import bias_gelu_
from pfnrt_kernels.linear import linear

MOST_ROWS_WITHOUT_CUBLAS = 2048  # over all members


class Linear(NamedTuple):
    weight: Tensor  # (inputs, outputs)
    bias: Tensor

    def __call__(self, rows: Tensor, with_gelu: bool = False) -> Tensor:
        flat = rows.flatten(0, 1)
        if rows.dtype == torch.float32 or len(flat) <= MOST_ROWS_WITHOUT_CUBLAS:
            return linear(rows.contiguous(), self.weight, self.bias, with_gelu)
        if with_gelu:
            return bias_gelu_(rows @ self.weight, self.bias)
        return torch.addmm(self.bias, flat, self.weight).unflatten(0, rows.shape[:2])

    def columns(self, part: slice) -> "Linear":
        return Linear(self.weight[:, part], self.bias[part])


@dataclass(frozen=True)
class Weights:
    model: _runtime.Model
    device: torch.device
    dtype: torch.dtype

    def flat(self, name: str) -> Tensor:
        return torch.tensor(read_tensor(self.model, name), device=self.device)

    def pair(self, name: str) -> tuple[Tensor, Tensor]:
        return self.flat(f"{name}.weight"), self.flat(f"{name}.bias")

    def linear(self, *names: str, dtype: torch.dtype | None = None) -> Linear:
        """The maps side by side."""
        maps, dtype = [self.pair(name) for name in names], dtype or self.dtype
        weight = torch.cat([weight.view(-1, len(bias)) for weight, bias in maps], 1)
        return Linear(weight.to(dtype), torch.cat([bias for _, bias in maps]).to(dtype))
