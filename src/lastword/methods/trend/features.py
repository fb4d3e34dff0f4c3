"""A trend for logs with no times."""

from collections.abc import Mapping
from typing import Any

from lastword.artifacts.part_files import StoredPart
from lastword.artifacts.parts import Trainer
from lastword.core.arrays import Floats, OpenEnded, Rows
from lastword.data.catalog import Catalog
from lastword.pipeline.stages import FeatureSource


class Trend(FeatureSource):
    """How near the ends of users' histories an item stands. It needs no timestamps."""

    trainer = Trainer("lastword.methods.trend.fit:fit_trend", 0.01)
    features = ("trend",)

    def __init__(self, stored: StoredPart, catalog: Catalog, needs: Mapping[str, Any]) -> None:
        self._scores = OpenEnded(stored.item_table("scores", catalog))

    def evidence(self, state: Rows, rows: Rows) -> Floats:
        return self._scores[rows][:, None]
