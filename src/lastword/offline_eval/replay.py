"""Replays held-out users through a model's pipeline, in this process."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from lastword.artifacts.models import Model
from lastword.artifacts.outcomes import encode_ranks
from lastword.artifacts.records import Conditions, Latency, Record
from lastword.core import arrays
from lastword.core.arrays import Rows
from lastword.core.errors import InputError
from lastword.core.ndcg import CUTOFF
from lastword.core.workspace import Workspace
from lastword.data.attributes import about_user
from lastword.data.dataset import Dataset
from lastword.data.history import History
from lastword.data.splits import Protocol, SplitName, Temporal, split_of
from lastword.data.values import Context, Query, Seen, Slate
from lastword.llm.backends import Backends
from lastword.llm.cache import AnswerCache
from lastword.offline_eval import metrics
from lastword.offline_eval.accumulator import RETRIEVAL_ORDER, Batch, BatchRunner, Gathered
from lastword.offline_eval.lm_use import lm_use
from lastword.offline_eval.machine import this_machine
from lastword.offline_eval.negatives import among_negatives
from lastword.pipeline.flow import Pipeline
from lastword.pipeline.loader import ModelLoader

THREADS = 1  # as in a serving replica, so that the latency is a replica's
_LARGEST_BATCH = 256
_BATCH_GROWTH = 4
_LATENCY_QUERIES = 200
_LEAST_LATENCY_QUERIES = 50
_LATENCY_SECONDS = 5.0

Advance = Callable[[int], None]
"""Is told how many more users are done."""


Spread = Callable[[Model, Sequence[Batch]], Iterable[Gathered]]
"""Replays each batch in some other process, and gives the counts in the batches' order."""


def padded(slates: Sequence[Rows]) -> Rows:
    return arrays.padded(slates, fill=-1, width=CUTOFF)


def use_replay_threads() -> None:
    from lastword.nn.threads import reuse_freed_memory, use_threads  # loads torch

    use_threads(THREADS)
    reuse_freed_memory()


class BaseReplayer:
    """What any protocol needs: the models' pipelines, and what a result says of its origin."""

    conditions: Conditions
    held_out_users: int

    def __init__(self, workspace: Workspace, dataset: Dataset) -> None:
        self.workspace, self.dataset, self.catalog = workspace, dataset, dataset.catalog
        self._cache = AnswerCache(workspace.answer_cache)
        self._loader = ModelLoader(workspace, dataset.catalog, Backends(cache=self._cache))

    def pipeline(self, model: Model) -> Pipeline:
        use_replay_threads()
        return self._loader.pipeline(model)

    def unload(self) -> None:
        self._loader.keep_only([])

    def study_of(self, variant: str, model_version: str, users: int) -> dict[str, Any]:
        """The fields that every `Study` has."""
        return {
            "variant": variant,
            "model_version": model_version,
            "dataset": self.dataset.name,
            "conditions": self.conditions,
            "created": datetime.now(UTC),
            "users": users,
            "machine": this_machine(),
        }

    def _record_of(self, model: Model, users: int, **measured: Any) -> Record:
        return Record(
            **self.study_of(model.variant, model.model_version, users),
            recipe_hash=model.recipe_hash,
            seed=model.seed,
            trained_on=model.dataset_fingerprint,
            trained_in=None if model.dataset == self.dataset.name else model.dataset,
            held_out_users=self.held_out_users,
            candidates=model.recipe["candidates"],
            threads=THREADS,
            training=model.cost,
            diagnostics=model.diagnostics,
            **measured,
        )


