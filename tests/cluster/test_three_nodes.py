"""One server's life with a gateway on each of three nodes. Only the head can see the workspace.

The tests follow each other in that life, in which a worker node dies and another joins.
"""

import itertools
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx
import psutil
import pytest

from lastword.artifacts.models import ModelStore
from lastword.data.dataset import open_dataset
from lastword.data.logged_rules import read_rules
from lastword.data.traffic import Event, Impression
from lastword.data.traffic_log import TrafficLog
from tests.cluster.nodes import Cluster
from tests.serving.fixtures import copy_of
from tests.serving.live import PATIENT_MS, Server, eventually, ids

KEYS = {"LASTWORD_API_KEY": "shop-key", "LASTWORD_ADMIN_KEY": "owner-key"}
ARMS = {"semantic-lm": 1, "trending": 1}

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]


@pytest.fixture(scope="module")
def workspace(timed_shop, tmp_path_factory):
    return copy_of(timed_shop, tmp_path_factory)


@pytest.fixture(scope="module")
def dataset(workspace):
    return open_dataset(workspace, "shop")


@pytest.fixture(scope="module")
def users(dataset):
    return dataset.users["user_id"].to_list()[:20]


@pytest.fixture(scope="module")
def cluster(workspace, bucket):
    running = Cluster(bucket[1])
    try:
        running.start_head()
        for _ in range(2):
            running.add_worker(hidden=workspace.root)
        yield running
    finally:
        running.close()


def options_for(cluster, redis, bucket):
    options = ["--ray", cluster.address, "--redis", redis.url, "--artifacts", bucket[0]]
    options += ["--gateway-replicas", 3, "--gateways-per-node", 1]
    return options + [word for arm in ARMS for word in ("--variant", arm)]


@pytest.fixture(scope="module")
def server(workspace, cluster, redis, bucket):
    running = Server(workspace, *options_for(cluster, redis, bucket), env=cluster.env | KEYS)
    yield running
    running.close()


class Gateway(Server):
    """A client of one node's gateway, past the balancer."""

    def __init__(self, port):
        self.url, self._env = f"http://127.0.0.1:{port}", KEYS
        self.port, self.http = port, self.client()

    def callers(self, server):
        """How many connections the balancer has to it."""
        (haproxy,) = server.named("haproxy$")
        return sum(each.raddr[1:] == (self.port,) for each in haproxy.net_connections())


def gateways_of(cluster):
    """The head's comes first."""
    found = []
    for process in [each for node in cluster.nodes for each in node.replicas("gateway")]:
        for port in {c.laddr.port for c in process.net_connections() if c.status == "LISTEN"}:
            with suppress(httpx.HTTPError):  # Ray's own ports speak gRPC
                if (gateway := Gateway(port)).http.get("/healthz").is_success:
                    found.append(gateway)
    return found


def agreed(gateways, look):
    """What each gateway shows, which must be the same."""
    first, *others = map(look, gateways)
    assert others
    for other in others:
        assert other == first
    return first


def state_of(users, now):
    def look(gateway):
        def slate(**body):
            answer = gateway.recommend(now=now, dry_run=True, **body)
            assert answer["degraded"] is None
            scores = [item["score"] for item in answer["items"]]
            return answer["arm"], ids(answer), scores

        return {
            "config": gateway.call("GET", "/v1/config"),
            "histories": [gateway.history(user_id) for user_id in users],
            "slates": [slate(user_id=user_id) for user_id in users],
            "trends": slate(variant="trending", history=[]),
        }

    return look


def shared_state(gateways, users):
    """Arms, histories, slates and live counts, which all must agree on."""
    now = time.time_ns() // 1_000_000
    eventually(lambda: all(gateway.http.get("/readyz").is_success for gateway in gateways), 400)
    return agreed(gateways, state_of(users, now))


def test_each_node_has_a_gateway_that_wants_the_keys(server, cluster):
    assert [len(node.replicas("gateway")) for node in cluster.nodes] == [1, 1, 1]
    assert cluster.head.replicas("control") and cluster.head.replicas("assistant")
    doors = [server, *gateways_of(cluster)]
    assert len(doors) == 4
    for door in doors:
        with door.client(headers={}) as stranger:
            assert stranger.post("/v1/recommend", json={}).status_code == 401
            shopper = {"Authorization": "Bearer shop-key"}
            assert stranger.get("/v1/config", headers=shopper).status_code == 403
    (haproxy,) = server.named("haproxy$")
    listening = [c.laddr for c in haproxy.net_connections() if c.status == psutil.CONN_LISTEN]
    assert set(listening) == {("127.0.0.1", server.port)}


