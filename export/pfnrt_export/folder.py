"""Writes a model folder. Only its graphs need torch."""

import tempfile
from pathlib import Path

from pfnrt import _runtime
from pfnrt.models.tabpfn_settings import is_tabpfn
from pfnrt_export.converters import Sections

GRAPHS = ("context.onnx", "query.onnx")


def write_folder(sections: Sections, folder: Path, graphs: bool = True) -> None:
    """Nothing in `folder` changes until the new files have passed their checks."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=folder) as temporary:
        staging = Path(temporary)
        _runtime.write_weights(staging / "weights.bin", sections)  # type: ignore[arg-type]
        sections.clear()  # so that the weights are in memory only once
        model = _runtime.Model.load(staging)  # refuses sizes that do not fit the recipe
        if graphs:
            from pfnrt.networks import read_network
            from pfnrt_export import tracing, verify

            for name, graph in tracing.trace_graphs(model).items():
                (staging / name).write_bytes(graph)
            if not is_tabpfn(model):  # whose rows the check cannot make up
                verify.verify_graphs(staging, read_network(model))
        for name in GRAPHS:  # older ones would point into other weights
            (folder / name).unlink(missing_ok=True)
        for name in (*GRAPHS, "weights.bin") if graphs else ["weights.bin"]:
            (staging / name).replace(folder / name)
