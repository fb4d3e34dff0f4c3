"""Replays held-out users through a model's pipeline, in this process."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from lastword.offline_eval import metrics
from lastword.offline_eval.lm_use import lm_use
from lastword.offline_eval.machine import this_machine
from lastword.offline_eval.metrics import CUTOFF
from lastword.offline_eval.negatives import among_negatives, in_order_of
from lastword.recommender import arrays
from lastword.recommender.arrays import NO_SCORES, Rows
from lastword.recommender.artifacts.loader import ModelLoader
from lastword.recommender.artifacts.models import Model
from lastword.recommender.artifacts.records import Conditions, Latency, Record, encode_ranks
from lastword.recommender.data.dataset import Dataset
from lastword.recommender.data.splits import Protocol, SplitName, split_of
from lastword.recommender.errors import InputError
from lastword.recommender.llm.backends import Backends
from lastword.recommender.llm.cache import AnswerCache
from lastword.recommender.pipeline.pipeline import Pipeline
from lastword.recommender.pipeline.values import Ablation, Query, Ranking, Seen, Slate
from lastword.recommender.workspace import Workspace

RETRIEVAL_ORDER = "retrieval-order"
"""The ablation that leaves the decider out."""
_THREADS = 1  # as in a serving replica, so that the latency is a replica's
_LARGEST_BATCH = 256
_LM_ABLATION_USERS = 10_000  # each such ablation runs the LM once more
_LATENCY_QUERIES = 200
_LEAST_LATENCY_QUERIES = 50
_LATENCY_SECONDS = 5.0

Advance = Callable[[int], None]
"""Is told how many more users are done."""


def padded(slates: Sequence[Rows]) -> Rows:
    return arrays.padded(slates, fill=-1, width=CUTOFF)


def _use_replay_threads() -> None:
    from lastword.recommender.threads import reuse_freed_memory, use_threads  # loads torch

    use_threads(_THREADS)
    reuse_freed_memory()


@dataclass
class _Tally:
    slates: list[Slate] = field(default_factory=list)
    retrieved_target: list[bool] = field(default_factory=list)
    ablated: dict[str, list[Rows]] = field(default_factory=dict)
    asked: int = 0
    retrieval_seconds: float = 0.0
    deciding_seconds: float = 0.0
    cached_seconds: float = 0.0

    @property
    def users_per_second(self) -> float | None:
        """As if every user's answer had been made now."""
        if not self.asked:
            return None
        deciding = (self.deciding_seconds + self.cached_seconds) / self.asked
        return 1 / (self.retrieval_seconds / len(self.slates) + deciding)


