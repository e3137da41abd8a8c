"""The Triton kernels beside torch's, and the GPU engines beside the references.

PFNRT_REHEARSE=1 runs the same code without a GPU, at tiny sizes. Its times mean nothing.
"""

import os

import pytest
import tabicl
import torch
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import roc_auc_score
from torch.nn import functional
from torch.profiler import ProfilerActivity, profile

from bench.workloads import Reference, random_model, table
from pfnrt import TabPFNClassifier, compat
from pfnrt.networks.layers import split_heads
from pfnrt_export.command import export
from tests.support import tabpfn9
from tests.support.engines import TRITON_DEVICE as DEVICE
from tests.support.engines import skip_unless_usable
from tests.support.tabicl_checkpoints import SMALL, TRAINED_CLASSIFIER, convert, write_checkpoint

ON_GPU = DEVICE == "cuda"
if not ON_GPU and not os.environ.get("PFNRT_REHEARSE"):
    pytest.skip("no GPU was found", allow_module_level=True)
ROWS, MEMBERS, ROUNDS, BATCHES = (1000, 32, 100, (1, 64, 4096)) if ON_GPU else (20, 2, 1, (1, 70))
TABICL_MEMBERS, TABICL_COLUMNS = (8, slice(20)) if ON_GPU else (1, slice(2))

X, y, X_test = table(ROWS, 60, 4096)


def finish():
    if ON_GPU:
        torch.cuda.synchronize()


def device_seconds(function):
    """Time that kernels and copies take on the device, whichever library launched them."""
    with profile(activities=[ProfilerActivity.CUDA if ON_GPU else ProfilerActivity.CPU]) as trace:
        function()
        finish()
    return sum(event.self_device_time_total for event in trace.key_averages()) / 1e6


def describe(function, rows):
    def note(seconds):
        device = device_seconds(function)
        host = 1 - device / seconds
        return f"{rows / seconds:,.0f} rows/s, device {device * 1e3:.2f} ms, host {host:.0%}"

    return note


@pytest.fixture(scope="module")
def large():
    return random_model(512, 12, 4) if ON_GPU else random_model(96, 3, 3)


def build(name, large, model, members):
    if name == "reference":
        if ON_GPU and not torch.cuda.is_available():
            pytest.skip("the reference needs torch's CUDA build")
        return Reference(large.base_path, members, DEVICE)
    skip_unless_usable(name, DEVICE)
    return TabPFNClassifier(large.folder if model == "paper" else model, members, DEVICE, name)


@pytest.mark.parametrize("name", ["torch", "triton"])
@pytest.mark.parametrize(("members", "m"), [(MEMBERS, ROWS), (1, 1)])
@pytest.mark.parametrize(("width", "heads"), [(512, 4), (96, 3)])
def test_attention(measure, name, members, m, width, heads):
    skip_unless_usable("triton", DEVICE)
    from pfnrt_kernels.attention import attention

    queries, keys, values = torch.randn(members, ROWS, 3 * width).to(DEVICE).half().chunk(3, 2)
    parts = [split_heads(part, heads) for part in (queries[:, :m], keys, values)]

    def run():
        if name == "torch":
            functional.scaled_dot_product_attention(*parts)
        else:
            attention(queries[:, :m], *parts[1:])
        finish()

    group = f"Attention, width {width}: {members} × {m} rows over {ROWS}"
    measure(group, name, run, ROUNDS, note=describe(run, members * m))


