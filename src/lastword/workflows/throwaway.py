"""Walks a held-out period through a live server of its own, which knows only what came before."""

import logging
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from lastword.api.client import Client
from lastword.artifacts.models import Model, ModelStore
from lastword.core.arrays import Rows
from lastword.core.errors import LastwordError
from lastword.core.signals import exiting_on_sigterm
from lastword.core.workspace import Workspace
from lastword.data.counts import timeline_frame
from lastword.data.dataset import save_dataset
from lastword.data.history import EVENT_TYPES
from lastword.data.timeline import Moment
from lastword.ingest.summary import iso_time
from lastword.offline_eval import metrics
from lastword.offline_eval.replay import Advance
from lastword.offline_eval.served import Agreement, ServedResult, is_near_tie
from lastword.offline_eval.walk.scores import WalkScores
from lastword.offline_eval.walk.walker import Walker
from lastword.pipeline.grounding import NO_ITEM
from lastword.workflows.processes import child_server

log = logging.getLogger(__name__)

THROWAWAY = "throwaway"
_DEADLINE_MS = 300_000
_PASSED_ON = ("LASTWORD_LLM_", "LASTWORD_CHAT_", "LASTWORD_RERANK_", "LASTWORD_TEST_")


def walk_served(
    walker: Walker,
    models: Sequence[Model],
    progress: Callable[[str], AbstractContextManager[Advance]],
) -> list[tuple[ServedResult, Rows]]:
    """Each list is checked against the one that this process makes."""
    catalog, log_of_events = walker.dataset.catalog, timeline_frame(walker.dataset)
    times, events = log_of_events["timestamp"], walker.timeline.stream[1]
    start = walker.timeline.span(walker.conditions.split)[0]
    sent, shown = int(times.search_sorted(start, "left")), _known(walker, start)
    runs = [_Run(walker, model) for model in models]
    with _server(walker, models, start) as client, progress("a live server") as advance:
        for moment in walker.moments():
            due = int(times.search_sorted(moment.now, "left"))
            if len(new := np.flatnonzero(moment.context.catalog.visible & ~shown)):
                client.patch_items([{"item_id": i, "hidden": False} for i in catalog.ids_of(new)])
                shown[new] = True
            if due > sent:
                rows = log_of_events[sent:due].iter_rows(named=True)
                client.send_events(list(map(_event, rows, events.types[sent:due].tolist())))
                sent = due
            for run in runs:
                run.ask(client, moment)
            advance(1)
    return [run.result() for run in runs]


class _Run:
    def __init__(self, walker: Walker, model: Model) -> None:
        self._walker, self._model, self._pipeline = walker, model, walker.pipeline(model)
        self._scores, self._times = WalkScores(walker.owners), list[float]()
        self._agreement = Agreement(equal=0, near_ties=0, different=0)

    def ask(self, client: Client, moment: Moment) -> None:
        began = time.perf_counter()
        answer = client.recommend(
            moment.user_id,
            variant=self._model.variant,
            seen=self._walker.conditions.seen,
            now=iso_time(moment.now),
            deadline_ms=_DEADLINE_MS,
            dry_run=True,
        )
        self._times.append(time.perf_counter() - began)
        if answer.degraded not in (None, NO_ITEM):
            raise LastwordError(
                f"The server's answer is degraded ({answer.degraded}), and a fallback is never "
                "scored as the model. Run it again on a machine that is less busy."
            )
        served = moment.context.catalog.rows_of(answer.item_ids)
        self._scores.add(moment, served, None, {})
        query = self._walker.query(moment, self._model, k=2 * len(served) or 1)
        (own,) = self._pipeline.recommend(moment.context, [query])
        if own.rows[: len(served)].tolist() == served.tolist():
            self._agreement.equal += 1
        elif is_near_tie(served, own):
            self._agreement.near_ties += 1
        else:
            self._agreement.different += 1

    def result(self) -> tuple[ServedResult, Rows]:
        model, scores = self._model, self._scores
        return ServedResult(
            **self._walker.study_of(model.variant, model.model_version, scores.users),
            **scores.fields(self._walker.catalog),
            connections=1,
            latency=metrics.latency_of(self._times),
            users_per_second=round(len(self._times) / sum(self._times), 3),
            asked_again=0,
            agreement=self._agreement,
            saw_targets=False,
        ), scores.lists


def _known(walker: Walker, moment: int) -> np.ndarray:
    known = np.zeros(len(walker.dataset.catalog), bool)
    known[walker.timeline.seen_before(moment)] = True
    return known


def _event(row: dict[str, Any], kind: int) -> dict[str, Any]:
    fields = {name: row[name] for name in ("user_id", "item_id", "order_id", "quantity")}
    value = row["value"] if row["rating"] is None else row["rating"]
    fields |= {"type": EVENT_TYPES[kind], "timestamp": iso_time(row["timestamp"]), "value": value}
    return {name: value for name, value in fields.items() if value is not None}


@contextmanager
def _server(walker: Walker, models: Sequence[Model], moment: int) -> Iterator[Client]:
    """With a workspace and a Redis of its own, which end with it."""
    dataset, earlier = walker.dataset, pl.col("timestamp") < moment
    with exiting_on_sigterm(), tempfile.TemporaryDirectory(prefix="lw-") as folder:
        home = Workspace(Path(folder))
        home.parts.symlink_to(walker.workspace.parts.resolve())
        hidden = pl.col("hidden") | pl.Series(~_known(walker, moment))
        items, guests = dataset.catalog.frame.with_columns(hidden), dataset.guests.filter(earlier)
        events = dataset.events.filter(earlier)
        save_dataset(
            home, dataset.name, events, items, dataset.users, guests=guests, protocol="temporal"
        )
        for model in models:
            ModelStore(home, dataset.name).save(model)
        flags = ["--data", dataset.name, "--port", "0", *(f"--variant={m.variant}" for m in models)]
        own = [n for n in os.environ if n.startswith("LASTWORD_") and not n.startswith(_PASSED_ON)]
        log.info("Starting a throwaway server that knows the events before the period.")
        with (
            child_server(home, "lastword", "serve", *flags, withheld=own) as server,
            Client(server.url, timeout=_DEADLINE_MS / 1000) as client,
        ):
            yield client
