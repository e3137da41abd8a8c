"""Writes a model folder, and reads one back into torch."""

import struct
import tempfile
from dataclasses import astuple, fields
from pathlib import Path
from typing import Any

import torch

from pfnrt import _runtime
from pfnrt.models.finding import read_tensor
from pfnrt_export.architectures import ARCHITECTURES
from pfnrt_export.tensors import WEIGHTS_FILE, Checkpoint, stored_tensors
from pfnrt_export.verify import verify_graphs


def write_weights(checkpoint: Checkpoint, folder: Path) -> dict[str, int]:
    """Returns each section's offset."""
    network = checkpoint.network
    sizes = astuple(network.sizes)
    sections = [
        ("architecture", network.architecture.encode()),
        ("sizes", struct.pack(f"<{len(sizes)}I", *sizes)),
        ("recipe", checkpoint.recipe.encode()),
        ("origin", checkpoint.origin.encode()),
        *((name, tensor.numpy().tobytes()) for name, tensor in stored_tensors(network).items()),
    ]
    return _runtime.write_weights(folder / WEIGHTS_FILE, sections)


def write_folder(checkpoint: Checkpoint, folder: Path) -> None:
    """Nothing in `folder` changes until the new files have passed their checks."""
    network = checkpoint.network
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=folder) as temporary:
        staging = Path(temporary)
        offsets = write_weights(checkpoint, staging)
        _runtime.Model.load(staging)  # refuses sizes that do not fit the recipe
        graphs = ARCHITECTURES[network.architecture].graphs.write_graphs(network, offsets)
        for name, graph in graphs.items():
            (staging / name).write_bytes(graph.SerializeToString())
        verify_graphs(staging, network)
        for name in (*graphs, WEIGHTS_FILE):
            (staging / name).replace(folder / name)


def read_network(model: _runtime.Model) -> Any:
    kind = ARCHITECTURES[model.architecture].network
    sizes = kind.Sizes(*(model.sizes[field.name] for field in fields(kind.Sizes)))
    with torch.device("meta"):
        network = kind.Network(sizes)
    for name, view in stored_tensors(network.to_empty(device="cpu")).items():
        view.copy_(torch.tensor(read_tensor(model, name)).view(view.shape))
    return network.eval()
