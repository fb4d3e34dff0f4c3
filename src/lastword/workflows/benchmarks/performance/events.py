"""Sends a server batches of events: as fast as it takes them, or steadily beside other load."""

import asyncio
import json
import math
import random
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from itertools import count

from pydantic import BaseModel

from lastword.core.errors import LastwordError
from lastword.data.dataset import Dataset
from lastword.workflows.benchmarks.performance.traffic import MOST_DEGRADED, json_session

BATCH = 500
_CONNECTIONS = 4
_USERS = 50_000
_PAUSE_SECONDS = 0.1
_STEADY_BATCHES = 10  # a second


class EventRate(BaseModel):
    batch: int = BATCH
    events: int
    acknowledged_per_second: int
    """Redis has synced an event to disk before it is acknowledged."""
    logged_per_second: int
    """Until the last one was in Parquet too, which is what can be kept up for ever."""


def measure_events(url: str, item_ids: Sequence[str], seconds: float) -> EventRate:
    return asyncio.run(_measure(url, [json.dumps(item_id) for item_id in item_ids], seconds))


@asynccontextmanager
async def steady_events(url: str, dataset: Dataset, per_second: int) -> AsyncIterator[None]:
    """Of the log's own users and items. Raises if the server refused more than a few."""
    if not per_second:
        yield
        return
    pairs = dataset.events.select("user_id", "item_id").tail(_USERS).to_dicts()
    size, posts = math.ceil(per_second / _STEADY_BATCHES), list[asyncio.Task[bool]]()
    async with json_session() as session:

        async def post() -> bool:
            body = {"events": random.choices(pairs, k=size)}
            async with session.post(f"{url}/v1/events", json=body) as response:
                return response.status == 200

        async def send() -> None:
            began = time.perf_counter()
            for number in count():
                await asyncio.sleep(began + number * size / per_second - time.perf_counter())
                posts.append(asyncio.create_task(post()))

        sender = asyncio.create_task(send())
        try:
            yield
        finally:
            sender.cancel()
        taken = await asyncio.gather(*posts)
    if taken.count(False) > MOST_DEGRADED * len(taken):
        raise LastwordError("The server refused events under this load. Lower --events.")


async def _measure(url: str, quoted_items: Sequence[str], seconds: float) -> EventRate:
    numbers, accepted = count(step=BATCH), []
    async with json_session() as session:
        began = time.perf_counter()

        async def client() -> None:
            while time.perf_counter() < began + seconds:
                body = _batch(next(numbers), quoted_items)
                async with session.post(f"{url}/v1/events", data=body) as response:
                    if response.status == 200:
                        accepted.append((await response.json())["accepted"])
                    else:  # the stream is full until the log catches up
                        await asyncio.sleep(_PAUSE_SECONDS)

        await asyncio.gather(*(client() for _ in range(_CONNECTIONS)))
        acknowledged = time.perf_counter() - began
        async with session.post(f"{url}/v1/drain") as response:
            if response.status != 200:
                raise LastwordError(f"The events did not reach the log: {await response.text()}")
        logged = time.perf_counter() - began
    return EventRate(
        events=sum(accepted),
        acknowledged_per_second=round(sum(accepted) / acknowledged),
        logged_per_second=round(sum(accepted) / logged),
    )


def _batch(first: int, quoted_items: Sequence[str]) -> bytes:
    events = ",".join(
        f'{{"user_id":"load-{number % _USERS}","event_id":"{number}",'
        f'"item_id":{quoted_items[number % len(quoted_items)]}}}'
        for number in range(first, first + BATCH)
    )
    return f'{{"events":[{events}]}}'.encode()
