"""Starts and stops everything that a server consists of."""

import logging
import shutil
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from types import FrameType

import httpx
import redis

from lastword.artifacts.bucket import Bucket
from lastword.artifacts.models import ModelStore
from lastword.artifacts.shipping import send_catalog, send_model
from lastword.core.errors import ArtifactError, InputError, LastwordError
from lastword.core.workspace import Workspace
from lastword.data.dataset import Dataset, open_dataset
from lastword.data.erasure import without_erased
from lastword.data.traffic_log import TrafficLog
from lastword.experiments.config import LiveConfig
from lastword.llm.backends import Servers
from lastword.serving.first_config import NOTED_CONFIGS, keep_rules, models_of
from lastword.serving.gateway.cluster_metrics import forget_metrics
from lastword.serving.host import folders
from lastword.serving.host import listener as listeners
from lastword.serving.host.balancer import balancer, haproxy_program
from lastword.serving.host.private_redis import private_redis
from lastword.serving.host.ray_cluster import ray_cluster
from lastword.serving.settings import DatasetVersion, Keys, ServerOptions, ServerSpec
from lastword.serving.state import streams
from lastword.serving.state.configs import ConfigStore
from lastword.serving.state.connection import check_redis, connect
from lastword.serving.state.tombstones import TombstoneSender
from lastword.serving.state.users import upgrade_histories
from lastword.serving.state.versions import VersionStore

log = logging.getLogger(__name__)

_READY_SECONDS = 60
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

ChooseConfig = Callable[[Workspace, Dataset, ConfigStore], LiveConfig]


class _Stop:
    """Until the server is up, a signal interrupts. Later ones never break off the shutdown."""

    def __init__(self) -> None:
        self.requested = False
        self.interrupts = True

    def __call__(self, number: int, frame: FrameType | None) -> None:
        interrupts, self.interrupts, self.requested = self.interrupts, False, True
        if interrupts:
            raise KeyboardInterrupt


@dataclass(frozen=True)
class RunningServer:
    url: str
    config: LiveConfig
    """The one that it started with."""
    _stop: _Stop
    _is_up: Callable[[], bool]

    def wait(self) -> None:
        """Returns on SIGINT or SIGTERM."""
        while not self._stop.requested:
            if not self._is_up():
                raise LastwordError("Ray has stopped, so the server ends. Start it again.")
            time.sleep(0.5)


@contextmanager
def run_server(
    workspace: Workspace, name: str, options: ServerOptions, choose_config: ChooseConfig
) -> Iterator[RunningServer]:
    """Yields once the models answer. On leaving, requests end and the streams are drained."""
    keys = Keys.from_environment(options.host)
    _refuse_idle_options(options)
    if options.spread:
        _check_spread(options, keys)
    open_dataset(workspace, name)
    listeners.allow_many_connections()
    folder = workspace.server(name)
    with ExitStack() as stack:
        stop = stack.enter_context(_stop_signals())
        stack.enter_context(folders.claimed(workspace, name))
        listener = stack.enter_context(listeners.open_port(options.host, options.port))
        scratch = stack.enter_context(folders.scratch_folder(folder))
        url = options.redis_url or stack.enter_context(private_redis(folder / "redis", scratch))
        check_redis(url, name)
        dataset = without_erased(workspace, name)
        version = DatasetVersion(manifest=dataset.manifest)
        spec = ServerSpec(workspace, version, scratch, url, options, keys)
        shutil.rmtree(folder / "dataset", ignore_errors=True)  # a killed server's own copy
        spec, config = with_first_config(spec, dataset, choose_config)
        del dataset  # or this process would hold its tables for as long as it serves
        spec = replace(spec, llm_servers=Servers.from_environment())  # one may have started
        stack.callback(_last_drain, spec)
        stack.enter_context(folders.echoing(spec.log_file))

        log.info("Starting Ray Serve.")
        is_up = stack.enter_context(ray_cluster(options.ray_address, scratch))
        from lastword.serving.deployments.application import deployed  # imports Ray
        from lastword.serving.deployments.routing import routed

        address = f"http://{listeners.address_of(listener)}"
        # Either way, requests end while the stages are still there.
        if options.spread:
            haproxy = stack.enter_context(balancer(listener, scratch, folder / "haproxy.log"))
            stack.enter_context(routed(stack.enter_context(deployed(spec)), haproxy))
        else:
            shared = stack.enter_context(closing(listeners.SharedListener(listener, scratch)))
            stack.enter_context(deployed(spec))
            stack.callback(shared.close)
        _await_ready(address)
        stop.interrupts = False
        yield RunningServer(address, config, stop, is_up)


