"""Attention's tile sizes. They come from this table, so that no first call waits for a search."""

from dataclasses import dataclass

FEW_ROWS = 16  # the smallest tile that tl.dot takes
LARGEST_HEAD = 128


@dataclass(frozen=True)
class Tile:
    rows: int
    keys: int
    warps: int
    stages: int


def choose_tile(rows: int, head_size: int, element_bytes: int, capability: int) -> Tile:
    """`capability` is 80 for sm_80. Only the data-centre chips have the memory for three stages."""
    if head_size > LARGEST_HEAD:
        raise ValueError(f"The attention kernel takes heads up to {LARGEST_HEAD}, not {head_size}")
    if element_bytes == 4:  # true float32 runs without tensor cores, and needs more registers
        return Tile(FEW_ROWS if rows <= FEW_ROWS else 32, 32, 4, 2)
    if rows <= 4 * FEW_ROWS:
        return Tile(FEW_ROWS, 64, 4, 2)
    stages = 3 if capability in (80, 90, 100) else 2
    return Tile(128, 64, 8 if head_size > 64 else 4, stages)
