"""SASRec, GRU4Rec and BERT4Rec: a network reads the history, and FAISS finds the nearest items."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import Field

from lastword.artifacts.part_files import StoredPart
from lastword.artifacts.parts import TEXT, Need, Trainer, Traits
from lastword.core.arrays import Floats, Rows, end_to_end, grown, taken, unit_length
from lastword.data.allowed import Allowed
from lastword.data.catalog import Catalog
from lastword.methods.sequential.network import NextItemNetwork
from lastword.methods.text.retriever import TextSimilarity
from lastword.nn.frozen import frozen
from lastword.nn.gru import Gru
from lastword.nn.packing import MASKED
from lastword.nn.settings import NetworkSettings, TransformerSettings
from lastword.nn.threads import on_device
from lastword.nn.transformer import CausalTransformer, ClozeTransformer
from lastword.nn.weights import loaded
from lastword.pipeline.stages import Retriever
from lastword.search.large_index import open_index


class SequentialSettings(NetworkSettings):
    text: bool = False
    """Adds a projection of each item's text vector to its id vector, if items have text."""
    negatives: int = Field(1024, ge=1)
    temperature: float = Field(0.1, ge=0.02)
    spectral_steps: int = Field(0, ge=0, le=1000)
    """Of the id vectors' start from who took what. With 0 it is random, and needs more epochs."""

    def reader(self) -> torch.nn.Module:
        raise NotImplementedError

    def window(self, history: Rows) -> Rows:
        """What the network reads, at whose last slot it names the next item."""
        return history[-self.history :]


class SasRecSettings(SequentialSettings, TransformerSettings):
    spectral_steps: int = Field(16, ge=0, le=1000)
    """GRU4Rec starts at random, as fusion gains from networks that differ."""
    epochs: int = Field(8, ge=1)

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
    family = "sequential"

    def __init__(self, stored: StoredPart, catalog: Catalog, needs: Mapping[str, Any]) -> None:
        self._settings = stored.settings(self.settings_type)
        self._text: TextSimilarity | None = needs.get("text")
        text_width = self._text.vectors.shape[1] if self._text else None
        network = NextItemNetwork(self._settings.reader(), self._settings.width, text_width)
        self._network = loaded(network, stored.group("network"))
        self._last_states = frozen(self._network.reader)
        self._id_vectors = stored.tensors["id_vectors"]
        self._places = stored.places_of(catalog)
        self._followed, self._stamps = catalog, self._stamps_in(catalog)
        self._index = open_index(
            stored, catalog, self._stamps, self._units, lambda rows: self._states(rows[:, None])
        )

    @classmethod
    def adapted(cls, method: str, settings: Any, traits: Traits) -> tuple[str, Any]:
        if "text" not in traits:
            settings = settings.model_copy(update={"text": False})
        if "times" in traits:  # live counts carry much of it, and such a log is trained on nightly
            small = {"epochs": 10, "max_steps": 500, "width": 64, "negatives": 512}
            return method, settings.with_defaults(**small, spectral_steps=0)
        # Text gives related items a like start too, and such a start hinders learning exact paths.
        if settings.text or "paths" in traits:
            return method, settings.with_defaults(spectral_steps=0, epochs=max(settings.epochs, 20))
        return method, settings

    @classmethod
    def builds_on(cls, settings: Any, traits: Traits) -> dict[str, Need]:
        return {"text": TEXT} if settings.text else {}

    @property
    def vectors(self) -> Floats:
        return self._index.vectors

    def follow(self, catalog: Catalog) -> None:
        if catalog.same_texts(self._followed):
            return
        self._followed = catalog
        stamps = self._stamps_in(catalog)
        changed = np.flatnonzero(grown(self._stamps, len(stamps), -1) != stamps)
        if len(changed):
            self._places = grown(self._places, len(stamps), -1)
            self._index = self._index.changed(changed, self._units(changed))
        self._stamps = stamps

    def can_read(self, history: Rows) -> bool:
        return bool(self._index.known[history].any())

    def read(self, histories: Sequence[Rows]) -> list[Floats]:
        known = self._index.known
        windows = [history[known[history]] for history in histories]
        readable = [place for place, window in enumerate(windows) if len(window)]
        states = np.zeros((len(windows), self._settings.width), np.float32)
        if readable:
            states[readable] = self._states([windows[place] for place in readable])
        return list(states)

    def search(
        self, states: Sequence[Floats], allowed: Sequence[Allowed], depths: Sequence[int]
    ) -> list[Rows]:
        return self._index.search(np.stack(states), allowed, depths)

    def evidence(self, state: Floats, rows: Rows) -> Floats:
        return (self.vectors.take(rows, axis=0) @ state)[:, None]

    def item_vectors(self, rows: Rows) -> Floats:
        return self.vectors[rows]

    def _stamps_in(self, catalog: Catalog) -> Rows:
        """An item's vector changes only with its text."""
        return self._text.hashes if self._text else np.zeros(len(catalog), np.int64)

    @torch.inference_mode()
    def _states(self, histories: Iterable[Rows]) -> Floats:
        rows, lengths = end_to_end([self._settings.window(history) for history in histories])
        inputs = self._item_inputs(rows)
        if (masked := rows == MASKED).any():
            inputs[on_device(masked)] = 0
        return unit_length(self._last_states(inputs, lengths).cpu().numpy())

    @torch.inference_mode()
    def _units(self, rows: Rows) -> Floats:
        return unit_length(self._item_inputs(rows).cpu().numpy())

    def _item_inputs(self, rows: Rows) -> torch.Tensor:
        ids = on_device(taken(self._id_vectors, self._places[rows]))
        text = on_device(self._text.vectors[rows]) if self._text else None
        return self._network.item_vectors(ids, text)


class SasRec(Sequential):
    trainer = Trainer("lastword.methods.sequential.fit:fit_sequential", 4)
    settings_type = SasRecSettings
    features = ("sasrec",)


class Gru4Rec(Sequential):
    trainer = Trainer("lastword.methods.sequential.fit:fit_sequential", 3)
    settings_type = Gru4RecSettings
    features = ("gru4rec",)


class Bert4Rec(Sequential):
    trainer = Trainer("lastword.methods.sequential.fit:fit_sequential", 7)
    settings_type = Bert4RecSettings
    features = ("bert4rec",)
