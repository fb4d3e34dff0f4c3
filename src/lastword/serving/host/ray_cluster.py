"""Starts Ray so that it talks to this machine only, or joins a cluster that the user names."""

import contextlib
import logging
import os
import re
import secrets
import site
import socket
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil

from lastword.core.errors import InputError, LastwordError

_ONE_THREAD = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "POLARS_MAX_THREADS",
    "RAYON_NUM_THREADS",
)
REPLICA_ENVIRONMENT = dict.fromkeys(_ONE_THREAD, "1") | {
    "TOKENIZERS_PARALLELISM": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_SERVE_THROUGHPUT_OPTIMIZED": "1",
    "RAY_SERVE_ENABLE_DIRECT_INGRESS": "0",
    "RAY_SERVE_ENABLE_HA_PROXY": "0",
    "RAY_SERVE_FORCE_STOP_UNHEALTHY_REPLICAS": "1",
    "RAY_SERVE_REPLICA_GRPC_MAX_MESSAGE_LENGTH": str(256 * 2**20),
    "RAY_SERVE_METRICS_EXPORT_INTERVAL_MS": "10000",  # or each replica wakes ten times a second
    "RAY_SERVE_CONTROL_LOOP_INTERVAL_S": "0.25",
    "no_grpc_proxy": "0.0.0.0/0,127.0.0.1,localhost",
}
_OBJECT_STORE_BYTES = 80 * 2**20  # about Ray's least; batches travel over gRPC


@contextmanager
def ray_cluster(
    address: str | None, scratch: Path, *, tuned: bool = True
) -> Iterator[Callable[[], bool]]:
    """Yields a test of whether Ray still runs. Unless `tuned`, Serve keeps its defaults."""
    # Ray reads its settings as it is imported.
    if "ray" in sys.modules:
        raise LastwordError("Ray is already imported here. Run the server in a process of its own.")
    if address:
        _check_address(address)
    bystanders = set(psutil.Process().children(recursive=True))
    settings = {
        name: value
        for name, value in REPLICA_ENVIRONMENT.items()
        if tuned or not name.startswith("RAY_SERVE_")
    }
    with patch.dict(os.environ, settings | ({} if address else confinement(scratch))):
        import ray

        try:
            _start(address, scratch)
            children = set(psutil.Process().children()) - bystanders
            vital = [child for child in children if _name(child) in ("gcs_server", "raylet")]
            for child in children:
                with suppress(psutil.Error):  # one may have ended by itself
                    if any(word.endswith("log_monitor.py") for word in child.cmdline()):
                        child.kill()  # it reads every log ten times a second, for nobody
                        child.wait()
            yield lambda: all(map(_name, vital))
        finally:
            started = set(psutil.Process().children(recursive=True)) - bystanders
            ray.shutdown()
            for process in started:
                with suppress(psutil.Error):
                    process.kill()
            psutil.wait_procs(started, timeout=2)


def _check_address(address: str) -> None:
    """Ray tries a wrong one for minutes."""
    if address == "auto":
        return
    found = re.fullmatch(r"\[?([^/\s]+?)\]?:([0-9]{1,5})", address)
    if not found or int(found[2]) > 65535:
        raise InputError(
            "--ray takes the HOST:PORT that `ray start --head` prints, or `auto`. "
            "Run this command on one of the cluster's nodes."
        )
    try:
        socket.create_connection((found[1], int(found[2])), timeout=10).close()
    except (OSError, UnicodeError) as error:
        raise LastwordError(
            f"No Ray cluster answers at {address} ({error}). Check --ray, or leave it out."
        ) from error


def _name(process: psutil.Process) -> str | None:
    """None once it has ended."""
    with suppress(psutil.Error):
        if process.status() != psutil.STATUS_ZOMBIE:
            return process.name()
    return None


def confinement(scratch: Path) -> dict[str, str]:
    """The environment in which a Ray node talks to this machine only."""
    # Without this file in HOME, Ray asks cloud metadata addresses where it runs.
    (scratch / "ray_bootstrap_config.yaml").write_text("{}")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return {
        "HOME": str(scratch),
        "HF_HOME": str(
            Path(os.environ.get("HF_HOME") or cache / "huggingface").expanduser().absolute()
        ),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:1",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # the node's address is loopback
        "AUTOSCALER_METRIC_PORT": "0",  # fixed ports by default, which two servers would share
        "DASHBOARD_METRIC_PORT": "0",
        "RAY_worker_niceness": "0",  # at Ray's 15, a training run beside the server starves it
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # or the current folder is shipped to workers
    }


def _start(address: str | None, scratch: Path) -> None:
    import ray

    from lastword.serving.host.ray_side_effects import signals_kept_from_ray

    own_cluster = {
        "address": "local",
        "num_cpus": 0,  # replicas reserve none, and each CPU would start an idle worker
        "resources": {"TPU": 0},  # or Ray asks for TPU metadata
        "include_dashboard": False,
        "object_store_memory": _OBJECT_STORE_BYTES,
        "_temp_dir": str(scratch),
        "_system_config": {
            "enable_metrics_collection": False,
            "raylet_report_resources_period_milliseconds": 1000,  # there is no other node to tell
        },
    }
    their_cluster = {"address": address, "runtime_env": {"env_vars": REPLICA_ENVIRONMENT}}
    settings: dict[str, Any] = their_cluster if address else own_cluster
    # Workers import from the folder that Ray starts in, so that must not be the user's.
    with (
        contextlib.chdir(scratch),
        signals_kept_from_ray(),
        warnings.catch_warnings(action="ignore"),
    ):
        try:
            ray.init(log_to_driver=False, logging_level=logging.ERROR, **settings)
        except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
            if not address:
                raise
            raise LastwordError(
                f"Can't join the Ray cluster at {address}: {error} "
                "Run this command on one of its nodes, or leave --ray out."
            ) from error
