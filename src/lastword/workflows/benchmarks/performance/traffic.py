"""Sends requests to a server, and times the answers. It is lean, as it shares the cores."""

import asyncio
import json
import math
import os
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import aiohttp
import numpy as np
from pydantic import BaseModel

MOST_P99_MS = 100.0
MOST_DEGRADED = 0.01
_CROWD = 32
_SEARCH_TRIALS = 6
_PATIENCE_SECONDS = 60


class Trial(BaseModel):
    connections: int | None = None
    """Each sends again once it is answered. None if requests came at a fixed rate."""
    rate: float | None = None
    requests: int
    answered_per_second: float
    p50_ms: float
    p99_ms: float
    degraded: float
    """The share of requests that got a fallback, an error or no answer."""
    stage_ms: dict[str, float]
    """The medians of the server's own timings, waits included."""

    @property
    def whole_per_second(self) -> float:
        return self.answered_per_second * (1 - self.degraded)

    @property
    def is_sound(self) -> bool:
        return self.p99_ms < MOST_P99_MS and self.degraded < MOST_DEGRADED


class Capacity(BaseModel):
    one_client: Trial
    crowd: Trial
    """As much as the server will take, however long the answers need."""
    fixed_rates: list[Trial]

    @property
    def sustained(self) -> Trial | None:
        """The highest fixed rate that was served soundly."""
        sound = (trial for trial in self.fixed_rates if trial.is_sound)
        return max(sound, key=lambda trial: trial.rate or 0, default=None)


@dataclass(frozen=True, slots=True)
class _Outcome:
    seconds: float
    answer: bytes | None


@asynccontextmanager
async def json_session() -> AsyncIterator[aiohttp.ClientSession]:
    headers = {"content-type": "application/json"}
    if key := os.environ.get("LASTWORD_API_KEY"):
        headers["authorization"] = f"Bearer {key}"
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        headers=headers,
        timeout=aiohttp.ClientTimeout(_PATIENCE_SECONDS),
    ) as session:
        yield session


class Traffic:
    """Goes through the bodies in turn, so none comes again before all have been sent."""

    def __init__(
        self,
        session: aiohttp.ClientSession,
        url: str,
        bodies: Sequence[bytes],
        method: str = "POST",
    ) -> None:
        self._session = session
        self._method = method
        self._url = url
        self._bodies: Iterator[bytes] = cycle(bodies)

    async def in_turn(self, connections: int, seconds: float) -> Trial:
        began, outcomes = time.perf_counter(), []

        async def client() -> None:
            while (now := time.perf_counter()) < began + seconds:
                outcomes.append(await self._ask(now))

        await asyncio.gather(*(client() for _ in range(connections)))
        return _trial(outcomes, time.perf_counter() - began, connections=connections)

    async def at_rate(self, rate: float, seconds: float) -> Trial:
        """A request's time runs from when it was due, so a stall counts for all that it delays."""
        began, asked = time.perf_counter(), []
        for number in range(max(1, round(rate * seconds))):
            due = began + number / rate
            await asyncio.sleep(max(0, due - time.perf_counter()))
            asked.append(asyncio.create_task(self._ask(due)))
        outcomes = await asyncio.gather(*asked)
        return _trial(outcomes, max(seconds, time.perf_counter() - began), rate=round(rate, 1))

    async def capacity(self, seconds: float, rates: Sequence[float] = ()) -> Capacity:
        """With no `rates`, it searches for the highest sound one."""
        await self.in_turn(_CROWD, seconds / 4)  # opens the connections, and warms the server up
        one_client = await self.in_turn(1, seconds)
        crowd = await self.in_turn(_CROWD, seconds / 2)
        if rates:
            trials = [await self.at_rate(rate, seconds) for rate in rates]
        else:
            trials = await self._searched(one_client.answered_per_second, seconds)
        trials.sort(key=lambda trial: trial.rate or 0)
        return Capacity(one_client=one_client, crowd=crowd, fixed_rates=trials)

    async def _searched(self, rate: float, seconds: float) -> list[Trial]:
        """Doubles the rate until it is unsound, and then halves the gap."""
        low, high, trials = 0.0, math.inf, []
        rate = max(rate, 1)
        for _ in range(_SEARCH_TRIALS):
            trials.append(await self.at_rate(rate, seconds))
            low, high = (rate, high) if trials[-1].is_sound else (low, rate)
            rate = min(2 * rate, (low + high) / 2)
        return trials

    async def _ask(self, due: float) -> _Outcome:
        try:
            body = next(self._bodies)
            async with self._session.request(self._method, self._url, data=body) as response:
                answer = await response.read() if response.status == 200 else None
        except (aiohttp.ClientError, TimeoutError):
            answer = None
        return _Outcome(time.perf_counter() - due, answer)


def measure_one_client(url: str, bodies: Sequence[bytes], seconds: float) -> Trial:
    async def measure() -> Trial:
        async with json_session() as session:
            traffic = Traffic(session, url, bodies)
            await traffic.in_turn(1, seconds / 4)
            return await traffic.in_turn(1, seconds)

    return asyncio.run(measure())


def _trial(outcomes: Sequence[_Outcome], seconds: float, **offered: Any) -> Trial:
    answers = [json.loads(outcome.answer) for outcome in outcomes if outcome.answer]
    stages = defaultdict(list)
    for answer in answers:
        for stage, spent in answer.get("timings_ms", {}).items():
            stages[stage].append(spent)
    p50, p99 = np.percentile([1000 * outcome.seconds for outcome in outcomes], [50, 99])
    whole = sum(not answer.get("degraded") for answer in answers)
    return Trial(
        **offered,
        requests=len(outcomes),
        answered_per_second=round(len(answers) / seconds, 1),
        p50_ms=round(p50, 2),
        p99_ms=round(p99, 2),
        degraded=round(1 - whole / len(outcomes), 4),
        stage_ms={stage: round(float(np.median(times)), 2) for stage, times in stages.items()},
    )
