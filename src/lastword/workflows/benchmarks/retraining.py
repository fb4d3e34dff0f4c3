"""Sends a log's last days through a live server that retrains after each period.

Each visit is also put to the first version, which is never retrained. Both versions get the same
histories, catalog and live counts, so they differ only in what they were fitted on.
"""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel

from lastword.api.client import Client
from lastword.artifacts.pruning import size_of
from lastword.artifacts.records import Machine
from lastword.core.errors import InputError, LastwordError
from lastword.core.ndcg import CUTOFF
from lastword.core.workspace import Workspace
from lastword.data.counts import DAY_MS, timeline_frame
from lastword.data.dataset import Dataset, save_dataset
from lastword.data.history import EVENT_TYPES, VISIT_GAP_MS
from lastword.offline_eval.machine import this_machine
from lastword.pipeline.recipes.recipe import Recipe
from lastword.serving.host.private_redis import private_redis
from lastword.serving.state.connection import connect, key
from lastword.training.train import train
from lastword.workflows.processes import child_server
from lastword.workflows.retraining.run import retrain

log = logging.getLogger(__name__)

_FROZEN = "never-retrained"
_BATCH = 1000
_GAINS = 1 / np.log2(np.arange(2, CUTOFF + 2))
_EVENT_FIELDS = ("user_id", "item_id", "type", "timestamp", "order_id", "quantity", "value")
_SETTLING_SECONDS = 3

Scores = dict[str, list[tuple[float, float]]]
"""For each user's visits, NDCG@10 with and without retraining."""


class Accuracy(BaseModel):
    visits: int
    retrained: float | None = None
    never_retrained: float | None = None
    gain_interval: tuple[float, float] | None = None
    """At 95%, clustered by user."""


class Period(Accuracy):
    events: int
    outcome: str
    """Of the retraining at its end. The sizes are taken after that."""
    retrain_cpu_seconds: float
    redis_bytes: dict[str, int]
    """By kind of key."""
    disk_bytes: dict[str, int]


class RetrainingResult(BaseModel):
    format: int = 1
    variant: str
    dataset: str
    dataset_fingerprint: str
    days: float
    machine: Machine
    periods: list[Period]
    after_the_first: Accuracy
    """In the first period, both are the same version."""


