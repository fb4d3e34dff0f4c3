"""Puts the deployments together and runs them on Ray."""

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ray import serve
from ray.serve.config import AutoscalingConfig

from lastword.core.errors import LastwordError
from lastword.core.storage import digest
from lastword.serving.deployments.assistant import Assistant
from lastword.serving.deployments.control import Control
from lastword.serving.deployments.gateway import DRAIN_SECONDS, Gateway
from lastword.serving.deployments.placement import NO_GPU, ActorOptions, Placement, beside_serve
from lastword.serving.deployments.replica_counts import announce_replacements
from lastword.serving.replica.stages import LmStage, RetrievalStage
from lastword.serving.settings import ServerOptions, ServerSpec

_QUIET = {"log_level": "WARNING", "enable_access_log": False}
# A gateway has at most one call out for each model and replica, however long its queue is. So
# Serve's count of ongoing requests is the share of time that a replica is busy, and never more.
_BUSY_SHARE = 0.7
_UNHURRIED: dict[str, Any] = {"health_check_period_s": 4}  # for those that no slate waits for


@contextmanager
def deployed(spec: ServerSpec) -> Iterator[str]:
    """Yields the application's name."""
    # The same name on each start, so that a restart replaces what a killed server left behind.
    name = f"lastword-{spec.name}-{digest(str(spec.workspace.root))[:6]}"
    logging.getLogger("ray.serve").disabled = True
    serve.start(proxy_location="Disabled", logging_config=_QUIET)
    if spec.options.ray_address and name in serve.status().applications:
        serve.delete(name)  # first, as its replicas hold the GPUs that are about to be shared out
    app = application(spec, beside_serve(spec), {})
    try:
        try:
            serve.run(app, name=name, route_prefix=None)
        except RuntimeError as error:
            cause = re.sub(r"^lastword\.\S+: ", "", str(error).strip().splitlines()[-1])
            raise LastwordError(f"A replica did not start: {cause}") from error
        stop_announcing = announce_replacements(name)
        try:
            yield name
        finally:
            stop_announcing()
    finally:
        if spec.options.ray_address:
            serve.delete(name)


def application(
    spec: ServerSpec, placement: Placement, environment: dict[str, str]
) -> serve.Application:
    """`environment` is for replicas that would not inherit it from the job."""
    options, home = spec.options, placement.home

    def deployment(kind: type, name: str, actor: ActorOptions, **settings: Any) -> Any:
        variables = environment | actor.get("runtime_env", {}).get("env_vars", {})
        runtime = {"runtime_env": {"env_vars": variables}} if variables else {}
        usual: dict[str, Any] = {
            "ray_actor_options": {"num_cpus": 0} | actor | runtime,
            "max_ongoing_requests": 64,
            "health_check_period_s": 1,
            "health_check_timeout_s": 4,  # three misses in a row replace the replica
            "graceful_shutdown_wait_loop_s": 0.1,
            "graceful_shutdown_timeout_s": 2,
            "logging_config": _QUIET,
        }
        return serve.deployment(name=name, **usual | settings)(kind)

    stages = {
        kind.name: deployment(
            kind, kind.name, placement.stages[kind.name], **_size(options, kind.name)
        ).bind(spec)
        for kind in (RetrievalStage, LmStage)
        if kind.name in options.stages
    }
    no_gpu = NO_GPU if options.gpus or options.artifacts else {}
    at_home = home | no_gpu
    # It reads users' ratings and reviews, which stay out of the bucket. It loads torch at its first
    # use, which can hold a health check up.
    assistant = deployment(Assistant, "assistant", at_home, health_check_timeout_s=60, **_UNHURRIED)
    gateways: dict[str, Any] = {"num_replicas": options.gateway_replicas}
    if spec.standalone or options.spread:
        gateways["graceful_shutdown_timeout_s"] = DRAIN_SECONDS + 5
    if options.spread:
        gateways["max_replicas_per_node"] = options.gateways_per_node
    return deployment(Gateway, "gateway", no_gpu if options.spread else at_home, **gateways).bind(
        spec,
        stages.get("retrieval"),
        stages["lm"],
        deployment(Control, "control", home, **_UNHURRIED).bind(spec),
        assistant.bind(spec),
    )


def _size(options: ServerOptions, stage: str) -> dict[str, Any]:
    replicas = options.replicas(stage)
    if not replicas.scales:
        return {"num_replicas": replicas.least}
    # Serve calls `metrics_interval_s` deprecated, and reads nothing else in its place.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        scaling = AutoscalingConfig(
            min_replicas=replicas.least,
            max_replicas=replicas.most,
            target_ongoing_requests=_BUSY_SHARE,
            metrics_interval_s=0.5,
            look_back_period_s=10,
            upscale_delay_s=3,
            downscale_delay_s=options.scale_down_seconds,
        )
    # A replica that is no longer needed ends its batches first.
    return {"autoscaling_config": scaling, "graceful_shutdown_timeout_s": 60}
