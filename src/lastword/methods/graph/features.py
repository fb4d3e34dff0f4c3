"""Evidence from the co-visit graph."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import Field

from lastword.artifacts.part_files import StoredPart
from lastword.artifacts.parts import Settings, Trainer
from lastword.core.arrays import Floats, Rows, taken, unit_length
from lastword.data.catalog import Catalog
from lastword.pipeline.stages import FeatureSource


class GraphSettings(Settings):
    width: int = Field(256, ge=1, le=4096)
    """Less on a small catalog, where so many directions would smooth nothing."""
    reach: int = Field(10, ge=1, le=100)
    distance_decay: float = Field(0.7, gt=0, le=1)
    regularisation: float = Field(60.0, gt=0)
    """Added to each item's links, so that no small clique takes a direction for itself."""
    iterations: int = Field(20, ge=1)
    history: int = Field(20, ge=1)
    recency_decay: float = Field(0.7, gt=0, le=1)


class Graph(FeatureSource):
    """Nearness in the co-visit graph's leading eigenvectors, which needs no direct link."""

    trainer = Trainer("lastword.methods.graph.fit:fit_graph", 0.5)
    settings_type = GraphSettings
    features = ("graph_recent", "graph_overall")

    def __init__(self, stored: StoredPart, catalog: Catalog, needs: Mapping[str, Any]) -> None:
        settings = stored.settings(GraphSettings)
        self._table, self._places = stored.tensors["vectors"], stored.open_places(catalog)
        recency = settings.recency_decay ** np.arange(settings.history, dtype=np.float32)[::-1]
        self._weights = np.stack([recency, np.ones_like(recency)])

    def vectors_of(self, rows: Rows) -> Floats:
        return taken(self._table, self._places[rows])

    def read(self, histories: Sequence[Rows]) -> list[Floats]:
        most = self._weights.shape[1]
        windows = (history[-most:] for history in histories)
        means = [self._weights[:, most - len(rows) :] @ self.vectors_of(rows) for rows in windows]
        return list(unit_length(np.stack(means)))

    def evidence(self, state: Floats, rows: Rows) -> Floats:
        return self.vectors_of(rows) @ state.T
