"""Alternatives: items with a like text, which are taken in the same kind of order or visit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field

from lastword.artifacts.part_files import StoredPart
from lastword.artifacts.parts import UNTUNED_TEXT, Need, Settings, Trainer, Traits
from lastword.core.arrays import Floats, OpenEnded, Rows, best_first, unit_length
from lastword.data.allowed import Allowed
from lastword.data.catalog import Catalog
from lastword.data.values import Context, Query
from lastword.pipeline.stages import Retriever


class SimilarSettings(Settings):
    width: int = Field(32, ge=2, le=512)
    """Few dimensions keep the kind of basket that an item is in, and lose which items it met."""
    behaviour: float = Field(0.2, ge=0, le=1)
    """The weight of that against the text's, for anchors that have both."""


@dataclass(frozen=True, slots=True)
class Likeness:
    """The anchors' mean vectors."""

    behaviour: Floats
    text: Floats | None


class Similar(Retriever):
    trainer = Trainer("lastword.methods.similar.fit:fit_similar", 0.05)
    settings_type = SimilarSettings
    features = ("similar",)

    def __init__(self, stored: StoredPart, catalog: Catalog, needs: Mapping[str, Any]) -> None:
        self._weight = stored.settings(SimilarSettings).behaviour
        self._text: Any = needs.get("text")
        self._vectors = stored.item_table("vectors", catalog)
        self._behaviour = OpenEnded(self._vectors)

    @classmethod
    def builds_on(cls, settings: Any, traits: Traits) -> dict[str, Need]:
        return {"text": UNTUNED_TEXT} if "text" in traits else {}

    def can_answer(self, query: Query) -> bool:
        likeness = self._likeness(query.anchors)
        return likeness.text is not None or bool(likeness.behaviour.any())

    def states(self, queries: Sequence[Query], context: Context) -> list[Likeness]:
        return [self._likeness(query.anchors) for query in queries]

    def search(
        self, states: Sequence[Likeness], allowed: Sequence[Allowed], depths: Sequence[int]
    ) -> list[Rows]:
        """The text proposes, and behaviour only for anchors that have no text."""
        found = []
        for state, permitted, depth in zip(states, allowed, depths, strict=True):
            if state.text is not None:
                found += self._text.search([state.text[None]], [permitted], [depth])
            else:
                scores = self._vectors @ state.behaviour
                alike = np.flatnonzero(scores > 0)
                found.append(permitted.first(alike[best_first(scores[alike])], depth))
        return found

    def evidence(self, state: Likeness, rows: Rows) -> Floats:
        vectors = self._behaviour[rows]
        scores = vectors @ state.behaviour
        if state.text is not None:
            by_text = self._text.item_vectors(rows) @ state.text
            # What few have taken has a short vector, and its text stands in for the rest.
            trust = np.linalg.norm(vectors, axis=1) * np.linalg.norm(state.behaviour)
            scores = by_text + self._weight * (scores - trust * by_text)
        return scores[:, None].astype(np.float32)

    def _likeness(self, anchors: Rows) -> Likeness:
        text = self._text and unit_length(self._text.item_vectors(anchors).sum(axis=0))
        behaviour = self._behaviour[anchors].sum(axis=0) / max(len(anchors), 1)
        return Likeness(behaviour, text if text is not None and text.any() else None)
