"""The retrieval stage: each retriever proposes, all give evidence, and one order results."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lastword.recommender.arrays import NO_ROWS, Floats, Rows, best_first, distinct
from lastword.recommender.data.catalog import Catalog
from lastword.recommender.parts import Merger, Retriever
from lastword.recommender.pipeline.allowed import Allowed
from lastword.recommender.pipeline.newcomers import earned_places, lifted
from lastword.recommender.pipeline.values import Candidates, Query

_LIKENESS = "text_recent"


@dataclass(frozen=True)
class Retrieval:
    retrievers: Sequence[Retriever]
    merger: Merger | None = None
    """Without one, the first retriever's score sets the order."""
    depth: int = 100
    """How many candidates go on, unless a query's `k` is larger."""
    with_vectors: bool = False

    def retrieve(self, catalog: Catalog, queries: Sequence[Query]) -> list[Candidates]:
        return [
            self._best(query, rows, evidence) if len(rows) else Candidates.none()
            for query, (rows, evidence) in zip(queries, self.pool(catalog, queries), strict=True)
        ]

    def pool(self, catalog: Catalog, queries: Sequence[Query]) -> list[tuple[Rows, Floats]]:
        """For each query, all that any retriever proposes, with every retriever's evidence."""
        pooled = [(NO_ROWS, Candidates.none().evidence)] * len(queries)
        asked = [
            place
            for place, query in enumerate(queries)
            if any(retriever.can_read(query.history) for retriever in self.retrievers)
        ]
        if not asked:
            return pooled
        histories = [queries[place].history for place in asked]
        allowed = [Allowed.for_query(catalog, queries[place]) for place in asked]
        depths = [max(self.depth, queries[place].k) for place in asked]
        states = [retriever.read(histories) for retriever in self.retrievers]
        proposals = [
            retriever.search(state, allowed, depths)
            for retriever, state in zip(self.retrievers, states, strict=True)
        ]
        for slot, place in enumerate(asked):
            rows = distinct(np.concatenate([proposed[slot] for proposed in proposals]))
            columns = [
                retriever.evidence(state[slot], rows)
                for retriever, state in zip(self.retrievers, states, strict=True)
            ]
            pooled[place] = rows, np.concatenate(columns, axis=1)
        return pooled

    def _best(self, query: Query, rows: Rows, evidence: Floats) -> Candidates:
        scores = evidence[:, 0] if self.merger is None else self.merger.score(query, evidence)
        earned = self._earned(rows, evidence)
        scores = lifted(scores, earned)
        kept = best_first(scores)[: max(self.depth, query.k)]
        vectors = self._vectors(rows[kept]) if self.with_vectors else None
        earned = None if earned is None else earned[kept]
        return Candidates(rows[kept], scores[kept], evidence[kept], vectors, earned)

    def _earned(self, rows: Rows, evidence: Floats) -> Rows | None:
        features = [name for retriever in self.retrievers for name in retriever.features]
        if self.merger is None or _LIKENESS not in features:
            return None
        return earned_places(evidence[:, features.index(_LIKENESS)], self.merger.is_new(rows))

    def _vectors(self, rows: Rows) -> Floats | None:
        """Side by side and scaled, so that a dot product is the retrievers' mean cosine."""
        offered = [retriever.item_vectors(rows) for retriever in self.retrievers]
        tables = [table for table in offered if table is not None]
        return np.concatenate(tables, axis=1) / np.float32(len(tables) ** 0.5) if tables else None
