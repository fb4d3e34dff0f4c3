"""The merger, and the decider that weighs its score with an LM's."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from lastword.artifacts.part_files import StoredPart
from lastword.artifacts.parts import Trainer
from lastword.core.arrays import Floats, Mask
from lastword.data.catalog import Catalog
from lastword.data.values import Candidates, Query
from lastword.methods.fusion.blend import Blend
from lastword.methods.fusion.merger import Fusion
from lastword.methods.timed_fusion.ranker import Ranker, RankerSettings
from lastword.pipeline.stages import Scorer

_FIT = "lastword.methods.timed_fusion.fit"


class TimedFusion(Fusion):
    """One ranker serves both `seen` modes, as it knows which items the user has taken."""

    trainer = Trainer(f"{_FIT}:fit_fusion", 3, learns_from="timeline")
    settings_type = RankerSettings
    requires = "times"
    timed = None

    def __init__(self, stored: StoredPart, catalog: Catalog, needs: Mapping[str, Any]) -> None:
        self._ranker = Ranker(stored.group("ranker"))
        self._is_new = self._newcomers(stored, catalog)
        self._takers = stored.tensors["takers_column"]

    def score(self, query: Query, evidence: Floats) -> Floats:
        return self._ranker(evidence, query.k)

    def is_new(self, rows: np.ndarray, evidence: Floats) -> Mask:
        """Once somebody has taken a new item, its live counts speak for it."""
        return super().is_new(rows, evidence) & ~evidence[:, self._takers].any(axis=1)


class TimedBlend(Blend):
    trainer = Trainer(f"{_FIT}:fit_blend", 1, learns_from="timeline")
    settings_type = RankerSettings
    requires = "times"
    timed = None

    def __init__(self, stored: StoredPart, catalog: Catalog, needs: Mapping[str, Any]) -> None:
        self._lm: Scorer = needs["lm"]
        self._weights = stored.tensors["weights"]
        self._columns = stored.tensors["read_columns"]

    def _shown(self, found: Candidates) -> Candidates:
        return replace(found, evidence=found.evidence[:, self._columns])

    def _blended(self, query: Query, candidates: Candidates, lm_scores: Floats) -> Floats:
        return np.column_stack([candidates.scores, lm_scores]) @ self._weights