def test_a_workers_gateway_does_all_that_the_heads_does(server, cluster, dataset, users):
    gateways, item_id = gateways_of(cluster), dataset.catalog.ids[0]
    rating = {"user_id": users[0], "item_ids": [item_id], "method": "item-mean"}
    for path in ("/v1/variants", "/v1/retraining", "/v1/users", "/v1/experiments"):
        assert agreed(gateways, lambda gateway, path=path: gateway.call("GET", path))
    assert "<title>" in agreed(gateways, lambda gateway: gateway.http.get("/").text)
    assert agreed(gateways, lambda gateway: gateway.http.post("/v1/predict", json=rating).json())
    unserved = {"user_id": users[0], "variant": "own-most"}
    assert agreed(gateways[::-1], lambda gateway: ids(gateway.recommend(**unserved)))
    refusal = gateways[1].http.post("/v1/recommend", json={"variant": "nothing"})
    assert (refusal.status_code, "lastword train nothing" in refusal.text) == (422, True)
    state = shared_state(gateways, users)
    assert all(state["histories"]) and {arm for arm, *_ in state["slates"]} == set(ARMS)


def test_any_gateway_reports_the_metrics_and_warnings_of_all(server, cluster):
    gateways = gateways_of(cluster)
    for gateway in gateways:
        gateway.send("counted", "a", "b", type="dislike")
    for door in (server, *gateways):
        eventually(lambda door=door: door.metric("events_total", outcome="accepted") == 6)
    assert gateways[1].recommend(variant="semantic-lm", deadline_ms=0.01)["degraded"]
    eventually(lambda: "semantic-lm falls back" in server.output)


