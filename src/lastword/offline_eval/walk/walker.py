"""Walks a held-out period through a model's pipeline, in this process."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, Literal

import numpy as np

from lastword.artifacts.models import Model
from lastword.artifacts.records import Conditions, Record
from lastword.core.arrays import Rows
from lastword.core.errors import InputError
from lastword.core.ndcg import CUTOFF
from lastword.core.workspace import Workspace
from lastword.data.attributes import about_user
from lastword.data.catalog import stable_hash
from lastword.data.dataset import Dataset
from lastword.data.splits import SplitName
from lastword.data.timeline import Ask, Moment, Timeline
from lastword.data.values import Candidates, Query, Seen, Slate
from lastword.offline_eval import metrics
from lastword.offline_eval.accumulator import RETRIEVAL_ORDER
from lastword.offline_eval.lm_use import lm_use
from lastword.offline_eval.replay import Advance, BaseReplayer, use_replay_threads
from lastword.offline_eval.walk.scores import WalkScores
from lastword.pipeline.flow import Pipeline

_LM_ABLATION_ASKS = 1000  # each such ablation runs the LM once more
_TRIAL_ASKS = 5


class Walker(BaseReplayer):
    """One dataset's asks, in one period and `seen` mode."""

    def __init__(
        self,
        workspace: Workspace,
        dataset: Dataset,
        split: SplitName = "test",
        seen: Seen | Literal["auto"] = "auto",
        sample: int | None = None,
        ask: Ask | None = None,
        since: int | None = None,
    ) -> None:
        """`sample` takes the first users of a seeded order. `since` leaves earlier asks out."""
        super().__init__(workspace, dataset)
        self.timeline = Timeline(dataset)
        kind, (start, self.end) = ask or self.timeline.usual_ask, self.timeline.span(split)
        self.conditions = Conditions(
            dataset_fingerprint=dataset.fingerprint,
            protocol="temporal",
            split=split,
            seen=self.timeline.usual_seen if seen == "auto" else seen,
            ask=kind,
            since=since if since and since > start else None,
        )
        asks = self.timeline.asks(kind, self.conditions.since or start, self.end)
        if not len(asks):
            raise InputError(
                f"No user of {dataset.name!r} comes back in the {split} period, so there is "
                f"nothing to replay. {'Try --ask events, or import' if ask else 'Import'} a longer "
                "log."
            )
        users, owners = np.unique(asks.users, return_inverse=True)
        draws = [stable_hash(f"sample:{self.timeline.table.user_ids[user]}") for user in users]
        owners = np.argsort(np.argsort(draws))[owners]
        kept = owners < (sample or len(users))
        self.asks, self.owners, self.held_out_users = asks[kept], owners[kept], len(users)

    def moments(self, users: float = math.inf) -> Iterator[Moment]:
        """In order of time."""
        return self.timeline.walk(self.asks[self.owners < users], self.end)

    def query(self, moment: Moment, model: Model, **fields: Any) -> Query:
        about = about_user(self.dataset, moment.user_id, model.user_attributes)
        return moment.query(model.reading, about, **{"seen": self.conditions.seen} | fields)

    def run(
        self, model: Model, advance: Advance = lambda asks: None, seconds: float = math.inf
    ) -> tuple[Record, Rows]:
        """The record, and the lists by time: of all users, or as many as `seconds` allow."""
        use_replay_threads()  # before the clock starts, as loading torch is no variant's cost
        started = time.perf_counter()
        pipeline = self.pipeline(model)
        users = self._affordable(model, pipeline, seconds)
        scores = WalkScores(self.owners[self.owners < users])
        times, slates, changed = list[float](), list[Slate](), 0
        for place, moment in enumerate(self.moments(users)):
            began, saved = time.perf_counter(), self._cache.saved_seconds
            query = self.query(moment, model)
            (slate,) = pipeline.recommend(moment.context, [query])
            times.append(time.perf_counter() - began + self._cache.saved_seconds - saved)
            early = scores.places[place] < _LM_ABLATION_ASKS
            weakened = _ablated(pipeline, moment, query, slate, early)
            scores.add(moment, slate.rows, slate.candidates.rows, weakened)
            changed += (
                bool(weakened) and slate.rows[:1].tolist() != weakened[RETRIEVAL_ORDER][:1].tolist()
            )
            slates.append(replace(slate, candidates=Candidates.none()))
            advance(1)
        decider = pipeline.decider
        record = self._record_of(
            model,
            scores.users,
            **scores.fields(self.catalog),
            lm_changed_first=changed / len(slates) if decider else None,
            lm=lm_use(slates, decider.backend) if decider else None,
            latency=metrics.latency_of(times),
            users_per_second=round(len(times) / sum(times), 3),
            replay_seconds=round(time.perf_counter() - started, 3),
        )
        return record, scores.lists

    def _affordable(self, model: Model, pipeline: Pipeline, seconds: float) -> float:
        """How many users fit, by a trial of a few asks."""
        if seconds == math.inf:
            return math.inf
        times = []
        for moment in islice(self.moments(), _TRIAL_ASKS):
            began = time.perf_counter()
            pipeline.recommend(moment.context, [self.query(moment, model)])
            times.append(time.perf_counter() - began)
            if sum(times) > seconds / 4:
                break
        runs = 1 + len(pipeline.decider.ablations) / 2 if pipeline.decider else 1
        asks = seconds / (runs * float(np.median(times)))
        return max(1, int(np.bincount(self.owners).cumsum().searchsorted(asks, "right")))


def _ablated(
    pipeline: Pipeline, moment: Moment, query: Query, slate: Slate, with_lm: bool
) -> dict[str, Rows]:
    if pipeline.decider is None:
        return {}

    def rows(**weakening: Any) -> Rows:
        found = [slate.candidates]
        return pipeline.recommend(moment.context, [query], retrieved=found, **weakening)[0].rows[
            :CUTOFF
        ]

    weakened = {str(name): rows(ablation=name) for name in pipeline.decider.ablations if with_lm}
    return {RETRIEVAL_ORDER: rows(shown=[None]), **weakened}
