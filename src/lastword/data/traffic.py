"""The rows that a server logs: as JSON in its streams, and as columns once drained.

Times are epoch milliseconds. `time` is always the server's clock.
"""

import json
from types import UnionType
from typing import Annotated, Any, ClassVar, Literal, Union, get_args, get_origin

import polars as pl
from pydantic import BaseModel, FiniteFloat

from lastword.data.catalog import Item, ItemChange
from lastword.data.filters import ItemFilter, filter_key
from lastword.data.history import EventType
from lastword.data.values import DecidedBy, Scenario, Seen

ImpressionKind = Literal["arm", "interleaved", "shadow", "forced"]

DEFAULT_WINDOW_SECONDS = 3600

_COLUMN_TYPES = {int: pl.Int64, float: pl.Float64, list: pl.List(pl.String())}
_HALVES = pl.col("stream_id").str.split("-").cast(pl.List(pl.Int64))
STREAM_NUMBER = _HALVES.list.first() * 10**6 + _HALVES.list.last()
"""`stream_number` of each logged row."""


def _column_type(kind: Any) -> Any:
    """Whatever is no number and no list of ids is stored as text."""
    while get_origin(kind) in (Union, UnionType, Annotated):
        kind = get_args(kind)[0]
    return _COLUMN_TYPES.get(get_origin(kind) or kind, pl.String)


class LoggedRow(BaseModel):
    folder: ClassVar[str]
    columns: ClassVar[dict[str, Any]]
    """One for each field but `format`, in their order."""

    format: Literal[1, 2] = 2
    time: int

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        fields = cls.model_fields
        cls.columns = {n: _column_type(fields[n].annotation) for n in fields if n != "format"}

    def cells(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.columns}


class Impression(LoggedRow):
    """One model's answer to one request. An interleaved request has two, and a shadow adds one."""

    folder = "impressions"

    request_id: str
    user_id: str | None = None
    kind: ImpressionKind = "arm"
    experiment: str
    config_version: int
    attribution_window_seconds: int = DEFAULT_WINDOW_SECONDS
    arm: str | None = None
    """The arm that was assigned, whoever then decided. None for a forced request."""
    variant: str
    model_version: str

    dataset_fingerprint: str
    """Of the dataset version that was served."""
    catalog_version: str | None = None
    """The stream id of the last catalog change that it had applied."""
    lineage: str | None = None
    """That version's, as JSON. Importing the same files again changes the one on disk."""
    events_version: str | None = None
    """The stream id of the last event before the user's were read. None if they were not."""
    counts_version: str | None = None
    """The stream id of the last event in the live counts, if there were any."""
    rules_version: str | None = None
    """Names the config's rules in the log's folder, if it had any."""
    now: int | None = None
    scenario: Scenario | None = None
    anchors: list[str] | None = None
    query: str | None = None
    history: list[str] | None = None
    """The request's own. Rows of format 1 have the stored one too."""
    k: int
    """How many items the model was asked for."""
    seen: Seen = "drop"
    exclude: list[str] = []
    """The request's. Rows of format 1 add the items that the user disliked."""
    candidates: list[str] | None = None
    filter: ItemFilter | None = None

    items: list[str] = []
    """What the model answered."""
    decided_by: DecidedBy | None = None
    degraded: str | None = None
    error: str | None = None
    """Set if a stage raised or died, whether or not a fallback then answered."""
    latency_ms: FiniteFloat
    tokens: int = 0

    shown: list[str] = []
    """What the caller got, after interleaving or exploration. Empty for a shadow."""
    teams: list[str | None] | None = None
    """For each shown item of an interleaved slate, the arm that a click on it votes for."""
    slot: int | None = None
    """The index in `shown` of an item that was drawn from `pool` with chance `propensity`."""
    pool: list[str] | None = None
    propensity: FiniteFloat | None = None

    def cells(self) -> dict[str, Any]:
        return super().cells() | {"filter": filter_key(self.filter) if self.filter else None}


class Event(LoggedRow):
    folder = "events"

    user_id: str | None = None
    """None for a guest who has no id."""
    item_id: str | None = None
    """None for a merge."""
    type: Literal[EventType, "merge"] = "click"
    timestamp: int
    """When it happened, as the caller says."""
    event_id: str | None = None
    request_id: str | None = None
    value: FiniteFloat | None = None
    order_id: str | None = None
    quantity: FiniteFloat | None = None
    merged_from: str | None = None
    """The guest whose earlier events a merge gives to `user_id`."""


class CatalogChange(LoggedRow):
    folder = "catalog-changes"

    item_id: str
    item: Item | None = None
    """None hides the item, unless there is a `patch`."""
    patch: dict[str, Any] | None = None
    """Only these fields change. Null removes one."""

    @property
    def change(self) -> ItemChange:
        return ItemChange(self.item_id, self.item, self.patch)

    def cells(self) -> dict[str, Any]:
        patch = None if self.patch is None else json.dumps(self.patch)
        return super().cells() | {"item": self.item and self.item.model_dump_json(), "patch": patch}


def stream_position(stream_id: str) -> tuple[int, int]:
    """A stream id, `MILLISECONDS-SEQUENCE`, as a value that sorts."""
    milliseconds, _, sequence = stream_id.partition("-")
    return int(milliseconds), int(sequence or 0)


def stream_number(stream_id: str | None) -> int:
    """The same order in one integer. None comes before all."""
    milliseconds, sequence = stream_position(stream_id or "0")
    return milliseconds * 10**6 + sequence
