"""Items whose text is like that of the history. It also supplies other parts' text vectors."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from lastword.artifacts.part_files import StoredPart
from lastword.artifacts.parts import Need, Settings, Trainer, Traits
from lastword.core.arrays import NO_ROWS, Floats, Rows, grown, taken, unit_length
from lastword.data.allowed import Allowed
from lastword.data.catalog import Catalog, stable_hash
from lastword.methods.text.encoder import TextEncoder
from lastword.pipeline.stages import Retriever
from lastword.search.large_index import open_index


class TextSettings(Settings):
    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    """A mean-pooled sentence encoder's hub name or folder, or `word-hashing`."""
    width: int = Field(128, ge=2)
    history: int = Field(20, ge=1)
    recency_decay: float = Field(0.6, gt=0, le=1)


def text_hashes(texts: Sequence[str]) -> Rows:
    return np.array([stable_hash(text) for text in texts], np.int64)


def whitened(raw: Floats, centre: Floats, projection: Floats) -> Floats:
    return unit_length((raw - centre) @ projection) * raw.any(axis=1, keepdims=True)


class TextSimilarity(Retriever):
    trainer = Trainer("lastword.methods.text.fit:fit_text", 1, learns_from="catalog")
    settings_type: ClassVar[type[TextSettings]] = TextSettings
    requires = "text"
    family = "text"
    features = ("text_recent", "text_overall")

    def __init__(self, stored: StoredPart, catalog: Catalog, needs: Mapping[str, Any]) -> None:
        self._settings = stored.settings(self.settings_type)
        self.encoder: TextEncoder = needs["encoder"]
        self._tensors = stored.tensors
        self.hashes = stored.item_table("hashes", catalog)
        """Of the text behind each vector. Parts built on these vectors watch it for changes."""
        table, places = stored.tensors["vectors"], stored.places_of(catalog)

        def trained(rows: Rows) -> Floats:
            return taken(table, places[rows])

        self._index = open_index(stored, catalog, self.hashes, trained, queries_for=trained)
        self._followed = catalog
        self._encode(catalog, np.arange(len(catalog)))

    @classmethod
    def builds_on(cls, settings: Any, traits: Traits) -> dict[str, Need]:
        return {"encoder": Need("encoder", {"model": settings.encoder})}

    @property
    def vectors(self) -> Floats:
        return self._index.vectors

    def changed_since(self, hashes: Rows) -> Rows:
        """The items that are new, or have another text, since `hashes` was taken."""
        if hashes is self.hashes:
            return NO_ROWS
        return np.flatnonzero(grown(hashes, len(self.hashes), -1) != self.hashes)

    def follow(self, catalog: Catalog) -> None:
        if len(rows := catalog.texts_changed_since(self._followed)):
            self._encode(catalog, rows)
        self._followed = catalog

    def _encode(self, catalog: Catalog, rows: Rows) -> None:
        """Gives new vectors to those of the rows whose text is not the one behind their vector."""
        texts, hashes = catalog.texts, grown(self.hashes, len(catalog), -1)
        fresh = text_hashes([texts[row] for row in rows.tolist()])
        if len(stale := rows[hashes[rows] != fresh]):
            vectors = self._vectors_of([texts[row] for row in stale])
            self._index = self._index.changed(stale, vectors)
            hashes[rows] = fresh
            self.hashes = hashes

    def _vectors_of(self, texts: Sequence[str]) -> Floats:
        centre, projection = self._tensors["centre"], self._tensors["projection"]
        return whitened(self.encoder.encode(texts), centre, projection)

    def can_read(self, history: Rows) -> bool:
        return bool(self._index.known[history[-self._settings.history :]].any())

    def read(self, histories: Sequence[Rows]) -> list[Floats]:
        """Two summaries of each history: one that favours its last items, and its plain mean."""
        states = []
        for history in histories:
            vectors = self.vectors[history[-self._settings.history :]]
            recency = self._settings.recency_decay ** np.arange(len(vectors))[::-1]
            states.append(unit_length(np.stack([recency @ vectors, vectors.sum(axis=0)])))
        return states

    def search(
        self, states: Sequence[Floats], allowed: Sequence[Allowed], depths: Sequence[int]
    ) -> list[Rows]:
        return self._index.search(np.stack([state[0] for state in states]), allowed, depths)

    def evidence(self, state: Floats, rows: Rows) -> Floats:
        return self.vectors.take(rows, axis=0) @ state.T

    def item_vectors(self, rows: Rows) -> Floats:
        return self.vectors[rows]
