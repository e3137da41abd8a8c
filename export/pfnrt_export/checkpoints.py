"""Reads a checkpoint, a published one or one from `pfnrt train`. Safetensors need no torch."""

import hashlib
from pathlib import Path

from pfnrt.support.extras import require_extra
from pfnrt_export.converters import Sections, tabpfn35


def _from_torch(path: Path, source: str, regression: bool) -> Sections:
    from pfnrt_export.converters import tabicl, tabpfn_v1
    from pfnrt_export.pickles import unpickle

    match saved := unpickle(path):
        case (dict(state), _, dict(config)):
            return tabpfn_v1.convert_published(state, config, source)
        case {"network": state, "settings": settings, "progress": progress}:
            return tabpfn_v1.convert_ours(state, settings, progress)
        case {"architecture_name": _} | {"config": {"emsize": _}}:
            return tabpfn35.convert(saved, source, regression)
        case {"config": dict(config), "state_dict": dict(state)}:
            return tabicl.convert(state, config, source)
    raise ValueError("it has neither a published layout nor that of pfnrt train")


def read_checkpoint(path: Path, regression: bool = False) -> Sections:
    """`regression` chooses the task of a checkpoint that serves both."""
    with path.open("rb") as file:
        is_safetensors = file.read(10)[8:] == b'{"'  # its header's length, and then JSON
        file.seek(0)
        source = (
            f"checkpoint {path.name}, SHA-256 {hashlib.file_digest(file, 'sha256').hexdigest()}"
        )
    if not is_safetensors:
        require_extra("export", "Converting a checkpoint that torch saved")
    try:
        read = tabpfn35.convert_safetensors if is_safetensors else _from_torch
        return read(path, source, regression)
    except Exception as error:  # a damaged file can raise nearly anything
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is not a checkpoint that pfnrt can use: {cause}") from error
