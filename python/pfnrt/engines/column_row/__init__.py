"""What the engines written in Python know of TabICLv2's network."""


def cell_count(sizes: dict[str, int], inputs: int) -> int:
    """Of a row with these inputs, the last of which is its label."""
    columns = inputs - 1
    return columns if sizes["cyclic_groups"] else -(-columns // sizes["group_size"])
