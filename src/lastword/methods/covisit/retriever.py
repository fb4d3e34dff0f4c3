"""Items that other users took soon after, or soon before, the ones in the history."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import Field

from lastword.artifacts.part_files import StoredPart
from lastword.artifacts.parts import Settings, Trainer
from lastword.core.arrays import OpenEnded, Rows
from lastword.data.catalog import Catalog
from lastword.pipeline.stages import Listed, ListingRetriever

# Damped weights are around 0.01; this puts them where the logarithm begins to bend.
_SCALE = 50.0


class CovisitSettings(Settings):
    reach: int = Field(10, ge=1, le=100)
    """How many events apart two items may stand."""
    distance_decay: float = Field(0.7, gt=0, le=1)
    damping: float = Field(0.5, ge=0, le=1)
    """A pair's weight is divided by both items' counts to this power."""
    neighbours: int = Field(200, ge=1)
    history: int = Field(20, ge=1)
    recency_decay: float = Field(0.7, gt=0, le=1)


class Covisit(ListingRetriever):
    trainer = Trainer("lastword.methods.covisit.fit:fit_covisit", 0.05)
    settings_type = CovisitSettings
    features = ("covisit", "covisit_forward", "covisit_backward")

    def __init__(self, stored: StoredPart, catalog: Catalog, needs: Mapping[str, Any]) -> None:
        self._settings = stored.settings(CovisitSettings)
        self._spans = OpenEnded(stored.item_table("spans", catalog))  # first link, and how many
        self._rows = stored.rows_in(catalog)
        self._neighbours = stored.tensors["neighbours"]
        self._weights = stored.tensors["weights"]  # each link's forward and backward weight

    def can_read(self, history: Rows) -> bool:
        return bool(self._spans[history[-self._settings.history :]][:, 1].any())

    def read(self, histories: Sequence[Rows]) -> list[Listed]:
        return [self._neighbourhood(history[-self._settings.history :]) for history in histories]

    def _neighbourhood(self, history: Rows) -> Listed:
        starts, counts = self._spans[history].T
        links = np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
        recency = self._settings.recency_decay ** np.arange(len(history))[::-1]
        weights = self._weights[links] * np.repeat(recency, counts)[:, None]
        rows, slots = np.unique(self._rows[self._neighbours[links]], return_inverse=True)
        forward, backward = (np.bincount(slots, column, len(rows)) for column in weights.T)
        sums = np.stack([forward + backward, forward, backward], axis=1)
        return Listed(rows, np.log1p(_SCALE * sums).astype(np.float32))
