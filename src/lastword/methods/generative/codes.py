"""Semantic ids from an RQ-VAE: its encoder and codebooks, which also give new items their ids."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import Field, PositiveInt

from lastword.artifacts.part_files import StoredPart
from lastword.artifacts.parts import COLLABORATIVE, TEXT, Need, Part, Settings, Trainer, Traits
from lastword.core.arrays import Floats, Rows, grown
from lastword.data.catalog import Catalog
from lastword.methods.generative.perceptron import perceptron
from lastword.methods.generative.t5.lanes import END
from lastword.methods.generative.trie import NO_ID
from lastword.methods.semantic_ids.ids import free_counters, residual_codes
from lastword.nn.weights import loaded

_SPARE_COUNTERS = 64
"""Room for items that come after training and share their codes with others."""


class RqVaeSettings(Settings):
    levels: int = Field(3, ge=1, le=6)
    codes: int = Field(256, ge=2, le=1024)
    """At each level, but at most one for every 8 items."""
    latent: int = Field(64, ge=2)
    tokenizer_hidden: list[PositiveInt] = Field([256], max_length=16)
    tokenizer_steps: int = Field(1500, ge=1)
    tokenizer_batch_size: int = Field(1024, ge=2)


class LetterCodeSettings(RqVaeSettings):
    collaborative_weight: float = Field(0.01, ge=0)
    diversity_weight: float = Field(1e-4, ge=0)


def scaled(vectors: Floats) -> torch.Tensor:
    """Unit vectors, with entries of the size that a perceptron expects."""
    return torch.from_numpy(vectors) * vectors.shape[1] ** 0.5


class ItemCodes(Part):
    """An item that was there in training keeps its id, whatever becomes of its text."""

    trainer = Trainer("lastword.methods.generative.fit.rq_vae:fit_rq_vae", 1)
    settings_type: ClassVar[type[RqVaeSettings]] = RqVaeSettings

    def __init__(self, stored: StoredPart, catalog: Catalog, needs: Mapping[str, Any]) -> None:
        settings = stored.settings(self.settings_type)
        self.source = needs["vectors"]
        self._codebooks = stored.tensors["codebooks"]
        widths = [self.source.vectors.shape[1], *settings.tokenizer_hidden, settings.latent]
        self._encoder = loaded(perceptron(widths), stored.group("encoder"), "cpu")
        self._trained = stored.item_table("codes", catalog, NO_ID).astype(np.int64)
        levels, codes, _ = self._codebooks.shape
        self._first_tokens = END + 1 + codes * np.arange(levels + 1)
        self._counters = int(stored.tensors["codes"][:, -1].max()) + 1 + _SPARE_COUNTERS
        self.vocabulary = int(self._first_tokens[-1]) + self._counters
        self._followed = None
        self.follow(catalog)

    @classmethod
    def builds_on(cls, settings: Any, traits: Traits) -> dict[str, Need]:
        return {"vectors": TEXT if "text" in traits else COLLABORATIVE}

    def follow(self, catalog: Catalog) -> None:
        vectors = self.source.vectors
        if vectors is self._followed:
            return
        codes = grown(self._trained, len(catalog), NO_ID)
        new = np.flatnonzero((codes[:, 0] == NO_ID) & vectors.any(axis=1))
        if len(new):
            codes[new, :-1] = residual_codes(
                self._encoder(scaled(vectors[new])).numpy(), self._codebooks
            )
            codes[new, -1] = free_counters(codes, new, self._codebooks.shape[1])
        named = (codes[:, -1] != NO_ID) & (codes[:, -1] < self._counters)
        self.ids: Rows = np.where(named[:, None], codes + self._first_tokens, NO_ID)
        self._followed = vectors


class LetterCodes(ItemCodes):
    trainer = Trainer("lastword.methods.generative.fit.letter:fit_letter_codes", 2)
    settings_type = LetterCodeSettings

    @classmethod
    def builds_on(cls, settings: Any, traits: Traits) -> dict[str, Need]:
        return super().builds_on(settings, traits) | {"collaborative": COLLABORATIVE}
