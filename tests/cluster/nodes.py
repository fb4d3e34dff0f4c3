"""A real Ray cluster of several nodes, and an S3 server, which talk over loopback only."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from lastword.serving.host.ray_cluster import confinement
from tests.serving.live import ProcessTree, eventually, free_port, is_running

_OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]
# Confined to loopback, `ray start` joins no cluster. Ray's own `cluster_utils` adds a node so.
_NODE = """
import json, signal, sys
from ray._private import node, parameter
settings = json.loads(sys.argv[1])
started = node.Node(parameter.RayParams(**settings), head="gcs_address" not in settings)
print("the node runs", flush=True)
signal.pause()
"""
_SMALL_NODE = {
    "resources": {"TPU": 0},
    "object_store_memory": 100 * 2**20,
    "min_worker_port": 0,
    "max_worker_port": 0,
    "dashboard_agent_listen_port": 0,
    "include_dashboard": False,
    "no_monitor": True,
}
_OCCUPY = """
import sys, ray
ray.init(sys.argv[1], logging_level="ERROR")
group = ray.util.placement_group([{"CPU": 2, "node:__internal_head__": 0.001}])
group.wait(600)
print("taken", flush=True)
sys.stdin.read()
ray.util.remove_placement_group(group)
"""


class Node(ProcessTree):
    """It has a cache of its own. Where Linux allows, `hidden` is an empty folder."""

    def __init__(self, folder, env, settings, hidden):
        self.cache = folder / "cache" / "lastword"
        self._log = folder / "output"
        super().__init__()
        self.is_blind = bool(hidden) and _can_hide(hidden)
        mount = f'mount -t tmpfs tmpfs "{hidden}" && exec "$@"'
        hide = [*_OWN_MOUNTS, "sh", "-c", mount, "-"] if self.is_blind else []
        folder.mkdir()
        with self._log.open("w") as log:
            self.process = psutil.Popen(
                [*hide, sys.executable, "-c", _NODE, json.dumps(_SMALL_NODE | settings)],
                env=os.environ | env | {"XDG_CACHE_HOME": str(folder / "cache")},
                cwd=folder,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def await_start(self):
        eventually(lambda: "the node runs" in self._output or not is_running(self.process), 300)
        assert is_running(self.process), self._output

    @property
    def _output(self):
        return self._log.read_text()

    def kill(self):
        """As a power cut would: no process hears of another's end."""
        doomed = [self.process, *self.processes()]
        for end in (psutil.Process.suspend, psutil.Process.kill):
            for process in doomed:
                with suppress(psutil.Error):
                    end(process)
        self.process.wait()


def _can_hide(folder):
    mount = [*_OWN_MOUNTS, "mount", "-t", "tmpfs", "tmpfs", folder]
    return (
        bool(shutil.which("unshare")) and not subprocess.run(mount, capture_output=True).returncode
    )


class Cluster:
    """The head has 2 CPUs and a GPU. Ray counts GPUs without looking for them."""

    def __init__(self, env=None):
        self._folder = Path(tempfile.mkdtemp(dir="/tmp"))  # Ray's sockets need a short path
        self.env = confinement(self._folder) | {
            "RAY_TMPDIR": str(self._folder),
            "TMPDIR": str(self._folder),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_enable_metrics_collection": "false",
            "RAY_raylet_start_wait_time_s": "200",  # a busy machine misses Ray's 30
            "RAY_enable_worker_prestart": "false",
            "RAY_prestart_worker_first_driver": "false",
            "AWS_EC2_METADATA_DISABLED": "true",
            **(env or {}),
        }
        self.address = f"127.0.0.1:{free_port()}"
        self.nodes, self._occupier = [], None

    def start_head(self):
        port = int(self.address.split(":")[1])
        self.head = self._start(gcs_server_port=port, num_cpus=2, num_gpus=1)
        self.head.await_start()

    def start_worker(self, hidden=None):
        """It has 4 CPUs and a GPU. The head's CPUs stay taken until `free_head`."""
        self.worker = self._start(hidden, gcs_address=self.address, num_cpus=4, num_gpus=1)
        self._occupier = subprocess.Popen(
            [sys.executable, "-c", _OCCUPY, self.address],
            env=os.environ | self.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        assert self._occupier.stdout.readline() == "taken\n"
        self.worker.await_start()

    def add_worker(self, hidden=None):
        """It has no GPU, and leaves the head's CPUs free."""
        node = self._start(hidden, gcs_address=self.address, num_cpus=1)
        node.await_start()
        return node

    def free_head(self):
        if self._occupier and self._occupier.poll() is None:
            self._occupier.communicate(timeout=60)

    def ask(self, expression):
        """What a driver on the cluster makes of the expression."""
        code = "import json, sys, ray; ray.init(sys.argv[1], logging_level='ERROR'); "
        command = [sys.executable, "-c", f"{code}print(json.dumps({expression}))", self.address]
        return json.loads(subprocess.check_output(command, env=os.environ | self.env))

    def serve_log(self):
        logs = self._folder.glob("ray/session_latest/logs/serve/controller_*.log")
        return "".join(path.read_text() for path in logs)

    def close(self):
        if self._occupier:
            self._occupier.kill()
            self._occupier.wait()
        for node in self.nodes:
            node.kill()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _start(self, hidden=None, **settings):
        folder = self._folder / f"node-{len(self.nodes)}"
        self.nodes.append(Node(folder, self.env, settings, hidden))
        return self.nodes[-1]


class S3Server:
    """MinIO, with the bucket `model_cache`."""

    def __init__(self, program, folder):
        (folder / "data" / "model_cache").mkdir(parents=True)
        address = f"127.0.0.1:{free_port()}"
        self.env = {
            "AWS_ENDPOINT_URL": f"http://{address}",
            "AWS_ACCESS_KEY_ID": "shopkeeper",
            "AWS_SECRET_ACCESS_KEY": "under-the-mat",
            "AWS_REGION": "us-east-1",
        }
        settings = {"MINIO_ROOT_USER": "shopkeeper", "MINIO_ROOT_PASSWORD": "under-the-mat"}
        settings |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "HOME": str(folder)}
        self.process = subprocess.Popen(
            [program, "server", "--quiet", "--address", address, folder / "data"],
            env=os.environ | settings,
            stdout=subprocess.DEVNULL,
        )

    def answers(self):
        with suppress(httpx.HTTPError):
            url = f"{self.env['AWS_ENDPOINT_URL']}/minio/health/cluster"
            return httpx.get(url, trust_env=False).is_success

    def kill(self):
        self.process.kill()
        self.process.wait()
