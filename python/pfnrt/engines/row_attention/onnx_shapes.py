"""The sizes of what its graphs hold, for one member with n training rows."""


def context_shapes(sizes: dict[str, int], n: int, inputs: int) -> list[tuple[int, ...]]:
    """The context graph's outputs: each layer's keys and values."""
    shape = (sizes["heads"], n, sizes["width"] // sizes["heads"])
    return [shape for _ in range(2 * sizes["layers"])]


def scores_per_row(sizes: dict[str, int], n: int, inputs: int) -> int:
    return sizes["heads"] * n
