"""Runs batches of held-out users through one pipeline, and gathers what a record needs."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from lastword.core.arrays import NO_SCORES, Rows
from lastword.core.ndcg import CUTOFF
from lastword.data.values import Ablation, Candidates, Context, Query, Slate
from lastword.llm.cache import AnswerCache
from lastword.offline_eval.negatives import in_order_of
from lastword.pipeline.flow import Pipeline

RETRIEVAL_ORDER = "retrieval-order"
"""The ablation that leaves the decider out."""
_LM_ABLATION_USERS = 10_000  # each such ablation runs the LM once more


class Batch(NamedTuple):
    first_user: int
    queries: list[Query]
    targets: Rows


@dataclass
class Gathered:
    """What a record needs of some users, in a form that can go to another process."""

    slates: list[Slate] = field(default_factory=list)
    retrieved_target: list[bool] = field(default_factory=list)
    ablated: dict[str, list[Rows]] = field(default_factory=dict)
    asked: int = 0
    cached_seconds: float = 0.0
    retrieval_seconds: float = 0.0
    deciding_seconds: float = 0.0

    @property
    def users_per_second(self) -> float | None:
        """As if every user's answer had been made now."""
        if not self.asked:
            return None
        deciding = (self.deciding_seconds + self.cached_seconds) / self.asked
        return 1 / (self.retrieval_seconds / len(self.slates) + deciding)

    def extend(self, later: "Gathered") -> None:
        """Takes in the users who come next."""
        self.slates += later.slates
        self.retrieved_target += later.retrieved_target
        for name, rows in later.ablated.items():
            self.ablated.setdefault(name, []).extend(rows)
        self.asked += later.asked
        self.cached_seconds += later.cached_seconds
        self.retrieval_seconds += later.retrieval_seconds
        self.deciding_seconds += later.deciding_seconds


@dataclass(frozen=True)
class BatchRunner:
    pipeline: Pipeline
    context: Context
    cache: AnswerCache
    skip_misses: bool

    @property
    def skips_misses(self) -> bool:
        decider = self.pipeline.decider
        return self.skip_misses and decider is not None and not decider.generates

    def __call__(self, batch: Batch) -> Gathered:
        queries, targets = batch.queries, batch.targets
        began, saved = time.perf_counter(), self.cache.saved_seconds
        retrieved = self.pipeline.retrieval.retrieve(self.context, queries)
        found_at = time.perf_counter()
        # No order of a full list can hit a target that is not in it.
        asked = [
            place
            for place, found in enumerate(retrieved)
            if not self.skips_misses or len(found.rows) < CUTOFF or targets[place] in found.rows
        ]
        slates = self._slates(queries, retrieved, asked)
        decided_at, cached = time.perf_counter(), self.cache.saved_seconds - saved
        # Copies, as each is a view of a much longer array.
        unused: Any = {"scores": NO_SCORES, "candidates": Candidates.none()}
        reaches = map(self._reach, queries, retrieved)
        return Gathered(
            asked=len(asked),
            cached_seconds=cached,
            retrieval_seconds=found_at - began,
            deciding_seconds=decided_at - found_at,
            ablated=self._ablated(batch, retrieved, asked),
            slates=[replace(slate, rows=slate.rows.copy(), **unused) for slate in slates],
            retrieved_target=[t in reach for t, reach in zip(targets, reaches, strict=True)],
        )

    def _slates(
        self,
        queries: Sequence[Query],
        retrieved: Sequence[Candidates],
        asked: Sequence[int],
        ablation: Ablation | None = None,
    ) -> list[Slate]:
        """The decider hears only of the `asked` queries."""
        shown: list[Candidates | None] = [None] * len(queries)
        for place in asked:
            shown[place] = in_order_of(queries[place].candidates, retrieved[place])
        return self.pipeline.recommend(
            self.context,
            queries,
            retrieved=retrieved[: len(queries)],
            shown=shown,
            ablation=ablation,
        )

    def _ablated(
        self, batch: Batch, retrieved: Sequence[Candidates], asked: Sequence[int]
    ) -> dict[str, list[Rows]]:
        if self.pipeline.decider is None:
            return {}
        count = max(_LM_ABLATION_USERS - batch.first_user, 0)
        early = [place for place in asked if place < count]
        weakened = {RETRIEVAL_ORDER: self._slates(batch.queries, retrieved, [])}
        for ablation in self.pipeline.decider.ablations:
            weakened[ablation] = self._slates(batch.queries[:count], retrieved, early, ablation)
        return {name: [slate.rows.copy() for slate in own] for name, own in weakened.items()}

    def _reach(self, query: Query, found: Candidates) -> Rows:
        """The candidates, or the popular items that stand in for none."""
        if len(found.rows):
            return found.rows
        deeper = replace(query, k=self.pipeline.retrieval.depth)
        return self.pipeline.grounding.ground(self.context, deeper, found).rows
