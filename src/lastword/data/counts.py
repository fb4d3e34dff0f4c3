"""Live counts: what is taken just now, each item's age, and how often people come back to it.

Replay feeds `LiveCounts` the log, and a server the event stream. The same events in the same order
give the same snapshot, however they are batched.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lastword.core.arrays import NO_ROWS, Rows, best_first, grown
from lastword.data.dataset import Dataset
from lastword.data.event_table import event_arrays, hashes_of, rows_in
from lastword.data.history import CART, DISLIKE, NO_ORDER, NO_TIME, PURCHASE, RETURN, History

HOUR_MS = 3_600_000
DAY_MS = 24 * HOUR_MS
HALF_LIFE_HOURS = (1, 4, 12, 72, 336, 1440, 8760)
STRONG_HALF_LIFE_HOURS = (72, 1440)
"""Of carts and purchases alone. Their columns come after the others."""
GUEST = 0
"""Stands for the user of an event that has none."""

_HALF_LIVES = np.array([*HALF_LIFE_HOURS, *STRONG_HALF_LIFE_HOURS], float) * HOUR_MS
_LONGEST_SILENCE_MS = 2 * DAY_MS
_PAIR_SLOTS = 2**21
_NEVER = 2**62
Doubles = NDArray[np.float64]


@dataclass(frozen=True)
class ShopClock:
    """Time that stands still once the whole shop has been silent for two days.

    So a log that ended years ago is not wiped out by the first new event.
    """

    moments: Rows
    """The start and end of each skipped stretch."""
    skipped: Rows
    """How much had been skipped at each of those moments."""
    latest: int = NO_TIME

    def of(self, times: Rows) -> Rows:
        times = np.minimum(times, self.latest + _LONGEST_SILENCE_MS)
        if not len(self.moments):
            return times
        return times - np.interp(times, self.moments, self.skipped).round().astype(np.int64)

    def after(self, times: Rows) -> "ShopClock":
        reached = np.maximum.accumulate(np.concatenate([[self.latest], times]))
        gaps = np.flatnonzero((np.diff(reached) > _LONGEST_SILENCE_MS) & (reached[:-1] != NO_TIME))
        starts, ends = reached[gaps] + _LONGEST_SILENCE_MS, reached[gaps + 1]
        totals = (self.skipped[-1] if len(self.skipped) else 0) + np.cumsum(ends - starts)
        return ShopClock(
            np.concatenate([self.moments, np.column_stack([starts, ends]).ravel()]),
            np.concatenate(
                [self.skipped, np.column_stack([totals - ends + starts, totals]).ravel()]
            ),
            int(reached[-1]),
        )


@dataclass(frozen=True)
class Counts:
    """A snapshot, with a line for each catalog row. Its times are the shop clock's."""

    number: int
    """How many events it has taken in."""
    clock: ShopClock
    log_totals: Doubles
    log_weights: Doubles
    """For each half-life, log2 of the decayed count as it would stand at time 0."""
    first_seen: Rows
    last_seen: Rows
    takers: Rows
    retakes: Rows
    """How often a taker came back to it on another day."""

    def __len__(self) -> int:
        return len(self.takers)

    def decayed(self, rows: Rows, now: int) -> Doubles:
        """Each item's count at every half-life."""
        return np.exp2(self.log_weights[rows] - self.moment(now) / _HALF_LIVES)

    def totals(self, now: int) -> Doubles:
        return np.exp2(self.log_totals - self.moment(now) / _HALF_LIVES)

    def moment(self, now: int) -> int:
        """On the shop's clock. No request is earlier than what is known."""
        return int(self.clock.of(np.array([max(now, self.clock.latest)]))[0])

    def leaders(self, pace: int, count: int) -> Rows:
        """The first `count` rows by one half-life's column. Ties go by row."""
        if len(known := self._leaders.get(pace, NO_ROWS)) < min(count, len(self)):
            weights = self.log_weights[:, pace]
            least = np.partition(weights, -count)[-count] if count < len(self) else -np.inf
            rows = np.flatnonzero(weights >= least)
            known = self._leaders[pace] = rows[best_first(weights[rows])]
        return known[:count]

    def sized(self, size: int) -> "Counts":
        """With empty lines for items that joined the catalog after it was taken."""
        if size <= len(self):
            return self
        fills = {"log_weights": -np.inf, "first_seen": _NEVER, "last_seen": NO_TIME}
        tables = {
            name: grown(getattr(self, name), size, fills.get(name, 0))
            for name in (*fills, "takers", "retakes")
        }
        return Counts(self.number, self.clock, self.log_totals, **tables)

    @cached_property
    def _leaders(self) -> dict[int, Rows]:
        return {}


