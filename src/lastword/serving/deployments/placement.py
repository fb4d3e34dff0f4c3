"""Which nodes each deployment may run on, and what each replica reserves there."""

import logging
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import ray

from lastword.core.errors import InputError
from lastword.core.hosts import is_loopback
from lastword.serving.settings import STAGES, ServerOptions, ServerSpec

log = logging.getLogger(__name__)

ActorOptions = dict[str, Any]

HEAD_NODE: ActorOptions = {"resources": {"node:__internal_head__": 0.001}}
# Ray leaves every GPU visible to a process that reserves none.
NO_GPU: ActorOptions = {"runtime_env": {"env_vars": {"CUDA_VISIBLE_DEVICES": ""}}}


class Placement(NamedTuple):
    home: ActorOptions
    """The node with the workspace."""
    stages: dict[str, ActorOptions]


def beside_serve(spec: ServerSpec) -> Placement:
    """For `lastword serve`, which refuses to wait for room that the cluster does not have."""
    options, node_id = spec.options, ray.get_runtime_context().get_node_id()
    home = {"label_selector": {"ray.io/node-id": node_id}}
    at_home = _tied_to_home(spec, ray.util.get_node_ip_address())
    nodes = [node for node in ray.nodes() if node["Alive"]]
    rooms = {
        stage: [n["Resources"] for n in nodes if stage not in at_home or n["NodeID"] == node_id]
        for stage in STAGES
    }
    gpus = options.gpus or _even_share(options, rooms["lm"])
    for stage in options.stages:
        _check_room(options, stage, rooms[stage], {"CPU": options.stage_cpus, "GPU": gpus[stage]})
    _check_total(options, gpus)
    if (each := options.gateways_per_node) and options.gateway_replicas > each * len(nodes):
        raise InputError(
            f"At {each} on each of its {len(nodes)} nodes, Ray has no room for "
            f"{options.gateway_replicas} gateways. Add a node, or raise --gateways-per-node."
        )
    return _placement(options, home, at_home, gpus)


def on_head(spec: ServerSpec, head_address: str) -> Placement:
    """For a Serve config. Replicas wait for room, which Ray's autoscaler may add."""
    gpus = spec.options.gpus or dict.fromkeys(STAGES, 0.0)
    return _placement(spec.options, HEAD_NODE, _tied_to_home(spec, head_address), gpus)


def _placement(
    options: ServerOptions, home: ActorOptions, at_home: set[str], gpus: dict[str, float]
) -> Placement:
    stages = {}
    for stage in STAGES:
        stages[stage] = {"num_cpus": options.stage_cpus} | (home if stage in at_home else {})
        if gpus[stage]:
            stages[stage]["num_gpus"] = gpus[stage]
        elif options.gpus:
            stages[stage] |= NO_GPU
    return Placement(home, stages)


def _tied_to_home(spec: ServerSpec, home_address: str) -> set[str]:
    """The stages that need a server which other nodes can't reach."""
    if spec.options.redis_url is None:
        return set(STAGES)
    if is_loopback(home_address):  # so every node is on this machine
        return set()
    if _is_local(spec.redis_url):
        if spec.options.spread:
            raise InputError(
                "Gateways on other nodes can't reach a Redis on loopback. Name it by an address "
                "that they can reach, or leave --gateways-per-node out."
            )
        log.warning("Other nodes can't reach a Redis on loopback, so no replica goes to them.")
        return set(STAGES)
    servers = (spec.llm_servers.vllm, spec.llm_servers.chat)
    return {"lm"} if any(server and _is_local(server.url) for server in servers) else set()


def _is_local(url: str) -> bool:
    return is_loopback(urlsplit(url).hostname or "localhost")


def _even_share(options: ServerOptions, room: list[dict[str, float]]) -> dict[str, float]:
    """Spreads as many replicas as there can be over the GPUs that are free, if any."""
    free = ray.available_resources().get("GPU", 0)
    gpus = int(min(free, sum(node.get("GPU", 0) for node in room)))
    replicas = sum(options.replicas(stage).most for stage in options.stages)
    return dict.fromkeys(STAGES, 1000 // -(-replicas // gpus) / 1000 if gpus else 0.0)


def _check_room(
    options: ServerOptions, stage: str, room: list[dict[str, float]], each: dict[str, float]
) -> None:
    wanted = {kind: amount for kind, amount in each.items() if amount}
    if not wanted:
        return
    places = sum(
        int(min(node.get(kind, 0) / amount for kind, amount in wanted.items()) + 1e-6)
        for node in room
    )
    if places < (least := options.replicas(stage).least):
        needs = " and ".join(f"{amount:g} {kind}" for kind, amount in wanted.items())
        raise InputError(
            f"Each {stage} replica reserves {needs}, so Ray's nodes have room for {places} of "
            f"the {least} that it starts with. Add a node, or lower --{stage}-gpus, "
            f"--stage-cpus or --{stage}-replicas."
        )


def _check_total(options: ServerOptions, gpus: dict[str, float]) -> None:
    for kind, each in (("CPU", dict.fromkeys(STAGES, options.stage_cpus)), ("GPU", gpus)):
        needed = sum(each[stage] * options.replicas(stage).least for stage in options.stages)
        if needed > (present := ray.cluster_resources().get(kind, 0)) + 1e-6:
            raise InputError(
                f"The stages' first replicas reserve {needed:g} {kind} in all, and Ray has "
                f"{present:g}. Add a node, or lower --lm-gpus, --retrieval-gpus or --stage-cpus."
            )
