"""Scores candidates from their evidence, by boosted trees, a small head, or the mean of both."""

from collections.abc import Mapping

import numpy as np
from pydantic import Field

from lastword.core.arrays import Floats, best_first
from lastword.methods.fusion.head import Head, HeadSettings

_LEAST_READ = 150


class RankerSettings(HeadSettings):
    hidden: int = Field(48, ge=1, le=256)
    users: int = Field(12_000, ge=1)
    """The most validation asks that it is fitted on."""
    steps: int = Field(800, ge=1)
    trees: int = Field(300, ge=0)
    """The most. Validation says how many."""
    leaves: int = Field(15, ge=2, le=1024)


class Ranker:
    def __init__(self, tensors: Mapping[str, np.ndarray]) -> None:
        self._tree_share = float(tensors["tree_share"].item())
        self._head = Head({name.removeprefix("head."): t for name, t in tensors.items()})
        self._trees = None
        if self._tree_share:
            from lightgbm import Booster

            self._trees = Booster(model_str=tensors["trees"].tobytes().decode())

    def __call__(self, evidence: Floats, wanted: int) -> Floats:
        """The trees are slow, so they read only the head's best, and the others follow these."""
        by_head = self._head(evidence)
        if self._trees is None:
            return by_head
        best = best_first(by_head)[: max(2 * wanted, _LEAST_READ)]
        read = np.asarray(self._trees.predict(evidence[best], raw_score=True, num_threads=1))
        by_trees = np.full(len(evidence), read.min(), np.float32)
        by_trees[best] = read
        return by_head * np.float32(1 - self._tree_share) + self._tree_share * by_trees
