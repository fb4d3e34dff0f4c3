"""What completes the item on the page, or the cart."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import Field

from lastword.artifacts.part_files import StoredPart
from lastword.artifacts.parts import UNTUNED_TEXT, Need, Settings, Trainer, Traits
from lastword.core.arrays import NO_SCORES, OpenEnded, Rows
from lastword.data.catalog import Catalog
from lastword.data.counts import HALF_LIFE_HOURS
from lastword.data.values import Context, Query
from lastword.pipeline.stages import Listed, ListingRetriever

_TREND_COLUMN = HALF_LIFE_HOURS.index(72)
_SHARE_PRIOR = 0.1  # of an average item's share, so that a rare item's trend is not noise
_ALIKE = (0.3, 0.6)  # the text cosines at which an item begins to be an alternative, and surely is


class TogetherSettings(Settings):
    items: int = Field(8000, ge=2, le=40_000)
    """How many of the most taken items the regression covers. The others keep their counts."""
    ridge: float = Field(20.0, gt=0)
    count_ridge: float = Field(2.0, ge=0)
    """Adds this many times an item's count to its penalty."""
    half_life_days: float = Field(90.0, gt=0)
    neighbours: int = Field(200, ge=1)
    trend: float = Field(0.15, ge=0, le=1)
    """A score is multiplied by the item's live share over its share in training, to this power."""
    repeats: float = Field(0.7, ge=0, le=2)
    """And by one more than the times that the user has bought it, to this power."""
    alternatives: float = Field(0.03, gt=0, le=1)
    """The share of its score that an item keeps if its text is like a lone anchor's."""


class Together(ListingRetriever):
    trainer = Trainer("lastword.methods.together.fit:fit_together", 0.1)
    settings_type = TogetherSettings
    features = ("together",)

    def __init__(self, stored: StoredPart, catalog: Catalog, needs: Mapping[str, Any]) -> None:
        self._settings = stored.settings(TogetherSettings)
        self._text: Any = needs.get("text")
        self._spans = OpenEnded(stored.item_table("spans", catalog))  # first link, and how many
        self._shares = stored.item_table("shares", catalog)
        self._prior = _SHARE_PRIOR / max(int(np.count_nonzero(stored.tensors["shares"])), 1)
        self._neighbours = stored.rows_in(catalog)[stored.tensors["neighbours"]]
        self._weights = stored.tensors["weights"]

    @classmethod
    def builds_on(cls, settings: Any, traits: Traits) -> dict[str, Need]:
        return {"text": UNTUNED_TEXT} if "text" in traits and settings.alternatives < 1 else {}

    def can_answer(self, query: Query) -> bool:
        return bool(self._spans[query.anchors][:, 1].any())

    def states(self, queries: Sequence[Query], context: Context) -> list[Listed]:
        return [self._completions(query, context) for query in queries]

    def _completions(self, query: Query, context: Context) -> Listed:
        starts, counts = self._spans[query.anchors].T
        links = np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
        links = links[self._neighbours[links] >= 0]
        links = links[~np.isin(self._neighbours[links], query.anchors)]
        rows, slots = np.unique(self._neighbours[links], return_inverse=True)
        if not len(rows):
            return Listed(rows, NO_SCORES[:, None])
        bought = query.bought.searchsorted(rows, "right") - query.bought.searchsorted(rows)
        scores = np.bincount(slots, self._weights[links]) * self._trends(rows, query, context)
        scores = scores * (1 + bought) ** self._settings.repeats
        return Listed(rows, self._demoted(rows, scores, query.anchors).astype(np.float32)[:, None])

    def _trends(self, rows: Rows, query: Query, context: Context) -> np.ndarray | float:
        counts = context.counts
        if counts is None or not (total := counts.totals(query.now)[_TREND_COLUMN]):
            return 1.0
        live = counts.decayed(rows, query.now)[:, _TREND_COLUMN] / total
        return ((live + self._prior) / (self._shares[rows] + self._prior)) ** self._settings.trend

    def _demoted(self, rows: Rows, scores: np.ndarray, anchors: Rows) -> np.ndarray:
        """The same mug in other colours is often in the order, but it belongs in `similar`.

        The strongest link stays whatever it is, as many small orders are just such a pair. A cart
        says more about what is wanted than its texts do, so this fades as it grows.
        """
        if self._text is None:
            return scores
        likeness = self._text.item_vectors(rows) @ self._text.item_vectors(anchors).mean(axis=0)
        extent = np.interp(likeness, _ALIKE, (0, 1)) / len(anchors) ** 2
        extent[scores.argmax()] = 0
        return scores * self._settings.alternatives**extent
