"""Replicas that die, hang or crawl, too much traffic, and callers that misbehave."""

import asyncio
import json
import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from lastword.artifacts.models import ModelStore
from lastword.serving.host.listener import allow_many_connections
from lastword.serving.routes.admission import MAX_IN_FLIGHT
from tests.serving.fixtures import copy_of, replay
from tests.serving.live import PATIENT_MS, Server, eventually, ids, is_running, request_bytes

DEADLINE_MS = 500
LATEST_MS = DEADLINE_MS + 1500
"""Far below the injected delays, with room for a busy test machine."""


@pytest.fixture(scope="module")
def faulty(replayed_shop, tmp_path_factory):
    """One gateway and one arm, `semantic-lm`. `twin-lm` has the same parts under another name."""
    allow_many_connections()
    workspace = copy_of(replayed_shop, tmp_path_factory)
    store = ModelStore(workspace, "shop")
    model = store.get("semantic-lm")
    recipe = model.recipe | {"name": "twin-lm"}
    store.save(model.model_copy(update={"variant": "twin-lm", "recipe": recipe}))
    replay(workspace, "gru4rec")
    env = {
        "PYTHONPATH": str(Path(__file__).with_name("injected")),
        "INJECTED_FAULTS": str(workspace.root.parent),
    }
    running = Server(workspace, "--variant", "semantic-lm", env=env)
    yield running
    running.close()


@pytest.fixture
def server(faulty):
    await_health(faulty)
    return faulty


def await_health(server):
    eventually(lambda: server.http.get("/readyz").status_code == 200, seconds=240)


@contextmanager
def slowed(server, variant, seconds):
    flag = server.workspace.root.parent / variant
    flag.write_text(str(seconds))
    try:
        yield
    finally:
        flag.unlink()


def await_answers(responses, decided_by):
    """The next answers, up to three in a row that this rung decided."""
    start = len(responses)

    def settled():
        latest = [response.json()["decided_by"] for response in responses[start:][-3:]]
        return latest == [decided_by] * 3

    eventually(settled, seconds=240)
    return [response.json() for response in responses[start:]]


def assert_in_time(responses):
    assert max(response.json()["timings_ms"]["total"] for response in responses) < LATEST_MS


def flood(server, count, per_second, **body):
    """Statuses and bodies of requests that are sent on schedule, however slow the answers are."""

    async def ask(number):
        await asyncio.sleep(number / per_second)
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        writer.write(request_bytes(user_id=f"user-{100 + number % 900:04}", **body))
        head, _, content = (await reader.read()).partition(b"\r\n\r\n")
        writer.close()
        return int(head.split()[1]), json.loads(content)

    async def ask_all():
        return await asyncio.gather(*map(ask, range(count)))

    return asyncio.run(ask_all())


@pytest.mark.parametrize("fault", ["kill", pytest.param("suspend", marks=pytest.mark.slow)])
def test_an_lm_replica_that_dies_or_freezes_is_replaced(server, fault):
    (replica,) = server.replicas("lm")
    before = server.metric("fallbacks_total", variant="semantic-lm")
    with server.load(pause=0.1, deadline_ms=DEADLINE_MS) as responses:
        getattr(replica, fault)()
        assert await_answers(responses, "retriever")[-1]["degraded"].startswith("lm_")
        assert server.http.get("/healthz").status_code == 200
        assert await_answers(responses, "lm")[-1]["degraded"] is None
    assert_in_time(responses)
    eventually(lambda: not is_running(replica))
    degraded = sum(response.json()["degraded"] is not None for response in responses)
    assert server.metric("fallbacks_total", variant="semantic-lm") == before + degraded
    eventually(lambda: "The new lm replica is running" in server.output)
    assert "One lm replica has died" in server.output
    assert "semantic-lm falls back (lm_" in server.output


def test_retrieval_runs_in_the_gateway_and_a_slow_one_leaves_popular_items(server):
    assert server.replicas("retrieval") == []
    with server.load(pause=0.1, deadline_ms=DEADLINE_MS) as responses:
        with slowed(server, "retrieval", 1):
            assert await_answers(responses, "popular")[-1]["degraded"].startswith("retrieval_")
        await_answers(responses, "lm")
    assert_in_time(responses)


def test_a_slow_lm_degrades_answers_and_readiness_until_it_is_quick_again(server):
    with server.load(deadline_ms=DEADLINE_MS) as responses:
        with slowed(server, "semantic-lm", 3):
            assert await_answers(responses, "retriever")[-1]["degraded"].startswith("lm_")
            eventually(lambda: server.http.get("/readyz").status_code == 503)
        await_answers(responses, "lm")
    assert_in_time(responses)


@pytest.mark.slow
def test_a_model_that_hangs_in_a_healthy_process_is_replaced(server):
    (replica,) = server.replicas("lm")
    with server.load(pause=0.2, deadline_ms=DEADLINE_MS) as responses:
        with slowed(server, "semantic-lm", 3600):
            await_answers(responses, "retriever")
            eventually(lambda: not is_running(replica), seconds=120)
        await_answers(responses, "lm")
    assert_in_time(responses)
    assert "semantic-lm hangs in lm" in server.output


def test_a_slow_variant_holds_up_no_other(server):
    slow = {"user_id": "user-0001", "variant": "twin-lm"}
    assert server.recommend(**slow)["decided_by"] == "lm"
    calls = server.metric("batch_size_count", variant="twin-lm", stage="lm")
    with slowed(server, "twin-lm", 6), ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(server.recommend, **slow)
        eventually(lambda: server.metric("batch_size_count", variant="twin-lm", stage="lm") > calls)
        assert {server.recommend(user_id="user-0001")["decided_by"] for _ in range(5)} == {"lm"}
        assert not waiting.done()
        assert waiting.result()["decided_by"] == "lm"


