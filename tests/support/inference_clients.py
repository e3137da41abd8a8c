"""Asks a server through Triton's or KServe's client, and prints what that client understood.

They need other versions of pandas and protobuf than the tests, so this is a program of its own.
Its input is the address and a list of cases: a model, and each input's name, datatype and cells.
"""

import asyncio
import json
import sys

import numpy as np

TYPES = {"FP64": float, "FP32": np.float32, "INT64": np.int64, "BOOL": bool, "BYTES": object}


def plain(array):
    cells = [cell.decode() if isinstance(cell, bytes) else cell for cell in array.ravel().tolist()]
    return np.array(cells, object).reshape(array.shape).tolist()


def inputs_for(kind, tensors, binary):
    for name, datatype, cells in tensors:
        array = np.array(cells, TYPES[datatype])
        tensor = kind(name, list(array.shape), datatype)
        tensor.set_data_from_numpy(array, binary_data=binary)
        yield tensor


def with_triton(url, cases):
    from tritonclient import http

    client = http.InferenceServerClient(url.removeprefix("http://"))
    assert client.is_server_live() and client.is_server_ready()
    assert not client.is_model_ready("absent")
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    for model, tensors in cases:
        assert client.is_model_ready(model)
        names = [output["name"] for output in client.get_model_metadata(model)["outputs"]]
        for binary in (True, False):
            inputs = list(inputs_for(http.InferInput, tensors, binary))
            outputs = None if binary else [http.InferRequestedOutput(n, False) for n in names]
            result = client.infer(model, inputs, outputs=outputs, request_id="7")
            assert result.get_response()["id"] == "7"
            assert ("data" not in result.get_output("prediction")) == binary
            yield {name: plain(result.as_numpy(name)) for name in names}


def with_kserve(url, cases):
    from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig

    client, run = InferenceRESTClient(RESTConfig(protocol="v2")), asyncio.Runner().run
    assert run(client.is_server_live(url)) and run(client.is_server_ready(url))
    for model, tensors in cases:
        assert run(client.is_model_ready(url, model))
        for binary in (True, False):
            inputs = list(inputs_for(InferInput, tensors, binary))
            request = InferRequest(model, inputs, parameters={"binary_data_output": binary})
            response = run(client.infer(url, request, model))
            yield {output.name: plain(output.as_numpy()) for output in response.outputs}


if __name__ == "__main__":
    ask = {"tritonclient": with_triton, "kserve": with_kserve}[sys.argv[1]]
    json.dump(list(ask(*json.load(sys.stdin))), sys.stdout)
