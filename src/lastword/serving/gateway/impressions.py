"""Sends impressions to their stream in the background, so that no answer waits for Redis."""

import asyncio
from collections import deque
from contextlib import suppress
from typing import Any

import redis

from lastword.core.workspace import Workspace
from lastword.data.logged_rules import store_rules
from lastword.data.traffic import Impression
from lastword.experiments.config import ConfigVersion
from lastword.serving.gateway.metrics import Metrics
from lastword.serving.state import streams
from lastword.serving.state.disk_guard import DiskGuard

FLUSH_SECONDS = 0.1
_MOST_CHARACTERS = 32 * 2**20
_CHUNK = 500


class ImpressionWriter:
    """Holds a bounded backlog through an outage. What does not fit is lost, and counted."""

    def __init__(
        self,
        client: Any,
        workspace: Workspace,
        dataset: str,
        metrics: Metrics,
        disk_guard: DiskGuard,
    ) -> None:
        self._workspace, self._dataset = workspace, dataset
        self._rules_versions: dict[int, str | None] = {}
        self._client = client
        self._stream = streams.stream_key(dataset, Impression)
        self._metrics = metrics
        self._disk_guard = disk_guard
        self._rows: deque[str] = deque()
        self._characters = 0
        self._flushing = asyncio.Lock()
        self._added = asyncio.Event()
        self._flusher = asyncio.create_task(self._keep_flushing())

    def rules_version(self, live: ConfigVersion) -> str | None:
        """Stores the config's rules beside the log, the first time."""
        if live.version not in self._rules_versions:
            with suppress(OSError):  # a full disk stops no slate
                version = store_rules(self._workspace, self._dataset, live.config.rules)
                self._rules_versions[live.version] = version
        return self._rules_versions.get(live.version)

    def add(self, impression: Impression) -> None:
        row = impression.model_dump_json()
        if self._characters + len(row) > _MOST_CHARACTERS:
            self._metrics.impressions_lost.inc()
            return
        self._rows.append(row)
        self._characters += len(row)
        self._added.set()

    async def flush(self) -> None:
        async with self._flushing:
            with suppress(redis.RedisError, OSError):
                for _ in range(0, len(self._rows), _CHUNK):
                    full = await self._client.xlen(self._stream) >= streams.MAX_ROWS
                    if full or not self._disk_guard.is_left():
                        return
                    await self._send_chunk()

    async def _send_chunk(self) -> None:
        rows = [self._rows.popleft() for _ in range(min(_CHUNK, len(self._rows)))]
        self._characters -= sum(map(len, rows))
        writes = self._client.pipeline()
        for row in rows:
            writes.xadd(self._stream, {"row": row})
        try:
            await writes.execute()
        except redis.RedisError:
            # They may have arrived, and a slate that is logged twice would skew a report.
            self._metrics.impressions_lost.inc(len(rows))
            raise

    async def _keep_flushing(self) -> None:
        while True:
            await self._added.wait()
            await asyncio.sleep(FLUSH_SECONDS)
            await self.flush()
            if not self._rows:
                self._added.clear()
