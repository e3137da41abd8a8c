"""Writes a model folder, and reads one back into torch."""

import struct
import tempfile
from dataclasses import astuple
from pathlib import Path

import torch

from pfnrt import _runtime
from pfnrt.models import read_tensor
from pfnrt_export.checkpoints import Checkpoint, build_network
from pfnrt_export.graphs import WEIGHTS_FILE, as_stored, trace_graphs
from pfnrt_export.network import Network, Sizes
from pfnrt_export.verify import verify_graphs


def write_folder(checkpoint: Checkpoint, folder: Path) -> None:
    """Nothing in `folder` changes until the new files have passed their checks."""
    stored = as_stored(checkpoint.network)
    sections = [
        ("sizes", struct.pack("<6I", *astuple(stored.sizes))),
        ("recipe", checkpoint.recipe.encode()),
        ("origin", checkpoint.origin.encode()),
        *((name, tensor.numpy().tobytes()) for name, tensor in stored.state_dict().items()),
    ]
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=folder) as temporary:
        staging = Path(temporary)
        offsets = _runtime.write_weights(staging / WEIGHTS_FILE, sections)
        _runtime.Model(staging)  # refuses sizes that do not fit the recipe
        graphs = trace_graphs(stored, offsets)
        for name, graph in graphs.items():
            (staging / name).write_bytes(graph.SerializeToString())
        verify_graphs(staging, checkpoint.network)
        for name in (*graphs, WEIGHTS_FILE):
            (staging / name).replace(folder / name)


def read_network(model: _runtime.Model) -> Network:
    with torch.device("meta"):
        shapes = Network(Sizes(**model.sizes)).state_dict()
    state = {
        name: torch.tensor(read_tensor(model, name).reshape(like.shape[::-1]).T.copy())
        for name, like in shapes.items()
    }
    return build_network(state, model.sizes["heads"])
