"""A user's events: those of the dataset version, and those that have come since."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lastword.core.arrays import Rows
from lastword.core.workspace import Workspace
from lastword.data.attributes import about_user
from lastword.data.catalog import Catalog
from lastword.data.erasure import erased_at
from lastword.data.history import DISLIKE, History, build_history
from lastword.data.live_events import in_time_order, joined_events, rows_with_unknown
from lastword.data.traffic import Event
from lastword.data.values import Failure
from lastword.serving.gateway.batching import Batcher
from lastword.serving.gateway.models import Shop
from lastword.serving.state.tombstones import TombstoneMirror
from lastword.serving.state.users import LiveEvent, LiveUser, UserStore


@dataclass(frozen=True, slots=True)
class UserEvents:
    events: History
    catalog: Catalog
    unknown: list[str]
    """The items that the rows past the catalog's end stand for."""
    version: str | None = None
    """The stream id of the last event that the read could see."""

    def history_and_disliked(self) -> tuple[list[str], list[str]]:
        history, disliked = build_history(self.events)
        return self._ids_of(history.rows), self._ids_of(disliked)

    def _ids_of(self, rows: Rows) -> list[str]:
        size, ids = len(self.catalog), self.catalog.ids
        return [ids[row] if row < size else self.unknown[row - size] for row in rows.tolist()]


class Histories:
    """A dataset version's events stay in memory, so Redis holds only the later ones."""

    def __init__(
        self, workspace: Workspace, dataset: str, users: UserStore, mirror: TombstoneMirror | None
    ) -> None:
        """`workspace` has the tombstones, by way of `mirror` if there is one."""
        self._workspace, self._dataset = workspace, dataset
        self._users = users
        self._mirror = mirror
        self._reads = Batcher("history", self.read_all, lanes=1, paced=False)

    async def learn_erasures(self) -> None:
        """Of all that have been acknowledged, through any gateway."""
        if self._mirror:
            await self._mirror.catch_up()

    async def read_all(self, user_ids: Sequence[str]) -> list[LiveUser]:
        await self.learn_erasures()
        return await self._users.read(user_ids)

    async def read(self, user_id: str, seconds: float) -> LiveUser | None:
        """Shares a round trip with the requests around it. None if Redis does not say in time."""
        live = await self._reads.submit(user_id, time.monotonic() + seconds)
        return None if isinstance(live, Failure) else live

    def joined(
        self,
        shop: Shop,
        catalog: Catalog,
        user_id: str,
        live: LiveUser,
        only_dislikes: bool = False,
    ) -> UserEvents:
        erased = self.erased_at(user_id)
        events, merged = live.after(shop.manifest.lineage.event_position)
        stored = History.of() if merged else _stored(shop, user_id, erased)
        if erased is not None:  # in case Redis was down, or was restored from a backup
            events = [event for event in events if event.timestamp >= erased]
        if only_dislikes and DISLIKE not in stored.types and all(e.type != DISLIKE for e in events):
            stored, events = History.of(), []
        if not events:
            return UserEvents(stored, catalog, [], live.version)
        item_ids, times, types, values, quantities, orders = zip(*events, strict=True)
        rows, unknown = rows_with_unknown(catalog, item_ids)
        numbers = np.array(values, np.float32), np.array(quantities, np.float32)
        arrays = History(
            rows, np.array(times), np.array(types, np.int8), *numbers, np.array(orders)
        )
        return UserEvents(joined_events(stored, arrays), catalog, unknown, live.version)

    async def merge(self, shop: Shop, merge: Event) -> int:
        """Says how many events the account got."""
        await self.learn_erasures()
        guest = merge.merged_from or ""
        stored = in_time_order(_stored(shop, guest, self.erased_at(guest)))
        columns = (stored.times, stored.types, stored.values, stored.quantities, stored.orders)
        item_ids = shop.view.catalog.ids_of(stored.rows)
        events = list(map(LiveEvent, item_ids, *(column.tolist() for column in columns)))
        return await self._users.merge(merge, events, shop.manifest.lineage.event_position)

    async def since_erasure(self, events: Sequence[Event]) -> list[Event]:
        """A queue that is sent again must not bring an erased user's past back."""
        backdated = {e.user_id for e in events if e.user_id and e.timestamp < e.time}
        if backdated:
            await self.learn_erasures()
        erased = {user_id: self.erased_at(user_id) for user_id in backdated}
        return [e for e in events if e.timestamp > (erased.get(e.user_id or "") or -1)]

    def about(self, shop: Shop, user_id: str | None, attributes: list[str]) -> tuple[str, ...]:
        if user_id is None or not attributes or _predates(shop, self.erased_at(user_id)):
            return ()
        return about_user(shop.dataset, user_id, attributes)

    def users(self, shop: Shop) -> Iterator[str]:
        return (user for user in shop.table.user_ids if not _predates(shop, self.erased_at(user)))

    def erased_at(self, user_id: str) -> int | None:
        return erased_at(self._workspace, self._dataset, user_id)


def _stored(shop: Shop, user_id: str, erased: int | None) -> History:
    """An erasure holds at once, though the gateway takes a moment to read the dataset again."""
    return shop.table.of(None if _predates(shop, erased) else user_id)


def _predates(shop: Shop, erased: int | None) -> bool:
    return erased is not None and erased + 1 > shop.manifest.created.timestamp() * 1000
