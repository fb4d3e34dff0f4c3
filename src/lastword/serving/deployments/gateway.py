"""The gateway deployment: an HTTP server on the socket that `serve` lends it, or on its own."""

import asyncio
import socket
import tempfile
from contextlib import suppress
from pathlib import Path

import ray
import uvicorn
from ray import serve
from ray.serve.handle import DeploymentHandle

from lastword.data.values import Candidates, Ranking
from lastword.serving.deployments.replica_counts import follow_replicas
from lastword.serving.gateway.services import Services
from lastword.serving.gateway.stages import RemoteStage
from lastword.serving.host import listener as listeners
from lastword.serving.replica.prepare import prepare_replica
from lastword.serving.replica.stages import RetrievalStage
from lastword.serving.routes.app import build_app
from lastword.serving.routes.operations import health
from lastword.serving.settings import STAGES, ServerSpec

DRAIN_SECONDS = 15


class Gateway:
    async def __init__(  # type: ignore[misc]  # Serve awaits a constructor that is async
        self,
        spec: ServerSpec,
        retrieval: DeploymentHandle | None,
        lm: DeploymentHandle,
        control: DeploymentHandle,
        assistant: DeploymentHandle,
    ) -> None:
        prepare_replica(spec)
        self._retrieval: RetrievalStage | RemoteStage[Candidates]
        self._retrieval = RetrievalStage(spec) if retrieval is None else RemoteStage(retrieval)
        stages = self._retrieval, RemoteStage[Ranking | None](lm)
        scratch = spec.scratch
        if spec.options.spread:
            self._own_scratch = tempfile.TemporaryDirectory(prefix="lw-")
            scratch = Path(self._own_scratch.name)
        self._services = await Services.start(spec, scratch, *stages, control, assistant)
        if any(spec.options.replicas(stage).scales for stage in STAGES):
            app_name = serve.get_replica_context().app_name
            follow_replicas(app_name, self._services.models.set_replicas)
        app = build_app(self._services)
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=DRAIN_SECONDS,
        )
        self._server = uvicorn.Server(config)
        if not (spec.standalone or spec.options.spread):
            self._serving = asyncio.create_task(self._serve_lent(*listeners.borrow(spec.scratch)))
            return
        listeners.allow_many_connections()
        if spec.standalone:
            # KubeRay sends traffic to a head pod only while this path answers.
            app.add_api_route("/-/healthz", health, include_in_schema=False)
            # Shared even by a lone gateway, as an update may start the next before it ends.
            listener = listeners.open_port(spec.options.host, spec.options.port, shared=True)
        else:
            listener = listeners.open_port(ray.util.get_node_ip_address(), 0)
        self._address = listeners.address_of(listener)
        self._serving = asyncio.create_task(self._serve(listener))

    async def __del__(self) -> None:
        """Serve awaits this before it ends the replica."""
        await self.finish()
        if own_scratch := getattr(self, "_own_scratch", None):
            own_scratch.cleanup()

    async def address(self) -> str:
        """For the balancer."""
        return self._address

    async def finish(self) -> None:
        """Takes no more requests, and returns when those under way have ended."""
        if serving := getattr(self, "_serving", None):
            self._server.should_exit = True
            await asyncio.wait([serving])

    async def check_health(self) -> None:
        if self._serving.done():
            self._serving.result()  # raises if the HTTP server crashed
        if isinstance(self._retrieval, RetrievalStage):
            await self._retrieval.check_health()

    async def _serve(self, listener: socket.socket) -> None:
        # Connections inherit this. asyncio sets it only where it can read a socket's protocol.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        await self._server.serve([listener])
        await self._services.impressions.flush()

    async def _serve_lent(self, listener: socket.socket, line: socket.socket) -> None:
        with line:
            recall = asyncio.create_task(self._stop_when_recalled(line))
            try:
                await self._serve(listener)
            finally:
                recall.cancel()

    async def _stop_when_recalled(self, line: socket.socket) -> None:
        with suppress(OSError):
            await asyncio.get_running_loop().sock_recv(line, 1)
        self._server.should_exit = True