class Replayer(BaseReplayer):
    """One dataset's held-out users, under one protocol, split and `seen` mode."""

    def __init__(
        self,
        workspace: Workspace,
        dataset: Dataset,
        split: SplitName = "test",
        seen: Seen = "drop",
        sample: int | None = None,
        skip_misses: bool = False,
        protocol: Protocol | None = None,
    ) -> None:
        """Under `temporal` it serves studies that need one target a user. `Walker` ranks."""
        protocol = protocol or dataset.manifest.protocol
        self.split = split_of(dataset, protocol)
        everyone = self.split.cases(split)
        if not len(everyone):
            lacking = "events before and after a cut" if protocol == "temporal" else "three events"
            raise InputError(
                f"No user of {dataset.name!r} has {lacking}, so none can be held out for "
                "replay. Import a longer log."
            )
        super().__init__(workspace, dataset)
        self._timeline = self.split.timeline if isinstance(self.split, Temporal) else None
        self._now = self._timeline.span(split)[0] if self._timeline else 0
        self.context = (
            self._timeline.context_at(self._now) if self._timeline else Context(self.catalog)
        )
        self.cases = everyone.first(sample)
        self.held_out_users = len(everyone)
        self.conditions = Conditions(
            dataset_fingerprint=dataset.fingerprint, protocol=protocol, split=split, seen=seen
        )
        self.skip_misses = skip_misses

    def run(
        self,
        model: Model,
        advance: Advance = lambda users: None,
        seconds: float = math.inf,
        spread: Spread | None = None,
    ) -> tuple[Record, Rows]:
        """The record and the slates of all users, or of as many as `seconds` allow.

        With `spread` there is no time limit, and only the latency is measured in this process.
        """
        use_replay_threads()  # before the clock starts, as loading torch is no variant's cost
        started = time.perf_counter()
        runner = BatchRunner(self.pipeline(model), self.context, self._cache, self.skip_misses)
        latency, timed = self._latency(model, runner.pipeline, seconds / 10)
        # Slow loading must not leave a record of a single user.
        end = max(started + seconds, time.perf_counter() + seconds / 2)
        batches, gathered = self._batches(model, end), Gathered()
        for more in spread(model, list(batches)) if spread else map(runner, batches):
            gathered.extend(more)
            advance(len(more.slates))
        return self._record(model, runner, gathered, latency, timed, time.perf_counter() - started)

    def slates(self, model: Model, users: Sequence[int], k: int = CUTOFF) -> list[Slate]:
        """What the model gives these users, with nothing measured."""
        pipeline, slates = self.pipeline(model), []
        for start in range(0, len(users), _LARGEST_BATCH):
            queries = self.queries(users[start : start + _LARGEST_BATCH], k, model)
            slates += pipeline.recommend(self.context, queries)
        return slates

    def queries(
        self, users: Sequence[int], k: int = CUTOFF, model: Model | None = None
    ) -> list[Query]:
        """With the user attributes that `model` asks for."""
        named = model.user_attributes if model else []
        return [
            Query(
                self._history(user, model),
                k,
                self.conditions.seen,
                candidates=self._listed(user),
                now=self._now,
                about=about_user(self.dataset, self.cases.user_ids[user], named),
            )
            for user in users
        ]

    def _batches(self, model: Model, end: float) -> Iterator[Batch]:
        """They grow from one user, so that a slow decider can't overrun the time.

        With no `end` they are always the same, as a score's last bits depend on its batch.
        """
        done, size = 0, 1
        while users := range(done, min(done + size, len(self.cases))):
            began, saved = time.perf_counter(), self._cache.saved_seconds
            yield Batch(done, self.queries(users, model=model), self.cases.targets[users])
            now = time.perf_counter()
            # Cached answers count too, as the next users may have none.
            cost = now - began + self._cache.saved_seconds - saved
            affordable = (end - now) / cost * len(users)
            done, size = users.stop, int(min(_BATCH_GROWTH * size, _LARGEST_BATCH, affordable))

    def _history(self, user: int, model: Model | None) -> History:
        if self._timeline is None:
            return History.of(self.cases.histories[user])
        history = self._timeline.history_of(self.cases.user_ids[user], self._now)
        return replace(history, repeats=model.reading.repeats if model else "once-a-visit")

    def _listed(self, user: int) -> Rows | None:
        if self.conditions.protocol != "19-negatives":
            return None
        cases = self.cases
        case = cases.user_ids[user], cases.histories[user], int(cases.targets[user])
        return among_negatives(self.catalog, *case)

    def _latency(
        self, model: Model, pipeline: Pipeline, most_seconds: float
    ) -> tuple[Latency, list[Slate]]:
        queries = self.queries(range(min(len(self.cases), _LATENCY_QUERIES)), model=model)
        times, slates = list[float](), list[Slate]()
        with self._cache.unread():
            pipeline.recommend(self.context, queries[-1:])  # the first call pays for warming up
            for query in queries:
                began = time.perf_counter()
                slates += pipeline.recommend(self.context, [query])
                times.append(time.perf_counter() - began)
                enough = len(times) >= _LEAST_LATENCY_QUERIES and sum(times) > _LATENCY_SECONDS
                if enough or sum(times) > most_seconds:
                    break
        return metrics.latency_of(times), slates

    def _record(
        self,
        model: Model,
        runner: BatchRunner,
        gathered: Gathered,
        latency: Latency,
        timed: list[Slate],
        seconds: float,
    ) -> tuple[Record, Rows]:
        decider, skipped = runner.pipeline.decider, runner.skips_misses
        slates = padded([slate.rows for slate in gathered.slates])
        ablated = {name: padded(rows) for name, rows in gathered.ablated.items()}
        targets = self.cases.targets[: len(slates)]
        ranks = metrics.ranks_of(slates, targets)
        values = metrics.per_user(ranks)
        sampled = self.conditions.protocol == "19-negatives"
        if sampled:
            values["hit@1"] = (ranks == 1).astype(np.float64)
        elif not (decider and decider.generates):
            values["retrieval_recall"] = np.array(gathered.retrieved_target, np.float64)
        means, intervals = metrics.summarized(values)
        if not (skipped or sampled):
            means["coverage"] = metrics.coverage(slates, int(self.catalog.visible.sum()))
        use = changed = None
        if decider is not None:
            # The users that were timed are a fair sample, and those with a retrieved target not.
            sample = (timed if skipped else gathered.slates)[: len(slates)]
            firsts = padded([slate.rows for slate in sample])[:, 0]
            changed = float((firsts != ablated[RETRIEVAL_ORDER][: len(sample), 0]).mean())
            use = lm_use(sample, decider.backend)
        record = self._record_of(
            model,
            len(slates),
            metrics=means,
            intervals=intervals,
            lm_changed_first=changed,
            lm=use,
            asked_users=gathered.asked if skipped else None,
            latency=latency,
            users_per_second=round(gathered.users_per_second or 1000 / latency.median_ms, 3),
            replay_seconds=round(seconds + gathered.cached_seconds, 3),
            ranks=encode_ranks(ranks),
            ablation_ranks={
                name: encode_ranks(metrics.ranks_of(rows, targets[: len(rows)]))
                for name, rows in ablated.items()
            },
        )
        return record, slates