def test_an_erasure_holds_at_once_on_every_node(server, cluster, dataset, bucket):
    gateways, user_id = gateways_of(cluster), dataset.users["user_id"][-1]
    assert agreed(gateways, lambda gateway: gateway.history(user_id))
    gateways[1].call("DELETE", f"/v1/users/{user_id}")
    assert agreed(gateways, lambda gateway: gateway.history(user_id)) == []
    late = gateways[2].send(user_id, dataset.catalog.ids[0], timestamp=1_700_000_000)
    assert late == {"accepted": 0, "duplicates": 1}
    for node in cluster.nodes:
        assert {path.name for path in node.cache.rglob("*.parquet")} == {"items.parquet"}

    def counts_agree():  # each gateway counts anew without the user, which takes a moment
        look = state_of([], time.time_ns() // 1_000_000)
        return len({str(look(gateway)["trends"]) for gateway in gateways}) == 1

    time.sleep(3)
    eventually(counts_agree)


@contextmanager
def shoppers(server, item_id, count=6):
    """Each sends an event once and asks for a slate, over and over, through the one address."""
    acknowledged, outcomes, numbers, done = [], [], itertools.count(), threading.Event()

    def shop():
        with server.client() as client:
            while not done.wait(0.02):
                user_id = f"shopper-{next(numbers)}"
                try:
                    events = [{"user_id": user_id, "item_id": item_id, "type": "purchase"}]
                    client.post("/v1/events", json={"events": events}).raise_for_status()
                    acknowledged.append(user_id)
                    slate = client.post("/v1/recommend", json={"user_id": user_id})
                    outcomes.append(len(ids(slate.raise_for_status().json())))
                except httpx.TransportError:
                    outcomes.append("broken")

    with ThreadPoolExecutor(count) as pool:
        running = [pool.submit(shop) for _ in range(count)]
        try:
            yield acknowledged, outcomes
        finally:
            done.set()
    for each in running:
        each.result()


def test_a_killed_worker_loses_no_acknowledged_event(server, cluster, workspace, dataset, users):
    victim, before = cluster.nodes[1], shared_state(gateways_of(cluster), users)
    hit, pinned = [item for item in dataset.catalog.ids if item not in before["trends"][1]][:2]
    gateways_of(cluster)[1].configure(arms=ARMS, rules=[{"pin": pinned, "position": 3}])
    doomed = gateways_of(cluster)[1]

    with shoppers(server, hit) as (acknowledged, outcomes):
        eventually(lambda: len(acknowledged) > 200, seconds=300)
        assert doomed.callers(server) >= 2
        victim.kill()
        killed_at = len(acknowledged)
        eventually(lambda: len(acknowledged) > killed_at + 400, seconds=300)
    tally = Counter(outcomes)
    print(f"{len(acknowledged)} events, {killed_at} before the kill. Slates: {dict(tally)}")
    assert tally.keys() <= {10, "broken"} and tally["broken"] <= 6

    server.call("POST", "/v1/drain")
    log = TrafficLog(workspace, "shop")
    logged = Counter(log.read(Event)["user_id"])
    assert {logged[user_id] for user_id in acknowledged} == {1}
    survivors = gateways_of(cluster)
    assert len(survivors) == 2
    for gateway in survivors:
        assert all(gateway.history(user_id) == [hit] for user_id in acknowledged)
    after = shared_state(survivors, users)
    assert (after["trends"][1][0], after["trends"][1][2]) == (hit, pinned)
    assert [arm for arm, *_ in after["slates"]] == [arm for arm, *_ in before["slates"]]
    (rule,) = read_rules(workspace, "shop", log.read(Impression)["rules_version"][-1])
    assert rule.pin == pinned


def test_a_new_node_gets_the_lost_gateway_which_agrees_and_takes_traffic(
    server, cluster, workspace, dataset, users
):
    node = cluster.add_worker(hidden=workspace.root)
    eventually(lambda: time.sleep(1) or len(gateways_of(cluster)) == 3, seconds=400)
    gateways = gateways_of(cluster)
    erased = dataset.users["user_id"][-1]
    assert shared_state(gateways, [*users, "shopper-0", erased])["histories"][-1] == []
    assert len(node.replicas("gateway")) == 1

    def takes_a_share():
        with server.load(connections=12, pause=0.5, dry_run=True, deadline_ms=PATIENT_MS):
            time.sleep(1)
            return gateways[-1].callers(server) >= 3

    eventually(takes_a_share)


def test_retraining_moves_every_gateway_to_the_new_version(
    server, cluster, workspace, dataset, users, lastword
):
    def versions():
        return {g.call("GET", "/v1/variants")["dataset"]["fingerprint"] for g in gateways}

    gateways = gateways_of(cluster)
    server.configure(experiment="plain", arms={"trending": 1})
    for user_id in users:  # a replay needs users who come back
        server.send(user_id, dataset.catalog.ids[0], type="purchase")
    (old,), before = versions(), shared_state(gateways, [*users, "shopper-0"])
    gateways[-1].call("POST", "/v1/drain")
    for command in (
        "data refresh shop",
        "train trending --data shop",
        "replay trending --data shop",
    ):
        done = lastword(*command.split(), home=workspace)
        assert done.returncode == 0, done.stderr
    newest = ModelStore(workspace, "shop").get("trending").model_version
    arms = [{"variant": "trending", "model_version": newest}]
    gateways[-1].call("PUT", "/v1/config", {"experiment": "retrained", "arms": arms})
    eventually(lambda: old not in versions())
    after = shared_state(gateways, [*users, "shopper-0"])
    assert after["histories"] == before["histories"] and after["config"] != before["config"]


def test_a_stop_ends_the_request_under_way_and_leaves_no_gateway(server, cluster):
    server.assert_drains_on(signal.SIGTERM)
    eventually(lambda: not any(node.replicas("gateway") for node in cluster.nodes))


def test_a_killed_head_ends_the_service_and_loses_no_acknowledged_event(
    server, cluster, workspace, dataset, redis, bucket
):
    server.start(*options_for(cluster, redis, bucket))
    item_id, survivor = dataset.catalog.ids[0], gateways_of(cluster)[-1]
    doomed = [server.process, *server.processes()]
    for process in doomed:
        process.suspend()
    cluster.head.kill()
    for process in doomed:
        process.kill()
    killed, acknowledged, slates = time.monotonic(), [], Counter()
    with suppress(httpx.TransportError):
        while time.monotonic() < killed + 300:
            survivor.send(user_id := f"orphan-{len(acknowledged)}", item_id)
            acknowledged.append(user_id)
            slate = survivor.http.post("/v1/recommend", json={"user_id": user_id}).json()
            slates[len(ids(slate)), slate["degraded"]] += 1
            time.sleep(0.5)
    lasted = time.monotonic() - killed
    print(f"A worker's gateway went on for {lasted:.0f} s. Slates: {dict(slates)}")
    assert acknowledged and lasted < 300 and {size for size, _ in slates} == {10}

    server.start("--redis", redis.url, "--variant", "trending")
    server.call("POST", "/v1/drain")
    logged = Counter(TrafficLog(workspace, "shop").read(Event)["user_id"])
    assert {logged[user_id] for user_id in acknowledged} == {1}
