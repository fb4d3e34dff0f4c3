"""What the client sends and gets back. Fields that a newer server adds are kept as attributes."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field


class _Value(BaseModel):
    model_config = ConfigDict(extra="allow")


class Because(_Value):
    item_id: str
    title: str | None = None
    drop: float | None = None
    """What the score loses without this history item."""


class Explanation(_Value):
    because: list[Because]
    sentence: str


class SlateItem(_Value):
    item_id: str
    title: str | None = None
    score: float
    explanation: Explanation | None = None


class Slate(_Value):
    request_id: str
    """Give it with the events that this slate leads to."""
    variant: str
    model_version: str
    decided_by: str
    """`lm`, `retriever` or `popular`."""
    degraded: str | None = None
    """Why a fallback answered, if one did."""
    experiment: str | None = None
    arm: str | None = None
    scenario: str | None = None
    seen: str | None = None
    """`drop` or `keep`: what `auto` stood for."""
    unknown_ids: int = 0
    items: list[SlateItem]
    timings_ms: dict[str, float] = {}

    @property
    def item_ids(self) -> list[str]:
        return [item.item_id for item in self.items]


class Event(_Value):
    user_id: str | None = None
    """None for a guest who has no id."""
    item_id: str
    type: Literal["click", "view", "cart", "purchase", "rating", "dislike", "return"] = "click"
    timestamp: datetime | int | float | str | None = None
    event_id: str | None = None
    request_id: str | None = None
    value: float | None = None
    """A purchase line's total, or a rating."""
    order_id: str | None = None
    quantity: float | None = None


class EventCounts(_Value):
    accepted: int
    duplicates: int
    """After a retry, this includes the events that the lost attempt stored."""


class User(_Value):
    user_id: str
    history: list[str]
    """Oldest first."""
    disliked: list[str] = []


class Item(_Value):
    item_id: str
    title: str | None = None
    category: str | None = None
    brand: str | None = None
    price: float | None = None
    description: str | None = None
    hidden: bool = False


class ChatReply(_Value):
    conversation_id: str
    reply: str
    items: list[Item]
    constraints: dict[str, Any]
    request_id: str
    variant: str
    model_version: str
    degraded: str | None = None


class Prediction(_Value):
    item_id: str
    rating: float
    like: float
    method: str


class Summary(_Value):
    item_id: str
    summary: str


class Arm(_Value):
    variant: str
    weight: float = 1.0
    model_version: str | None = None
    name: str | None = None
    """Users and statistics follow it. It defaults to the variant's."""


class Config(_Value):
    """Its other sections, such as `shadows` and `guardrails`, are plain attributes."""

    experiment: str
    arms: list[Arm]
    goal: Literal["click", "purchase", "revenue"] = "click"
    rules: list[dict[str, Any]] = []
    etag: str | None = Field(None, exclude=True)
    """The version that this was read as. `put_config` sends it as `If-Match`."""


class ConfigVersion(_Value):
    version: int
    created: datetime
    reason: str | None = None
    config: Config


class Variant(_Value):
    variant: str
    model_version: str
    """The newest."""
    versions: list[str]
    has_lm: bool
    weight: float | None = None
    """None if it is not an arm."""
    live_version: str | None = None
    records: list[dict[str, Any]] = []


class Drained(_Value):
    """How many rows went from Redis to the Parquet log."""

    impressions: int
    events: int
    changes: int
