"""Writes a model folder. Only its graphs need torch."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from pfnrt import _runtime
from pfnrt_export.weights import WEIGHTS_FILE, Sections

if TYPE_CHECKING:
    from pfnrt_export.converters.checkpoint import Checkpoint

GRAPHS = ("context.onnx", "query.onnx")


def write_folder(checkpoint: "Checkpoint | Sections", folder: Path, graphs: bool = True) -> None:
    """Nothing in `folder` changes until the new files have passed their checks."""
    sections, network = (
        (checkpoint, None)
        if isinstance(checkpoint, list)
        else (checkpoint.sections(), checkpoint.network)
    )
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=folder) as temporary:
        staging = Path(temporary)
        _runtime.write_weights(staging / WEIGHTS_FILE, sections)  # type: ignore[arg-type]
        sections.clear()  # so that the weights are in memory only once
        model = _runtime.Model.load(staging)  # refuses sizes that do not fit the recipe
        if graphs:
            from pfnrt_export import tracing, verify

            for name, graph in tracing.trace_graphs(model, network).items():
                (staging / name).write_bytes(graph)
            if network:
                verify.verify_graphs(staging, network)
        for name in GRAPHS:  # older ones would point into other weights
            (folder / name).unlink(missing_ok=True)
        for name in (*GRAPHS, WEIGHTS_FILE) if graphs else [WEIGHTS_FILE]:
            (staging / name).replace(folder / name)
