"""Neighbours of all that a user has taken. Unlike `covisit`, it reads no order into a basket."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import Field
from scipy import sparse

from lastword.artifacts.part_files import StoredPart
from lastword.artifacts.parts import Settings, Trainer
from lastword.core.arrays import Floats, Rows, best_first
from lastword.data.allowed import Allowed
from lastword.data.catalog import Catalog
from lastword.data.values import Context, Query
from lastword.methods.own.past import ages_in_days
from lastword.methods.trending.retriever import counts_of
from lastword.pipeline.stages import Retriever

LEVELS = ("user", "visit")
_HALF_LIFE_DAYS = 90
_VISIT_DECAY = 0.4
_SCALE = 100.0  # mean cosines are around 0.01; this puts them where the logarithm bends


class AffinitySettings(Settings):
    neighbours: int = Field(100, ge=1)
    history: int = Field(300, ge=1)
    """The most items of a user that count, in training too."""
    half_life_days: float = Field(120, gt=0)
    """Of the training events' weight."""


class Affinity(Retriever):
    trainer = Trainer("lastword.methods.affinity.fit:fit_affinity", 0.2)
    settings_type = AffinitySettings
    requires = "times"
    features = tuple(f"affinity_{level}_{span}" for level in LEVELS for span in ("long", "short"))

    def __init__(self, stored: StoredPart, catalog: Catalog, needs: Mapping[str, Any]) -> None:
        self._most = stored.settings(AffinitySettings).history
        self._places, self._rows = stored.open_places(catalog), stored.rows_in(catalog)
        shape = (len(self._rows),) * 2
        groups = (stored.group(level) for level in LEVELS)
        self._links = [
            sparse.csr_array((g["weights"], g["items"], g["starts"]), shape) for g in groups
        ]

    def can_read(self, history: Rows) -> bool:
        return bool((self._places[history] >= 0).any())

    def states(self, queries: Sequence[Query], context: Context) -> list[Floats]:
        """Each is a line of features for every trained item, and last one of zeros."""
        counts, states = counts_of(context), []
        for query in queries:
            history = query.history[self._places[query.history.rows] >= 0]
            state = np.zeros((len(self._rows) + 1, len(self.features)), np.float32)
            if len(history):
                long = 0.5 ** (ages_in_days(history, counts, query.now) / _HALF_LIFE_DAYS)
                short = _VISIT_DECAY ** (history.visits[-1] - history.visits)
                places, slots = np.unique(self._places[history.rows], return_inverse=True)
                weights = np.sqrt([np.bincount(slots, long) + 1e-12, np.bincount(slots, short)]).T
                kept = best_first(weights.sum(axis=1))[: self._most]
                weights = (weights[kept] / weights[kept].sum(axis=0)).astype(np.float32)
                state[:-1] = np.hstack([links[places[kept]].T @ weights for links in self._links])
            states.append(state)
        return states

    def search(
        self, states: Sequence[Floats], allowed: Sequence[Allowed], depths: Sequence[int]
    ) -> list[Rows]:
        found = []
        for state, permitted, depth in zip(states, allowed, depths, strict=True):
            scores = state[:-1, 0] + state[:-1, -1]
            linked = np.flatnonzero(scores)
            found.append(permitted.first(self._rows[linked[best_first(scores[linked])]], depth))
        return found

    def evidence(self, state: Floats, rows: Rows) -> Floats:
        return np.log1p(_SCALE * state[self._places[rows]])