@pytest.mark.parametrize("name", ["reference", "onnxruntime", "triton"])
def test_fit_and_predict(measure, large, name):
    classifier = build(name, large, "paper", MEMBERS)

    def run():
        return classifier.fit(X, y).predict_proba(X_test[:ROWS])

    group = f"paper, {MEMBERS} members: fit and predict"
    measure(group, name, run, 1 + ROUNDS // 10, note=describe(run, ROWS))


@pytest.mark.parametrize("batch", BATCHES)
@pytest.mark.parametrize(
    ("model", "name"),
    [("paper", "reference")]
    + [(model, name) for model in ("paper", "compact") for name in ("onnxruntime", "triton")],
)
def test_predict(measure, large, model, name, batch):
    fitted = build(name, large, model, 1).fit(X, y)

    def run():
        return fitted.predict_proba(X_test[:batch])

    measure(f"{model}, 1 member: {batch} rows", name, run, ROUNDS, note=describe(run, batch))


@pytest.fixture(scope="module")
def tabicl_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tabicl")
    checkpoint = write_checkpoint(folder / "random.ckpt", **{} if ON_GPU else SMALL)
    return checkpoint, convert(checkpoint, folder / "model")


def build_tabicl(name, files):
    """The package has its cache, and like Triton works in 16 bits."""
    checkpoint, folder = files
    shared = {"n_estimators": TABICL_MEMBERS, "device": DEVICE}
    if name == "tabicl":
        if ON_GPU and not torch.cuda.is_available():
            pytest.skip("tabicl needs torch's CUDA build")
        return tabicl.TabICLClassifier(model_path=checkpoint, kv_cache=True, use_amp=True, **shared)
    skip_unless_usable(name, DEVICE)
    return compat.TabICLClassifier(model_path=folder, engine=name, **shared)


@pytest.mark.parametrize("name", ["tabicl", "onnxruntime", "triton"])
def test_tabicl_fit_and_predict(measure, tabicl_files, name):
    classifier = build_tabicl(name, tabicl_files)

    def run():
        return classifier.fit(X[:, TABICL_COLUMNS], y).predict_proba(X_test[:ROWS, TABICL_COLUMNS])

    group = f"TabICLv2, {TABICL_MEMBERS} members: fit and predict"
    measure(group, name, run, 1 + ROUNDS // 10, note=describe(run, ROWS))


@pytest.mark.parametrize("batch", BATCHES)
@pytest.mark.parametrize("name", ["tabicl", "onnxruntime", "triton"])
def test_tabicl_predict(measure, tabicl_files, name, batch):
    fitted = build_tabicl(name, tabicl_files).fit(X[:, TABICL_COLUMNS], y)

    def run():
        return fitted.predict_proba(X_test[:batch, TABICL_COLUMNS])

    group = f"TabICLv2, {TABICL_MEMBERS} members: {batch} rows"
    measure(group, name, run, 1 + ROUNDS // 5, note=describe(run, batch))


@pytest.fixture(scope="module")
def tabpfn35_fast(tmp_path_factory):
    path = tmp_path_factory.mktemp("tabpfn35") / "random.safetensors"
    tabpfn9.write_checkpoint(path, tabpfn9.FAST if ON_GPU else tabpfn9.TINY)
    export(path, path.parent)
    return path.parent


@pytest.mark.parametrize("batch", [None, *BATCHES])
@pytest.mark.parametrize("name", ["onnxruntime", "triton"])
def test_tabpfn35(measure, tabpfn35_fast, name, batch):
    """With no batch, the fit is timed too. The package needs another process, and is left out."""
    skip_unless_usable(name, DEVICE)
    classifier = TabPFNClassifier(tabpfn35_fast, None if ON_GPU else 1, DEVICE, name)
    training, rows = (X[:, TABICL_COLUMNS], y), X_test[: batch or ROWS, TABICL_COLUMNS]
    classifier.fit(*training)

    def run():
        return (classifier if batch else classifier.fit(*training)).predict_proba(rows)

    group = f"TabPFN-3.5 Fast: {batch} rows" if batch else "TabPFN-3.5 Fast: fit and predict"
    measure(group, name, run, 1 + ROUNDS // 10, note=describe(run, len(rows)))


@pytest.mark.parametrize("model", ["compact", TRAINED_CLASSIFIER], ids=["compact", "tabicl"])
def test_float16_keeps_the_auc(model):
    skip_unless_usable("triton", DEVICE)
    features, labels = (part[:: 1 if ON_GPU else 5] for part in load_breast_cancer(return_X_y=True))
    features, areas = features[:, : None if ON_GPU else 3], []
    for precision in ("float32", "float16"):
        classifier = TabPFNClassifier(model, 1, DEVICE, "triton", precision)
        scores = classifier.fit(features[::2], labels[::2]).predict_proba(features[1::2])
        areas.append(roc_auc_score(labels[1::2], scores[:, 1]))
    assert abs(areas[0] - areas[1]) < 0.001