def test_five_times_the_sustainable_load_gets_quick_answers(server):
    processes = [*server.replicas("gateway"), *server.replicas("lm")]
    before = sum(process.memory_info().rss for process in processes)
    with slowed(server, "semantic-lm", 0.1):  # so it sustains 10 requests a second
        outcomes = flood(server, 300, per_second=50, deadline_ms=DEADLINE_MS)
    assert {status for status, _ in outcomes} <= {200, 429}
    answers = [answer for status, answer in outcomes if status == 200]
    assert all(len(ids(answer)) == 10 for answer in answers)
    assert max(answer["timings_ms"]["total"] for answer in answers) < LATEST_MS
    reasons = Counter(answer["degraded"] for answer in answers)
    assert reasons["lm_overloaded"] + reasons["retrieval_overloaded"], reasons
    assert reasons[None] < len(answers) / 2, reasons
    assert sum(process.memory_info().rss for process in processes) < before + 100 * 2**20
    assert server.recommend(user_id="user-0001")["decided_by"] == "lm"


def test_a_full_gateway_says_429_but_lets_operators_in(server):
    with ExitStack() as stack:

        def stall_one():
            line = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            line.sendall(request_bytes(user_id="user-0001")[:-1])

        def is_full():
            stall_one()  # an earlier probe may have held the place that the last one wanted
            return server.http.post("/v1/recommend", json={}).status_code == 429

        for _ in range(MAX_IN_FLIGHT):
            stall_one()
        eventually(is_full)
        refusal = server.http.post("/v1/recommend", json={})
        assert str(MAX_IN_FLIGHT) in refusal.json()["detail"]
        assert refusal.headers["retry-after"] == "1"
        for path in ("/healthz", "/metrics", "/v1/config"):
            assert server.http.get(path).status_code == 200
    eventually(lambda: server.http.post("/v1/recommend", json={}).status_code == 200)


def test_cancelled_and_failing_requests_harm_no_other_in_their_batch(server):
    def batches():
        parts = ("sum", "count")
        return [server.metric(f"batch_size_{p}", variant="semantic-lm", stage="lm") for p in parts]

    def ask(number):
        if number % 4 == 0:
            with socket.create_connection(("127.0.0.1", server.port)) as line:
                line.sendall(request_bytes(user_id="user-0001", deadline_ms=PATIENT_MS))
                time.sleep(0.05)
            return None
        return server.recommend(user_id="user-0001", k=13 if number % 4 == 1 else 10)

    expected, before = ids(server.recommend(user_id="user-0001")), batches()
    with slowed(server, "semantic-lm", 0.05), ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(ask, range(48)))
    queries, calls = (now - then for now, then in zip(batches(), before, strict=True))
    assert queries > calls
    for bad in answers[1::4]:
        assert (bad["decided_by"], bad["degraded"], len(ids(bad))) == ("retriever", "lm_error", 13)
    for good in answers[2::4] + answers[3::4]:
        assert (good["decided_by"], good["degraded"], ids(good)) == ("lm", None, expected)


@pytest.mark.parametrize("damage", ["corrupt", "another part's"])
def test_a_damaged_model_is_refused_and_the_live_one_goes_on(server, damage):
    store, parts = ModelStore(server.workspace, "shop"), server.workspace.parts
    own, other = (
        parts / store.get(variant).retrievers[0] / "tensors.safetensors"
        for variant in ("gru4rec", "sasrec")
    )
    sound, config = own.read_bytes(), server.call("GET", "/v1/config")
    own.write_bytes(sound[:-4] + b"oops" if damage == "corrupt" else other.read_bytes())
    with server.load(deadline_ms=PATIENT_MS) as responses:
        refusals = [
            server.http.put("/v1/config", json={"arms": [{"variant": "gru4rec"}]}),
            server.http.post("/v1/recommend", json={"user_id": "u", "variant": "gru4rec"}),
        ]
    own.write_bytes(sound)
    for refusal in refusals:
        assert refusal.status_code == 422
        assert f"{own} is missing, corrupt or another part's" in refusal.json()["detail"]
    assert {response.json()["decided_by"] for response in responses} == {"lm"}
    assert server.call("GET", "/v1/config") == config


def test_a_killed_redis_comes_back_with_each_acknowledged_event_once(server):
    (redis,) = server.named("redis-server")
    with server.load(), server.events("survivor") as acknowledged:
        redis.kill()
        count = len(acknowledged)
        eventually(lambda: len(acknowledged) > count + 10)
    assert server.history("survivor") == acknowledged
    assert server.logged_items("survivor") == acknowledged


def test_callers_wait_while_the_gateway_and_control_are_replaced(server):
    server.send("patient", "a")
    hidden = ids(server.recommend())[0]
    server.call("DELETE", f"/v1/items/{hidden}")
    requests = server.metric("requests_total")
    killed = [*server.replicas("gateway"), *server.replicas("control")]
    for replica in killed:
        replica.kill()
    eventually(lambda: not any(map(is_running, killed)))
    server.http = server.client()
    assert hidden not in ids(server.recommend())
    assert server.history("patient") == server.logged_items("patient") == ["a"]
    assert server.metric("requests_total") == requests + 1
    eventually(lambda: "One gateway replica has died" in server.output)
