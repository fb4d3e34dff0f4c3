"""Dynamic batching before a hop: what arrives while a call is out leaves with the next one."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from lastword.data.values import Failure
from lastword.serving.background import warn_rarely

Job = TypeVar("Job")
Result = TypeVar("Result")

MAX_BATCH = 32
MAX_WAITING = 256
_LONGEST_BATCH_SECONDS = 1.0
_GRACE_SECONDS = 1.0


@dataclass(slots=True)
class _Waiting(Generic[Job, Result]):
    job: Job
    deadline: float
    result: "asyncio.Future[Result | Failure]"


class Batcher(Generic[Job, Result]):
    """The queue of one model at a stage. No job is delayed to fill a batch, and nothing raises."""

    def __init__(
        self,
        stage: str,
        send: Callable[[list[Job]], Awaitable[Sequence[Result | Failure]]],
        lanes: int,
        paced: bool = True,
        least_queue: int = 0,
    ) -> None:
        """Unless `paced`, a batch is taken to cost no more than one job, so none is shed early.

        Nor is any while fewer than `least_queue` wait.
        """
        self._least_queue = least_queue
        self._paced = paced
        self.last_answered = 0.0
        self.lanes = lanes
        """How many calls may be out at once. Any thread may change it."""
        self._stage = stage
        self._send = send
        self._waiting: deque[_Waiting[Job, Result]] = deque()
        self._senders: set[asyncio.Task[None]] = set()
        self._seconds_each = 0.0

    async def submit(self, job: Job, deadline: float) -> Result | Failure:
        """The job's result, or a Failure by `deadline` on the monotonic clock."""
        left = deadline - time.monotonic()
        if left <= 0:
            return self._failure("timeout")
        while self._waiting and self._waiting[0].result.done():
            self._waiting.popleft()
        queue_seconds = len(self._waiting) * self._seconds_each / self.lanes
        is_late = len(self._waiting) >= self._least_queue and queue_seconds > left / 2
        if len(self._waiting) >= MAX_WAITING or (self._paced and is_late):
            return self._failure("overloaded")
        waiting: _Waiting[Job, Result] = _Waiting(
            job, deadline, asyncio.get_running_loop().create_future()
        )
        self._waiting.append(waiting)
        if len(self._senders) < self.lanes:
            self._senders.add(asyncio.create_task(self._send_all()))
        try:
            async with asyncio.timeout(left):
                return await waiting.result
        except TimeoutError:
            return self._failure("timeout")

    async def _send_all(self) -> None:
        try:
            while len(self._senders) <= self.lanes and (batch := self._next_batch()):
                for waiting, result in zip(batch, await self._results(batch), strict=True):
                    if not waiting.result.done():
                        waiting.result.set_result(result)
        finally:
            self._senders.discard(asyncio.current_task())

    def _next_batch(self) -> list[_Waiting[Job, Result]]:
        """Skips callers that have gone, and takes no more than can be done in time."""
        batch: list[_Waiting[Job, Result]] = []
        now, budget = time.monotonic(), _LONGEST_BATCH_SECONDS
        while self._waiting and len(batch) < MAX_BATCH:
            if batch and self._paced and (len(batch) + 1) * self._seconds_each > budget:
                break
            waiting = self._waiting.popleft()
            if not waiting.result.done():
                batch.append(waiting)
                budget = min(budget, (waiting.deadline - now) / 2)
        return batch

    async def _results(self, batch: list[_Waiting[Job, Result]]) -> Sequence[Result | Failure]:
        started = time.monotonic()
        # A call may outlast its callers a little, so that no work piles up behind a slow model.
        limit = max(waiting.deadline for waiting in batch) - started + _GRACE_SECONDS
        try:
            async with asyncio.timeout(limit):
                results = await self._send([waiting.job for waiting in batch])
        except TimeoutError:
            # Or a model that never answers in time would get whole batches, and seem to hang.
            self._seconds_each = max(self._seconds_each, limit / len(batch))
            return [self._failure("timeout")] * len(batch)
        except (Exception, asyncio.CancelledError) as error:
            # Ray may report a lost call as cancelled. Only our own cancellation ends the sender.
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            cause = (str(error).strip().splitlines() or [type(error).__name__])[-1]
            warn_rarely(self._stage, "A call to the %s stage failed: %s", self._stage, cause)
            return [self._failure("unavailable")] * len(batch)
        now = time.monotonic()
        if not all(isinstance(result, Failure) for result in results):
            self.last_answered = now
        each = (now - started) / len(batch)
        # Quick to learn that the model is fast again, slow to believe one long call.
        self._seconds_each = min(each, 0.8 * (self._seconds_each or each) + 0.2 * each)
        return results

    def _failure(self, what: str) -> Failure:
        return Failure(f"{self._stage}_{what}")
