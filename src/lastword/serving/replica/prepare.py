"""What every replica does first."""

import gc
import logging
import sys
from typing import Any

import ray
from ray.serve._private import replica

from lastword.core.hosts import is_loopback
from lastword.serving.settings import ServerSpec
from lastword.serving.state.log_lines import forwarding_handler


def prepare_replica(spec: ServerSpec) -> None:
    logging.raiseExceptions = False  # a full disk loses log lines, and nothing else
    logger, forwarding = logging.getLogger("lastword"), []
    handler: logging.Handler
    try:
        handler = logging.FileHandler(spec.log_file, encoding="utf-8")
    except OSError:  # on a node without the workspace, Ray's own logs take the lines too
        handler = logging.StreamHandler()
        if spec.options.artifacts:
            forwarding.append(forwarding_handler(spec.redis_url, spec.name))
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logger.handlers = [handler, *forwarding]
    logger.setLevel(logging.WARNING)
    # Importing torch sets off hundreds of collections that free nothing.
    gc.set_threshold(50_000)
    # A model that takes the GIL back after each operation must not wait 5 ms behind a busy one.
    sys.setswitchinterval(0.0005)
    if is_loopback(ray.util.get_node_ip_address()):
        listen_on_loopback_only()


def listen_on_loopback_only() -> None:
    """After the constructor, Serve opens a gRPC port on every interface, with no way to say no."""
    add_port = replica.add_port_to_grpc_server

    def add_loopback_port(server: Any, address: str) -> Any:
        return add_port(server, "127.0.0.1:0")

    replica.add_port_to_grpc_server = add_loopback_port
