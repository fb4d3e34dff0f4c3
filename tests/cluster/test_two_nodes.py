"""One server's life on a cluster whose worker node has the stages, and can't see the workspace.

The tests follow each other in that life, which ends with the worker's death.
"""

import json
import os
import re
import time
from pathlib import Path

import pytest

from lastword.artifacts.models import ModelStore
from lastword.data.dataset import open_dataset
from tests.cluster.nodes import Cluster
from tests.serving.fixtures import copy_of
from tests.serving.live import PATIENT_MS, Server, eventually, ids

_TIMED = ("created", "latency", "users_per_second", "replay_seconds")

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def workspace(replayed_shop, tmp_path_factory):
    return copy_of(replayed_shop, tmp_path_factory)


@pytest.fixture(scope="module")
def faults(tmp_path_factory):
    return tmp_path_factory.mktemp("faults")


@pytest.fixture(scope="module")
def cluster(workspace, bucket, faults):
    paths = [str(Path(__file__).parents[1] / "serving" / "injected"), os.environ.get("PYTHONPATH")]
    injected = {"PYTHONPATH": os.pathsep.join(filter(None, paths)), "INJECTED_FAULTS": str(faults)}
    running = Cluster(bucket[1] | injected)
    try:
        running.start_head()
        running.start_worker(hidden=workspace.root)
        yield running
    finally:
        running.close()


@pytest.fixture(scope="module")
def server(workspace, cluster, redis, bucket):
    options = ["--ray", cluster.address, "--redis", redis.url, "--artifacts", bucket[0]]
    options += ["--lm-replicas", "1-2", "--scale-down-seconds", 3]
    options += ["--stage-cpus", 0.5, "--lm-gpus", 0.5]
    running = Server(workspace, "--variant", "semantic-lm", *options, env=cluster.env)
    yield running
    running.close()


def test_the_worker_node_decides_as_one_process_does(server, cluster, workspace):
    from lastword import Recommender

    stages = ("gateway", "control", "assistant", "retrieval", "lm")
    assert [len(cluster.head.replicas(stage)) for stage in stages] == [1, 1, 1, 0, 0]
    assert [len(cluster.worker.replicas(stage)) for stage in stages] == [0, 0, 0, 1, 1]
    history = open_dataset(workspace, "shop").catalog.ids[:3]
    answer = server.recommend(history=history)
    assert (answer["decided_by"], answer["degraded"]) == ("lm", None)
    here = Recommender("shop", "semantic-lm", home=workspace.root)
    assert ids(answer) == here.recommend(history=history).item_ids


def test_only_the_lm_reserves_a_share_of_a_gpu(server, cluster):
    assert cluster.ask("ray.available_resources()['GPU']") == 1.5


def test_a_later_config_brings_its_model_and_no_users_data(server, cluster, workspace):
    cache = cluster.worker.cache
    (part,) = ModelStore(workspace, "shop").get("popular").retrievers
    before = server.call("GET", "/v1/config")
    assert not (cache / "models" / "shop" / "covisit").exists()
    server.configure(arms={"covisit": 1})
    answer = server.recommend(user_id="user-0001")
    server.call("PUT", "/v1/config", before)
    assert (answer["variant"], answer["decided_by"]) == ("covisit", "retriever")
    assert (cache / "models" / "shop" / "covisit").exists() and (cache / "parts" / part).exists()
    assert [path.name for path in cache.rglob("*.parquet")] == ["items.parquet"]


def test_the_assistant_answers_from_beside_the_workspace(server, workspace):
    item_id = open_dataset(workspace, "shop").catalog.ids[0]
    body = {"user_id": "user-0001", "item_ids": [item_id], "method": "item-mean"}
    assert len(server.call("POST", "/v1/predict", body)["items"]) == 1


def test_a_busy_lm_gets_a_second_replica_which_shares_the_work(server, cluster, faults):
    assert server.metric("replicas", stage="lm") == 1
    (faults / "semantic-lm").write_text("0.4")  # so that the LM is the bottleneck on any machine
    try:
        with server.load(connections=5, deadline_ms=PATIENT_MS) as responses:
            eventually(lambda: len(list(faults.glob("slowed-*"))) == 2, seconds=400)
            eventually(lambda: server.metric("replicas", stage="lm") == 2)
            replicas = cluster.worker.replicas("lm")
    finally:
        (faults / "semantic-lm").unlink()
    assert {path.name for path in faults.iterdir()} == {f"slowed-{each.pid}" for each in replicas}
    assert {(r.json()["decided_by"], r.json()["degraded"]) for r in responses} == {("lm", None)}


def test_a_replay_on_ray_data_equals_one_in_process(cluster, workspace, bucket, lastword, tmp_path):
    def replay(name, *options):
        lists = tmp_path / name
        options = ["--data", "shop", "--sample", 400, "--json", "--predictions", lists, *options]
        done = lastword("replay", "semantic-lm", *options, home=workspace, env=cluster.env)
        assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
        answer = json.loads(re.sub(r"takes [\d.]+ ms", "takes some ms", done.stdout))
        return _untimed(answer), lists.read_text(), done.stderr

    *spread, said = replay(
        "spread", "--ray", cluster.address, "--ray-workers", 2, "--artifacts", bucket[0]
    )
    *alone, _ = replay("alone")
    assert "6 batches" in said and len(alone[1].splitlines()) == 400
    assert spread == alone


def _untimed(value):
    if isinstance(value, dict):
        return {name: _untimed(part) for name, part in value.items() if name not in _TIMED}
    return list(map(_untimed, value)) if isinstance(value, list) else value


def test_the_spare_replica_goes_when_the_load_has_and_no_request_fails(server, cluster):
    with server.load(connections=1, pause=1, deadline_ms=PATIENT_MS) as responses:
        eventually(lambda: len(cluster.worker.replicas("lm")) == 1, seconds=300)
        eventually(lambda: server.metric("replicas", stage="lm") == 1)
    assert {response.json()["degraded"] for response in responses} == {None}


def test_a_killed_worker_node_loses_no_event_and_the_head_takes_over(server, cluster):
    cluster.free_head()
    with (
        server.load(connections=2, pause=0.2) as responses,
        server.events("survivor") as acknowledged,
    ):
        cluster.worker.kill()
        asked, sent = len(responses), len(acknowledged)
        eventually(lambda: any(r.json()["degraded"] for r in responses[asked:]))
        eventually(lambda: _is_whole(server), seconds=400)
    assert len(acknowledged) > sent
    assert server.history("survivor") == server.logged_items("survivor") == acknowledged
    assert cluster.head.replicas("retrieval") and cluster.head.replicas("lm")
    assert server.http.get("/readyz").status_code == 200


def _is_whole(server):
    time.sleep(0.5)
    answer = server.recommend(user_id="user-0001", deadline_ms=2000)
    return (answer["decided_by"], answer["degraded"]) == ("lm", None)
