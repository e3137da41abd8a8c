"""The Open Inference Protocol."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from pfnrt.server import App
from tests.support.served_models import RECORDS, X_NEW, models, predictor
from tests.support.service import hosting
from tests.support.tables import assert_same

TESTS = Path(__file__).parent
CLIENTS = TESTS.parent / "build" / "clients"
DATATYPES = {"spend": "FP64", "visits": "INT64", "active": "BOOL"}
MATRIX = np.random.default_rng(0).normal(size=(6, 5)).astype(np.float32)
MATRIX[1, 2] = np.nan
INFER = "/v2/models/array/infer"


@pytest.fixture(scope="module")
def server():
    with hosting(App(models())) as server:
        yield server


def column(name):
    gap = np.nan if name in DATATYPES else ""
    cells = [gap if record[name] is None else record[name] for record in RECORDS]
    return name, DATATYPES.get(name, "BYTES"), np.c_[cells].tolist() if name == "visits" else cells


@pytest.mark.skipif(not CLIENTS.exists(), reason="needs `make build/clients`")
@pytest.mark.parametrize("client", ["tritonclient", "kserve"])
def test_real_clients_get_predictors_answers(server, client):
    columns = [column(name) for name in reversed(X_NEW.columns)]
    cases = [(name, columns) for name in ("churn", "value", "booleans", "integers", "fast-value")]
    cases.append(("array", [("input-0", "FP32", MATRIX.tolist())]))
    printed = subprocess.check_output(
        [sys.executable, "-P", TESTS / "support" / "inference_clients.py", client],
        input=json.dumps([server.url, cases]).encode(),
        env=os.environ | {"PYTHONPATH": str(CLIENTS)},
    )
    in_binary_and_json = [name for name, _ in cases for _ in range(2)]
    for name, found in zip(in_binary_and_json, json.loads(printed), strict=True):
        served, table = predictor(name), MATRIX if name == "array" else X_NEW
        if served.classes:
            assert repr(found["prediction"]) == repr(served.predict(table).tolist())
            assert_same(found["probabilities"], served.predict_proba(table), 1e-6)
        else:
            assert_same(found["prediction"], served.predict(table), 1e-6)


@pytest.mark.parametrize("name", ["churn", "value", "booleans", "integers"])
def test_metadata_says_what_to_send_and_what_comes_back(server, name):
    _, metadata = server.ask(f"/v2/models/{name}")
    inputs = [
        tensor | {"shape": [3], "data": [record[tensor["name"]] for record in RECORDS[:3]]}
        for tensor in metadata["inputs"]
    ]
    _, reply = server.ask(f"/v2/models/{name}/infer", {"inputs": inputs})
    for stated, output in zip(metadata["outputs"], reply["outputs"], strict=True):
        assert (stated | {"shape": [3, *stated["shape"][1:]]}).items() <= output.items()
    assert reply["outputs"][0]["data"] == pytest.approx(predictor(name).predict(X_NEW[:3]).tolist())


def matrix(**changes):
    return {"name": "x", "shape": [1, 5], "datatype": "FP32", "data": [0] * 5} | changes


def test_data_may_be_nested_and_outputs_chosen(server):
    inputs = [matrix(shape=[6, 5], data=MATRIX.tolist())]
    _, reply = server.ask(INFER, {"inputs": inputs, "outputs": [{"name": "probabilities"}]})
    [output] = reply["outputs"]
    assert_same(output["data"], predictor("array").predict_proba(MATRIX).ravel(), 1e-6)


@pytest.mark.parametrize(
    ("request_", "status", "words"),
    [
        ({}, 400, "inputs"),
        ({"inputs": []}, 400, "no input for the column"),
        ({"inputs": [matrix(shape=[2, 5])]}, 400, "5 elements"),
        ({"inputs": [matrix(shape=[-1, 5])]}, 400, "shape"),
        ({"inputs": [matrix(shape=[1, 1, 5])]}, 400, "shape"),
        ({"inputs": [matrix(shape=[1, 4], data=[0] * 4)]}, 400, "4 columns"),
        ({"inputs": [matrix(shape=[0, 5], data=[])]}, 400, "no rows"),
        ({"inputs": [matrix(shape=[2**40, 5])]}, 413, "10,000 rows"),
        ({"inputs": [matrix(datatype="BF16")]}, 400, "datatype"),
        ({"inputs": [matrix(data=[[[0]] * 5])]}, 400, "data"),
        ({"inputs": [matrix(data=[0, 0, "a", 0, 0])]}, 400, "row 0"),
        ({"inputs": [matrix(), matrix()]}, 400, "same name"),
        ({"inputs": [matrix(), matrix(name="y")]}, 400, "[1] or [1, 1]"),
        ({"inputs": [matrix()], "outputs": [{"name": "label"}]}, 400, "'label'"),
        ({"inputs": [matrix(parameters={"binary_data_size": 20})]}, 400, "0 came"),
        (b'{"other": ' + b"[" * 99_999, 400, "nested too deeply"),
        (b'{"id": "\xff"}', 400, "not JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_requests_are_refused_with_their_cause(server, request_, status, words):
    found, reply = server.ask(INFER, request_)
    assert found == status and words in reply["error"], reply


@pytest.mark.parametrize(
    ("datatype", "content"),
    [("FP32", bytes(19)), ("FP32", bytes(24)), ("BYTES", b"\xff" * 20), ("BYTES", bytes(19))],
)
def test_binary_data_of_the_wrong_size_is_refused(server, datatype, content):
    tensor = matrix(datatype=datatype, data=None, parameters={"binary_data_size": len(content)})
    text = json.dumps({"inputs": [tensor]}).encode()
    for length in (len(text), len(text) + 99, -1, "many"):
        headers = {"Inference-Header-Content-Length": str(length)}
        assert server.ask(INFER, text + content, headers)[0] == 400
