"""A model's weights file. Nothing here needs torch."""

import struct
from collections.abc import Iterable, Sequence

WEIGHTS_FILE = "weights.bin"
Sections = list[tuple[str, bytes]]


def weights_sections(
    architecture: str,
    sizes: Sequence[int],
    recipe: str,
    origin: str,
    rest: Iterable[tuple[str, bytes]],
) -> Sections:
    return [
        ("architecture", architecture.encode()),
        ("sizes", struct.pack(f"<{len(sizes)}I", *sizes)),
        ("recipe", recipe.encode()),
        ("origin", origin.encode()),
        *rest,
    ]
