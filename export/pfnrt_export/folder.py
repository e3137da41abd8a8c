"""Writes a model folder."""

import struct
import tempfile
from dataclasses import astuple
from pathlib import Path

from pfnrt import _runtime
from pfnrt_export.converters.checkpoint import Checkpoint
from pfnrt_export.tracing import WEIGHTS_FILE, trace_graphs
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
        *((name, tensor.numpy().tobytes()) for name, tensor in network.stored_tensors().items()),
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
        graphs = trace_graphs(network, offsets)
        for name, graph in graphs.items():
            (staging / name).write_bytes(graph.SerializeToString())
        verify_graphs(staging, network)
        for name in (*graphs, WEIGHTS_FILE):
            (staging / name).replace(folder / name)
