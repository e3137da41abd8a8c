"""Converting TabICL's checkpoints, and the ONNX graphs that come of them."""

import time

import numpy as np
import pytest
import torch

from pfnrt.engines import onnx_engine
from pfnrt.models.finding import open_model
from pfnrt.networks import read_network
from pfnrt_export.checkpoints import read_checkpoint
from pfnrt_export.folder import write_folder
from pfnrt_export.verify import verify_graphs
from tests.support.tabicl_checkpoints import SMALL, TRAINED_CLASSIFIER, random_network
from tests.support.tables import assert_same


def labelled_rows(members, n, columns):
    rows = np.random.default_rng(n).standard_normal((members, n, columns + 1), np.float32)
    rows[:, :, -1] = np.arange(n) % 3
    return rows


@pytest.mark.parametrize(
    "change",
    [
        {"activation": "relu"},
        {"norm_first": False},
        {"max_classes": 1},
        {"max_classes": -2},
        {"icl_ssmax": "other"},
        {"col_feature_group": "full"},
        {"col_affine": True},
        {"ff_factor": 1.5},
        {"icl_num_blocks": 0},
        {"col_nhead": 5},
        {"row_nhead": 8},
        {"a_later_switch": True},
    ],
    ids=str,
)
def test_a_config_that_is_not_supported_is_refused_by_name(tmp_path, change):
    torch.save({"config": SMALL | change, "state_dict": {}}, tmp_path / "odd.ckpt")
    ((name, value),) = change.items()
    with pytest.raises(ValueError, match=f"odd.ckpt .* {name}={value!r}"):
        read_checkpoint(tmp_path / "odd.ckpt")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"icl_num_blocks": 3}, "lacks 'table.2"),
        ({"bias_free_ln": True}, "more weights than its config calls for"),
        ({"col_num_inds": 6}, "size mismatch for columns.0.inducing"),
    ],
)
def test_weights_that_do_not_fit_their_config_are_refused(tmp_path, change, cause):
    saved = {"config": SMALL | change, "state_dict": random_network(**SMALL).state_dict()}
    torch.save(saved, tmp_path / "odd.ckpt")
    with pytest.raises(ValueError, match=cause):
        read_checkpoint(tmp_path / "odd.ckpt")


def test_the_check_notices_graphs_that_differ_from_torch(tabicl_cache):
    network = read_network(open_model(tabicl_cache / "tabicl-v2"))
    with torch.no_grad():
        network.rows.frequencies.mul_(1.1)
    with pytest.raises(ValueError, match="differ from torch"):
        verify_graphs(tabicl_cache / "tabicl-v2", network)


@pytest.mark.parametrize("tile_cells", [1, 50, 4096])
@pytest.mark.parametrize("shape", [(1, 1, 1, 1), (3, 61, 40, 7), (2, 9, 3, 40)], ids=str)
def test_graphs_match_torch_in_tiles_of_any_size(tabicl_cache, shape, tile_cells, monkeypatch):
    monkeypatch.setitem(onnx_engine.TILE_CELLS, "cpu", tile_cells)
    (members, n, m, columns), model = shape, open_model(tabicl_cache / "tabicl-v2")
    training, test = (labelled_rows(members, rows, columns) for rows in (n, m))
    engine, network, shares = onnx_engine.OnnxEngine(model, "cpu", 1), read_network(model), []
    engine.encode(training, shares.append)
    assert shares == sorted(shares) and shares[-1] == 1
    with torch.no_grad():
        context = network.encode(torch.tensor(training))
        assert_same(engine.query(test), network.query(torch.tensor(test), context), 1e-4)
        assert_same(engine.embed(test), network.last_vectors(torch.tensor(test), context), 1e-4)


def test_a_conversion_gives_the_weights_that_a_released_linked_fit_asks_for(tabicl_cache):
    assert open_model(tabicl_cache / "tabicl-v2").hash == 785723574543451890  # as 0.2.0 converts it


def test_a_step_that_has_no_onnx_nodes_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "pfnrt.networks.column_row.CellEncoder.finish",
        lambda self, groups, cells: cells.unflatten(0, (1, -1)).erfinv(),
    )
    with pytest.raises(NotImplementedError, match="uses erfinv"):
        write_folder(read_checkpoint(TRAINED_CLASSIFIER), tmp_path)


@pytest.mark.parametrize("columns", [1, 4, 5])
def test_a_tile_of_a_gpus_size_keeps_within_cudas_grid(tabicl_cache, columns, monkeypatch):
    monkeypatch.setitem(onnx_engine.TILE_CELLS, "cpu", onnx_engine.TILE_CELLS["cuda"])
    values, given = onnx_engine.onnxruntime.OrtValue, []
    wrap = values.ortvalue_from_numpy
    monkeypatch.setattr(values, "ortvalue_from_numpy", lambda x: given.append(x) or wrap(x))
    engine = onnx_engine.OnnxEngine(open_model(tabicl_cache / "tabicl-v2"), "cpu", 1)
    engine.encode(labelled_rows(2, 5, columns), lambda share: None)
    (tile_cells,) = given[0]
    assert 50_000 < tile_cells // columns <= 65_535


def test_a_context_on_cuda_asks_the_arena_to_shrink():
    options = onnx_engine._context_options("cuda", 1)
    assert options.get_run_config_entry("memory.enable_memory_arena_shrinkage") == "gpu:1"


def test_ctrl_c_stops_onnx_runtime_inside_one_member(tabicl_cache):
    engine = onnx_engine.OnnxEngine(open_model(tabicl_cache / "tabicl-v2"), "cpu", 1)
    rows, start = labelled_rows(1, 100_000, 4), time.process_time()  # minutes of work

    def interrupted(share):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        engine.encode(rows, interrupted)
    assert time.process_time() - start < 20
