"""beeFormer: a title alone says who will want an item. It stands in for `text` wherever named."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import Field
from scipy import sparse

from lastword.artifacts.part_files import StoredPart
from lastword.artifacts.parts import Trainer, Traits
from lastword.core.arrays import Floats, Rows, end_to_end, unit_length
from lastword.data.catalog import Catalog
from lastword.methods.text.retriever import TextSettings, TextSimilarity, text_hashes, whitened
from lastword.search.encoder import SentenceEncoder
from lastword.search.terms import stem, words_of


class BeeFormerSettings(TextSettings):
    layers: int = Field(0, ge=0)
    """How many of the encoder's last layers are tuned too. Each step then encodes all its items."""
    users: int = Field(512, ge=1)
    items: int = Field(4000, ge=1)
    """A step's own items are topped up to this many with random ones."""
    epochs: int = Field(4, ge=1)
    min_steps: int = Field(30, ge=1)
    max_steps: int = Field(1000, ge=1)
    learning_rate: float = Field(5e-3, gt=0)
    encoder_learning_rate: float = Field(2e-5, gt=0)
    weight_decay: float = Field(0.0, ge=0)
    on_timed_logs: bool = Field(True, exclude=True)
    """If not, `text` stands for it under `temporal`."""


def word_hashes(text: str) -> Rows:
    return np.unique(text_hashes([stem(word) for word in words_of(text)]))


def word_shares(texts: Sequence[str], vocabulary: Rows) -> sparse.csr_array:
    """Texts by the vocabulary's sorted hashes. A text's known words share a weight of 1."""
    hashes, lengths = end_to_end([word_hashes(text) for text in texts])
    known = np.isin(hashes, vocabulary)
    owners = np.repeat(np.arange(len(texts)), lengths)[known]
    shares = 1 / np.bincount(owners)[owners].astype(np.float32)
    places = owners, vocabulary.searchsorted(hashes[known])
    return sparse.csr_array((shares, places), shape=(len(texts), len(vocabulary)))


def tuned_vectors(tensors: Mapping[str, Any], texts: Sequence[str], raw: Floats) -> Floats:
    by_meaning = whitened(raw, tensors["centre"], tensors["projection"]) @ tensors["dense"]
    return unit_length(by_meaning + word_shares(texts, tensors["vocabulary"]) @ tensors["words"])


class BeeFormer(TextSimilarity):
    trainer = Trainer("lastword.methods.beeformer.fit:fit_beeformer", 2)
    settings_type = BeeFormerSettings

    def __init__(self, stored: StoredPart, catalog: Catalog, needs: Mapping[str, Any]) -> None:
        self._folder = stored.folder / "model"
        super().__init__(stored, catalog, needs)

    @classmethod
    def adapted(cls, method: str, settings: Any, traits: Traits) -> tuple[str, Any]:
        return method if settings.on_timed_logs or "times" not in traits else "text", settings

    def prepare_to_follow(self) -> None:
        self._vectors_of(["warm up"])

    def _vectors_of(self, texts: Sequence[str]) -> Floats:
        return tuned_vectors(self._tensors, texts, self._own_encoder.encode(texts))

    @cached_property
    def _own_encoder(self) -> Any:
        """Search goes on with the pretrained one, as tuning teaches nothing of queries."""
        return SentenceEncoder(self._folder) if self._folder.is_dir() else self.encoder
