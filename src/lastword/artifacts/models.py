"""A trained variant: an immutable manifest that names the parts it is made of."""

import logging
import re
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from lastword.artifacts.assistant_settings import AssistantSettings
from lastword.core.errors import ArtifactError, InputError
from lastword.core.storage import (
    digest,
    publish,
    read_document,
    staging_folder,
    write_text,
)
from lastword.core.workspace import Workspace, checked_name
from lastword.data.dataset import Dataset, DatasetProtocol
from lastword.data.request import Reading
from lastword.data.splits import Protocol, SplitName

logger = logging.getLogger(__name__)

DEFAULT_VARIANT = "soft-llm"
STAND_IN_VARIANT = "semantic-lm"
"""The default where items have no text, or the pretrained model can't be had."""
VERSION_PATTERN = r"^[0-9a-f]{16}$"


class TrainingCost(BaseModel):
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    threads: int = 1
    peak_memory_mib: int = 0
    cut_short: bool = False
    """Whether `--minutes` ended the schedule early."""


class ScenarioParts(BaseModel):
    retriever: str
    decider: str | None = None


class Model(BaseModel):
    """Reading one imports no torch, so a gateway can hold many."""

    format: int = 2
    variant: str
    dataset: str
    dataset_fingerprint: str
    seed: int
    recipe: dict[str, Any]
    """With every default written out."""
    further: dict[str, Any] = {}
    """The recipe's fields that stay out of its hash: `scenarios`, `fallback` and `repeats`."""
    popular: str
    """The part that answers when no other can."""
    retrievers: list[str]
    merger: str | None = None
    decider: str | None = None
    scenarios: dict[str, ScenarioParts] = {}
    split_twin: str | None = None
    """For a model refitted on all events: the version, trained on the split, that replay uses."""
    validation_twin: str | None = None
    """Under `temporal`, for the version that replay uses: the one that has not seen validation."""
    reading: Reading = Reading()
    created: datetime
    cost: TrainingCost = TrainingCost()
    """Of all its parts, shared ones included."""
    diagnostics: dict[str, Any] = {}

    @property
    def model_version(self) -> str:
        parts = [self.popular, self.retrievers, self.merger, self.decider]
        made_of = [self.recipe, self.seed, self.dataset_fingerprint, parts, self.split_twin]
        further = self.model_dump(include={"reading", "scenarios"}, exclude_defaults=True)
        return digest([*made_of, further] if further else made_of)

    @property
    def parts(self) -> list[str]:
        """The ids of those that it names. They may need others."""
        special = [part for own in self.scenarios.values() for part in (own.retriever, own.decider)]
        named = (self.popular, *self.retrievers, self.merger, self.decider, *special)
        return [part_id for part_id in named if part_id is not None]

    @property
    def whole_recipe(self) -> dict[str, Any]:
        """Trains it again."""
        return self.recipe | self.further | {"name": self.variant}

    def has_decider(self, scenario: str) -> bool:
        return (self.scenarios.get(scenario) or self).decider is not None

    @property
    def recipe_hash(self) -> str:
        return digest(self.recipe)

    @property
    def replay_version(self) -> str:
        """The version whose replay records stand for this model."""
        return self.split_twin or self.model_version

    @property
    def backend(self) -> Any:
        """The recipe's choice of an LLM back end, or None if its decider has none."""
        return (self.recipe["decider"] or {}).get("backend")

    @property
    def assistant(self) -> AssistantSettings:
        return AssistantSettings.model_validate(self.recipe.get("assistant", {}))

    @property
    def user_attributes(self) -> list[str]:
        """Those that its prompts may hold."""
        return list(self.recipe.get("user_attributes", []))

    @property
    def deadline_ms(self) -> int:
        """The deadline of a request that names none."""
        return int(self.recipe["deadline_ms"])


class ModelStore:
    """The models that were trained on one dataset, in any of its versions."""

    def __init__(
        self, workspace: Workspace, dataset: str, apart: DatasetProtocol | None = None
    ) -> None:
        self.workspace = workspace
        self.dataset = dataset
        self.apart = apart
        """A protocol other than the dataset's own. Such models are for replay only."""
        self._folder = workspace.models(dataset)
        self._options = f"--data {dataset}"
        if apart:
            # Each protocol trains on the other's targets. No variant has such a name.
            self._folder /= f"_{apart}"
            self._options += f" --protocol {apart}"

    @classmethod
    def under(cls, workspace: Workspace, dataset: Dataset, protocol: Protocol) -> "ModelStore":
        trained: DatasetProtocol = "temporal" if protocol == "temporal" else "leave-one-out"
        return cls(
            workspace, dataset.name, None if trained == dataset.manifest.protocol else trained
        )

    def variants(self) -> list[str]:
        return sorted(path.parent.name for path in self._folder.glob("*/newest"))

    def default_variant(self) -> str:
        """What replays and serves when no variant is named."""
        trained = self.variants()
        if DEFAULT_VARIANT in trained:
            return DEFAULT_VARIANT
        if STAND_IN_VARIANT not in trained:
            raise InputError(
                f"The default variant is not trained on {self.dataset!r} (trained: "
                f"{', '.join(trained) or 'none'}). Name a variant, or run "
                f"`lastword train {self._options}`."
            )
        logger.info("%s is not trained, so the default is %s.", DEFAULT_VARIANT, STAND_IN_VARIANT)
        return STAND_IN_VARIANT

    def versions(self, variant: str) -> list[str]:
        folders = (self._folder / checked_name(variant, "variant")).glob("*/manifest.json")
        names = [path.parent.name for path in folders]
        return sorted(name for name in names if re.fullmatch(VERSION_PATTERN, name))

    def get(self, variant: str, model_version: str | None = None) -> Model:
        """That version of the variant, or else the one trained last."""
        home = self._folder / checked_name(variant, "variant")
        train = f"`lastword train {variant} {self._options}`"
        if not (home / "newest").exists() and model_version not in self.versions(variant):
            known = ", ".join(self.variants()) or "none"
            raise InputError(
                f"{variant!r} is not trained on {self.dataset!r} (trained: {known}). Run {train}."
            )
        if model_version is not None and model_version not in self.versions(variant):
            known = ", ".join(self.versions(variant))
            raise InputError(f"{variant!r} has no version {model_version!r}. Use one of: {known}.")
        wanted = model_version or (home / "newest").read_text(errors="replace").strip()
        path = home / wanted / "manifest.json"
        model = read_document(path, Model, f"Run {train} again.")
        if (model.variant, model.model_version) != (variant, wanted):
            raise ArtifactError(f"{path} was edited or belongs to another model. Run {train}.")
        return model

    def find(self, variant: str, model_version: str) -> Model | None:
        return self.get(variant, model_version) if model_version in self.versions(variant) else None

    def for_replay(self, model: Model, split: SplitName = "test") -> Model:
        """The model itself or, if it has seen the held-out events, its twin that has not."""
        twin = self.get(model.variant, model.split_twin) if model.split_twin else model
        if split == "valid" and twin.validation_twin:
            return self.get(model.variant, twin.validation_twin)
        return twin

    def save(self, model: Model, newest: bool = True) -> None:
        home = self._folder / model.variant
        with staging_folder(home) as staged:
            (staged / "manifest.json").write_text(model.model_dump_json(indent=1), "utf-8")
            publish(staged, home / model.model_version)
        if newest:
            self.make_newest(model)

    def make_newest(self, model: Model) -> None:
        write_text(self._folder / model.variant / "newest", model.model_version)
