"""The slow work of a server, in a process of its own: draining, guardrails, reports, erasure."""

import asyncio
import logging
import math
import threading
import time
from collections.abc import AsyncIterator, Callable
from typing import Any

import polars as pl
import redis

from lastword.core.errors import LastwordError
from lastword.data.erasure import record_erasure, without_erased
from lastword.data.merges import guests_of, read_merges
from lastword.data.traffic_log import TrafficLog
from lastword.experiments.guardrails import check_guardrails
from lastword.experiments.report import build_report
from lastword.experiments.results import ExperimentReport
from lastword.serving.background import repeat
from lastword.serving.first_config import keep_rules, note_history
from lastword.serving.replica.prepare import prepare_replica
from lastword.serving.settings import ServerSpec
from lastword.serving.state import streams
from lastword.serving.state.backup import Backup
from lastword.serving.state.configs import ConfigStore
from lastword.serving.state.connection import Unavailable, connect, now_ms
from lastword.serving.state.log_lines import take_lines
from lastword.serving.state.tombstones import TombstoneSender
from lastword.serving.state.users import free_folded
from lastword.serving.state.versions import VersionStore

log = logging.getLogger(__name__)

_BACKUP_SECONDS = 0.5
_DRAIN_SECONDS = 2.0
_SPARE_MS = 1500
_MOVE_SECONDS = 120  # for the slowest gateway to load a new version
_REWRITE_SECONDS = 120
_SLICE_BYTES = 16 * 2**20


class Control:
    """Its methods return the errors that a caller should see, which Ray would wrap if raised."""

    def __init__(self, spec: ServerSpec) -> None:
        prepare_replica(spec)
        self._spec = spec
        self._redis = connect(spec.redis_url)
        self._configs = ConfigStore(self._redis, spec.name)
        self._backup = Backup(self._redis, spec.name)
        self._log = TrafficLog(spec.workspace, spec.name)
        self._writing = threading.RLock()
        self._versions = VersionStore(self._redis, spec.name)
        self._version = spec.version
        self._free_at = time.monotonic() + (_MOVE_SECONDS if spec.standalone else 0)
        self._tombstones = TombstoneSender(self._redis, spec.workspace, spec.name)
        self._rules_kept = 0
        if spec.options.spread:
            repeat(self._tombstones.restore, _DRAIN_SECONDS, "Telling gateways of erasures")
        if spec.options.artifacts:
            repeat(self._log_other_nodes, _DRAIN_SECONDS, "Reading other nodes' warnings")
        repeat(self._backup.reconcile, _BACKUP_SECONDS, "Reading Redis")
        repeat(self._follow_version, _BACKUP_SECONDS, "Freeing live events")
        repeat(self._drain_and_guard, _DRAIN_SECONDS, "Writing the traffic log")

    async def drain(self) -> dict[str, int] | Exception:
        return await _outcome(self._drain)

    async def report(self, experiment: str) -> ExperimentReport | Exception:
        return await _outcome(self._report, experiment)

    async def record_erasure(self, user_id: str) -> list[str] | Exception:
        """Gives the user, and the guests who were merged into them."""
        return await _outcome(self._record_erasure, user_id)

    async def erase(self, user_ids: list[str]) -> Exception | None:
        return await _outcome(self._erase, user_ids)

    async def run(self, work: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """For a gateway on another node."""
        return await _outcome(lambda: work(self._spec, *args, **kwargs))

    async def slices(
        self, read: Callable[..., pl.DataFrame], arguments: Any
    ) -> AsyncIterator[pl.DataFrame | Exception]:
        frame = await _outcome(read, self._spec, *arguments)
        if isinstance(frame, Exception) or frame.is_empty():
            yield frame
            return
        for rows in frame.iter_slices(
            len(frame) // (frame.estimated_size() // _SLICE_BYTES + 1) + 1
        ):
            yield rows

    def _log_other_nodes(self) -> None:
        for line in take_lines(self._redis, self._spec.name):
            log.warning("%s", line)

    def _drain(self, spare_ms: int = 0) -> dict[str, int]:
        with self._writing:
            if self._spec.options.spread and self._configs.version() != self._rules_kept:
                history = self._configs.history()
                keep_rules(self._spec, history[self._rules_kept :])
                self._rules_kept = len(history)
            return streams.drain(self._redis, self._spec.name, self._log, spare_ms)

    def _drain_and_guard(self) -> None:
        self._drain(_SPARE_MS)
        history = self._backup.history
        safer = check_guardrails(history, self._log, now_ms()) if history else None
        if safer and self._configs.add(safer):
            log.warning("Config version %s: %s", safer.version, safer.reason)
            note_history(self._spec.workspace, self._spec.name, [*history, safer])

    def _report(self, experiment: str) -> ExperimentReport:
        self._drain()
        spec = self._spec
        return build_report(spec.workspace, spec.name, self._configs.history(), experiment)

    def _follow_version(self) -> None:
        """Frees the live events that the served version holds, once every gateway is on it."""
        version = self._versions.get()
        if version is None:  # Redis lost it
            return self._versions.set(self._version)
        if version.id != self._version.id:
            self._spec.note_served(version)
            several = self._spec.options.gateway_replicas > 1 or self._spec.standalone
            self._version = version
            self._free_at = time.monotonic() + (_MOVE_SECONDS if several else _DRAIN_SECONDS)
        if time.monotonic() >= self._free_at:
            position = version.manifest.lineage.event_position
            free_folded(
                self._redis, self._spec.name, position, self._spec.options.keep_live_seconds
            )
            self._free_at = math.inf

    def _record_erasure(self, user_id: str) -> list[str]:
        self._drain()
        user_ids = [user_id, *guests_of(user_id, read_merges(self._log))]
        for each in user_ids:
            record_erasure(self._spec.workspace, self._spec.name, each)
        if self._spec.options.spread:
            self._tombstones.send()
        return user_ids

    def _erase(self, user_ids: list[str]) -> None:
        with self._writing:
            self._drain()  # which empties the streams of their rows
            for user_id in reversed(user_ids):  # so that a second try still finds the guests
                self._log.erase(user_id)
        without_erased(self._spec.workspace, self._spec.name)
        self._versions.count_erasure()
        if self._spec.options.redis_url is None:
            self._rewrite_append_only_file()

    def _rewrite_append_only_file(self) -> None:
        """It holds every write since the last rewrite, those of deleted keys included."""
        self._await_rewrite()  # one that is under way began too early
        try:
            self._redis.bgrewriteaof()
        except redis.ResponseError as error:
            if "in progress" not in str(error):
                raise
        if self._await_rewrite() != "ok":
            raise Unavailable("Redis could not rewrite its file. Free disk space and erase again.")

    def _await_rewrite(self) -> str:
        give_up = time.monotonic() + _REWRITE_SECONDS
        while time.monotonic() < give_up:
            state = self._redis.info("persistence")
            if not (state["aof_rewrite_in_progress"] or state["aof_rewrite_scheduled"]):
                return str(state["aof_last_bgrewrite_status"])
            time.sleep(0.02)
        raise Unavailable("Redis is still rewriting its file. Erase the user again later.")


async def _outcome(work: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return await asyncio.to_thread(work, *arguments)
    except (LastwordError, redis.RedisError, OSError) as error:
        return error
