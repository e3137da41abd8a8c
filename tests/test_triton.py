"""The Triton kernels and engine: on a GPU where there is one, else under the interpreter."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from pfnrt import TabPFNClassifier
from pfnrt.networks.layers import split_heads
from tests.support.engines import TRITON_DEVICE as DEVICE
from tests.support.engines import skip_unless_usable
from tests.support.kernels import assert_close, attend, every_type, noise
from tests.support.tables import assert_same, blobs

pytest.importorskip("triton")
from pfnrt.engines import UnavailableError, triton_blocks, triton_engine
from pfnrt_kernels.attention import attention
from pfnrt_kernels.device import Device
from pfnrt_kernels.linear import linear
from pfnrt_kernels.merge import merge
from pfnrt_kernels.residual_norm import residual_norm
from pfnrt_kernels.tiles import Tile, choose_tile
from tests.support.compile_triton import MODULES, SHARED_BYTES

WITHOUT_PRODUCTS = ("merge", "residual_norm")


@pytest.fixture(autouse=True)
def usable():
    skip_unless_usable("triton", DEVICE)


@every_type
@pytest.mark.parametrize(("n", "head"), [(1, 32), (63, 4), (64, 24), (65, 128), (129, 32)])
def test_context_attention_reads_a_fused_projection(dtype, n, head):
    parts = noise(2, n, 3 * 2 * head, dtype=dtype).chunk(3, 2)
    mixed = attention(parts[0], *(split_heads(part, 2) for part in parts[1:]))
    assert_close(mixed, attend(*(part.double() for part in parts), 2))


@every_type
@pytest.mark.parametrize(("m", "n"), [(1, 1), (1, 65), (1, 1000), (17, 191), (127, 33), (130, 257)])
@pytest.mark.parametrize("sharpness", [1, 60])  # scores near 200 overflow a plain exp
def test_query_attention_with_split_keys_and_large_scores(dtype, m, n, sharpness):
    queries = noise(1, m, 64, dtype=dtype) * sharpness
    keys, values = noise(1, n, 128, dtype=dtype).chunk(2, 2)
    expected = attend(queries.double(), keys.double(), values.double(), 2)
    # A score is a float32 sum in the device's own order, so it may be off by a few units in its
    # last place. exp turns that into a relative error of the weights.
    largest_score = (queries.double() @ keys.double().mT).abs().max().item() / 32**0.5
    slack = 4 * torch.finfo(torch.float32).eps * largest_score
    cache = (split_heads(part, 2).contiguous() for part in (keys, values))
    assert_close(attention(queries, *cache), expected, slack)


@every_type
@pytest.mark.parametrize("shape", [(1, 1, 1), (17, 101, 96), (65, 33, 10), (3, 64, 130)], ids=str)
def test_linear(dtype, shape):
    count, inputs, outputs = shape
    rows, bias = noise(1, count, inputs, dtype=dtype), noise(outputs, dtype=dtype)
    weight = noise(inputs, outputs, dtype=dtype) / inputs**0.5
    expected = rows.double() @ weight.double() + bias
    assert_close(linear(rows, weight, bias), expected)
    assert_close(linear(rows, weight, bias, with_gelu=True), functional.gelu(expected))


@pytest.mark.parametrize("splits", [1, 15, 17, 40])
def test_merge(splits):
    parts, log_totals, out = noise(3, splits, 24), noise(3, splits) * 4 - 500, noise(3, 24)
    merge(parts, log_totals, out)
    weights = (log_totals.double() * np.log(2)).softmax(1)
    assert_close(out, (weights.unsqueeze(2) * parts).sum(1))


@every_type
@pytest.mark.parametrize(("rows", "width"), [(1, 1), (17, 96), (5, 512), (3, 129)])
def test_post_norm(dtype, rows, width):
    tokens, update = noise(2, rows, width, dtype=dtype) * 3, noise(2, rows, width + 1, dtype=dtype)
    update, (gain, bias) = update[:, :, 1:] + 20, noise(2, width)
    expected = functional.layer_norm(tokens.double() + update, [width]) * gain + bias
    assert_close(residual_norm(tokens, gain, bias, dtype, update), expected)


@pytest.mark.usefixtures("quick_interpreter")
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-5), ("float16", 5e-3)])
def test_buckets_and_chunks_agree_with_the_native_engine(
    answering, precision, tolerance, monkeypatch
):
    monkeypatch.setattr(triton_engine, "MAX_CHUNK_ROWS", 70)
    for module in (triton_engine, triton_blocks):
        monkeypatch.setattr(module, "MOST_ROWS_WITHOUT_CUBLAS", 32)
    X, y, X_test, _ = blobs(50, gap=0.6)
    expected = answering(X, y, n_estimators=2, engine="native")(X_test)
    answer = answering(X, y, n_estimators=2, device=DEVICE, engine="triton", precision=precision)
    batches = [slice(50), slice(1), slice(4), slice(5, 7), slice(9, 12), slice(20, 30)]
    with ThreadPoolExecutor(3) as pool:
        results = pool.map(lambda rows: answer(X_test[rows]), batches)
        for rows, result in zip(batches, results, strict=True):
            assert_same(result, expected[rows], tolerance)


@pytest.mark.usefixtures("quick_interpreter")
def test_a_fit_says_where_it_runs():
    fitted = TabPFNClassifier("compact", 1, DEVICE, "triton").fit(*blobs(20)[:2])
    assert (fitted.engine_, fitted.device_) == ("triton", DEVICE)


@pytest.mark.usefixtures("quick_interpreter")
@pytest.mark.parametrize(("precision", "rows"), [("float32", 70), ("float16", 4)])
def test_float32_and_graphs_use_no_product_of_torch(precision, rows, monkeypatch):
    """Those follow the caller's TF32 setting, and share the caller's cuBLAS workspaces."""
    monkeypatch.setattr(triton_blocks, "MOST_ROWS_WITHOUT_CUBLAS", 16)
    X, y, X_test, _ = blobs(70)
    fitted = TabPFNClassifier("compact", 1, DEVICE, "triton", precision).fit(X[:20], y[:20])
    with FlopCounterMode(display=False) as counter:
        fitted.predict_proba(X_test[:rows])
    assert counter.get_total_flops() == 0
    with FlopCounterMode(display=False) as counter:
        fitted.predict_proba(X_test[:17])
    assert (counter.get_total_flops() > 0) == (precision == "float16")


def test_a_gpu_that_is_too_old_or_too_small_is_refused_with_the_reason():
    a100, t4 = Device(80, 108, 163 << 10), Device(75, 40, 64 << 10)
    triton_engine.require_capable(a100)
    with pytest.raises(UnavailableError, match=r"needs sm_80 .* is sm_75"):
        triton_engine.require_capable(t4)
    with pytest.raises(ValueError, match="32 KB of shared memory"):
        choose_tile(1, 128, 4, Device(80, 8, 32 << 10))


@pytest.mark.skipif(DEVICE == "cpu", reason="needs CUDA graphs")
def test_a_graph_outlives_those_of_other_fits():
    X, y, *_ = blobs()
    kept = TabPFNClassifier("compact", device=DEVICE, engine="triton").fit(X, y)
    expected = kept.predict_proba(X[:16])
    for _ in range(70):
        other = TabPFNClassifier("compact", device=DEVICE, engine="triton").fit(X, y)
        for classifier in (other, other, kept):
            assert_same(classifier.predict_proba(X[:16]), expected, 1e-3)


def test_the_cpu_is_for_the_interpreter_only(monkeypatch):
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    with pytest.raises(ValueError, match="TRITON_INTERPRET"):
        TabPFNClassifier("compact", device="cpu", engine="triton").fit(*blobs()[:2])


def test_every_configuration_compiles_for_real_devices():
    command = [sys.executable, "-m", "tests.support.compile_triton", *map(str, SHARED_BYTES)]
    reports = json.loads(
        subprocess.check_output(command, env=os.environ | {"TRITON_INTERPRET": "0"})
    )
    assert len({report["kernel"] for report in reports}) == len(MODULES)
    assert {report["capability"] for report in reports} == set(SHARED_BYTES)
    for report in reports:
        assert report["shared"] <= SHARED_BYTES[report["capability"]], report
        if report["kernel"].removesuffix("_kernel") in WITHOUT_PRODUCTS:
            continue
        on_tensor_cores = report["type"] != "fp32"
        assert report["tensor_cores"] == on_tensor_cores, report
        if report["kernel"] == "attention_kernel":  # the bound that chooses tiles is a bound
            sizes = report["constants"]
            tile = Tile(sizes["ROWS"], sizes["KEYS"], 0, report["stages"])
            bound = tile.shared_bytes(sizes["PADDED_HEAD"], 2 if on_tensor_cores else 4)
            assert report["shared"] <= bound, report