def with_first_config(
    spec: ServerSpec, dataset: Dataset, choose_config: ChooseConfig
) -> tuple[ServerSpec, LiveConfig]:
    """Stores the first config and version, and sends the bucket all that a replica loads."""
    workspace, url = spec.workspace, spec.options.artifacts
    bucket = Bucket(url) if url else None
    if bucket:  # first, so that a bad one changes no config
        version = DatasetVersion(
            manifest=dataset.manifest, catalog_checksum=send_catalog(bucket, dataset)
        )
        spec = replace(spec, version=version)
    with connect(spec.redis_url) as client:
        configs = ConfigStore(client, spec.name)
        config = choose_config(workspace, dataset, configs)
        recent = configs.history(last=2)
        upgrade_histories(client, spec.name)
        VersionStore(client, spec.name).set(spec.version)
        if spec.options.spread:
            TombstoneSender(client, workspace, spec.name).send()
            forget_metrics(client, spec.name)
    spec.note_served(spec.version)
    if bucket:
        store = ModelStore(workspace, spec.name)
        for model in models_of(store, config):
            send_model(bucket, workspace, model)
        # These stay loaded for a rollback, if they still can be.
        for model_ref in recent[0].config.model_refs:
            with suppress(ArtifactError, InputError):
                send_model(bucket, workspace, store.get(model_ref.variant, model_ref.model_version))
    return spec, config


def _refuse_idle_options(options: ServerOptions) -> None:
    if options.artifacts and not (options.ray_address and options.redis_url):
        raise InputError(
            "--artifacts is for replicas on other nodes, which need --ray and --redis. "
            "Add those, or leave it out."
        )
    if options.stage_cpus and not options.ray_address:
        raise InputError("--stage-cpus reserves a cluster's CPUs. Add --ray, or leave it out.")


def _check_spread(options: ServerOptions, keys: Keys) -> None:
    if not (options.ray_address and options.redis_url):
        raise InputError(
            "--gateways-per-node is for gateways on other nodes, which need --ray and --redis. "
            "Add those, or leave it out."
        )
    if not (keys.api and keys.admin):
        raise InputError(
            "With --gateways-per-node, each gateway opens a port on its node, so it needs keys. "
            "Set both LASTWORD_API_KEY and LASTWORD_ADMIN_KEY."
        )
    haproxy_program()


@contextmanager
def _stop_signals() -> Iterator[_Stop]:
    stop = _Stop()
    before = {number: signal.getsignal(number) for number in _STOP_SIGNALS}
    for number, handler in before.items():
        if number != signal.SIGHUP or handler != signal.SIG_IGN:  # as under nohup
            signal.signal(number, stop)
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _await_ready(url: str) -> None:
    give_up = time.monotonic() + _READY_SECONDS
    with httpx.Client(trust_env=False, timeout=600) as client:
        while (response := client.get(f"{url}/readyz")).is_error:
            if time.monotonic() > give_up:
                raise LastwordError(f"The server did not get ready: {response.json()['detail']}")
            time.sleep(0.5)


def _last_drain(spec: ServerSpec) -> None:
    try:
        with connect(spec.redis_url) as client:
            if spec.options.spread:
                keep_rules(spec, ConfigStore(client, spec.name).history(NOTED_CONFIGS))
            streams.drain(client, spec.name, TrafficLog(spec.workspace, spec.name))
    except (redis.RedisError, OSError, LastwordError) as error:
        log.warning("Some traffic stays in Redis until the next start: %s", error)