class LiveCounts:
    """A user counts once a day for an item, so one user's flood moves little.

    Its memory is fixed: users' pairs with items share a table, in which a newer pair takes an
    older one's slot. One thread may use it at a time.
    """

    def __init__(self) -> None:
        none = np.empty(0, np.int64)
        totals, weights = np.full(len(_HALF_LIVES), -np.inf), np.empty((0, len(_HALF_LIVES)))
        self._now = Counts(0, ShopClock(none, none), totals, weights, none, none, none, none)
        self._serials = none  # stand for items in the table, as rows differ between catalogs
        self._pairs = np.zeros(_PAIR_SLOTS, np.int64)
        self._counted_at = np.zeros((2, _PAIR_SLOTS), np.int64)  # any event; a cart or purchase
        self._bought = np.zeros(_PAIR_SLOTS, np.float32)

    @classmethod
    def of(cls, dataset: Dataset) -> "LiveCounts":
        counts = cls()
        counts.add(*timeline(dataset))
        return counts

    def snapshot(self, catalog_size: int) -> Counts:
        self._now = self._now.sized(catalog_size)
        return self._now

    def add(self, users: Rows, events: History) -> None:
        """`users` are `stable_hash` of the user ids, or GUEST. Unknown items have negative rows."""
        number = self._now.number + len(events)
        usable = (events.rows >= 0) & (events.times != NO_TIME) & (events.types != DISLIKE)
        users, events = users[usable], events[usable]
        if (size := int(events.rows.max(initial=-1)) + 1) > len(self._serials):
            self._serials = grown(self._serials, 2 * size, _NEVER)
        np.minimum.at(self._serials, events.rows, self._now.number + np.flatnonzero(usable))
        before = self._now.sized(size)
        clock = before.clock.after(events.times)
        times = clock.of(events.times)
        totals, weights = before.log_totals.copy(), before.log_weights.copy()
        first, last = before.first_seen.copy(), before.last_seen.copy()
        taken = events.types != RETURN
        np.minimum.at(first, events.rows[taken], times[taken])
        np.maximum.at(last, events.rows[taken], times[taken])
        takers, retakes = before.takers.copy(), before.retakes.copy()
        after = Counts(number, clock, totals, weights, first, last, takers, retakes)
        self._fold(users, events, times, after)
        self._now = after

    def _fold(self, users: Rows, events: History, times: Rows, into: Counts) -> None:
        totals, weights = into.log_totals, into.log_weights
        # A guest's order stands for the guest. With no order either, each event counts.
        whose = np.where(users == GUEST, events.orders, users)
        pairs = _mixed(whose, self._serials[events.rows])
        slots, lone = pairs % _PAIR_SLOTS, whose == NO_ORDER
        pair_in, bought = self._pairs.data, self._bought.data
        any_at, strong_at = (table.data for table in self._counted_at)
        plain = slice(len(HALF_LIFE_HOURS))
        strong = slice(len(HALF_LIFE_HOURS), None)
        due: list[tuple[list[int], list[int]]] = [([], []), ([], [])]

        def flush() -> None:
            for columns, (rows, moments) in zip((plain, strong), due, strict=True):
                if rows:
                    exponents = np.array(moments)[:, None] / _HALF_LIVES[columns]
                    np.logaddexp2.at(weights[:, columns], rows, exponents)
                    totals[columns] = np.logaddexp2.reduce(np.vstack([totals[columns], exponents]))
                    rows.clear()
                    moments.clear()

        quantities = np.nan_to_num(events.quantities, nan=1)
        columns = (pairs, slots, lone, events.rows, times, events.types, quantities)
        for pair, slot, alone, row, time, kind, quantity in zip(
            *(column.tolist() for column in columns), strict=True
        ):
            known = pair_in[slot] == pair and not alone
            if kind == RETURN:
                if known and bought[slot] > 0:
                    bought[slot] -= quantity
                    if bought[slot] <= 0:
                        flush()
                        _take_back(weights[row], strong_at[slot])
                        _take_back(totals, strong_at[slot])
                continue
            if not known:
                pair_in[slot], any_at[slot], strong_at[slot] = pair, NO_TIME, NO_TIME
                bought[slot] = 0
                into.takers[row] += not alone
            if abs(time - any_at[slot]) >= DAY_MS:
                into.retakes[row] += known
                any_at[slot] = time
                due[0][0].append(row)
                due[0][1].append(time)
            if kind in (CART, PURCHASE) and abs(time - strong_at[slot]) >= DAY_MS:
                strong_at[slot], bought[slot] = time, 0
                due[1][0].append(row)
                due[1][1].append(time)
            if kind == PURCHASE:
                bought[slot] += quantity
        flush()


def timeline_frame(dataset: Dataset) -> pl.DataFrame:
    return dataset.events.vstack(dataset.guests).sort("timestamp", maintain_order=True)


def timeline(dataset: Dataset) -> tuple[Rows, History]:
    """All users' and guests' events by time, as `LiveCounts.add` takes them."""
    frame = timeline_frame(dataset)
    events = event_arrays(frame, rows_in(dataset.catalog, frame["item_id"]))
    return hashes_of(frame["user_id"], missing=GUEST), events


def _take_back(log_weights: Doubles, time: int) -> None:
    left = 1 - np.exp2(np.minimum(time / _HALF_LIVES - log_weights, 0))
    with np.errstate(divide="ignore"):
        log_weights += np.log2(np.where(left < 1e-6, 0, left))


def _mixed(users: Rows, rows: Rows) -> Rows:
    """A positive hash of each pair."""
    mixed = (users.view(np.uint64) + rows.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
    return ((mixed ^ (mixed >> np.uint64(29))) >> np.uint64(1)).astype(np.int64)
