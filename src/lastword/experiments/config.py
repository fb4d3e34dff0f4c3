"""The live config, and the versions of it that a server has run."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Annotated, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from lastword.artifacts.models import VERSION_PATTERN
from lastword.core.workspace import NAME_PATTERN
from lastword.data.rules import Rules
from lastword.data.traffic import DEFAULT_WINDOW_SECONDS
from lastword.experiments.split import Split, fresh_split, resplit

Name = Annotated[str, Field(pattern=NAME_PATTERN)]
Share = Annotated[float, Field(ge=0, le=1)]
Goal = Literal["click", "purchase", "revenue"]
Source = Literal["apply", "rollback", "guardrail"]

MAX_ARMS = 32
DEFAULT_EXPERIMENT = "default"


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ModelRef(_Section):
    """What arms and shadows share."""

    variant: Name
    model_version: Annotated[str, Field(pattern=VERSION_PATTERN)] | None = None
    """Left out, it is pinned when the config is applied: see `releases.choose_release`."""
    name: Name | None = None
    """Users and statistics follow the name, which defaults to the variant's."""

    @property
    def label(self) -> str:
        return self.name or self.variant


class Arm(ModelRef):
    weight: float = Field(default=1, ge=0, le=1e9)


class Shadow(ModelRef):
    """Runs beside the answer, and is never shown or waited for."""

    share: Share = 1.0
    """Of requests."""


class Interleaving(_Section):
    arms: Annotated[list[Name], Field(min_length=2, max_length=2)]
    share: Share = 1.0
    """Of users. The others are split by weight."""


class Exploration(_Section):
    share: Share = 0.05
    """Of requests."""
    position: int = Field(default=1, ge=1, le=500)
    pool: int = Field(default=20, ge=2, le=100)
    """The slot's item is drawn evenly from this many of the arm's best."""


class Guardrails(_Section):
    max_error_rate: Share | None = None
    max_fallback_rate: Share | None = None
    max_p95_ms: float | None = Field(default=None, gt=0)
    min_requests: int = Field(default=50, ge=1, le=1_000_000)
    window_seconds: int = Field(default=300, ge=1, le=86_400)

    @model_validator(mode="after")
    def _has_a_bound(self) -> Self:
        if self.max_error_rate is self.max_fallback_rate is self.max_p95_ms is None:
            raise ValueError(
                "there is no bound. Set max_error_rate, max_fallback_rate or max_p95_ms"
            )
        return self


Named = TypeVar("Named", bound=ModelRef)


class ConfigFields(_Section):
    experiment: Name = DEFAULT_EXPERIMENT
    goal: Goal = "click"
    arms: Annotated[list[Arm], Field(min_length=1, max_length=MAX_ARMS)]
    """The first is the control."""
    shadows: Annotated[list[Shadow], Field(max_length=MAX_ARMS)] = []
    interleaving: Interleaving | None = None
    exploration: Exploration | None = None
    guardrails: Guardrails | None = None
    attribution_window_seconds: int = Field(default=DEFAULT_WINDOW_SECONDS, ge=1, le=90 * 86_400)
    rules: Rules = []

    @field_validator("arms", "shadows")
    @classmethod
    def _name_further_versions(cls, model_refs: list[Named]) -> list[Named]:
        """A second version of a variant needs no name: it gets VARIANT.VERSION."""
        firsts: dict[str, Named] = {}
        named = []
        for model_ref in model_refs:
            first = firsts.setdefault(model_ref.label, model_ref)
            if model_ref.name is None and model_ref.model_version != first.model_version:
                name = f"{model_ref.variant[:55]}.{(model_ref.model_version or 'newest')[:8]}"
                model_ref = model_ref.model_copy(update={"name": name})
            named.append(model_ref)
        return named


class LiveConfig(ConfigFields):
    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        for model_refs in (self.arms, self.shadows):
            label, count = next(iter(Counter(e.label for e in model_refs).most_common(1)), ("", 0))
            if count > 1:
                raise ValueError(f"two arms are called {label!r}. Give one of them a `name`")
        if not any(self.weights.values()):
            raise ValueError("every weight is 0. Give at least one arm a weight above 0")
        if self.interleaving and len(set(self.interleaving.arms) & set(self.weights)) != 2:
            known = ", ".join(self.weights)
            raise ValueError(f"interleaving needs two different arms out of: {known}")
        return self

    @property
    def weights(self) -> dict[str, float]:
        return {arm.label: arm.weight for arm in self.arms}

    @property
    def model_refs(self) -> list[ModelRef]:
        """Everything that must be loaded."""
        return [*self.arms, *self.shadows]

    def arm(self, label: str) -> Arm:
        return next(arm for arm in self.arms if arm.label == label)

    @property
    def interleaved(self) -> tuple[Arm, ...]:
        """The two arms that are drafted from. An arm with weight 0 serves nobody, here too."""
        arms = tuple(map(self.arm, self.interleaving.arms)) if self.interleaving else ()
        return arms if all(arm.weight for arm in arms) else ()

    def version_of(self, variant: str) -> str | None:
        """The first that serves users."""
        arms = [arm for arm in self.arms if arm.variant == variant and arm.weight]
        return arms[0].model_version if arms else None

    def pinned(self, choose: Callable[[str], str]) -> "LiveConfig":
        """With each missing model version set to `choose(variant)`."""

        def pin(model_ref: Named) -> Named:
            version = model_ref.model_version or choose(model_ref.variant)
            return model_ref.model_copy(update={"model_version": version})

        return self.model_copy(
            update={"arms": list(map(pin, self.arms)), "shadows": list(map(pin, self.shadows))}
        )


class ConfigVersion(BaseModel):
    """An entry of the config's history, as it is stored."""

    model_config = ConfigDict(frozen=True)

    format: Literal[1, 2] = 2
    version: int
    time: int
    """Epoch milliseconds."""
    source: Source = "apply"
    reason: str | None = None
    config: LiveConfig
    split: Split


def next_version(
    history: Sequence[ConfigVersion],
    config: LiveConfig,
    time: int,
    source: Source = "apply",
    reason: str | None = None,
) -> ConfigVersion:
    """The entry that follows `history`, which is oldest first and may be empty."""
    earlier = [entry for entry in history if entry.config.experiment == config.experiment]
    if not earlier:
        split = fresh_split(config.weights)
    elif source != "apply" and len(history) > 1 and history[-2].config == config:
        split = history[-2].split  # a step back returns every user to where they were
    else:
        split = resplit(earlier[-1].split, config.weights)
    version = history[-1].version + 1 if history else 1
    return ConfigVersion(
        version=version, time=time, source=source, reason=reason, config=config, split=split
    )
