"""pfnrt serve: plain JSON, access, metrics and the process."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pfnrt
from tests.support.served_models import ODD_NAME, RECORDS, X_NEW, X, models, predictor, sha256, y
from tests.support.service import eventually, serving
from tests.support.tables import assert_same

CHURN = "/models/churn/predict"
FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(scope="module")
def server():
    with serving(models()) as server:
        yield server


@pytest.mark.parametrize("name", ["churn", "fast-churn", "network", "booleans", "integers"])
def test_a_classifier_answers_as_predictor_does(server, name):
    served = predictor(name)
    kinds = {column["kind"] for column in served.info["schema"] if column["read"]}
    assert {"date", "category"} <= kinds and ("text" in kinds or "churn" not in name)
    for body, table in ((RECORDS, X_NEW), (RECORDS[3], X_NEW[3:4])):
        status, reply = server.ask(f"/models/{name}/predict", body)
        assert (status, reply["sha256"]) == (200, sha256(models() / f"{name}.pfn"))
        assert_same(reply["probabilities"], served.predict_proba(table), 1e-6)
        assert repr(reply["predictions"]) == repr(served.predict(table).tolist())
        assert repr(reply["classes"]) == repr(served.classes)


@pytest.mark.parametrize("name", ["value", "fast-value"])
def test_a_regression_answers_as_predictor_does(server, name):
    served = predictor(name)
    _, reply = server.ask(f"/models/{name}/predict?quantiles=0.9,0.1", RECORDS)
    assert reply.keys() == {"model", "sha256", "predictions", "quantiles"}
    assert_same(reply["predictions"], served.predict(X_NEW), 1e-6)
    assert_same(reply["quantiles"], served.predict_quantiles(X_NEW, [0.9, 0.1]), 1e-6)


@pytest.mark.parametrize("name", ["fast-churn", "fast-value"])
def test_reasons_come_with_the_answer_and_the_rows_count_once(server, name):
    counted = lambda: server.ask(f"/models/{name}/drift")[1]["(answers)"]["rows"]  # noqa: E731
    before, served = counted(), predictor(name)
    _, reply = server.ask(f"/models/{name}/predict?reasons=true", RECORDS)
    assert_same(reply["reasons"], served.reasons(X_NEW), 1e-6)
    assert (reply["columns"], reply["reasons_base"]) == (
        served.columns,
        served.info["reasons_base"],
    )
    assert counted() == before + len(RECORDS)


def test_it_describes_its_models(server):
    listed = server.ask("/models")[1]["models"]
    assert [each["name"] for each in listed] == sorted(path.stem for path in models().iterdir())
    identity = {"name": ODD_NAME, "sha256": sha256(models() / f"{ODD_NAME}.pfn")}
    assert server.ask(f"/models/{quote(ODD_NAME)}") == (200, identity | predictor(ODD_NAME).info)
    assert server.metric("pfnrt_model_info", model=ODD_NAME, sha256=identity["sha256"]) == 1


CELLS = st.one_of(
    st.none(),
    st.booleans(),
    st.floats(),
    st.integers(),
    st.integers(2**63, 10**400),
    st.text(max_size=5),
    st.sampled_from(["$1,200", "3,5", "", "N/A", "2022-05-01", "pro", "\ud800"]),
)


@given(
    st.lists(
        st.dictionaries(st.sampled_from([*X, "id"]), CELLS, max_size=2), min_size=1, max_size=2
    )
)
@pytest.mark.filterwarnings("ignore:Column")
def test_any_cells_get_predictors_answer_or_its_refusal(server, records):
    status, reply = server.ask("/models/network/predict", records)
    try:
        expected = predictor("network").predict_proba(records)
    except ValueError:
        assert status == 400 and "row " in reply["error"]
    else:
        assert_same(reply["probabilities"], expected, 1e-6)


def test_categories_that_are_huge_integers_stay_exact(tmp_path):
    records = [{"account": 10**25 + (label == "leaves")} for label in y.tolist()]
    table = X[[]].assign(account=[str(record["account"]) for record in records]).astype("category")
    pfnrt.TabPFNClassifier("compact").fit(table, y).save(tmp_path / "a.pfn")
    with serving(tmp_path / "a.pfn") as server:
        assert server.ask("/models/a/predict", records)[1]["predictions"] == y.tolist()


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        (CHURN, [RECORDS[0], {"spend": "much"}], 400, ["'spend'", "row 1"]),
        (CHURN, [RECORDS[0]] * 900 + [{"joined": "soon"}], 400, ["'joined'", "row 900"]),
        (CHURN, [RECORDS[0], {"spend": [1]}], 400, ["'spend'", "nested", "row 1"]),
        (CHURN, [RECORDS[0], {"Spend": 1}], 400, ["'Spend'", "'spend'", "row 1"]),
        (CHURN, [RECORDS[0], [1, 2]], 400, ["record", "row 1"]),
        (CHURN, {}, 400, ["none of the columns", "row 0"]),
        (CHURN, {"\ud800": 1}, 400, ["none of the columns"]),
        (CHURN, dict.fromkeys(map(str, range(2000))), 400, ["1,000 more cells"]),
        (CHURN, [], 400, ["no rows"]),
        (CHURN, b"7", 400, ["record"]),
        (CHURN, b"", 400, ["not JSON"]),
        (CHURN, b'{"plan": "\xff"}', 400, ["not JSON"]),
        (CHURN, b'{"spend": ' + b"9" * 5000 + b"}", 400, ["digits"]),
        (CHURN, b"[" * 99_999, 400, ["nested too deeply"]),
        (CHURN, [{"spend": 1}] * 10_001, 413, ["10,000 rows"]),
        (CHURN, iter([b" " * 2**20] * 9), 413, ["8,388,608 bytes"]),  # of no stated length
        ("/models/strict/predict", [RECORDS[0], {"plan": "gold"}], 400, ["'plan'", "row 1"]),
        (f"{CHURN}?quantiles=0.5", RECORDS, 400, ["no quantiles"]),
        (f"{CHURN}?reasons=true", RECORDS, 400, ["compile"]),
        (f"{CHURN}?reason=true", RECORDS, 400, ["'reason'"]),
        ("/models/value/predict?quantiles=0.5,nan", RECORDS, 400, ["between 0 and 1"]),
        ("/models/value/predict?quantiles=0.5,0.9995", RECORDS, 400, ["reach from 0.001"]),
        ("/models/absent/predict", RECORDS, 404, ["'absent'"]),
        ("/models/absent/drift", None, 404, ["'absent'"]),
    ],
    ids=lambda value: (
        value[0] if isinstance(value, list) and value and isinstance(value[0], str) else ""
    ),
)
def test_bad_requests_are_refused_with_their_cause(server, path, body, status, words):
    found, reply = server.ask(path, body)
    assert found == status
    assert all(word in reply["error"] for word in words), reply


def test_a_body_that_states_too_many_bytes_is_refused_before_it_comes(server):
    assert server.ask(CHURN, b"", {"Content-Length": str(2**30)})[0] == 413


def test_no_cell_reaches_the_log_or_the_metrics(server):
    unseen = server.metric("pfnrt_unseen_cells_total", model="network", column="plan") or 0
    assert server.ask("/models/network/predict", [{"plan": "private"}] * 200)[0] == 200
    assert server.ask("/models/network/predict", {"spend": "private"})[0] == 400
    assert server.ask("/models/private/predict?private", {})[0] == 404
    assert "private" not in server.log() + server.ask("/metrics")[1]
    assert server.metric("pfnrt_unseen_cells_total", model="network", column="plan") == unseen + 200
    assert server.metric("pfnrt_drift_moved", model="network", column="plan") == 1
    assert server.metric("pfnrt_errors_total", model="", status="404") >= 1


def test_loopback_refuses_a_foreign_host(server):
    for host in ("localhost", f"LocalHost:{server.port}", "[::1]:80", "[::1]"):
        assert server.ask("/models", headers={"Host": host})[0] == 200
    for host in ("example.com", "localhost.example.com:80", ""):
        for path, body in ((CHURN, RECORDS), ("/", None), ("/metrics", None)):
            assert server.ask(path, body, {"Host": host})[0] == 400


def test_a_key_is_asked_of_all_but_the_health_checks():
    with serving(models() / "churn.pfn", PFNRT_API_KEY="secret\n") as server:
        for path in ("/v2/health/live", "/v2/health/ready", "/v2/models/churn/ready"):
            assert server.ask(path)[0] == 200
        paths = ["/", "/metrics", "/models", "/models/churn", "/models/churn/drift", "/v2"]
        for path, body in [
            *((path, None) for path in [*paths, "/v2/models/churn"]),
            (CHURN, RECORDS),
        ]:
            for wrong in ("", "Bearer", "Bearer secre", "Bearer sécret", "Basic secret"):
                assert server.ask(path, body, {"Authorization": wrong})[0] == 401
            assert server.ask(path, body, {"Authorization": "bearer secret"})[0] == 200
        assert server.ask("/v2/models/churn/infer", {})[0] == 401
        assert "secret" not in server.log()


def refusal_to_start(*arguments):
    command = [sys.executable, "-m", "pfnrt", "serve", "--port", "0", *arguments]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (ended.returncode, ended.stdout) == (1, "")
    return ended.stderr


def test_another_address_needs_a_key_or_no_auth(monkeypatch):
    monkeypatch.setenv("PFNRT_API_KEY", " ")
    arguments = (models() / "array.pfn", "--host", "0.0.0.0")
    assert "PFNRT_API_KEY" in refusal_to_start(*arguments)
    with serving(*arguments, "--no-auth") as server:
        assert server.ask("/models", headers={"Host": "models.internal"})[0] == 200


@pytest.mark.parametrize("workers", ["1", "2"])
def test_it_does_not_start_if_no_file_opens(tmp_path, workers):
    assert "No such file" in refusal_to_start(tmp_path / "a.pfn", "--workers", workers)
    (tmp_path / "a.pfn").write_text("a,b\n1,2\n")
    assert "a.pfn" in refusal_to_start(tmp_path / "a.pfn", "--workers", workers)


def test_it_imports_neither_scikit_learn_nor_pandas():
    with serving(models(), PYTHONPROFILEIMPORTTIME="1") as server:
        matrix = {"name": "x", "shape": [1, 5], "datatype": "FP64", "data": [0] * 5}
        assert server.ask("/v2/models/array/infer", {"inputs": [matrix]})[0] == 200
        assert server.ask("/models/fast-value/predict?reasons=1", RECORDS)[0] == 200
        assert server.ask("/metrics")[0] == 200
        imported = {line.split()[-1].partition(".")[0] for line in server.log().splitlines()}
    assert "starlette" in imported and not imported & {"sklearn", "pandas", "torch"}


@pytest.mark.parametrize("workers", ["1", "2"])
def test_sigterm_finishes_the_requests_that_it_has(workers):
    body = json.dumps(RECORDS).encode()
    with serving(models() / "churn.pfn", "--workers", workers) as server, server.connect() as slow:
        assert server.ask("/models", connection=slow)[0] == 200
        slow.request("POST", CHURN, body[:10], {"Content-Length": str(len(body))})
        assert server.ask("/models")[0] == 200
        server.process.send_signal(signal.SIGTERM)
        with pytest.raises(subprocess.TimeoutExpired):
            server.process.wait(1.5)
        slow.send(body[10:])
        assert len(json.load(slow.getresponse())["predictions"]) == len(RECORDS)
        assert server.process.wait(20) == 0


def test_metrics_and_drift_add_up_over_workers():
    served, records = predictor("network"), [record | {"plan": "gold"} for record in RECORDS]
    path = "/models/network/predict"
    with serving(models() / "network.pfn", "--workers", "2") as server:
        children = psutil.Process(server.process.pid).children()
        workers = [child for child in children if "--multiprocessing-fork" in child.cmdline()]
        for paused in workers:  # so that the other takes the requests
            paused.suspend()
            statuses = [server.ask(path, body)[0] for body in (records, records, {"spend": "x"})]
            paused.resume()
            assert statuses == [200, 200, 400]
        with pytest.warns(UserWarning, match="gold"):
            served.predict(records * 4)

        counted = lambda: server.ask("/models/network/drift")[1]  # noqa: E731
        eventually(lambda: all(counted()["plan"]["rows"] == 160 for _ in range(10)))
        for column, figures in counted().items():
            expected = served.drift()[column] | {"recent_distance": figures["recent_distance"]}
            assert figures == pytest.approx(expected)
        expected = {
            "pfnrt_requests_total": 6,
            "pfnrt_errors_total": 2,
            "pfnrt_request_seconds_count": 6,
            "pfnrt_batch_rows_sum": 160,
            "pfnrt_unseen_cells_total": 160,
            "pfnrt_model_info": 1,
        }
        assert {name: server.metric(name, model="network") for name in expected} == expected
        distance = server.metric("pfnrt_drift_distance", column="plan")
        assert distance == pytest.approx(served.drift()["plan"]["distance"]) and distance > 1
        assert server.metric("pfnrt_drift_recent_distance", column="plan") > 1


def test_it_serves_the_files_of_earlier_releases(tmp_path):
    for path in FIXTURES.glob("v*/*.pfn"):
        shutil.copy(path, tmp_path / f"{path.parent.name}-{path.name}")
    with serving(tmp_path) as server:
        for path in tmp_path.iterdir():
            served = pfnrt.Predictor(path)
            record = dict.fromkeys(served.columns)
            _, reply = server.ask(f"/models/{path.stem}/predict", record)
            assert np.array_equal(reply["predictions"], served.predict(record))
            status, _ = server.ask(f"/models/{path.stem}/drift")
            assert status == (200 if served.info["has_summary"] else 404)
        assert server.metric("pfnrt_model_load_failed") == 0
