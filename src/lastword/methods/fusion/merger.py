"""Merges the retrievers' evidence into one order, with no language model."""

from collections.abc import Mapping
from typing import Any, ClassVar, get_args

from lastword.artifacts.part_files import StoredPart
from lastword.artifacts.parts import Trainer
from lastword.core.arrays import Floats, Mask, OpenEnded, Rows
from lastword.data.catalog import Catalog
from lastword.data.values import Query, Seen
from lastword.methods.fusion.head import Head, HeadSettings, head_inputs
from lastword.pipeline.stages import Merger


class Fusion(Merger):
    """Each `seen` mode has a head of its own, as their candidates differ."""

    trainer = Trainer("lastword.methods.fusion.fit:fit_fusion", 1.5)
    settings_type: ClassVar[type[HeadSettings]] = HeadSettings
    behaviour = 2
    timed: ClassVar[str | None] = "timed-fusion"

    def __init__(self, stored: StoredPart, catalog: Catalog, needs: Mapping[str, Any]) -> None:
        self._heads = {seen: Head(stored.group(seen)) for seen in get_args(Seen)}
        self._is_new = self._newcomers(stored, catalog)

    def score(self, query: Query, evidence: Floats) -> Floats:
        return self._heads[query.seen](head_inputs(query, evidence))

    def is_new(self, rows: Rows, evidence: Floats) -> Mask:
        return self._is_new[rows]

    def _newcomers(self, stored: StoredPart, catalog: Catalog) -> OpenEnded:
        lifts = stored.settings(self.settings_type).lift_new_items
        return OpenEnded((stored.places_of(catalog) < 0) & lifts, lifts)
