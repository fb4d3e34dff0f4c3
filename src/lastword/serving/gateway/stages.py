"""How a query reaches a stage: through its model's queue, and then a call or a Serve hop."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Generic, NamedTuple

from ray.serve.handle import DeploymentHandle

from lastword.artifacts.models import Model
from lastword.data.counts import Counts
from lastword.data.values import Candidates, Context, Failure, Query, Ranking, Slate
from lastword.pipeline.flow import answer
from lastword.pipeline.grounding import Grounding
from lastword.serving.gateway.batching import MAX_BATCH, Batcher
from lastword.serving.gateway.shop import GatewayShop
from lastword.serving.replica.model_cache import ModelKey
from lastword.serving.replica.stages import Batch, Job, Result, Stage
from lastword.serving.settings import DatasetVersion


class RemoteStage(Generic[Result]):
    """Stands in for a `Stage` that is a deployment."""

    def __init__(self, handle: DeploymentHandle) -> None:
        # Between this server's own replicas. The default, cloudpickle, is several times slower.
        self._handle = handle.options(
            request_serialization="pickle", response_serialization="pickle"
        )

    async def run(self, batch: Batch) -> Sequence[Result | Failure]:
        if (counts := batch.counts) is None:
            return await self._call("run", batch)
        snapshot = batch.version_id, counts.number, counts.clock.latest
        results = await self._call("run_on", snapshot, batch._replace(counts=None))
        return results or await self._call("run_on", snapshot, batch)

    async def warm(self, version: DatasetVersion, batch: Batch) -> Sequence[Result | Failure]:
        """On every replica. Any one's Failure stands for all."""
        replies = await self._handle.broadcast("warm", version, batch).results_async()
        return max(replies, key=lambda results: isinstance(results[0], Failure))

    async def _call(self, method: str, *arguments: object) -> Sequence[Result | Failure]:
        call = getattr(self._handle, method).remote(*arguments)
        try:
            return await call
        except asyncio.CancelledError:
            call.cancel()
            raise


class Queued(NamedTuple):
    job: Job
    counts: Counts | None
    deadline: float
    counted: bool


def queue_for(
    name: str,
    stage: Stage[Result] | RemoteStage[Result],
    shop: "GatewayShop[ServedModel]",
    key: ModelKey,
    lanes: int,
    observe_size: Callable[[int], None],
) -> Batcher[Queued, Result]:
    async def send(queued: list[Queued]) -> list[Result | Failure]:
        if any(each.counted for each in queued):
            observe_size(len(queued))
        results: list[Result | Failure] = []
        # Each query is answered on the snapshot that its slate is logged with.
        for _, members in groupby(queued, lambda each: id(each.counts)):
            jobs, counts, deadlines, _ = zip(*members, strict=True)
            seconds = min(deadlines) - time.monotonic()
            batch = Batch(shop.version.id, key, shop.view.position, seconds, jobs, counts[0])
            results += await stage.run(batch)
        return results

    # Fallbacks take the GIL from a gateway's own stage, so shedding a burst would slow it for good.
    return Batcher(name, send, lanes, least_queue=MAX_BATCH if isinstance(stage, Stage) else 0)


@dataclass(frozen=True)
class ServedModel:
    model: Model
    key: ModelKey
    shop: "GatewayShop[ServedModel]"
    grounding: Grounding
    retrieval: Batcher[Queued, Candidates]
    lm: Batcher[Queued, Ranking | None]

    async def run(self, context: Context, query: Query, deadline: float, *, counted: bool) -> Slate:
        stages = _QueuedStages(self, deadline, counted)
        (slate,) = await answer(stages, self.grounding, context, [query])
        return slate


@dataclass(frozen=True)
class _QueuedStages:
    """One query's way through the queues, where it joins others' batches."""

    served: ServedModel
    deadline: float
    counted: bool

    async def retrieve(
        self, context: Context, queries: Sequence[Query]
    ) -> list[Candidates | Failure]:
        model, queue = self.served.model, self.served.retrieval
        return [
            await self._submit(queue, (query, None), context.counts)
            if model.retrievers or query.scenario in model.scenarios
            else Candidates.none()
            for query in queries
        ]

    async def decide(
        self, queries: Sequence[Query], retrieved: Sequence[Candidates]
    ) -> list[Ranking | Failure | None]:
        """An LM reads the live counts only in its candidates' evidence, so none are sent."""
        return [
            await self._submit(self.served.lm, (query, found), None)
            if self.served.model.has_decider(query.scenario)
            and len(found.rows) + len(query.history)
            else None
            for query, found in zip(queries, retrieved, strict=True)
        ]

    async def _submit(
        self, queue: Batcher[Queued, Result], job: Job, counts: Counts | None
    ) -> Result | Failure:
        return await queue.submit(Queued(job, counts, self.deadline, self.counted), self.deadline)
