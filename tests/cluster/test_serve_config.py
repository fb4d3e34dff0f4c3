"""The files in `deploy/`. The slow tests give one to a real `serve run`."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
import yaml

from tests.cluster.nodes import Cluster
from tests.serving.fixtures import copy_of
from tests.serving.live import PATIENT_MS, eventually, free_port, ids, request_bytes

DEPLOY = Path(__file__).parents[2] / "deploy"
KEYS = {"LASTWORD_API_KEY": "shop-key", "LASTWORD_ADMIN_KEY": "owner-key"}
# In a process of its own, as a server refuses to start in one that has imported Ray.
CHECK = """
import json, sys
from ray._common.utils import import_attr
from ray.serve.schema import ServeDeploySchema
from lastword.cli.serve_app import Arguments
from lastword.core.errors import InputError

for config in json.load(sys.stdin):
    (app,) = ServeDeploySchema.model_validate(config).applications
    print(Arguments(**app.args).options().replicas("lm").scales)
try:
    import_attr(app.import_path)({"data": "shop", "lm_replica": 2})
except InputError as error:
    print(error)
"""


def serve_config():
    return yaml.safe_load((DEPLOY / "serve.yaml").read_text())


def kubernetes_objects():
    files = (DEPLOY / "kuberay").glob("*.yaml")
    return {each["kind"]: each for file in files for each in yaml.safe_load_all(file.read_text())}


def test_both_configs_fit_serves_schema_and_a_wrong_argument_is_named():
    embedded = yaml.safe_load(kubernetes_objects()["RayService"]["spec"]["serveConfigV2"])
    configs = json.dumps([serve_config(), embedded])
    done = subprocess.run(
        [sys.executable, "-c", CHECK], input=configs, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    *scales, refusal = done.stdout.splitlines()
    assert scales == ["True", "True"]
    assert "lm_replica: there is no such field" in refusal and "lm_replicas" in refusal


def test_the_kubernetes_objects_agree_with_each_other():
    from importlib.metadata import version

    objects = kubernetes_objects()
    spec, service = objects["RayService"]["spec"], objects["Service"]["spec"]
    (app,), cluster = (
        yaml.safe_load(spec["serveConfigV2"])["applications"],
        spec["rayClusterConfig"],
    )
    head = cluster["headGroupSpec"]["template"]
    ports = {port["name"]: port["containerPort"] for port in head["spec"]["containers"][0]["ports"]}
    assert app["args"]["port"] == ports["serve"] == service["ports"][0]["targetPort"]
    labels = head["metadata"]["labels"]
    workers = cluster["workerGroupSpecs"]
    nodes = 1 + sum(group["minReplicas"] for group in workers)
    assert app["args"]["gateway_replicas"] <= nodes * app["args"]["gateways_per_node"]
    for group in workers:  # so that the Service skips a pod that has no gateway
        probe = group["template"]["spec"]["containers"][0]["readinessProbe"]
        assert probe["httpGet"] == {"path": "/healthz", "port": app["args"]["port"]}
    # KubeRay's service for a RayService's head selects the operator's own values of these.
    assert not {"app.kubernetes.io/name", "app.kubernetes.io/created-by"} & labels.keys()
    guarded = objects["NetworkPolicy"]["spec"]["podSelector"]["matchLabels"]
    assert cluster["rayVersion"].split(".")[:2] == version("ray").split(".")[:2]
    for kind in ("PersistentVolumeClaim", "ConfigMap"):
        assert objects[kind]["metadata"]["name"] in json.dumps(head["spec"]["volumes"])
    for pod in [head, *(group["template"] for group in workers)]:
        selected = pod["metadata"]["labels"] | {"ray.io/serve": "true"}
        assert service["selector"].items() <= selected.items()
        assert guarded.items() <= pod["metadata"]["labels"].items()
        (container,) = pod["spec"]["containers"]
        assert {"readinessProbe", "livenessProbe", "envFrom"} <= container.keys()
        volumes = {volume["name"] for volume in pod["spec"]["volumes"]}
        assert {mount["name"] for mount in container["volumeMounts"]} == volumes


class ServeRun:
    """`serve run` of deploy/serve.yaml, on a head node that has no keys."""

    def __init__(self, cluster, folder):
        self.cluster, self._folder, self.port = cluster, folder, free_port()
        self.http = httpx.Client(
            base_url=f"http://127.0.0.1:{self.port}", trust_env=False, timeout=300
        )

    def start(self, *flags, env=None, **args):
        config = serve_config()
        (app,) = config["applications"]
        app["args"] |= {"port": self.port, "variants": ["semantic-lm"]} | args
        if env:
            app["runtime_env"] = {"env_vars": env}
        (self._folder / "serve.yaml").write_text(yaml.safe_dump(config))
        program = Path(sys.executable).with_name("serve")
        return subprocess.Popen(
            [program, "run", "--address", self.cluster.address, *flags, "serve.yaml"],
            env=os.environ | self.cluster.env,
            cwd=self._folder,
        )

    def status(self, path, **options):
        with suppress(httpx.TransportError):
            return self.http.get(path, **options).status_code


@pytest.fixture(scope="module")
def run(replayed_shop, tmp_path_factory, redis):
    workspace = copy_of(replayed_shop, tmp_path_factory)
    cluster = Cluster({"LASTWORD_HOME": str(workspace.root), "LASTWORD_REDIS": redis.url})
    try:
        cluster.start_head()
        yield ServeRun(cluster, tmp_path_factory.mktemp("serve-run"))
    finally:
        cluster.close()


@pytest.mark.slow
def test_without_keys_it_opens_no_port_to_other_machines(run):
    assert run.start("--non-blocking").wait(300) == 0
    eventually(lambda: "so it needs keys" in run.cluster.serve_log(), seconds=400)
    assert run.status("/healthz") is None and not run.cluster.head.replicas("gateway")


@pytest.mark.slow
def test_on_loopback_it_serves_every_kind_of_route_behind_the_guards(run):
    assert run.start("--non-blocking", host="127.0.0.1").wait(300) == 0
    eventually(lambda: run.status("/readyz") == 200, seconds=500)
    assert [run.status(path) for path in ("/healthz", "/-/healthz", "/console/main.js")] == [
        200
    ] * 3
    assert "<title>" in run.http.get("/").text
    body = {"user_id": "user-0001", "deadline_ms": PATIENT_MS}
    assert run.http.post("/v1/recommend", json=body).json()["decided_by"] == "lm"
    assert 'lastword_requests_total{decided_by="lm"' in run.http.get("/metrics").text
    assert run.status("/v1/variants", headers={"Host": "shop.example"}) == 403
    assert run.status("/v1/variants", headers={"Origin": "https://shop.example"}) == 403
    chat = run.http.post("/v1/chat", json={"message": "a tripod", "stream": True})
    events = [line[7:] for line in chat.text.splitlines() if line.startswith("event: ")]
    assert events == ["constraints", "items", "reply", "done"]


@pytest.mark.slow
def test_an_update_brings_keys_and_a_stop_ends_the_request_under_way(run):
    signed = {"Authorization": f"Bearer {KEYS['LASTWORD_API_KEY']}"}
    process = run.start(host="127.0.0.1", env=KEYS, gateway_replicas=2, variants=["covisit"])
    try:
        eventually(lambda: run.status("/v1/variants") == 401, seconds=500)
        eventually(lambda: run.status("/readyz") == 200, seconds=500)
        assert run.status("/v1/variants", headers=signed) == 200
        request = request_bytes("/v1/events", events=[{"user_id": "last", "item_id": "word"}])
        request = request.replace(b"\r\n", b"\r\nAuthorization: Bearer shop-key\r\n", 1)
        with socket.create_connection(("127.0.0.1", run.port)) as line:
            line.sendall(request[:-1])
            assert run.status("/healthz") == 200
            process.send_signal(signal.SIGINT)
            eventually(lambda: run.status("/healthz") is None)
            line.sendall(request[-1:])
            assert line.makefile("rb").read().endswith(b'{"accepted":1,"duplicates":0}')
        process.wait(120)
    finally:
        process.kill()
    eventually(lambda: not run.cluster.head.replicas("gateway"))


@pytest.mark.slow
def test_on_shared_storage_each_nodes_gateway_opens_the_port_behind_the_keys(run):
    worker, signed = run.cluster.add_worker(), {"Authorization": "Bearer shop-key"}
    args = {"gateway_replicas": 2, "gateways_per_node": 1, "retrieval_replicas": None}
    assert run.start("--non-blocking", host="127.0.0.1", env=KEYS, **args).wait(300) == 0

    def listens(node):
        lines = [line for each in node.replicas("gateway") for line in each.net_connections()]
        return any((line.laddr.port, line.status) == (run.port, "LISTEN") for line in lines)

    eventually(lambda: listens(run.cluster.head) and listens(worker), seconds=500)
    eventually(lambda: run.status("/readyz") == 200, seconds=500)
    body, answers = {"user_id": "user-0001", "deadline_ms": PATIENT_MS}, []
    for _ in range(20):  # here the nodes share a kernel, which spreads new connections over both
        assert run.status("/v1/variants", headers={"Connection": "close"}) == 401
        headers = signed | {"Connection": "close"}
        answers.append(run.http.post("/v1/recommend", json=body, headers=headers).json())
    assert len({(answer["decided_by"], *ids(answer)) for answer in answers}) == 1
    assert answers[0]["decided_by"] == "lm"
