"""The Open Inference Protocol's tensors, as JSON and as bytes."""

import math
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from pfnrt.server.messages import Cell, check_rows

# BYTES is the only other type. Each of its elements follows its length, in four bytes.
NUMERIC_TYPES = {
    "BOOL": "?",
    **{f"INT{8 * size}": f"<i{size}" for size in (1, 2, 4, 8)},
    **{f"UINT{8 * size}": f"<u{size}" for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": f"<f{size}" for size in (2, 4, 8)},
}
DATATYPES = {np.dtype(code): name for name, code in NUMERIC_TYPES.items()}

Size = Annotated[int, msgspec.Meta(ge=0)]


class InputParameters(msgspec.Struct):
    binary_data_size: Size | None = None


class Input(msgspec.Struct):
    name: str
    shape: Annotated[list[Size], msgspec.Meta(min_length=1, max_length=2)]
    datatype: str
    parameters: InputParameters | None = None
    data: list[Cell | list[Cell]] | None = None  # flat, or row by row

    @property
    def binary_size(self) -> int | None:
        return self.parameters.binary_data_size if self.parameters else None


def _split_texts(content: memoryview, count: int) -> list[str]:
    texts: list[str] = []
    end = 0
    while end < len(content) and len(texts) < count:
        start = end + 4
        end = start + int.from_bytes(content[end:start], "little")
        texts.append(str(content[start:end], "utf-8", "backslashreplace"))
    if end != len(content):
        raise ValueError("its elements' lengths do not add up to its binary_data_size")
    return texts


def _cells(tensor: Input, content: memoryview) -> list[Any]:
    if tensor.datatype != "BYTES" and tensor.datatype not in NUMERIC_TYPES:
        raise ValueError(f"its datatype must be BYTES or one of {', '.join(NUMERIC_TYPES)}")
    if tensor.binary_size is None:
        rows = tensor.data or []
        return [cell for row in rows for cell in (row if isinstance(row, list) else [row])]
    if tensor.datatype == "BYTES":
        return _split_texts(content, math.prod(tensor.shape))
    return list(np.frombuffer(content, NUMERIC_TYPES[tensor.datatype]).tolist())


def read_inputs(inputs: list[Input], binary: memoryview) -> dict[str, list[Any]]:
    """Each input's cells, row after row. `binary` is the part of the body that follows the JSON."""
    stated = sum(tensor.binary_size or 0 for tensor in inputs)
    if stated != len(binary):
        raise ValueError(f"The inputs state {stated} bytes of binary data, but {len(binary)} came")
    found: dict[str, list[Any]] = {}
    for tensor in inputs:
        check_rows(tensor.shape[0])
        size = tensor.binary_size or 0
        try:
            if tensor.name in found:
                raise ValueError("another has the same name")
            cells = found[tensor.name] = _cells(tensor, binary[:size])
            if len(cells) != math.prod(tensor.shape):
                raise ValueError(f"it has {len(cells)} elements, but the shape {tensor.shape}")
        except ValueError as error:
            raise ValueError(f"The input {tensor.name!r} is wrong: {error}") from None
        binary = binary[size:]
    return found


def datatype_of(values: NDArray[Any]) -> str:
    return DATATYPES.get(values.dtype, "BYTES")


def write_output(name: str, values: NDArray[Any], as_binary: bool) -> tuple[dict[str, Any], bytes]:
    """The output's JSON, and its part of the binary data."""
    datatype = datatype_of(values)
    output: dict[str, Any] = {"name": name, "datatype": datatype, "shape": values.shape}
    cells = values.ravel().tolist()
    if datatype == "BYTES":
        cells = [str(cell) for cell in cells]
    if not as_binary:
        return output | {"data": cells}, b""
    if datatype == "BYTES":
        content = b"".join(
            len(text).to_bytes(4, "little") + text for text in map(str.encode, cells)
        )
    else:
        content = values.tobytes()
    return output | {"parameters": {"binary_data_size": len(content)}}, content
