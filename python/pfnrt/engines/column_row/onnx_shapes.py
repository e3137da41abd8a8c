"""The sizes of what its graphs hold, for one member with n training rows."""

from pfnrt.engines.column_row import cell_count


def context_shapes(sizes: dict[str, int], n: int, inputs: int) -> list[tuple[int, ...]]:
    """The context graph's outputs: the keys and values of the column blocks, then the table's."""
    heads = sizes["column_heads"]
    column = (cell_count(sizes, inputs), heads, sizes["inducing"], sizes["cell_width"] // heads)
    table = (sizes["table_heads"], n, sizes["width"] // sizes["table_heads"])
    return [*[column] * 2 * sizes["column_blocks"], *[table] * 2 * sizes["table_blocks"]]


def scores_per_row(sizes: dict[str, int], n: int, inputs: int) -> int:
    """Over a short context the hidden values are more. The graph tiles the cells by itself."""
    return max(sizes["table_heads"] * n, sizes["hidden_factor"] * sizes["width"], inputs)
