"""The Triton kernels for TabICLv2's shapes, against torch, and the engine's tiles."""

import numpy as np
import pytest
import torch
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from pfnrt import TabPFNClassifier
from pfnrt.networks.layers import Tiles, split_heads
from tests.support.engines import TRITON_DEVICE as DEVICE
from tests.support.engines import skip_unless_usable
from tests.support.kernels import assert_close, attend, every_type, noise
from tests.support.tables import assert_same, blobs

pytest.importorskip("triton")
from pfnrt.engines import triton_engine
from pfnrt_kernels.cell_attention import cell_attention
from pfnrt_kernels.finish_cells import finish_cells_
from pfnrt_kernels.inducing_attention import inducing_attention
from pfnrt_kernels.query_gate import query_gate_
from pfnrt_kernels.residual_norm import residual_norm


@pytest.fixture(autouse=True)
def usable():
    skip_unless_usable("triton", DEVICE)


def linear_map(inputs, outputs, dtype):
    return noise(inputs, outputs, dtype=dtype) / inputs**0.5, noise(outputs, dtype=dtype)


def apply(pair, rows):
    return rows.double() @ pair[0].double() + pair[1]


def norm(pair, rows):
    if pair[1] is None:
        return rows.double() / (rows.double().square().mean(-1, True) + 2**-23).sqrt() * pair[0]
    return functional.layer_norm(rows.double(), rows.shape[-1:]) * pair[0] + pair[1]


def each_head(gain, tokens):
    if gain is None:
        return tokens
    return norm((gain, None), tokens.unflatten(2, (-1, len(gain)))).flatten(2)


@every_type
@pytest.mark.parametrize(
    ("n", "m", "heads", "head", "rms"),
    [(2, 2, 1, 4, 0), (24, 4, 3, 16, 0), (33, 33, 2, 16, 0), (70, 3, 1, 22, 0), (35, 9, 3, 6, 1)],
)
def test_cell_attention_turns_queries_and_keys(dtype, n, m, heads, head, rms):
    projected, angles = noise(3, n, 3 * heads * head, dtype=dtype), noise(n, 1, head // 2) * 3
    cos, sin = angles[:, 0].cos(), angles[:, 0].sin()

    def turned(tokens):
        numbers = (
            torch.complex(*tokens.unflatten(2, (heads, 2, -1)).unbind(3)) * (1j * angles).exp()
        )
        return torch.cat([numbers.real, numbers.imag], 3).flatten(2)

    queries, keys, values = projected.double().chunk(3, 2)
    gains = noise(2, head) if rms else (None, None)
    queries, keys = map(each_head, gains, (turned(queries), turned(keys)))
    expected = attend(queries[:, :m], keys, values, heads)
    assert_close(cell_attention(projected, cos, sin, m, *gains), expected)


@every_type
@pytest.mark.parametrize(
    ("m", "inducing", "width", "heads", "rms"),
    [(1, 128, 128, 8, 0), (65, 5, 24, 2, 0), (17, 70, 10, 1, 0), (19, 7, 18, 3, 1)],
)
def test_inducing_attention_makes_its_own_queries(dtype, m, inducing, width, heads, rms):
    cells, cache = noise(2, m, width) * 3 + 5, noise(2, inducing, 2 * width, dtype=dtype)
    gains, query = tuple(noise(2, width) / 2), linear_map(width, width, dtype)
    gains, head_gain = ((gains[0], None), noise(width // heads)) if rms else (gains, None)
    queries = each_head(head_gain, apply(query, norm(gains, cells)))
    expected = attend(queries, *cache.double().chunk(2, 2), heads)
    parts = (split_heads(part, heads).contiguous() for part in cache.chunk(2, 2))
    assert_close(inducing_attention(cells, gains, query, *parts, head_gain), expected)


@every_type
@pytest.mark.parametrize(("count", "width", "hidden"), [(1, 128, 256), (67, 24, 72), (17, 5, 5)])
def test_finish_cells(dtype, count, width, hidden):
    tokens, mixed = noise(1, count, width) + 2, noise(count, width, dtype=dtype)
    shapes, gains = ((width, width), (width, hidden), (hidden, width)), tuple(noise(2, width) / 2)
    output, expand, contract = (linear_map(*shape, dtype) for shape in shapes)
    expected = tokens + apply(output, mixed)
    expected += apply(contract, functional.gelu(apply(expand, norm(gains, expected))))
    finish_cells_(tokens, mixed, output, gains, expand, contract)
    assert_close(tokens.to(dtype), expected)


@every_type
@pytest.mark.parametrize(("rows", "heads", "head"), [(1, 8, 64), (13, 3, 16), (5, 7, 18)])
def test_query_gate(dtype, rows, heads, head):
    queries, scales = noise(rows, heads, head, dtype=dtype), noise(heads * head)
    first, second = linear_map(head, 64, dtype), linear_map(64, head, dtype)
    gates = 1 + apply(second, functional.gelu(apply(first, queries))).tanh()
    expected = queries * gates * scales.view(heads, head)
    assert_close(query_gate_(queries, scales, first, second), expected)


@every_type
@pytest.mark.parametrize(("rows", "width"), [(1, 2), (17, 96), (5, 512)])
def test_residual_norm_keeps_the_sum_and_returns_its_norm(dtype, rows, width):
    tokens, update = noise(1, rows, width) + 20, noise(rows, width, dtype=dtype)
    gains, total = tuple(noise(2, width)), tokens.double() + update
    for pair in (gains, (gains[0], None)):
        assert_close(residual_norm(tokens, *pair, dtype), norm(pair, tokens))
    assert_close(residual_norm(tokens, *gains, dtype, update), norm(gains, total))
    assert_close(tokens, total)


@pytest.mark.usefixtures("quick_interpreter", "small_tabicl")
def test_tiles_buckets_and_float16_agree_with_the_native_engine(monkeypatch):
    monkeypatch.setattr(triton_engine, "MAX_CHUNK_ROWS", 16)
    monkeypatch.setattr(Tiles, "cells", 70)
    X, y, X_test, _ = blobs(24, features=3, gap=0.8)
    native = TabPFNClassifier("tabicl-v2", 2, engine="native").fit(X, y)
    fitted = TabPFNClassifier("tabicl-v2", 2, DEVICE, "triton", "float16").fit(X, y)
    assert_same(fitted.predict_proba(X_test[:9]), native.predict_proba(X_test[:9]), 5e-3)
    assert_same(fitted.embed(X_test[:2]), native.embed(X_test[:2]), 3e-2)
    for rows in np.split(X_test[:9], 3)[: 3 if DEVICE == "cuda" else 1]:  # the second is captured
        with FlopCounterMode(display=False) as counter:
            assert_same(fitted.predict_proba(rows), native.predict_proba(rows), 5e-3)
        assert counter.get_total_flops() == 0  # a CUDA graph may hold no product of torch's
