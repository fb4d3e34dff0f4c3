"""Times filtered requests on a quiet server, and then while a stock feed edits its catalog."""

import asyncio
import json
import logging
import math
import random
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import BaseModel

from lastword.artifacts.models import Model
from lastword.artifacts.records import Machine
from lastword.core.errors import InputError
from lastword.core.workspace import Workspace
from lastword.data.dataset import open_dataset
from lastword.offline_eval.machine import this_machine
from lastword.offline_eval.report.sections import Section
from lastword.offline_eval.report.tables import Table
from lastword.workflows.benchmarks.performance.load import request_bodies
from lastword.workflows.benchmarks.performance.scale import copied_ids, write_copies
from lastword.workflows.benchmarks.performance.traffic import Traffic, Trial, json_session
from lastword.workflows.processes import ChildServer, apart, run_command

log = logging.getLogger(__name__)

REQUESTS_PER_SECOND = 20
_BATCH = 1_000
_FEED_BATCHES = (10, 1)
_SOLD_OUT = _HIDDEN = 0.2
_FILTER = {"stock": {"min": 1}, "price": {"max": 80}}


class Fed(BaseModel):
    batch: int
    """Edits in each request of the feed."""
    feed: Trial
    requests: Trial
    """The shoppers', meanwhile."""


class FeedTrials(BaseModel):
    quiet: Trial
    fed: list[Fed]


class FeedResult(FeedTrials):
    format: int = 1
    variant: str
    model_version: str
    dataset: str
    items: int
    created: datetime
    machine: Machine


def bench_feed(
    workspace: Workspace,
    model: Model,
    serving: Callable[[Workspace, Model], AbstractContextManager[ChildServer]],
    *,
    items: int,
    rate: float,
    seconds: float,
) -> FeedResult:
    """The model is stretched over copies of its dataset, as in `bench scale`."""
    if model.decider and model.recipe["decider"]["method"] not in ("semantic-lm", "soft-llm"):
        raise InputError(
            f"{model.variant} can't be stretched over copies of the catalog. "
            "Name a variant with no LM, or semantic-lm or soft-llm."
        )
    dataset = open_dataset(workspace, model.dataset)
    times = math.ceil(items / len(dataset.catalog))
    with TemporaryDirectory() as folder:
        side = Workspace(Path(folder, "home"))
        log.info("Importing %d times %s, and stretching %s.", times, dataset.name, model.variant)
        files = write_copies(dataset, times, Path(folder))
        run_command(side, "data", "import", dataset.name, *files, "--protocol=leave-one-out")
        enlarged, bodies, item_ids = apart(_enlarge, workspace, side, model, times)
        with serving(side, enlarged) as server:
            log.info("Giving %s items a stock, and then timing requests.", f"{len(item_ids):,}")
            trials = measure_feed(server.url, bodies, item_ids, rate, seconds)
    return FeedResult(
        **dict(trials),
        variant=model.variant,
        model_version=model.model_version,
        dataset=dataset.name,
        items=len(item_ids),
        created=datetime.now(UTC),
        machine=this_machine(),
    )


def _enlarge(
    workspace: Workspace, side: Workspace, model: Model, times: int
) -> tuple[Model, list[bytes], list[str]]:
    from lastword.workflows.benchmarks.enlarged import Enlarger  # it loads torch

    dataset = open_dataset(side, model.dataset)
    enlarged = Enlarger(workspace, side, dataset, partial(copied_ids, times=times)).model(model)
    return enlarged, request_bodies(dataset), dataset.catalog.ids


def measure_feed(
    url: str, bodies: Sequence[bytes], item_ids: Sequence[str], rate: float, seconds: float
) -> FeedTrials:
    """The feed comes in small batches, and then with a request for each edit."""
    draws = random.Random(1)

    def patches(batch: int) -> list[bytes]:
        batches = [
            draws.choices(item_ids, k=batch) for _ in range(math.ceil(rate * seconds / batch))
        ]
        return [json.dumps({"items": [_edit(i, draws) for i in ids]}).encode() for ids in batches]

    filtered = [json.dumps(json.loads(body) | {"filter": _FILTER}).encode() for body in bodies]

    async def measure() -> FeedTrials:
        async with json_session() as session:
            # One pass over every item first, so that the trials meet a long-edited catalog.
            for start in range(0, len(item_ids), _BATCH):
                batch = [_edit(item_id, draws) for item_id in item_ids[start : start + _BATCH]]
                async with session.patch(f"{url}/v1/items", json={"items": batch}) as response:
                    response.raise_for_status()
            async with session.post(f"{url}/v1/drain") as response:
                response.raise_for_status()
            shoppers = Traffic(session, f"{url}/v1/recommend", filtered)
            await shoppers.in_turn(1, seconds / 4)
            quiet = await shoppers.at_rate(REQUESTS_PER_SECOND, seconds)
            fed = []
            for size in _FEED_BATCHES:
                feed = Traffic(session, f"{url}/v1/items", patches(size), method="PATCH")
                requests, edits = await asyncio.gather(
                    shoppers.at_rate(REQUESTS_PER_SECOND, seconds),
                    feed.at_rate(rate / size, seconds),
                )
                fed.append(Fed(batch=size, feed=edits, requests=requests))
            return FeedTrials(quiet=quiet, fed=fed)

    return asyncio.run(measure())


def _edit(item_id: str, draws: random.Random) -> dict[str, Any]:
    stock = 0 if draws.random() < _SOLD_OUT else draws.randint(1, 500)
    price, hidden = draws.randint(100, 10_000) / 100, draws.random() < _HIDDEN
    return {"item_id": item_id, "stock": stock, "price": price, "hidden": hidden}


def feed_section(result: FeedResult) -> Section:
    def figures(trial: Trial) -> list[str]:
        times = f"{trial.p50_ms / result.quiet.p50_ms:.2f}"
        return [f"{trial.p50_ms:.1f} ms", times, f"{trial.p99_ms:.1f} ms", f"{trial.degraded:.1%}"]

    lines = [["None", "0", *figures(result.quiet)]]
    for fed in result.fed:
        edits = f"{fed.feed.answered_per_second * fed.batch:.0f}"
        lines.append([f"{fed.batch} at a time", edits, *figures(fed.requests)])
    headings = ["Feed", "Edits a second", "Median request", "Times quiet", "p99", "Degraded"]
    note = "Each edit sets an item's stock, price and hiding. Requests filter on stock and price."
    machine = result.machine
    summary = f"{result.items:,} items, on {machine.cores} cores of {machine.processor}."
    table = Table("Trials", headings, lines, note)
    return Section(f"{result.variant} under a stock feed", summary, [], [table], [])
