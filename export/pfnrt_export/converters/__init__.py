"""One converter for each kind of checkpoint. Each gives the sections of a weights file."""

import struct
from collections.abc import Sequence

Sections = list[tuple[str, bytes]]


def header(architecture: str, sizes: Sequence[int], recipe: str, origin: str) -> Sections:
    return [
        ("architecture", architecture.encode()),
        ("sizes", struct.pack(f"<{len(sizes)}I", *sizes)),
        ("recipe", recipe.encode()),
        ("origin", origin.encode()),
    ]