class Replayer:
    """One dataset's held-out users, under one protocol, split and `seen` mode."""

    def __init__(
        self,
        workspace: Workspace,
        dataset: Dataset,
        split: SplitName = "test",
        seen: Seen = "drop",
        sample: int | None = None,
        skip_misses: bool = False,
        protocol: Protocol = "leave-one-out",
    ) -> None:
        self.split = split_of(dataset, protocol)
        everyone = self.split.cases(split)
        if not len(everyone):
            lacking = "events before and after a cut" if protocol == "temporal" else "three events"
            raise InputError(
                f"No user of {dataset.name!r} has {lacking}, so none can be held out for "
                "replay. Import a longer log."
            )
        self.workspace = workspace
        self.dataset = dataset
        self.catalog = dataset.catalog
        self.cases = everyone.first(sample)
        self.held_out_users = len(everyone)
        self.conditions = Conditions(
            dataset_fingerprint=dataset.fingerprint, protocol=protocol, split=split, seen=seen
        )
        self._skip_misses = skip_misses
        self._cache = AnswerCache(workspace.answer_cache)
        self._loader = ModelLoader(workspace, dataset.catalog, Backends(cache=self._cache))

    def run(
        self, model: Model, advance: Advance = lambda users: None, seconds: float = math.inf
    ) -> tuple[Record, Rows]:
        """The record and the slates of all users, or of as many as `seconds` allow."""
        _use_replay_threads()  # before the clock starts, as loading torch is no variant's cost
        started = time.perf_counter()
        pipeline = self.pipeline(model)
        latency, timed = self._latency(pipeline, seconds / 10)
        # Slow loading must not leave a record of a single user.
        end = max(started + seconds, time.perf_counter() + seconds / 2)
        tally, size = _Tally(), 1
        while (done := len(tally.slates)) < len(self.cases) and size > 0:
            users = range(done, min(done + size, len(self.cases)))
            began, cached = time.perf_counter(), tally.cached_seconds
            self._replay_batch(pipeline, users, tally)
            advance(len(users))
            now = time.perf_counter()
            # Batches grow from one user, so that a slow decider can't overrun the time. Cached
            # answers count too, as the next users may have none.
            cost = now - began + tally.cached_seconds - cached
            affordable = (end - now) / cost * len(users)
            size = int(min(4 * size, _LARGEST_BATCH, affordable))
        return self._record(model, pipeline, tally, latency, timed, time.perf_counter() - started)

    def slates(self, model: Model, users: Sequence[int], k: int = CUTOFF) -> list[Slate]:
        """What the model gives these users, with nothing measured."""
        pipeline, slates = self.pipeline(model), []
        for start in range(0, len(users), _LARGEST_BATCH):
            queries = self.queries(users[start : start + _LARGEST_BATCH], k)
            slates += pipeline.recommend(self.catalog, queries)
        return slates

    def pipeline(self, model: Model) -> Pipeline:
        _use_replay_threads()
        return self._loader.pipeline(model)

    def queries(self, users: Sequence[int], k: int = CUTOFF) -> list[Query]:
        return [
            Query(
                self.cases.histories[user], k, self.conditions.seen, candidates=self._listed(user)
            )
            for user in users
        ]

    def study_of(self, model: Model, users: int) -> dict[str, Any]:
        """The fields that every `Study` has."""
        return {
            "variant": model.variant,
            "model_version": model.model_version,
            "dataset": self.dataset.name,
            "conditions": self.conditions,
            "created": datetime.now(UTC),
            "users": users,
            "machine": this_machine(),
        }

    def _listed(self, user: int) -> Rows | None:
        if self.conditions.protocol != "19-negatives":
            return None
        cases = self.cases
        case = cases.user_ids[user], cases.histories[user], int(cases.targets[user])
        return among_negatives(self.catalog, *case)

    def _latency(self, pipeline: Pipeline, most_seconds: float) -> tuple[Latency, list[Slate]]:
        queries = self.queries(range(min(len(self.cases), _LATENCY_QUERIES)))
        times, slates = list[float](), list[Slate]()
        with self._cache.unread():
            pipeline.recommend(self.catalog, queries[-1:])  # the first call pays for warming up
            for query in queries:
                began = time.perf_counter()
                slates += pipeline.recommend(self.catalog, [query])
                times.append(time.perf_counter() - began)
                enough = len(times) >= _LEAST_LATENCY_QUERIES and sum(times) > _LATENCY_SECONDS
                if enough or sum(times) > most_seconds:
                    break
        return metrics.latency_of(times), slates

    def _skips_misses(self, pipeline: Pipeline) -> bool:
        return self._skip_misses and pipeline.decider is not None and not pipeline.decider.generates

    def _replay_batch(self, pipeline: Pipeline, users: range, tally: _Tally) -> None:
        queries, targets = self.queries(users), self.cases.targets[users]
        began = time.perf_counter()
        retrieved = pipeline.retrieval.retrieve(self.catalog, queries)
        tally.retrieval_seconds += time.perf_counter() - began
        # No order of a full list can hit a target that is not in it.
        asked = [
            place
            for place, found in enumerate(retrieved)
            if not self._skips_misses(pipeline)
            or len(found.rows) < CUTOFF
            or targets[place] in found.rows
        ]

        shown = [
            found if query.candidates is None else in_order_of(query.candidates, found)
            for query, found in zip(queries, retrieved, strict=True)
        ]

        def finish(places: list[int], count: int, ablation: Ablation | None = None) -> list[Slate]:
            decided: dict[int, Ranking | None] = {}
            if pipeline.decider is not None:
                chosen = [queries[p] for p in places], [shown[p] for p in places]
                decided = dict(zip(places, pipeline.decider.decide(*chosen, ablation), strict=True))
            settle = pipeline.ladder.settle
            return [
                settle(self.catalog, queries[p], retrieved[p], decided.get(p)) for p in range(count)
            ]

        began, saved = time.perf_counter(), self._cache.saved_seconds
        slates = finish(asked, len(users))
        tally.deciding_seconds += time.perf_counter() - began
        tally.cached_seconds += self._cache.saved_seconds - saved
        tally.asked += len(asked)
        tally.slates += [replace(s, rows=s.rows.copy(), scores=NO_SCORES) for s in slates]
        for target, query, candidates in zip(targets, queries, retrieved, strict=True):
            found = candidates.rows
            if not len(found):  # popular items stand in for the candidates
                deeper = replace(query, k=pipeline.retrieval.depth)
                found = pipeline.ladder.settle(self.catalog, deeper, candidates).rows
            tally.retrieved_target.append(target in found)
        if pipeline.decider is not None:
            count = min(max(_LM_ABLATION_USERS - users.start, 0), len(users))
            weakened = {RETRIEVAL_ORDER: finish([], len(users))} | {
                name: finish([place for place in asked if place < count], count, name)
                for name in pipeline.decider.ablations
            }
            for name, others in weakened.items():
                tally.ablated.setdefault(name, []).extend(slate.rows.copy() for slate in others)

    def _record(
        self,
        model: Model,
        pipeline: Pipeline,
        tally: _Tally,
        latency: Latency,
        timed: list[Slate],
        seconds: float,
    ) -> tuple[Record, Rows]:
        decider, skipped = pipeline.decider, self._skips_misses(pipeline)
        slates = padded([slate.rows for slate in tally.slates])
        ablated = {name: padded(rows) for name, rows in tally.ablated.items()}
        targets = self.cases.targets[: len(slates)]
        ranks = metrics.ranks_of(slates, targets)
        values = metrics.per_user(ranks)
        sampled = self.conditions.protocol == "19-negatives"
        if sampled:
            values["hit@1"] = (ranks == 1).astype(np.float64)
        elif not (decider and decider.generates):
            values["retrieval_recall"] = np.array(tally.retrieved_target, np.float64)
        means, intervals = metrics.summarized(values)
        if not (skipped or sampled):
            means["coverage"] = metrics.coverage(slates, int(self.catalog.visible.sum()))
        use = changed = None
        if decider is not None:
            # The users that were timed are a fair sample, and those with a retrieved target not.
            sample = (timed if skipped else tally.slates)[: len(slates)]
            firsts = padded([slate.rows for slate in sample])[:, 0]
            changed = float((firsts != ablated[RETRIEVAL_ORDER][: len(sample), 0]).mean())
            use = lm_use(sample, decider.backend)
        record = Record(
            **self.study_of(model, len(slates)),
            recipe_hash=model.recipe_hash,
            seed=model.seed,
            trained_on=model.dataset_fingerprint,
            held_out_users=self.held_out_users,
            candidates=model.recipe["candidates"],
            metrics=means,
            intervals=intervals,
            lm_changed_first=changed,
            lm=use,
            asked_users=tally.asked if skipped else None,
            latency=latency,
            users_per_second=round(tally.users_per_second or 1000 / latency.median_ms, 3),
            replay_seconds=round(seconds + tally.cached_seconds, 3),
            threads=_THREADS,
            training=model.cost,
            diagnostics=model.diagnostics,
            ranks=encode_ranks(ranks),
            ablation_ranks={
                name: encode_ranks(metrics.ranks_of(rows, targets[: len(rows)]))
                for name, rows in ablated.items()
            },
        )
        return record, slates
