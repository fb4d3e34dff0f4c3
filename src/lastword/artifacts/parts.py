"""A part: one trained component. It declares what it needs, and how it is fitted."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict

from lastword.artifacts.part_files import PartContent, StoredPart
from lastword.data.catalog import Catalog
from lastword.data.splits import Sequences


class Settings(BaseModel):
    """What a recipe may say about a part."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def with_defaults(self, **defaults: Any) -> Self:
        """Other defaults, for the settings that the recipe does not give."""
        return self.model_copy(
            update={n: v for n, v in defaults.items() if n not in self.model_fields_set}
        )


@dataclass(frozen=True)
class Trainer:
    """Built-in parts give their functions as `module:name`, so that no replica imports them."""

    function: Callable[[Any, Any], PartContent] | str | None = None
    """Takes a `Job` and the part's settings."""
    effort: float = 0.01
    """Its usual time against the others', by which `--minutes` is shared out."""
    precheck: str | None = None
    """Refuses settings that can't be trained on these events, before any time is spent."""
    learns_from: Literal["events", "catalog", "timeline"] = "events"
    """Under `temporal`, one that learns from events sees only the items known by then. One that
    learns from the catalog is fitted once, and one that walks the timeline gets all rows."""

    def fit(self, job: Any, settings: Settings) -> PartContent:
        function = resolve_name(self.function) if isinstance(self.function, str) else self.function
        return function(job, settings) if function else PartContent()

    def check(self, settings: Settings, events: Sequences) -> None:
        if self.precheck:
            resolve_name(self.precheck)(settings, events)


@dataclass(frozen=True)
class Need:
    """A part to be trained first. If the recipe has a retriever of that kind, it is shared."""

    method: str
    settings: Mapping[str, Any] | None = None
    """None passes on those of the needing part's settings that the method knows."""
    borrowed: bool = False
    """Whether it is left out unless the recipe has it."""
    exact: bool = False
    """Whether another of its family gives it only their common settings, and can't stand in."""


COLLABORATIVE = Need("sasrec", {"text": True})
TEXT = Need("text", {})
UNTUNED_TEXT = Need("text", {}, exact=True)
"""For telling alternatives from complements, which tuned vectors draw together."""

Traits = frozenset[Literal["text", "titles", "reviews", "times", "paths"]]
"""What the dataset has: times if it is trained under `temporal`, and paths if many steps recur."""


class Part:
    settings_type: ClassVar[type[Settings]] = Settings
    trainer: ClassVar[Trainer] = Trainer()
    behaviour: ClassVar[int] = 1
    """Raised when training changes, so that stored parts are no longer reused."""
    requires: ClassVar[Literal["text", "titles", "times"] | None] = None
    family: ClassVar[str | None] = None
    """Retrievers of one family can stand in for each other as a `Need`."""
    timed: ClassVar[str | None] = None
    """The method that stands for it under `temporal`, with the settings that it also has."""
    reads: ClassVar[tuple[str, ...]] = ()
    """For a decider: the retrievers' features that it needs."""
    wrapper: ClassVar[str | None] = None
    """The method that makes a decider of it."""

    def __init__(self, stored: StoredPart, catalog: Catalog, needs: Mapping[str, Any]) -> None:
        """Loads the part for `catalog`, which may differ from the one it was trained on.

        `needs` holds the parts that it builds on, and the LLM back ends as `backends`.
        """

    @classmethod
    def adapted(cls, method: str, settings: Any, traits: Traits) -> tuple[str, Any]:
        """The method and settings that stand for these on such a dataset."""
        return method, settings

    @classmethod
    def builds_on(cls, settings: Any, traits: Traits) -> dict[str, Need]:
        """By the name under which `needs` will hold each."""
        return {}

    def prepare_to_follow(self) -> None:
        """Loads now whatever `follow` would load at the first change."""

    def follow(self, catalog: Catalog) -> None:
        """Takes in new and edited items. Other threads may be running the part meanwhile."""
