"""`pfnrt export`. It imports torch only when it runs."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from pfnrt.support.extras import require_extra

Folder = Annotated[Path, Option("--output", "-o", help="The model folder to write.")]


def export(
    checkpoint: Annotated[Path, Argument(help="The published checkpoint, or one of pfnrt train.")],
    output: Folder,
) -> None:
    """Convert a checkpoint into a model folder: two ONNX graphs and their weights."""
    require_extra("export", "pfnrt export")
    from pfnrt_export.checkpoints import read_checkpoint
    from pfnrt_export.folder import write_folder

    write_folder(read_checkpoint(checkpoint), output)
    echo(f"Wrote {output}", err=True)
