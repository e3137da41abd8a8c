"""`pfnrt serve` on loopback. The clients run on the same CPUs as the server."""

import asyncio
import hashlib
import json
import socket
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Event

import numpy as np
import psutil
import pytest
from catboost import CatBoostClassifier

import pfnrt
from bench.publish import duration
from bench.test_tabicl import X, X_test, checkpoint, y  # noqa: F401
from bench.workloads import loans, tabicl_contender
from tests.support.service import eventually, records_of, running, serving

RECORDS = records_of(loans(500, seed=1)[0])
BODIES = [json.dumps(record).encode() for record in RECORDS]
ROUTES = {
    "FastAPI and CatBoost, given a frame": "/frame",
    "FastAPI and CatBoost, given a list": "/list",
    "pfnrt serve, a default fit": "/models/fit/predict",
    "pfnrt serve, compiled": "/models/compiled/predict",
    "pfnrt serve, a default fit to 300 rows, which keeps its network": "/models/small/predict",
}


def seconds_of(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def request_for(path, body):
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=60)


def post(connection, path, body):
    """On a bare socket: http.client would add about as much time as our server takes."""
    connection.sendall(request_for(path, body))
    reply = b""
    while not reply.endswith(b"}") and (part := connection.recv(2**16)):  # each is one flat object
        reply += part
    assert reply.startswith(b"HTTP/1.1 200")


@pytest.fixture(scope="module")
def one_record(tmp_path_factory):
    """Fits to 1,000 loans. The servers take turns, so that all meet the same noise."""
    folder, (table, labels) = tmp_path_factory.mktemp("fits"), loans(1000)
    fitted = pfnrt.TabPFNClassifier().fit(table, labels)
    fitted.save(folder / "fit.pfn")
    pfnrt.compile(fitted).save(folder / "compiled.pfn")
    pfnrt.TabPFNClassifier().fit(*loans(300)).save(folder / "small.pfn")
    categories = ["purpose", "home", "job", "region"]
    peer = CatBoostClassifier(verbose=0, allow_writing_files=False, cat_features=categories)
    peer.fit(table.fillna({"job": ""}), labels).save_model(folder / "peer.cbm")

    seconds = {name: [] for name in ROUTES}
    command = [sys.executable, "-m", "bench.catboost_endpoint", folder / "peer.cbm"]
    with running(command) as theirs, serving(folder) as ours:
        for turn in range(6):
            for name, path in ROUTES.items():
                with connect(ours if name.startswith("pfnrt") else theirs) as connection:
                    found = [seconds_of(post, connection, path, body) for body in BODIES]
                seconds[name] += found if turn else []
    return seconds


@pytest.mark.parametrize("name", ROUTES)
def test_one_record(measure, one_record, name):
    measure("One record over HTTP", name, lambda: one_record[name], 1, times_itself=True)


TABICL_PATH = "/models/tabicl/predict"
TABICL_RECORDS = [{f"x{j}": cell for j, cell in enumerate(row)} for row in X_test[:100].tolist()]
TABICL_BODIES = [json.dumps(record).encode() for record in TABICL_RECORDS]


@pytest.fixture(scope="module")
def tabicl(checkpoint, tmp_path_factory):  # noqa: F811
    """At its published size: 8 members, and 1,000 rows of 20 columns."""
    import pandas as pd

    path = tmp_path_factory.mktemp("tabicl") / "tabicl.pfn"
    table = pd.DataFrame(X, columns=list(TABICL_RECORDS[0]))
    tabicl_contender("native", checkpoint).fit(table, y).save(path)
    with serving(path) as server:
        yield server, path
    path.unlink()


@pytest.fixture(scope="module")
def lone_request(tabicl):
    server, path = tabicl
    predictor, seconds = pfnrt.Predictor(path), {"Predictor": [], "pfnrt serve": []}
    with connect(server) as connection:
        for record, body in zip(TABICL_RECORDS, TABICL_BODIES, strict=True):
            seconds["Predictor"].append(seconds_of(predictor.predict_proba, record))
            seconds["pfnrt serve"].append(seconds_of(post, connection, TABICL_PATH, body))
    return seconds


@pytest.mark.parametrize("name", ["Predictor", "pfnrt serve"])
def test_a_lone_request(measure, lone_request, name):
    measure("TabICLv2: a lone request", name, lambda: lone_request[name], 1, times_itself=True)


def seconds_a_row(server, clients, requests):
    """Each client sends one row, and waits for its answer before it sends the next."""

    def client(_):
        with connect(server) as connection:
            for body in TABICL_BODIES[:requests]:
                post(connection, TABICL_PATH, body)

    with ThreadPoolExecutor(clients) as pool:
        return seconds_of(lambda: list(pool.map(client, range(clients)))) / (clients * requests)


@pytest.mark.parametrize(("clients", "requests"), [(1, 40), (32, 6)])
def test_clients_share_passes(measure, tabicl, clients, requests):
    measure(
        "TabICLv2: time for each row served",
        f"{clients} client{'s' * (clients > 1)}",
        lambda: [seconds_a_row(tabicl[0], clients, requests) for _ in range(3)],
        rounds=1,
        warm=False,
        note=lambda seconds: f"{1 / seconds:.0f} rows a second",
        times_itself=True,
    )


