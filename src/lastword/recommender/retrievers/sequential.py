"""SASRec, GRU4Rec and BERT4Rec: a network reads the history, and FAISS finds the nearest items."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import Field

from lastword.recommender.arrays import Floats, Rows, grown, unit_length
from lastword.recommender.artifacts.part_files import StoredPart
from lastword.recommender.data.catalog import Catalog
from lastword.recommender.networks.gru import Gru
from lastword.recommender.networks.next_item import NextItemNetwork
from lastword.recommender.networks.packing import Packed
from lastword.recommender.networks.settings import NetworkSettings, TransformerSettings
from lastword.recommender.networks.transformer import CausalTransformer, ClozeTransformer
from lastword.recommender.networks.weights import loaded
from lastword.recommender.parts import Retriever
from lastword.recommender.pipeline.allowed import Allowed
from lastword.recommender.retrievers.text import TextSimilarity
from lastword.recommender.retrievers.vector_index import VectorIndex
from lastword.recommender.threads import best_device

MASKED = -1
"""Stands in a window for an item that the network is to name."""


class SequentialSettings(NetworkSettings):
    text: bool = False
    """Adds a projection of each item's text vector to its id vector, if items have text."""
    negatives: int = Field(1024, ge=1)
    temperature: float = Field(0.1, ge=0.02)

    def reader(self) -> torch.nn.Module:
        raise NotImplementedError

    def window(self, history: Rows) -> Rows:
        """What the network reads, at whose last slot it names the next item."""
        return history[-self.history :]


class SasRecSettings(SequentialSettings, TransformerSettings):
    def reader(self) -> torch.nn.Module:
        return CausalTransformer(self)


class Bert4RecSettings(SequentialSettings, TransformerSettings):
    masked: float = Field(0.4, gt=0, lt=1)
    """The share of a training window's items that are hidden."""
    dropout: float = Field(0.3, ge=0, lt=1)
    epochs: int = Field(40, ge=1)

    def reader(self) -> torch.nn.Module:
        return ClozeTransformer(self)

    def window(self, history: Rows) -> Rows:
        return np.append(super().window(history), MASKED)


class Gru4RecSettings(SequentialSettings):
    layers: int = Field(1, ge=1)

    def reader(self) -> torch.nn.Module:
        return Gru(self)


class Sequential(Retriever):
    settings_type: ClassVar[type[SequentialSettings]]

    def __init__(self, stored: StoredPart, catalog: Catalog, needs: Mapping[str, Any]) -> None:
        self._settings = stored.settings(self.settings_type)
        self._text: TextSimilarity | None = needs.get("text")
        self._device = best_device()
        text_width = self._text.vectors.shape[1] if self._text else None
        network = NextItemNetwork(self._settings.reader(), self._settings.width, text_width)
        self._network = loaded(network, stored.group("network"), self._device)
        self._id_vectors = stored.item_table("id_vectors", catalog)
        self._text_hashes = self._text.hashes if self._text else None
        self._inputs = self._item_inputs(np.arange(len(catalog)))
        self._index = VectorIndex(unit_length(self._inputs))

    @property
    def vectors(self) -> Floats:
        return self._index.vectors

    def follow(self, catalog: Catalog) -> None:
        changed = np.arange(len(self._inputs), len(catalog))
        if self._text and self._text_hashes is not None:
            changed = self._text.changed_since(self._text_hashes)
        if len(changed):
            self._id_vectors = grown(self._id_vectors, len(catalog))
            inputs = grown(self._inputs, len(catalog))
            inputs[changed] = self._item_inputs(changed)
            self._inputs = inputs
            self._index = VectorIndex(unit_length(inputs))
        self._text_hashes = self._text.hashes if self._text else None

    def can_read(self, history: Rows) -> bool:
        return bool(self._index.known[history].any())

    @torch.inference_mode()
    def read(self, histories: Sequence[Rows]) -> list[Floats]:
        known = self._index.known
        windows = [history[known[history]] for history in histories]
        readable = [place for place, window in enumerate(windows) if len(window)]
        states = np.zeros((len(windows), self._settings.width), np.float32)
        if readable:
            packed = Packed.of([self._settings.window(windows[place]) for place in readable])
            vectors = self._inputs[packed.items]
            vectors[packed.items == MASKED] = 0
            inputs = torch.from_numpy(vectors).to(self._device)
            outputs = self._network(inputs, torch.from_numpy(packed.positions).to(self._device))
            states[readable] = outputs.cpu().numpy()[packed.last]
        return list(states)

    def search(
        self, states: Sequence[Floats], allowed: Sequence[Allowed], depths: Sequence[int]
    ) -> list[Rows]:
        return self._index.search(np.stack(states), allowed, depths)

    def evidence(self, state: Floats, rows: Rows) -> Floats:
        return (self.vectors[rows] @ state)[:, None]

    def item_vectors(self, rows: Rows) -> Floats:
        return self.vectors[rows]

    @torch.inference_mode()
    def _item_inputs(self, rows: Rows) -> Floats:
        ids = torch.from_numpy(self._id_vectors[rows]).to(self._device)
        text = torch.from_numpy(self._text.vectors[rows]).to(self._device) if self._text else None
        return self._network.item_vectors(ids, text).cpu().numpy()


class SasRec(Sequential):
    settings_type = SasRecSettings
    features = ("sasrec",)


class Gru4Rec(Sequential):
    settings_type = Gru4RecSettings
    features = ("gru4rec",)


class Bert4Rec(Sequential):
    settings_type = Bert4RecSettings
    features = ("bert4rec",)
