"""A pretrained model and its adapters, as parts. Weights load when they are first used."""

import threading
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import Field

from lastword.artifacts.assistant_settings import SMALL_LLM
from lastword.artifacts.part_files import StoredPart
from lastword.artifacts.parts import Need, Part, Settings, Traits
from lastword.core.storage import digest
from lastword.data.catalog import Catalog
from lastword.llm.local import LocalModel
from lastword.llm.vocabulary import Vocabulary
from lastword.llm.weights import (
    Precision,
    answering_type,
    for_answering,
    ranking_type,
    token_table,
    with_adapter,
)

MODEL_FOLDER, ADAPTER_FOLDER = "model", "adapter"


class PretrainedSettings(Settings):
    model: str = Field(SMALL_LLM, min_length=1)
    """A causal language model's hub name or folder, or its name at a chat endpoint."""


class Weights(Part):
    """What the transformers back end can run."""

    def __init__(self, stored: StoredPart, catalog: Catalog, needs: Mapping[str, Any]) -> None:
        self.stored = stored
        self._hold(stored.manifest.part_id)

    _type_for = staticmethod(ranking_type)

    def _hold(self, identity: str) -> None:
        self._identity = identity
        self._local: dict[str, LocalModel] = {}
        self._lock = threading.Lock()

    def local(self, precision: Precision) -> LocalModel:
        kind = str(self._type_for(precision))
        with self._lock:
            if kind not in self._local:
                identity = digest([LocalModel.backend, self._identity, kind])
                self._local[kind] = LocalModel(self._network(precision), self.vocabulary, identity)
            return self._local[kind]

    @property
    def vocabulary(self) -> Vocabulary:
        raise NotImplementedError

    def _network(self, precision: Precision) -> Any:
        raise NotImplementedError


class Pretrained(Weights):
    settings_type = PretrainedSettings

    def __init__(self, stored: StoredPart, catalog: Catalog, needs: Mapping[str, Any]) -> None:
        super().__init__(stored, catalog, needs)
        self.folder = stored.folder / MODEL_FOLDER

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.folder)

    @cached_property
    def token_table(self) -> Any:
        return token_table(self.folder)

    def _network(self, precision: Precision) -> Any:
        return for_answering(self.folder, self._type_for(precision))


class Unstored(Pretrained):
    """One that is read where it lies, as no training has copied it into a part."""

    _type_for = staticmethod(answering_type)  # the assistant answers one request at a time

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        files = sorted((path.name, path.stat().st_mtime_ns) for path in folder.iterdir())
        self._hold(digest([str(folder), files]))


class Adapter(Weights):
    """LoRA weights in peft's format, which vLLM reads too."""

    def __init__(self, stored: StoredPart, catalog: Catalog, needs: Mapping[str, Any]) -> None:
        super().__init__(stored, catalog, needs)
        self.base: Pretrained = needs["base"]
        self.folder = stored.folder / ADAPTER_FOLDER

    @classmethod
    def builds_on(cls, settings: Any, traits: Traits) -> dict[str, Need]:
        return {"base": Need("pretrained")}

    @property
    def vocabulary(self) -> Vocabulary:
        return self.base.vocabulary

    def _network(self, precision: Precision) -> Any:
        return with_adapter(self.base.local(precision).network, self.folder)
