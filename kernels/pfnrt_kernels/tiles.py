"""Tile sizes. They come from these tables, so that no first call waits for a search."""

from dataclasses import dataclass

import triton

from pfnrt_kernels.device import Device

FEW_ROWS = 16  # the smallest tile that tl.dot takes
LARGEST_HEAD = 128
WIDEST_CELL = 256


def padded(size: int) -> int:
    return max(FEW_ROWS, triton.next_power_of_2(size))


@dataclass(frozen=True)
class Tile:
    rows: int
    keys: int
    warps: int
    stages: int

    def shared_bytes(self, head: int, element_bytes: int) -> int:
        """At most: the queries, each stage's keys and values, and the weights."""
        elements = (self.rows + 2 * self.stages * self.keys) * head + self.rows * self.keys
        return elements * element_bytes


def _fastest_first(rows: int, head: int, element_bytes: int) -> list[Tile]:
    smallest = Tile(FEW_ROWS, 32, 4, 1)
    if element_bytes == 4:  # true float32 has no tensor cores, and needs more registers
        height = FEW_ROWS if rows <= FEW_ROWS else 32
        return [Tile(height, 32, 4, 2), Tile(height, 32, 4, 1), smallest]
    if rows <= 4 * FEW_ROWS:
        return [Tile(FEW_ROWS, 64, 4, 2), smallest]
    warps = 8 if head > 64 else 4
    return [Tile(128, 64, warps, 3), Tile(64, 64, 4, 2), smallest]


def choose_tile(rows: int, head: int, element_bytes: int, device: Device) -> Tile:
    """`head` is a head's padded size."""
    if head > LARGEST_HEAD:
        raise ValueError(f"The attention kernel takes heads of up to {LARGEST_HEAD} channels")
    for tile in _fastest_first(rows, head, element_bytes):
        if tile.shared_bytes(head, element_bytes) <= device.shared_bytes:
            return tile
    raise ValueError(
        f"Attention over heads of {head} channels needs more than this GPU's "
        f"{device.shared_bytes >> 10} KB of shared memory"
    )


def choose_cell_tile(rows: int, width: int, element_bytes: int) -> Tile:
    """For kernels that hold whole cells in registers. `keys` is also the step through a weight."""
    if width > WIDEST_CELL:
        raise ValueError(f"The cells' kernels take cells of up to {WIDEST_CELL} channels")
    if element_bytes == 4:
        return Tile(FEW_ROWS, 16, 4, 1)
    return Tile(FEW_ROWS if rows <= 4 * FEW_ROWS or width > WIDEST_CELL // 2 else 64, 32, 4, 2)
