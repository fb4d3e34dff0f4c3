"""All that a gateway's routes call on."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import redis
from ray.serve.handle import DeploymentHandle

from lastword.core.workspace import Workspace
from lastword.data.values import Candidates, Ranking
from lastword.serving.gateway.answering import Answering
from lastword.serving.gateway.assistant_line import AssistantLine
from lastword.serving.gateway.catalog_writer import CatalogWriter
from lastword.serving.gateway.chatting import Chatting
from lastword.serving.gateway.explaining import Explaining
from lastword.serving.gateway.histories import Histories
from lastword.serving.gateway.impressions import FLUSH_SECONDS, ImpressionWriter
from lastword.serving.gateway.metrics import Metrics
from lastword.serving.gateway.models import Models
from lastword.serving.gateway.readiness import Readiness
from lastword.serving.gateway.stages import RemoteStage
from lastword.serving.gateway.switching import Switching
from lastword.serving.gateway.workspace_access import WorkspaceAccess, call_control
from lastword.serving.replica.stages import Stage
from lastword.serving.settings import ServerSpec
from lastword.serving.state.connection import Unavailable, connect_async
from lastword.serving.state.conversations import ConversationStore
from lastword.serving.state.disk_guard import DiskGuard
from lastword.serving.state.tombstones import TombstoneMirror
from lastword.serving.state.users import UserStore


@dataclass(frozen=True)
class Services:
    spec: ServerSpec
    metrics: Metrics
    disk_guard: DiskGuard
    models: Models
    users: UserStore
    histories: Histories
    impressions: ImpressionWriter
    answering: Answering
    switching: Switching
    readiness: Readiness
    assistant: AssistantLine
    explaining: Explaining
    chatting: Chatting
    control: DeploymentHandle
    catalog_writer: CatalogWriter
    access: WorkspaceAccess

    @classmethod
    async def start(
        cls,
        spec: ServerSpec,
        scratch: Path,
        retrieval: Stage[Candidates] | RemoteStage[Candidates],
        lm: RemoteStage[Ranking | None],
        control: DeploymentHandle,
        assistant: DeploymentHandle,
    ) -> "Services":
        """Waits for Redis, which knows what is hidden, and for `control` if it needs that."""
        metrics = Metrics(scratch / "metrics", spec)
        client = connect_async(spec.redis_url)
        users = UserStore(client, spec.name, spec.options.keep_live_seconds)
        access = WorkspaceAccess(spec, control)
        # For what every request reads or writes there.
        at_hand = Workspace(scratch) if spec.options.spread else spec.workspace
        mirror = TombstoneMirror(client, at_hand, spec.name) if spec.options.spread else None
        histories = Histories(at_hand, spec.name, users, mirror)
        while True:
            with suppress(redis.RedisError, Unavailable):
                await histories.learn_erasures()
                models = await asyncio.to_thread(Models, spec, access, retrieval, lm, metrics)
                break
            await asyncio.sleep(0.5)
        await asyncio.to_thread(models.state.start)
        while models.state.live is None:
            await asyncio.sleep(0.1)
        disk_guard = DiskGuard(None if spec.options.redis_url else spec.workspace.server(spec.name))
        impressions = ImpressionWriter(client, at_hand, spec.name, metrics, disk_guard)
        line = AssistantLine(models, assistant)
        explaining = Explaining(line)
        answering = Answering(models, histories, impressions, metrics, explaining)
        chatting = Chatting(models, answering, line, ConversationStore(client, spec.name), metrics)
        switching = Switching(models, access)
        parts = (users, histories, impressions, answering, switching, Readiness(models))
        rest = (line, explaining, chatting, control, CatalogWriter(models.state), access)
        return cls(spec, metrics, disk_guard, models, *parts, *rest)

    async def ask_control(self, method: str, *arguments: Any) -> Any:
        """Calls the control deployment, once the slates served so far are in their stream."""
        await self.impressions.flush()
        if self.spec.options.gateway_replicas > 1:
            await asyncio.sleep(2 * FLUSH_SECONDS)
        return await call_control(self.control, method, *arguments)
