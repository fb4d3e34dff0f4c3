"""Semantic ids: each item as a few tokens that say what it is like."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field

from lastword.artifacts.parts import Settings
from lastword.core.arrays import Floats, Rows, grown

NO_CODE = -1


class IdSettings(Settings):
    views: int = Field(4, ge=1, le=32)
    levels: int = Field(2, ge=1, le=4)
    codes: int = Field(256, ge=2, le=4096)
    """For each level; fewer on a small catalog."""


@dataclass(frozen=True)
class SemanticIds:
    """In each view, an item's id is its residual codes and then a counter that makes it unique.

    The views quantise the same vectors from different random starts.
    """

    codebooks: Floats
    """Views by levels by codes by width."""
    ids: Rows
    """Items by views by (levels + 1), with `NO_CODE` for items that have no id yet."""

    def assigned(self, rows: Rows, vectors: Floats) -> "SemanticIds":
        """A copy in which these items have new ids. Earlier ones get the lower counters."""
        views = [residual_codes(vectors, codebooks) for codebooks in self.codebooks]
        return self.with_codes(rows, np.stack(views, axis=1))

    def with_codes(self, rows: Rows, codes: Rows) -> "SemanticIds":
        """`codes` are items by views by levels."""
        ids = grown(self.ids, max(len(self.ids), int(rows.max(initial=0)) + 1), NO_CODE)
        ids[rows, :, :-1], ids[rows, :, -1] = codes, NO_CODE
        for view, codebooks in enumerate(self.codebooks):
            ids[rows, view, -1] = free_counters(ids[:, view], rows, codebooks.shape[1])
        return SemanticIds(self.codebooks, ids)


def nearest(vectors: Floats, codebook: Floats) -> Rows:
    half_norms = (codebook**2).sum(axis=1) / 2
    chunks = np.array_split(vectors, len(vectors) // 65_536 + 1)
    return np.concatenate([(chunk @ codebook.T - half_norms).argmax(axis=1) for chunk in chunks])


def residual_codes(vectors: Floats, codebooks: Floats) -> Rows:
    codes = []
    for codebook in codebooks:
        codes.append(nearest(vectors, codebook))
        vectors = vectors - codebook[codes[-1]]
    return np.stack(codes, axis=1)


def free_counters(ids: Rows, rows: Rows, codes: int) -> list[int]:
    """For each of `rows`, one more than the highest counter among items with its codes."""
    buckets = ids[:, :-1] @ codes ** np.arange(ids.shape[1] - 1)
    sharing = np.isin(buckets, buckets[rows]) & (ids[:, -1] != NO_CODE)
    highest: dict[int, int] = {}
    for bucket, counter in zip(buckets[sharing].tolist(), ids[sharing, -1].tolist(), strict=True):
        highest[bucket] = max(counter, highest.get(bucket, -1))
    counters = []
    for bucket in buckets[rows].tolist():
        highest[bucket] = highest.get(bucket, -1) + 1
        counters.append(highest[bucket])
    return counters
