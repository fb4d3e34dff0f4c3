"""A request for a slate, and its answer."""

from typing import Annotated, Self

from pydantic import BaseModel, Field, model_validator

from lastword.artifacts.models import VERSION_PATTERN
from lastword.core.workspace import NAME_PATTERN
from lastword.data.request import Request
from lastword.data.scenarios import Scenario
from lastword.data.values import DecidedBy, Seen

VariantName = Annotated[str, Field(pattern=NAME_PATTERN)]


class RecommendRequest(Request):
    variant: VariantName | None = Field(None, description="Stays out of experiments.")
    model_version: Annotated[str, Field(pattern=VERSION_PATTERN)] | None = None
    deadline_ms: float | None = Field(None, gt=0, le=600_000, strict=True)
    dry_run: bool = Field(False, description="Nothing is logged, counted or explored.")
    trace: bool = Field(False, description="Adds what retrieval made of each item.")
    explain: bool = Field(False, description="Adds each item's reasons, after the deadline.")

    @model_validator(mode="after")
    def _version_has_variant(self) -> Self:
        if self.model_version and not self.variant:
            raise ValueError("model_version needs variant too")
        return self


class Because(BaseModel):
    item_id: str
    title: str | None
    drop: float | None = Field(description="In score, without it. Null if no score is left.")


class Explanation(BaseModel):
    because: list[Because] = Field(description="History items, the strongest first.")
    sentence: str


class SlateItem(BaseModel):
    item_id: str
    title: str | None
    score: float
    retriever_rank: int | None = Field(None, description="With `trace`. The best is 1.")
    retriever_score: float | None = Field(None, description="With `trace`.")
    explanation: Explanation | None = Field(None, description="With `explain`.")


class Moved(BaseModel):
    rule: int = Field(description="Its place in the config, from 1.")
    kind: str
    item_id: str | None = Field(description="Null for `only`.")
    before: int | None = Field(description="The item's position, from 1. Null if it had none.")
    after: int | None


class Trace(BaseModel):
    history: list[str]
    candidates: int
    dropped: int
    invented: int = Field(description="Of the dropped: what the LM named, and is no item.")
    repeated: int = Field(description="Of the dropped.")
    filled: int
    tokens: int
    rules: list[Moved]


class Recommendation(BaseModel):
    request_id: str
    variant: str
    model_version: str
    experiment: str | None = Field(description="Null if the variant was forced.")
    arm: str | None = Field(description="Null if forced or interleaved.")
    scenario: Scenario
    seen: Seen = Field(description="Whether earlier items could come back.")
    decided_by: DecidedBy
    degraded: str | None
    unknown_ids: int = Field(description="How many ids of the history the catalog lacks.")
    items: list[SlateItem]
    timings_ms: dict[str, float]
    trace: Trace | None = None
