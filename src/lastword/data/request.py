"""A request for a slate, and the one function that makes a query of it."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)

from lastword.core.arrays import Rows, distinct
from lastword.data.catalog import Catalog
from lastword.data.filters import ItemFilter
from lastword.data.history import PURCHASE, History, Repeats, build_history
from lastword.data.scenarios import ANCHORED, Scenario
from lastword.data.times import epoch_ms
from lastword.data.values import Query, Seen

MAX_ID_CHARACTERS = 256
MAX_K = 500


def _whole_number_as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


Id = Annotated[
    str, Field(min_length=1, max_length=MAX_ID_CHARACTERS), BeforeValidator(_whole_number_as_text)
]
Ids = Annotated[list[Id], Field(max_length=10_000)]


def _read_time(value: Any) -> int:
    return epoch_ms(value.isoformat() if isinstance(value, date) else value)


Moment = Annotated[int, BeforeValidator(_read_time, json_schema_input_type=str | int | float)]
"""Any spelling of a time, as epoch milliseconds."""


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Request(Body):
    user_id: Id | None = None
    history: Ids | None = Field(None, description="Oldest first. It replaces the stored one.")
    k: int = Field(10, ge=1, le=MAX_K, strict=True)
    seen: Literal["auto", Seen] = Field("auto", description="Whether earlier items may come back.")
    exclude: Ids | None = None
    candidates: Ids | None = Field(None, description="Only these items are ranked.")
    filter: ItemFilter | None = None
    now: Moment | None = Field(None, description="The moment of the request, as an event's time.")
    scenario: Scenario | None = Field(None, description="`search` with a query, else `for-you`.")
    anchors: Ids | None = Field(None, description="The item on the page, or those in the cart.")
    query: str | None = Field(None, max_length=256, description="What the shopper typed.")

    @property
    def page(self) -> Scenario:
        """The scenario that is meant."""
        return self.scenario or ("for-you" if self.query is None else "search")

    @model_validator(mode="after")
    def _has_what_its_scenario_needs(self) -> Self:
        if self.page in ANCHORED and not self.anchors:
            raise ValueError(f"{self.page} needs `anchors`: the item on the page, or the cart's")
        if self.page == "search" and not (self.query or "").strip():
            raise ValueError("search needs a `query` that is not blank")
        if self.page != "search" and self.query is not None:
            raise ValueError(f"{self.page} reads no `query`. Leave it out, or ask for search")
        if self.page == "buy-again" and self.user_id is None:
            raise ValueError("buy-again needs a `user_id`, whose purchases it lists")
        if self.page == "buy-again" and self.seen == "drop":
            raise ValueError("buy-again lists only earlier items. Leave out `seen: drop`")
        return self


class Reading(BaseModel, frozen=True):
    """How a model takes a request, so that it is served what it was trained on."""

    repeats: Repeats = "keep"
    seen: Seen = "drop"
    """What `auto` stands for."""


def build_query(
    request: Request,
    catalog: Catalog,
    stored: History | None = None,
    reading: Reading | None = None,
    *,
    clock: int = 0,
    about: tuple[str, ...] = (),
) -> Query:
    """Translates outside ids, and skips those that the catalog lacks.

    `stored` holds the user's events, with rows past the catalog's end for unknown items. `clock`
    is the moment of a request that gives none.
    """

    def known(item_ids: Sequence[str]) -> Rows:
        rows = catalog.rows_of(item_ids)
        return rows[rows >= 0]

    reading, now = reading or Reading(), clock if request.now is None else request.now
    history, disliked = build_history(History.of() if stored is None else stored)
    usual = "keep" if request.page in ("search", "buy-again") else reading.seen
    candidates = None if request.candidates is None else known(request.candidates)
    if request.page == "buy-again":
        bought = history.rows[(history.types == PURCHASE) & (history.rows < len(catalog))]
        bought = distinct(bought[bought >= 0])
        candidates = bought if candidates is None else np.intersect1d(bought, candidates)
    anchors = distinct(known(request.anchors or ()))
    if request.history is not None:
        history = History.of(catalog.rows_of(request.history), now)
    is_known = (history.rows >= 0) & (history.rows < len(catalog))
    return Query(
        history=replace(history if is_known.all() else history[is_known], repeats=reading.repeats),
        k=request.k,
        seen=usual if request.seen == "auto" else request.seen,
        exclude=np.concatenate([known(request.exclude or ()), disliked[disliked < len(catalog)]]),
        candidates=candidates,
        filter=request.filter,
        now=now,
        scenario=request.page,
        anchors=anchors,
        words=request.query or "",
        unknown_ids=int((~is_known).sum()) + len(set(request.anchors or ())) - len(anchors),
        about=about,
    )
