"""The work of `lastword bench load`: a server and the empty chain take turns under one load."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from statistics import median

from lastword.artifacts.models import Model
from lastword.core.errors import LastwordError
from lastword.core.workspace import Workspace
from lastword.data.dataset import Dataset, open_dataset
from lastword.offline_eval.machine import this_machine
from lastword.workflows.benchmarks.performance.events import measure_events, steady_events
from lastword.workflows.benchmarks.performance.limit import measure_limit
from lastword.workflows.benchmarks.performance.load import LoadResult, request_bodies
from lastword.workflows.benchmarks.performance.traffic import Capacity, Traffic, json_session
from lastword.workflows.processes import (
    ChildServer,
    child_server,
    run_command,
)
from lastword.workflows.studies import side_workspace

log = logging.getLogger(__name__)
_LONGEST_RECOVERY_SECONDS = 180


@dataclass(frozen=True)
class LoadJob:
    model: Model
    seconds: float
    rounds: int
    rates: Sequence[float] = ()
    by_user: bool = False
    rules: Path | None = None
    events_per_second: int = 0
    references: bool = True

    def run(self, workspace: Workspace) -> LoadResult:
        dataset, machine = open_dataset(workspace, self.model.dataset), this_machine()
        bodies = request_bodies(dataset, with_history=not self.by_user)
        with side_workspace(workspace, "datasets", "models", "parts", "caches") as side:
            with serving(side, self.model) as server:
                if self.rules:
                    rules = str(self.rules.resolve())
                    run_command(side, "config", "apply", rules, "--url", server.url)
                served, chain = self._rounds(side, server, dataset, bodies)
                memory, idle = server.memory_mib(), server.cores_used(2 * self.seconds)
                log.info("Sending events, and then killing the LM's replica.")
                events = measure_events(server.url, dataset.catalog.ids, self.seconds)
                recovery = asyncio.run(_recovery(server, bodies)) if self.model.decider else None
            limit = None
            if self.references:
                log.info("Measuring the pipeline in process.")
                limit = measure_limit(side, self.model, machine.cores, self.seconds / 2)
            help_seconds = median(run_command(side, "--help").seconds for _ in range(3))
        return LoadResult(
            variant=self.model.variant,
            model_version=self.model.model_version,
            dataset=dataset.name,
            items=len(dataset.catalog),
            created=datetime.now(UTC),
            machine=machine,
            trial_seconds=self.seconds,
            by_user=self.by_user,
            rules=self.rules.name if self.rules else None,
            events_per_second=self.events_per_second,
            served=served,
            empty_chain=chain,
            events=events,
            start_seconds=server.start_seconds,
            recovery_seconds=recovery,
            idle_cores=idle,
            memory_mib=memory,
            help_seconds=help_seconds,
            limit=limit,
        )

    def _rounds(
        self, side: Workspace, server: ChildServer, dataset: Dataset, bodies: list[bytes]
    ) -> tuple[list[Capacity], list[Capacity]]:
        """Both stay up, so each is measured beside the other's idle processes."""
        served, chain, empty = list[Capacity](), list[Capacity](), None
        with ExitStack() as stack:
            if self.references:
                module = "lastword.workflows.benchmarks.empty_chain"
                empty = stack.enter_context(child_server(side, module))
            for number in range(self.rounds):
                log.info("Round %d of %d.", number + 1, self.rounds)
                own = bodies[number :: self.rounds] or bodies
                served.append(asyncio.run(self._served(server.url, dataset, own)))
                if empty:
                    chain.append(asyncio.run(self._capacity(empty.url, own, ())))
        return served, chain

    async def _served(self, url: str, dataset: Dataset, bodies: list[bytes]) -> Capacity:
        async with steady_events(url, dataset, self.events_per_second):
            return await self._capacity(f"{url}/v1/recommend", bodies, self.rates)

    async def _capacity(self, url: str, bodies: list[bytes], rates: Sequence[float]) -> Capacity:
        async with json_session() as session:
            return await Traffic(session, url, bodies).capacity(self.seconds, rates)


def serving(workspace: Workspace, model: Model) -> AbstractContextManager[ChildServer]:
    """The replay record that a server needs is made first, so that its start is timed alone."""
    name, data = f"{model.variant}@{model.model_version}", ("--data", model.dataset)
    log.info("Starting a server for %s.", model.variant)
    run_command(workspace, "replay", name, *data, "--sample", "20")
    return child_server(workspace, "lastword", "serve", *data, "--variant", name, "--port", "0")


async def _recovery(server: ChildServer, bodies: list[bytes]) -> float:
    """The seconds from killing the LM's replicas until answers are whole again."""
    async with json_session() as session:
        traffic, began = Traffic(session, f"{server.url}/v1/recommend", bodies), time.perf_counter()
        server.kill("lm")
        while (await traffic.at_rate(8, 0.25)).degraded:
            if time.perf_counter() - began > _LONGEST_RECOVERY_SECONDS:
                raise LastwordError("The LM's replica did not come back after it was killed.")
            await asyncio.sleep(0.1)
        return round(time.perf_counter() - began, 1)
