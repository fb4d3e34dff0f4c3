"""Items by their number of training events: a baseline, evidence, and the last fallback."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lastword.artifacts.part_files import StoredPart
from lastword.artifacts.parts import Trainer
from lastword.core.arrays import Floats, OpenEnded, Rows, best_first
from lastword.data.allowed import Allowed
from lastword.data.catalog import Catalog
from lastword.data.values import Context, Query
from lastword.pipeline.stages import Fallback

COUNT_FLOOR = 5
"""In a 5-core set, an item with fewer training events must be someone's target. Counts that
feed a score are raised to this floor, so that no model can learn that."""


class Popular(Fallback):
    trainer = Trainer("lastword.methods.popular.fit:fit_popular", 0.01)
    features = ("log_popularity",)

    def __init__(self, stored: StoredPart, catalog: Catalog, needs: Mapping[str, Any]) -> None:
        counts = stored.item_table("counts", catalog)
        scores = np.log(np.maximum(counts, COUNT_FLOOR)).astype(np.float32)
        self._scores = OpenEnded(scores, np.log(COUNT_FLOOR))
        self._ranked = best_first(counts)

    def follow(self, catalog: Catalog) -> None:
        if len(catalog) > len(self._ranked):
            self._ranked = np.append(self._ranked, np.arange(len(self._ranked), len(catalog)))

    def best(self, context: Context, query: Query, allowed: Allowed) -> tuple[Rows, Floats]:
        rows = allowed.first(self._ranked, query.k)
        return rows, self._scores[rows]

    def can_read(self, history: Rows) -> bool:
        return False

    def search(
        self, states: Sequence[Rows], allowed: Sequence[Allowed], depths: Sequence[int]
    ) -> list[Rows]:
        return [a.first(self._ranked, depth) for a, depth in zip(allowed, depths, strict=True)]

    def evidence(self, state: object, rows: Rows) -> Floats:
        return self._scores[rows][:, None]