async def flood(server, rate, seconds):
    """Requests arrive at their rate, answered or not. Gives each one's status and seconds."""
    request = request_for(TABICL_PATH, TABICL_BODIES[0])
    address, idle = ("127.0.0.1", server.port), []  # connections are reused, as by a load balancer

    async def send():
        start = time.perf_counter()
        reader, writer = idle.pop() if idle else await asyncio.open_connection(*address)
        writer.write(request)
        status = int((await reader.readuntil(b"}")).split()[1])
        idle.append((reader, writer))
        return status, time.perf_counter() - start

    begun, sent = time.perf_counter(), []
    for i in range(int(rate * seconds)):
        if (early := begun + i / rate - time.perf_counter()) > 0:
            await asyncio.sleep(early)
        sent.append(asyncio.create_task(send()))
    outcomes = await asyncio.gather(*sent)
    for _, writer in idle:
        writer.close()
    return outcomes


def test_overload(measure, tabicl):
    server, group = tabicl[0], "TabICLv2: a request, around ten times the load that it can serve"

    def lone():
        with connect(server) as connection:
            return [seconds_of(post, connection, TABICL_PATH, body) for body in TABICL_BODIES[:20]]

    before, rate = np.median(lone()), 10 / seconds_a_row(server, 32, 4)
    outcomes = asyncio.run(flood(server, rate, seconds=5))
    statuses = Counter(status for status, _ in outcomes)
    assert statuses.keys() == {200, 503}
    refusal = np.median([seconds for status, seconds in outcomes if status == 503])
    longest = max(seconds for _, seconds in outcomes)
    note = (
        f"{duration(before)} before. Of {rate:,.0f} a second for 5 s, {statuses[503]:,} got 503 in "
        f"{duration(refusal)}, and {statuses[200]:,} their answers within {duration(longest)}"
    )
    measure(group, "Afterwards", lone, 1, warm=False, note=lambda _: note, times_itself=True)


MODELS, COME_AND_GO, REQUESTS, CLIENTS = 50, 10, 20_000, 4


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    """By hash, a file's bytes and its answers for the records. Half of them have a network."""
    path, found = tmp_path_factory.mktemp("versions") / "fit.pfn", {}
    for seed, model in enumerate(["tandem", "compact"] * 2):
        pfnrt.TabPFNClassifier(model).fit(*loans(300, seed)).save(path)
        answers = pfnrt.Predictor(path).predict_proba(RECORDS)
        found[hashlib.sha256(path.read_bytes()).hexdigest()] = path.read_bytes(), answers
    return found


def disturb(folder, contents, stop, seed):
    """Overwrites files in place, cuts them short, flips a bit of them, and removes the last few."""
    rng, changes = np.random.default_rng(seed), 0
    while not stop.wait(0.02) and changes < 10_000:
        number, content = rng.integers(MODELS), bytearray(contents[rng.integers(len(contents))])
        harm, place = rng.choice(["none", "none", "cut", "flip"]), rng.integers(len(content))
        content[place] ^= harm == "flip"
        if number >= MODELS - COME_AND_GO and rng.random() < 0.5:
            (folder / f"{number}.pfn").unlink(missing_ok=True)
        else:
            (folder / f"{number}.pfn").write_bytes(content[:place] if harm == "cut" else content)
        changes += 1
    return changes


def test_models_that_change_under_load(measure, versions, tmp_path):
    contents = [content for content, _ in versions.values()]
    for number in range(MODELS):
        (tmp_path / f"{number}.pfn").write_bytes(contents[number % len(contents)])
    megabytes, changes, stop = [], [], Event()

    def client(seed):
        rng, seconds = np.random.default_rng(seed), []
        with server.connect() as connection:
            for _ in range(REQUESTS // CLIENTS):
                number, row = rng.integers(MODELS), rng.integers(len(RECORDS))
                start = time.perf_counter()
                status, reply = server.ask(
                    f"/models/{number}/predict", BODIES[row], None, connection
                )
                seconds.append(time.perf_counter() - start)
                if status != 404 or number < MODELS - COME_AND_GO:
                    assert status == 200, reply
                    expected = versions[reply["sha256"]][1][row]
                    assert np.abs(reply["probabilities"][0] - expected).max() < 1e-6
        return seconds

    def run():
        stop.clear()
        with ThreadPoolExecutor(CLIENTS + 1) as pool, ExitStack() as stack:
            disturbing = pool.submit(disturb, tmp_path, contents, stop, len(changes))
            stack.callback(stop.set)
            seconds = np.concatenate(list(pool.map(client, range(CLIENTS))))
        changes.append(disturbing.result())
        megabytes.append(psutil.Process(server.process.pid).memory_info().rss / 1e6)
        return seconds

    def note(_):
        memory = ", ".join(f"{each:.0f}" for each in megabytes)
        return f"{sum(changes):,} changes, no wrong or failed answer; {memory} MB after each round"

    with serving(tmp_path) as server:
        name = f"5 rounds of {REQUESTS:,} requests from {CLIENTS} clients"
        measure(f"{MODELS} models that change", name, run, 5, False, note, times_itself=True)


def test_reload(measure, versions, tmp_path):
    path, hashes = tmp_path / "a.pfn", list(versions)
    path.write_bytes(versions[hashes[-1]][0])

    def replace(sha256):
        path.write_bytes(versions[sha256][0])
        return eventually(lambda: server.ask("/models/a")[1]["sha256"] == sha256)

    with serving(tmp_path) as server:
        replace_all = lambda: [replace(sha256) for sha256 in hashes * 2]  # noqa: E731
        measure("A replaced file", "Until it serves", replace_all, 1, False, times_itself=True)
