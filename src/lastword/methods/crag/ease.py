"""EASE (Steck 2019): item-to-item weights, from one ridge regression."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import Field

from lastword.artifacts.part_files import StoredPart
from lastword.artifacts.parts import Settings, Trainer
from lastword.core.arrays import Floats, Rows, best_first, distinct
from lastword.data.allowed import Allowed
from lastword.data.catalog import Catalog
from lastword.pipeline.stages import Retriever


class EaseSettings(Settings):
    ridge: float = Field(100.0, gt=0)
    items: int = Field(8000, ge=2)
    """Only so many of the most taken have weights, as the cost grows with their cube."""
    neighbours: int = Field(300, ge=1)
    """How many of its largest weights, of either sign, an item keeps."""


class Ease(Retriever):
    trainer = Trainer("lastword.methods.crag.fit:fit_ease", 0.2)
    settings_type = EaseSettings
    features = ("ease",)

    def __init__(self, stored: StoredPart, catalog: Catalog, needs: Mapping[str, Any]) -> None:
        self._rows, self._places = stored.rows_in(catalog), stored.open_places(catalog)
        self._neighbours, self._weights = stored.tensors["neighbours"], stored.tensors["weights"]

    def can_read(self, history: Rows) -> bool:
        return bool((self._places[history] >= 0).any())

    def read(self, histories: Sequence[Rows]) -> list[Floats]:
        """A score for each item that has weights, and a last of 0 for all others."""
        states = []
        for history in histories:
            places = self._places[distinct(history)]
            places = places[places >= 0]
            links = self._neighbours[places].ravel(), self._weights[places].ravel()
            states.append(np.bincount(*links, len(self._rows) + 1).astype(np.float32))
        return states

    def search(
        self, states: Sequence[Floats], allowed: Sequence[Allowed], depths: Sequence[int]
    ) -> list[Rows]:
        return [
            permitted.first(self._rows[best_first(state)[: np.count_nonzero(state > 0)]], depth)
            for state, permitted, depth in zip(states, allowed, depths, strict=True)
        ]

    def evidence(self, state: Floats, rows: Rows) -> Floats:
        return state[self._places[rows], None]
