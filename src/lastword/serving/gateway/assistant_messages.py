"""The bodies and answers of chat, explain, predict and summarize."""

from typing import Annotated, Self

from pydantic import BaseModel, Field, model_validator

from lastword.assistant.chat.state import Constraints, Tool
from lastword.assistant.values import SHOTS, Method
from lastword.data.request import Body, Id, Ids
from lastword.data.values import Seen
from lastword.serving.gateway.messages import Explanation, VariantName

MAX_MESSAGE_CHARACTERS = 4000
_FORCED = Field(None, description="Default: the user's arm.")


class ChatRequest(Body):
    conversation_id: Id | None = Field(None, description="Left out, a new one starts.")
    user_id: Id | None = None
    message: str = Field("", max_length=MAX_MESSAGE_CHARACTERS)
    constraints: Constraints | None = Field(None, description="Replaces what was understood.")
    history: Ids | None = Field(None, description="Oldest first. It replaces the stored one.")
    k: int = Field(5, ge=1, le=50, strict=True)
    variant: VariantName | None = Field(None, description="Stays out of experiments.")
    stream: bool = Field(False, description="Answers in server-sent events.")
    dry_run: bool = Field(False, description="Nothing is logged or counted.")

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.message.strip() and self.constraints is None:
            raise ValueError("give a `message`, or `constraints` to correct")
        return self


class ChatItem(BaseModel):
    item_id: str
    title: str | None
    category: str | None
    brand: str | None
    price: float | None


class ChatReply(BaseModel):
    conversation_id: str
    reply: str
    items: list[ChatItem]
    constraints: Constraints
    tool: Tool
    request_id: str = Field(description="Give it with the events that these items lead to.")
    variant: str
    model_version: str
    experiment: str | None
    arm: str | None
    degraded: str | None
    timings_ms: dict[str, float]


class ExplainRequest(Body):
    item_id: Id
    user_id: Id | None = None
    history: Ids | None = Field(None, description="Oldest first. It replaces the stored one.")
    variant: VariantName | None = _FORCED
    seen: Seen = "drop"


class Explained(Explanation):
    item_id: str
    title: str | None
    variant: str
    model_version: str
    degraded: str | None


class PredictRequest(Body):
    item_id: Id | None = None
    item_ids: Annotated[list[Id], Field(min_length=1, max_length=100)] | None = None
    user_id: Id | None = Field(None, description="With neither this nor `ratings`: the public's.")
    ratings: Annotated[dict[Id, float], Field(max_length=10_000)] | None = Field(
        None, description="By item id, on top of the user's imported ones."
    )
    method: Method | None = Field(None, description="Default: the best on validation.")
    examples: int = Field(SHOTS, ge=1, le=30, strict=True, description="For `llm-few-shot`.")
    variant: VariantName | None = _FORCED

    @model_validator(mode="after")
    def _names_items(self) -> Self:
        if (self.item_id is None) == (self.item_ids is None):
            raise ValueError("give either `item_id` or `item_ids`")
        return self


class Prediction(BaseModel):
    item_id: str
    rating: float
    like: float = Field(description="The chance of a rating above `like_above`.")


class Predicted(Prediction):
    """Its own `item_id`, `rating` and `like` are those of the first item."""

    items: list[Prediction]
    method: Method
    scale: tuple[float, float]
    like_above: float
    known_ratings: int = Field(description="How many of the user's were used.")


class SummarizeRequest(Body):
    item_id: Id
    words: int = Field(40, ge=5, le=200, strict=True, description="The most that it has.")
    examples: int = Field(0, ge=0, le=3, strict=True, description="Worked examples in the prompt.")
    variant: VariantName | None = _FORCED


class Summary(BaseModel):
    item_id: str
    summary: str
    words: int
    lm_words: int = Field(description="How many the LM wrote. The others are the catalog's.")
    degraded: str | None
