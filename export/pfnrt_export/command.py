"""`pfnrt export`. It imports torch only when it runs, and only if it needs it."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from pfnrt.support.extras import EXTRAS

Folder = Annotated[Path, Option("--output", "-o", help="The model folder to write.")]


def export(
    checkpoint: Annotated[Path, Argument(help="The published checkpoint, or one of pfnrt train.")],
    output: Folder,
    regression: Annotated[bool, Option(help="Take TabPFN-3.5's regressor.")] = False,
    graphs: Annotated[bool, Option(help="Write ONNX graphs, if torch is installed.")] = True,
) -> None:
    """Convert a checkpoint into a model folder: its weights, and two ONNX graphs."""
    from pfnrt_export.checkpoints import read_checkpoint
    from pfnrt_export.folder import write_folder

    can_trace = all(map(find_spec, EXTRAS["export"]))
    write_folder(read_checkpoint(checkpoint, regression), output, graphs and can_trace)
    echo(f"Wrote {output}", err=True)
