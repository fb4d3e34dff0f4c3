"""The sentence encoder, as a part."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from lastword.artifacts.part_files import StoredPart
from lastword.artifacts.parts import Part, Settings, Trainer
from lastword.core.arrays import Floats
from lastword.data.catalog import Catalog
from lastword.search.encoder import SentenceEncoder


class EncoderSettings(Settings):
    model: str


class TextEncoder(Part):
    """The part holds its own copy of the weights, so serving never needs a model hub."""

    trainer = Trainer("lastword.methods.text.fit:fit_encoder", 0.1, learns_from="catalog")
    settings_type = EncoderSettings

    def __init__(self, stored: StoredPart, catalog: Catalog, needs: Mapping[str, Any]) -> None:
        self.folder = stored.folder / "model"
        self.knows_meaning = self.folder.is_dir()

    def encode(self, texts: Sequence[str], done: Callable[[int], None] | None = None) -> Floats:
        return self._encoder.encode(texts, done)

    def prepare_to_follow(self) -> None:
        self.encode([])

    @cached_property
    def _encoder(self) -> SentenceEncoder:
        """Loading takes seconds, and only a new text needs it."""
        return SentenceEncoder(self.folder if self.knows_meaning else None)
