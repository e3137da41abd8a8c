import os
import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

from pfnrt.engines.onnx_engine import OnnxEngine, onnxruntime
from pfnrt.models.finding import model_folder, open_model
from pfnrt.networks import read_network
from pfnrt_export.checkpoints import read_checkpoint
from pfnrt_export.verify import verify_graphs
from tests.support import reference
from tests.support.tables import assert_same


def test_imported_network_gives_the_reference_logits(paper_model):
    x, y = torch.randn(30, 2, 100) * 5, torch.randint(3, (30, 2)).float()
    rows = torch.cat([x, y.unsqueeze(2), torch.ones(30, 2, 1)], 2).transpose(0, 1).clone()
    rows[:, 20:, 100:] = 0
    with torch.no_grad():
        expected = reference.random_network(48, 3, 3)((x, y), single_eval_pos=20)
        actual = read_network(open_model(paper_model))(rows[:, :20], rows[:, 20:])
    assert_same(actual.transpose(0, 1), expected, 2e-5)


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 7, 5), (3, 300, 1), (5, 1100, 400)])
def test_graphs_match_torch_at_any_size(model, shape):
    opened = open_model(model)
    members, n, m = shape
    torch.manual_seed(0)
    training, test = (torch.randn(members, rows, opened.sizes["inputs"]) / 2 for rows in (n, m))
    engine = OnnxEngine(opened, "cpu", 2)
    engine.encode(training.numpy(), report=lambda done: None)
    with torch.no_grad():
        assert_same(engine.query(test.numpy()), read_network(opened)(training, test), 1e-4)


def test_graphs_load_from_their_folder_and_hold_no_weights_or_paths(model):
    for path in model_folder(model).glob("*.onnx"):
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        assert session.get_inputs()[0].shape[0] == "members"
        graph = onnx.load(path, load_external_data=False).graph
        assert max(len(tensor.raw_data) for tensor in graph.initializer) < 100
        assert b".py" not in path.read_bytes()


def test_the_tensors_keep_the_order_that_a_released_models_hash_depends_on(checkpoint):
    stored = dict(read_checkpoint(checkpoint))
    parts = [name.split(".")[2] for name in stored if re.fullmatch(r"blocks.0.\w+.bias", name)]
    assert parts == ["query", "key", "value", "output", "norm1", "expand", "contract", "norm2"]
    assert stored["origin"].startswith(f"TabPFN v1 checkpoint {checkpoint.name}, SHA".encode())


def test_the_check_notices_graphs_that_differ_from_torch(paper_model):
    network = read_network(open_model(paper_model))
    with torch.no_grad():
        network.blocks[0].key.weight.mul_(1.01)
    with pytest.raises(ValueError, match="differ from torch"):
        verify_graphs(paper_model, network)


class Planted:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return os.mkdir, (str(self.marker),)


def test_unknown_globals_neither_run_nor_block_the_import(tmp_path):
    odd = {"planted": Planted(tmp_path / "ran"), "scalar": np.float64(1), "path": Path("x")}
    path = reference.write_checkpoint(tmp_path, 8, 1, 2, **odd, layer=torch.nn.Tanh())
    assert len(dict(read_checkpoint(path))["embed.bias"]) == 8 * np.float32().itemsize
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "change", [{"normalize_with_sqrt": True}, {"nan_prob_a_reason": 0.1}, {"num_features": 50}]
)
def test_other_variants_are_refused_by_name(tmp_path, change):
    with pytest.raises(ValueError, match=next(iter(change))):
        read_checkpoint(reference.write_checkpoint(tmp_path, 8, 1, 2, **change))


@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>", None])
def test_a_bad_checkpoint_leaves_the_folder_as_it_was(run, tmp_path, checkpoint, content):
    bad = tmp_path / "bad.cpkt"
    bad.write_bytes(checkpoint.read_bytes()[:5000] if content is None else content)
    folder = shutil.copytree(model_folder("compact"), tmp_path / "model")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert run("export", bad, "-o", folder).fails_with("bad.cpkt is not a checkpoint")
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
