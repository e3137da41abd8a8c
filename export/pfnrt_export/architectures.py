"""Each architecture's folder, by the name that a weights file gives it.

A folder's network.py has Network and Sizes. Its checkpoints.py has `convert`, which gives None for
another's checkpoint, and its graphs.py has `write_graphs`, given each tensor's offset in the file.
"""

from types import ModuleType
from typing import NamedTuple

from pfnrt_export.column_row import checkpoints as column_row_checkpoints
from pfnrt_export.column_row import graphs as column_row_graphs
from pfnrt_export.column_row import network as column_row
from pfnrt_export.row_attention import checkpoints as row_attention_checkpoints
from pfnrt_export.row_attention import graphs as row_attention_graphs
from pfnrt_export.row_attention import network as row_attention


class Architecture(NamedTuple):
    network: ModuleType
    checkpoints: ModuleType
    graphs: ModuleType


ARCHITECTURES = {
    "row_attention": Architecture(row_attention, row_attention_checkpoints, row_attention_graphs),
    "column_row": Architecture(column_row, column_row_checkpoints, column_row_graphs),
}