def retraining_result(
    dataset: Dataset, recipe: Recipe, periods: int, days: float
) -> RetrainingResult:
    events = _timeline(dataset)
    length = round(days * DAY_MS)
    start = events["timestamp"][-1] + 1 - periods * length
    earlier = events.filter(pl.col("timestamp") < start)
    if len(earlier) < len(events) / 2:
        raise InputError("Those periods hold over half of the events. Ask for fewer, or shorter.")
    rows: list[Period] = []
    later: Scores = defaultdict(list)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        workspace = Workspace(folder / "home")
        first = _first_version(workspace, dataset, earlier)
        train(workspace, first, [recipe, recipe.model_copy(update={"name": _FROZEN})])
        redis_url = stack.enter_context(private_redis(folder / "redis", folder))
        options = ["--data", dataset.name, "--variant", recipe.name, "--redis", redis_url]
        server = stack.enter_context(
            child_server(workspace, "lastword", "serve", "--port", "0", *options)
        )
        client = stack.enter_context(Client(server.url, timeout=300))
        shop = _Shop(client, dataset, set(first.catalog.ids))
        for number in range(periods):
            log.info("Period %s of %s.", number + 1, periods)
            own = events.filter((pl.col("timestamp") - start) // length == number)
            scores = shop.live_through(own)
            for user_id, visits in scores.items() if number else ():
                later[user_id] += visits
            began = time.process_time()
            outcome = retrain(workspace, dataset.name, client).outcome
            seconds = round(time.process_time() - began, 1)
            time.sleep(_SETTLING_SECONDS)  # the server frees what the new version holds
            rows.append(
                Period(
                    **dict(_accuracy(scores)),
                    events=len(own),
                    outcome=outcome,
                    retrain_cpu_seconds=seconds,
                    redis_bytes=_redis_bytes(redis_url, dataset.name),
                    disk_bytes={
                        path.name: size_of(path) for path in sorted(workspace.root.iterdir())
                    },
                )
            )
    return RetrainingResult(
        variant=recipe.name,
        dataset=dataset.name,
        dataset_fingerprint=dataset.fingerprint,
        days=days,
        machine=this_machine(),
        periods=rows,
        after_the_first=_accuracy(later),
    )


def _timeline(dataset: Dataset) -> pl.DataFrame:
    """All events by time. The first of each returning user's visit has its `targets`."""
    if dataset.manifest.protocol != "temporal":
        raise InputError(f"{dataset.name!r} is not a temporal dataset. Import a log with times.")
    events = timeline_frame(dataset)
    kind = pl.col("type").str.to_lowercase()
    taken = pl.col("user_id").is_not_null() & ~kind.is_in(["return", "dislike"]).fill_null(False)
    gap = pl.col("timestamp").diff().over("user_id") >= VISIT_GAP_MS
    visits = (
        events.with_row_index("line")
        .filter(taken)
        .with_columns(gap=gap.fill_null(False))
        .with_columns(visit=pl.col("gap").cum_sum().over("user_id"))
        .filter(pl.col("visit") > 0)
        .group_by("user_id", "visit")
        .agg(pl.col("line").first(), targets=pl.col("item_id").unique())
    )
    return events.with_row_index("line").join(
        visits.select("line", "targets"), on="line", how="left", maintain_order="left"
    )


def _first_version(workspace: Workspace, dataset: Dataset, events: pl.DataFrame) -> Dataset:
    """With only the items that had been seen by then."""
    items = dataset.catalog.frame.join(events, on="item_id", how="semi")
    is_guest = pl.col("user_id").is_null()
    return save_dataset(
        workspace,
        dataset.name,
        events.filter(~is_guest),
        items,
        notes=dataset.manifest.notes,
        guests=events.filter(is_guest),
        protocol="temporal",
    )


class _Shop:
    def __init__(self, client: Client, dataset: Dataset, listed: set[str]) -> None:
        self._client = client
        self._catalog = dataset.catalog
        self._listed = listed

    def live_through(self, events: pl.DataFrame) -> Scores:
        scores: Scores = defaultdict(list)
        sent = 0
        for place in events["targets"].is_not_null().arg_true():
            self._send(events[sent:place])
            sent, visit = place, events.row(place, named=True)
            scores[visit["user_id"]].append((self._ndcg(visit, None), self._ndcg(visit, _FROZEN)))
        self._send(events[sent:])
        return scores

    def _send(self, events: pl.DataFrame) -> None:
        for batch in events.iter_slices(_BATCH):
            new = [i for i in batch["item_id"].unique(maintain_order=True) if i not in self._listed]
            if new:
                self._client.put_items(dict(self._catalog.item(i)) | {"item_id": i} for i in new)
                self._listed.update(new)
            self._client.send_events(_api_events(batch))

    def _ndcg(self, visit: dict[str, Any], variant: str | None) -> float:
        slate = self._client.recommend(
            visit["user_id"],
            now=visit["timestamp"],
            variant=variant,
            dry_run=variant is not None,
            deadline_ms=60_000,
        )
        if slate.degraded:
            raise LastwordError(f"A slate was degraded ({slate.degraded}). Use an idle machine.")
        hits = np.isin(slate.item_ids, visit["targets"])
        return float(_GAINS[: len(hits)] @ hits / _GAINS[: len(visit["targets"])].sum())


def _api_events(events: pl.DataFrame) -> Iterator[dict[str, Any]]:
    kind = pl.col("type").str.to_lowercase()
    known = pl.when(kind.is_in(EVENT_TYPES)).then(kind)
    events = events.with_columns(type=known, value=pl.coalesce("rating", "value"))
    return events.select(_EVENT_FIELDS).iter_rows(named=True)


def _accuracy(scores: Scores) -> Accuracy:
    counts = np.array([len(visits) for visits in scores.values()])
    if len(counts) < 2:
        return Accuracy(visits=int(counts.sum()))
    sums = np.array([np.sum(visits, axis=0) for visits in scores.values()])
    retrained, frozen = sums.sum(axis=0) / counts.sum()
    residuals = sums[:, 0] - sums[:, 1] - (retrained - frozen) * counts
    reach = 1.96 * residuals.std(ddof=1) * len(counts) ** 0.5 / counts.sum()
    return Accuracy(
        visits=int(counts.sum()),
        retrained=retrained,
        never_retrained=frozen,
        gain_interval=(retrained - frozen - reach, retrained - frozen + reach),
    )


def _redis_bytes(url: str, dataset: str) -> dict[str, int]:
    sizes = Counter[str]()
    with connect(url) as client:
        for name in client.scan_iter():
            kind = name.removeprefix(key(dataset, "")).partition(":")[0]
            sizes[kind] += client.memory_usage(name, samples=0) or 0
    return dict(sizes.most_common())
