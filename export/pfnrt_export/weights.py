"""A model's weights file. Nothing here needs torch."""

import struct
from collections.abc import Sequence

WEIGHTS_FILE = "weights.bin"
Sections = list[tuple[str, bytes]]


def header(architecture: str, sizes: Sequence[int], recipe: str, origin: str) -> Sections:
    return [
        ("architecture", architecture.encode()),
        ("sizes", struct.pack(f"<{len(sizes)}I", *sizes)),
        ("recipe", recipe.encode()),
        ("origin", origin.encode()),
    ]
