"""Inputs and tolerances for the Triton kernels."""

import pytest
import torch

from pfnrt.networks.layers import Attention
from tests.support.engines import TRITON_DEVICE as DEVICE

TOLERANCES = {torch.float32: 2e-5, torch.float16: 4e-3}
if DEVICE == "cuda":  # the interpreter's bfloat16 products are wrong
    TOLERANCES[torch.bfloat16] = 3e-2
every_type = pytest.mark.parametrize("dtype", TOLERANCES, ids=str)


def noise(*shape, dtype=torch.float32):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape))).to(DEVICE, dtype)


def attend(queries, keys, values, heads):
    return Attention(heads)(queries, keys, values)


def assert_close(actual, expected, slack=0):
    tolerance = TOLERANCES[actual.dtype] + slack
    torch.testing.assert_close(actual.double(), expected, rtol=tolerance, atol=tolerance)
