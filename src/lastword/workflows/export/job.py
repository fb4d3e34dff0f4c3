"""Finds the users, asks for their lists in batches, and writes them."""

import logging
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from lastword.api.client import Client
from lastword.artifacts.models import ModelStore
from lastword.core.errors import InputError
from lastword.core.workspace import Workspace
from lastword.data.dataset import Dataset
from lastword.data.erasure import without_erased
from lastword.data.made_up import made_up_users
from lastword.data.merges import IS_MERGE, with_merges
from lastword.data.rules import check_rules
from lastword.data.traffic import STREAM_NUMBER, Event, stream_number
from lastword.data.traffic_log import TrafficLog
from lastword.experiments.releases import model_to_serve
from lastword.workflows.config_file import read_config
from lastword.workflows.export.files import export_file
from lastword.workflows.export.sources import LocalLists, served_lists
from lastword.workflows.progress import users_bar
from lastword.workflows.replay import join_cluster, variant_and_version

log = logging.getLogger(__name__)

Lists = Callable[[Sequence[Sequence[str]]], Iterator[pl.DataFrame]]
"""Gives the rows of each batch of users."""

_BATCH = 256
_LLM_SETTINGS = ("LASTWORD_LLM_", "LASTWORD_CHAT_")
_FAILURE = "An export worker failed, so nothing was written: {}"


@dataclass(frozen=True)
class ExportJob:
    workspace: Workspace
    dataset: str
    variant: str | None
    """A name, a recipe file or NAME@VERSION."""
    fields: Mapping[str, Any]
    """What every request has."""
    config: Path | None = None
    url: str | None = None
    ray: str | None = None
    ray_workers: int | None = None

    def write(self, output: Path) -> dict[str, Any]:
        dataset = without_erased(self.workspace, self.dataset)
        with ExitStack() as stack:
            write = stack.enter_context(export_file(output))  # first, so a bad path costs no work
            source = self._served if self.url else self._local
            user_ids, lists = source(stack, dataset)
            batches = [user_ids[at : at + _BATCH] for at in range(0, len(user_ids), _BATCH)]
            log.info("Exporting the lists of %s users.", f"{len(user_ids):,}")
            advance = stack.enter_context(users_bar("export", len(user_ids)))
            rows = listed = 0
            for batch, frame in zip(batches, lists(batches), strict=True):
                write(frame)
                rows, listed = rows + len(frame), listed + frame["user_id"].n_unique()
                advance(len(batch))
        return {"output": str(output), "users": len(user_ids), "with_items": listed, "rows": rows}

    def _local(self, stack: ExitStack, dataset: Dataset) -> tuple[list[str], Lists]:
        store = ModelStore(self.workspace, self.dataset)
        model = model_to_serve(store, *variant_and_version(self.variant or store.default_variant()))
        rules = read_config(self.config).rules if self.config else []
        check_rules(dataset.catalog, rules)
        lists = LocalLists(
            Workspace(self.workspace.root.resolve()),
            self.dataset,
            model.variant,
            model.model_version,
            [rule.model_dump() for rule in rules],
            {**self.fields, "now": time.time()},  # so that no rule starts or ends halfway
        )
        user_ids = _sorted_users(dataset.users, dataset.events)
        if self.ray is None:
            return user_ids, partial(map, lists)
        join_cluster(stack, self.ray)
        from lastword.offline_eval.ray_workers import RayWorkers  # imports Ray

        workers = RayWorkers("export", self.ray_workers, _FAILURE)
        settings = {n: text for n, text in os.environ.items() if n.startswith(_LLM_SETTINGS)}
        return user_ids, partial(workers.map, partial(lists.on_node, settings))

    def _served(self, stack: ExitStack, dataset: Dataset) -> tuple[list[str], Lists]:
        client = stack.enter_context(Client(self.url))
        store = ModelStore(self.workspace, self.dataset)
        theirs = client.variants()
        if store.variants() and not any(
            {*v.versions} & {*store.versions(v.variant)} for v in theirs
        ):
            raise InputError(
                f"{client.url} serves no model of {self.dataset!r}, whose users would be exported. "
                "Give the server's dataset as --data."
            )
        client.drain()  # so that the log has the newest users
        fields = dict(self.fields)
        if self.variant:
            fields["variant"], fields["model_version"] = variant_and_version(self.variant)
        events = TrafficLog(self.workspace, self.dataset).read(Event)
        return _live_users(dataset, events), partial(served_lists, client, fields)


def _live_users(dataset: Dataset, events: pl.DataFrame) -> list[str]:
    """With those who came since the import, and without guests who have signed in."""
    made_up = made_up_users(events, dataset.events)
    events = events.filter(stream_number(dataset.manifest.lineage.event_position) < STREAM_NUMBER)
    stored = pl.DataFrame({"user_id": _sorted_users(dataset.users, dataset.events)})
    merges = events.filter(IS_MERGE)
    users = pl.concat([with_merges(rows, merges).select("user_id") for rows in (stored, events)])
    return _sorted_users(users.filter(~pl.col("user_id").is_in(made_up.implode())))


def _sorted_users(*tables: pl.DataFrame) -> list[str]:
    return pl.concat([table["user_id"] for table in tables]).drop_nulls().unique().sort().to_list()
