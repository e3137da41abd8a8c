"""The routes under /v2: the Open Inference Protocol, with Triton's extension for binary tensors."""

import msgspec
import numpy as np
from starlette.requests import Request
from starlette.responses import Response

from pfnrt._runtime import version
from pfnrt.server.batching import Options
from pfnrt.server.catalogue import Catalogue
from pfnrt.server.messages import Refusal, json_reply, parse_leniently, read_body
from pfnrt.server.model import Model, Table
from pfnrt.server.tensors import Input, datatype_of, read_inputs, write_output

JSON_LENGTH = "Inference-Header-Content-Length"
SERVER = {"name": "pfnrt", "version": version, "extensions": ["binary_tensor_data"]}
RESULT_KEYS = {"prediction": "predictions", "probabilities": "probabilities"}  # by output


class Output(msgspec.Struct):
    name: str
    parameters: dict[str, object] | None = None


class Inference(msgspec.Struct):
    inputs: list[Input]
    id: str | None = None
    parameters: dict[str, object] | None = None
    outputs: list[Output] | None = None


def _parse(body: bytearray, json_length: str) -> tuple[Inference, memoryview]:
    """The request's JSON, and the binary data after it."""
    try:
        if not json_length.isdecimal() or int(json_length) > len(body):
            raise ValueError(f"{JSON_LENGTH} must be a number of bytes within the body")
        text, binary = body[: int(json_length)], memoryview(body)[int(json_length) :]
        try:
            return msgspec.json.decode(text, type=Inference), binary
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return msgspec.convert(parse_leniently(text), Inference), binary
    except (ValueError, msgspec.ValidationError) as error:
        raise Refusal(400, str(error)) from None


def _table(model: Model, inputs: list[Input], binary: memoryview) -> Table:
    cells = read_inputs(inputs, binary)
    if len(inputs) == 1 and len(inputs[0].shape) == 2:
        [only] = inputs
        if only.shape[1] != 1 or only.name not in model.info["columns"]:
            return np.array(cells[only.name], object).reshape(only.shape)
    for tensor in inputs:
        if tensor.shape[0] != inputs[0].shape[0] or tensor.shape[1:] not in ([], [1]):
            raise ValueError(
                f"The input {tensor.name!r} has the shape {tensor.shape}, but each column's must "
                f"be [{inputs[0].shape[0]}] or [{inputs[0].shape[0]}, 1]"
            )
    if absent := [name for name in model.columns_read if name not in cells]:
        raise ValueError(f"There is no input for the column {absent[0]!r}")
    return [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]


def _wanted_outputs(model: Model, inference: Inference) -> dict[str, bool]:
    """By name, whether each is to be binary."""
    names = ["prediction"] if model.predictor.is_regression else list(RESULT_KEYS)
    by_default = (inference.parameters or {}).get("binary_data_output", False)
    wanted = {}
    for output in inference.outputs or map(Output, names):
        if output.name not in names:
            raise Refusal(400, f"The outputs are {' and '.join(names)}, not {output.name!r}")
        wanted[output.name] = bool((output.parameters or {}).get("binary_data", by_default))
    return wanted


async def infer(model: Model, request: Request) -> Response:
    body = await read_body(request)
    inference, binary = _parse(body, request.headers.get(JSON_LENGTH, str(len(body))))
    wanted = _wanted_outputs(model, inference)
    results = await model.answer(
        lambda: _table(model, inference.inputs, binary), len(body), Options()
    )
    outputs = [write_output(name, results[RESULT_KEYS[name]], wanted[name]) for name in wanted]
    reply = {
        "model_name": model.name,
        "id": inference.id or "",
        "parameters": {"sha256": model.sha256},
        "outputs": [output for output, _ in outputs],
    }
    if not any(wanted.values()):
        return json_reply(reply)
    text = msgspec.json.encode(reply)
    content = b"".join([text, *(data for _, data in outputs)])
    return Response(content, 200, {JSON_LENGTH: str(len(text))}, "application/octet-stream")


def describe_model(model: Model) -> dict[str, object]:
    inputs = [
        {"name": name, "datatype": "FP64" if kind == "number" else "BYTES", "shape": [-1]}
        for name, kind in model.columns_read.items()
    ]
    outputs = [{"name": "prediction", "datatype": "FP64", "shape": [-1]}]
    if classes := model.info["classes"]:
        outputs[0]["datatype"] = datatype_of(model.predictor.labels)
        outputs.append({"name": "probabilities", "datatype": "FP32", "shape": [-1, len(classes)]})
    return {"name": model.name, "platform": "pfnrt_pfn", "inputs": inputs, "outputs": outputs}


async def ready(catalogue: Catalogue, request: Request) -> Response:
    """One damaged file among many must not take every replica out of service."""
    is_ready = bool(catalogue.models)
    return json_reply({"live": True, "ready": is_ready}, 200 if is_ready else 503)
