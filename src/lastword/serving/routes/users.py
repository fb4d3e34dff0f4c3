"""Events and users."""

import asyncio
from collections.abc import Sequence
from itertools import islice
from typing import Annotated

from fastapi import HTTPException, Query, Request
from pydantic import BaseModel, Field

from lastword.data.made_up import is_made_up
from lastword.data.new_events import NewEvent, NewMerge
from lastword.data.request import Body
from lastword.data.traffic import Event
from lastword.serving.gateway.services import Services
from lastword.serving.routes.access import PathId, router, services_of
from lastword.serving.state.connection import now_ms

api, admin = router(), router(admin=True)


class NewEvents(Body):
    events: list[NewEvent] = Field(max_length=5_000)


class EventCounts(BaseModel):
    accepted: int
    duplicates: int = Field(description="With those dated before their user's erasure.")


class Merged(NewMerge):
    events: int = Field(description="How many of the guest's the account got.")


class User(BaseModel):
    user_id: str
    history: list[str]
    disliked: list[str]


class Users(BaseModel):
    users: list[str]


class Erased(BaseModel):
    user_id: str
    erased: bool


@api.post("/events")
async def add_events(body: NewEvents, request: Request) -> EventCounts:
    """Takes all of the events or none. Once they are acknowledged, the next request sees them."""
    services, now = services_of(request), now_ms()
    services.disk_guard.require()
    events = await services.histories.since_erasure([event.logged(now) for event in body.events])
    await _add_unknown_items(services, events)
    accepted = await services.users.add(events)
    counts = EventCounts(accepted=accepted, duplicates=len(body.events) - accepted)
    services.metrics.events.labels("accepted").inc(counts.accepted)
    services.metrics.events.labels("duplicate").inc(counts.duplicates)
    return counts


@api.post("/merge")
async def merge_users(body: NewMerge, request: Request) -> Merged:
    """A guest has signed in: what they did until now becomes the account's."""
    services = services_of(request)
    services.disk_guard.require()
    moved = await services.histories.merge(services.models.state.shop, body.logged(now_ms()))
    return Merged(**vars(body), events=moved)


@admin.get("/users")
async def list_users(request: Request, limit: Annotated[int, Query(ge=1, le=1000)] = 20) -> Users:
    """Some of the dataset's users."""
    services = services_of(request)
    await services.histories.learn_erasures()
    users = islice(services.histories.users(services.models.state.shop), limit)
    return Users(users=await asyncio.to_thread(lambda: list(users)))


@api.get("/users/{user_id:path}")
async def get_user(user_id: PathId, request: Request) -> User:
    """A user's history, oldest first. That of an unknown user is empty."""
    services = services_of(request)
    _refuse_longer_path(request)
    shop, (live,) = services.models.state.shop, await services.histories.read_all([user_id])
    user = services.histories.joined(shop, shop.view.catalog, user_id, live)
    history, disliked = user.history_and_disliked()
    return User(user_id=user_id, history=history, disliked=disliked)


@admin.delete("/users/{user_id:path}")
async def erase_user(user_id: PathId, request: Request) -> Erased:
    """Removes the user, and guests merged into them, from Redis, the log and the dataset."""
    services = services_of(request)
    _refuse_longer_path(request)
    services.disk_guard.require()
    user_ids = await services.ask_control("record_erasure", user_id)
    for each in user_ids:
        await services.users.erase(each)
        await services.chatting.conversations.erase(each)
    await services.ask_control("erase", user_ids)
    return Erased(user_id=user_id, erased=True)


async def _add_unknown_items(services: Services, events: Sequence[Event]) -> None:
    """Where trends count, an item can lead a list before anyone has described it."""
    state = services.models.state
    if state.shop.manifest.protocol != "temporal":
        return
    real = (event for event in events if not is_made_up(event.user_id or ""))
    taken = dict.fromkeys(e.item_id or "" for e in real if e.type not in ("dislike", "return"))
    if unknown := [item_id for item_id in taken if item_id not in state.view.catalog]:
        await asyncio.to_thread(state.items.add_unknown, unknown)
        await asyncio.to_thread(state.sync_catalog)


def _refuse_longer_path(request: Request) -> None:
    """A guess at a route below a user must not pass for another user's id."""
    if "/" in request.path_params["user_id"]:
        raise HTTPException(
            404,
            "There is no route below /v1/users/{id}. Write a slash in an id as %2F. To lift a "
            "dislike, send a `cart` or `purchase` event for the item.",
        )
