"""TabPFN-3.5's conversion, and its network on each engine against the package's own."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from pfnrt import _runtime, engines
from pfnrt.networks import read_network
from pfnrt_export.checkpoints import read_checkpoint
from pfnrt_export.command import export
from tests.support import tabpfn9
from tests.support.engines import TRITON_DEVICE, skip_unless_usable

# Sizes that fill no vector or tile, with two key heads for four query heads, and 70 classes.
AWKWARD = tabpfn9.TINY | {
    "embed_dim": 12,
    "feature_group_size": 2,
    "feat_agg_num_cls_tokens": 3,
    "icl_num_heads": 4,
    "icl_num_kv_heads": 2,
    "decoder_head_dim": 22,
    "decoder_num_heads": 2,
    "ff_factor": 3,
    "fourier_encoding_num_frequencies": 5,
    "cell_ecdf_num_frequencies": 3,
    "max_num_classes": 70,
    "num_buckets": 100,
}
CASES = {
    "classes": ("Classifier", tabpfn9.TINY),
    "numbers": ("Regressor", tabpfn9.TINY),
    "awkward": ("Classifier", AWKWARD),
    "all key heads": ("Regressor", AWKWARD | {"icl_num_kv_heads_test": None}),
}
ROWS, TEST_ROWS = 29, 13


def inputs_of(cells, labels):
    """Each column's scaled values, flags and mid-ranks, and then the label."""
    missing = np.isnan(cells)
    filled = np.where(missing, np.nanmean(cells[:ROWS], 0), cells)
    known = filled[:ROWS]
    scaled = ((filled - known.mean(0)) / known.std(0, ddof=1)).clip(-100, 100)
    ranks = []
    for column in filled.T:
        edges, counts = np.unique(column[:ROWS], return_counts=True)
        held, up_to = column.clip(edges[0], edges[-1]), counts.cumsum()
        steps = np.interp(held, edges.repeat(2), np.c_[up_to - counts, up_to].ravel())
        on_edge = (up_to - counts / 2)[np.searchsorted(edges, held)]
        ranks.append(np.where(np.isin(held, edges), on_edge, steps) / ROWS)
    return np.c_[scaled, -2.0 * missing, np.transpose(ranks), np.r_[labels, np.zeros(TEST_ROWS)]]


@pytest.fixture(scope="module", params=CASES)
def case(request, tmp_path_factory):
    """The model, its members' training and test rows, and the package's logits."""
    (kind, sizes), folder = CASES[request.param], tmp_path_factory.mktemp("network")
    checkpoint = tabpfn9.write_checkpoint(folder / "tabpfn-v3.5.safetensors", sizes)
    export(checkpoint, folder, regression=kind == "Regressor", graphs=False)
    X = np.random.default_rng(0).normal(size=(ROWS + TEST_ROWS, 4))
    y = np.arange(ROWS) % (25 if sizes is AWKWARD else 3) + (kind == "Regressor") * X[:ROWS, 1]
    X[::5, 0], X[-1, 2] = np.nan, 500
    passes = tabpfn9.network_passes(kind, checkpoint, X[:ROWS], y, X[ROWS:], n_estimators=2)
    rows = np.array([inputs_of(cells, labels) for cells, labels, _ in passes], np.float32)
    logits = np.array([member[2] for member in passes])
    return _runtime.Model.load(folder), rows[:, :ROWS].copy(), rows[:, ROWS:].copy(), logits


def error(found, expected):
    return np.abs(found - expected).max()


@pytest.mark.parametrize("isa", [_runtime.instruction_set(), "baseline"])
@pytest.mark.parametrize(
    ("precision", "allowed"),
    [("float32", 2e-4), ("float16", 0.05), ("bfloat16", 0.3), ("int8", 0.8)],
)
def test_the_native_engine_gives_the_packages_logits(case, precision, allowed, isa, monkeypatch):
    monkeypatch.setenv("PFNRT_ISA", isa)
    model, training, test, expected = case
    found = _runtime.network_outputs(model, precision, training, test)
    assert error(found, expected) < allowed
    assert np.abs(found - expected).mean() < allowed / 8
    alone = _runtime.network_outputs(model, precision, training, test[:, 3:4])
    np.testing.assert_array_equal(alone, found[:, 3:4])


