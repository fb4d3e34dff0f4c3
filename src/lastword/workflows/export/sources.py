"""Where an export's lists come from: a model in this process, or a live server."""

import os
import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from lastword.api.client import Client
from lastword.api.client_values import Slate
from lastword.api.recommender import Recommender
from lastword.core.errors import InputError, LastwordError
from lastword.core.workspace import Workspace
from lastword.pipeline.grounding import NO_ITEM
from lastword.workflows.export.files import rows_of

_CONNECTIONS = 8
_DEADLINE_MS = 120_000
_PAUSES = (1.0, 5.0, 15.0)


@dataclass(frozen=True)
class LocalLists:
    """Loads its model at first use, so it can be sent to a worker."""

    workspace: Workspace
    dataset: str
    variant: str
    model_version: str
    rules: Sequence[Mapping[str, Any]]
    fields: Mapping[str, Any]
    """What every request has."""

    def __call__(self, user_ids: Sequence[str]) -> pl.DataFrame:
        requests = [{"user_id": user_id, **self.fields} for user_id in user_ids]
        return rows_of(user_ids, self._recommender.recommend_many(requests))

    def on_node(self, environment: Mapping[str, str], user_ids: Sequence[str]) -> pl.DataFrame:
        """The same call in a cluster's worker, which lacks the caller's environment."""
        os.environ.update(environment)
        if not self.workspace.root.is_dir():
            raise InputError(
                f"The node {socket.gethostname()} can't see the workspace {self.workspace.root}. "
                "Mount it at that path on every node."
            )
        return self(user_ids)

    @cached_property
    def _recommender(self) -> Recommender:
        where: Any = {"model_version": self.model_version, "home": self.workspace.root}
        return Recommender(self.dataset, self.variant, rules=self.rules, **where)


def served_lists(
    client: Client, fields: Mapping[str, Any], batches: Sequence[Sequence[str]]
) -> Iterator[pl.DataFrame]:
    """Dry runs, so nothing is logged. With no `variant` among the fields, each user's own arm."""

    def ask(user_id: str) -> Slate:
        for pause in (0, *_PAUSES):
            time.sleep(pause)
            slate = client.recommend(user_id, dry_run=True, deadline_ms=_DEADLINE_MS, **fields)
            if slate.degraded in (None, NO_ITEM):
                return slate
        raise LastwordError(
            f"The server keeps falling back ({slate.degraded}), so nothing was written. "
            "Export again when it is well."
        )

    with ThreadPoolExecutor(_CONNECTIONS) as pool:
        for user_ids in batches:
            yield rows_of(user_ids, pool.map(ask, user_ids))