def test_the_torch_module_gives_the_packages_logits(case):
    model, training, test, expected = case
    with torch.no_grad():
        found = read_network(model)(torch.tensor(training), torch.tensor(test))
    assert error(found.numpy(), expected) < 2e-4


def run_on(placement, case, members=2):
    skip_unless_usable(placement.engine, placement.device)
    model, training, test, expected = case
    engine = engines.build(placement, model, 1)
    engine.encode(training[:members], lambda done: None)
    return error(engine.query(test[:members]), expected[:members])


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_onnx_runtime_traces_its_graphs_and_gives_the_packages_logits(case, device):
    assert not case[0].query_graph()
    assert run_on(engines.Placement("onnxruntime", device, "float32"), case) < 2e-4


@pytest.mark.usefixtures("quick_interpreter")
@pytest.mark.parametrize(
    ("case", "precision", "allowed"),
    [("awkward", "float32", 2e-4), ("numbers", "float16", 0.1)],
    indirect=["case"],
)
def test_triton_gives_the_packages_logits(case, precision, allowed):
    placement = engines.Placement("triton", TRITON_DEVICE, precision)
    assert run_on(placement, case, 1 if TRITON_DEVICE == "cpu" else 2) < allowed


def test_a_safetensors_file_is_converted_without_torch(tabpfn35, tmp_path):
    code = "import sys; sys.modules['torch'] = None; from pfnrt.cli import main; main()"
    subprocess.run([sys.executable, "-c", code, "export", tabpfn35, "-o", tmp_path], check=True)
    assert [path.name for path in tmp_path.iterdir()] == ["weights.bin"]
    model = _runtime.Model.load(tmp_path)
    assert b"non-commercial" in bytes(model.section("licence"))


def entries_of(checkpoint):
    with safe_open(checkpoint, "np") as file:
        return {name: json.loads(text) for name, text in file.metadata().items()}


def test_a_model_that_torch_saved_is_the_same_but_for_its_own_borders(tabpfn35, tmp_path):
    state = {name: torch.tensor(tensor) for name, tensor in load_file(tabpfn35).items()}
    state["criterion.borders"] = borders = state["heads.regression_borders"] * 2
    torch.save(entries_of(tabpfn35) | {"state_dict": state}, tmp_path / "mine.ckpt")
    saved, published = (dict(read_checkpoint(p, True)) for p in (tmp_path / "mine.ckpt", tabpfn35))
    assert {n for n in published if saved[n] != published[n]} == {"origin", "licence", "borders"}
    assert saved["borders"] == borders.numpy().tobytes()


@pytest.mark.parametrize(
    ("saved", "version"),
    [
        ({"config": {"emsize": 192}}, "2"),
        ({"config": {}, "architecture_name": "base"}, "2.5"),
        ({"config": {}, "architecture_name": "tabpfn_v3"}, "3"),
    ],
)
def test_older_versions_are_refused_by_name(tmp_path, saved, version):
    torch.save(saved | {"state_dict": {}}, tmp_path / "old.ckpt")
    with pytest.raises(ValueError, match=f"it holds TabPFN {version},"):
        read_checkpoint(tmp_path / "old.ckpt")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"use_rope": False}, "use_rope=False is not supported"),
        ({"experts": 2}, "has experts=2"),
        ({"nlayers": 0}, "nlayers=0 is not a whole number"),
        ({"nlayers": 1}, "more weights than its config calls for, such as icl_blocks.1"),
        ({"nlayers": 3}, "lacks 'icl_blocks.2"),
        ({"icl_num_heads": 4, "icl_num_kv_heads_test": 2}, "icl_num_kv_heads_test=2"),
        ({"embed_dim": 64}, "values instead of"),
        (None, "lacks 'inference_config'"),
    ],
)
def test_what_we_cannot_run_is_refused_by_name(tabpfn35, tmp_path, change, message):
    entries = entries_of(tabpfn35)
    entries["config"] |= change or {}
    header = {n: json.dumps(v) for n, v in entries.items() if change or n != "inference_config"}
    save_file(load_file(tabpfn35), tmp_path / "odd.safetensors", header)
    with pytest.raises(ValueError, match=message):
        export(tmp_path / "odd.safetensors", tmp_path, graphs=False)
    assert not (tmp_path / "weights.bin").exists()
