"""Applies a shop's rules while a ranked list is cut to k: boosts, then pins and caps."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from lastword.core.arrays import Rows, first_occurrences
from lastword.data.allowed import Allowed
from lastword.data.rules import Boost, Cap, Move, Only, Pin
from lastword.data.values import Candidates, Context, Query

Kind = TypeVar("Kind", Only, Pin, Boost, Cap)

_ROOT_SHARE = 0.9


def in_force(context: Context, query: Query, kind: type[Kind]) -> dict[int, Kind]:
    """The rules of one kind for this page and moment, by their place in the config."""
    return {
        number: rule
        for number, rule in enumerate(context.rules, start=1)
        if isinstance(rule, kind) and rule.applies(query.scenario, query.now)
    }


def narrowed(context: Context, query: Query) -> Query:
    """With the `only` rules in it, so that every stage looks for what may be shown."""
    only = tuple(rule.only for rule in in_force(context, query, Only).values())
    return replace(query, only=only) if only else query


def lacks_boosted(context: Context, rule: Boost, query: Query, found: Candidates) -> bool:
    """Whether retrieval should look again, among the items that this rule boosts.

    What it finds stands behind all the candidates, from where a few places lead to no slate.
    """
    reach = query.k + sum(each.places for each in in_force(context, query, Boost).values())
    return (
        rule.applies(query.scenario, query.now)
        and query.scenario != "search"
        and 0 < len(found.rows) < 2 * reach
        and context.catalog.matching(rule.boost).take(found.rows, mode="clip").sum() < query.k
    )


def keep_rules(context: Context, query: Query, item_ids: Sequence[str]) -> list[str]:
    """Cuts a list that was mixed or sorted after the pipeline, and so is boosted already."""
    cut, rows = Cut(context, query), context.catalog.rows_of(item_ids)
    rows = rows[cut.allowed.permits(rows)]
    cut.take(rows[first_occurrences(rows)])
    return context.catalog.ids_of(cut.rows())


def pinned_items(context: Context, query: Query) -> dict[int, str]:
    """The items that pins hold in a full slate, by their index."""
    return {index: context.catalog.ids[row] for index, row in Cut(context, query).pins.items()}


class Cut:
    """One slate, as it is filled. Pins come first, so that they count toward the caps."""

    def __init__(self, context: Context, query: Query) -> None:
        self._catalog, self._k = context.catalog, query.k
        self.allowed = Allowed.for_query(self._catalog, narrowed(context, query))
        self.boosts = in_force(context, query, Boost)
        self._caps = in_force(context, query, Cap)
        self._only = in_force(context, query, Only)
        self._counts: Counter[tuple[int, str]] = Counter()
        self._roots: dict[str, bool] = {}
        self._taken: list[int] = []
        self._causes: list[Move] = []
        self.pins: dict[int, int] = {}
        """Rows by their index in the slate."""
        for number, rule in in_force(context, query, Pin).items():
            self._pin(number, rule)

    @property
    def reorders(self) -> bool:
        """Whether the slate can differ from the head of the ranked list."""
        return bool(self.pins or self.boosts or self._caps)

    @property
    def missing(self) -> int:
        return self._k - len(self.pins) - len(self._taken)

    def boosted(self, ranked: Rows) -> Rows:
        """Each match moves up by its rule's places, and never past a better match."""
        for number, rule in self.boosts.items():
            matches = self._catalog.matching(rule.boost)[ranked]
            before = np.flatnonzero(matches)
            after = np.maximum(before - rule.places, np.arange(len(before)))
            is_moved = np.zeros(len(ranked), bool)
            is_moved[after] = True
            moved = np.empty_like(ranked)
            moved[is_moved], moved[~is_moved] = ranked[matches], ranked[~matches]
            risen = ranked[before[after < before]].tolist()
            self._causes += [Move(number, "boost", row) for row in risen]
            ranked = moved
        return ranked

    def take(self, ranked: Rows) -> None:
        """Adds these allowed, distinct items in order, as far as there is room."""
        placed = {*self.pins.values(), *self._taken}
        for row in ranked.tolist():
            if not self.missing:
                break
            if row not in placed and self._admit(row):
                self._taken.append(row)

    def top_up(self, best: Callable[[Allowed], Rows]) -> None:
        """Asks `best` for items that the caps still have room for, until none is missing."""
        while self.missing and self._caps:
            mask = self.allowed.mask.copy()
            mask[self.rows()] = False
            for (number, key), count in self._counts.items():
                if count >= self._caps[number].most:
                    mask &= ~self._catalog.matching({self._caps[number].cap: [key]})
            missing = self.missing
            self.take(best(replace(self.allowed, mask=mask)))
            if self.missing == missing:
                break

    def rows(self) -> Rows:
        """In a slate that ends before a pin's position, the pin comes last."""
        rows = list(self._taken)
        for index in sorted(self.pins):
            rows.insert(index, self.pins[index])
        return np.array(rows, np.int64)

    def moves(self, ranked: Rows, shown: Rows) -> tuple[Move, ...]:
        """For the slate's items, and those that a cap kept out. `ranked` is the unruled order."""
        moves = [Move(number, "only") for number in self._only]
        if self._causes:
            before, after = _positions(ranked), _positions(shown)
            moves += [
                replace(move, before=before.get(move.row), after=after.get(move.row))
                for move in dict.fromkeys(self._causes)
                if move.row in after or move.kind == "cap"
            ]
        return tuple(sorted(moves, key=lambda move: move.rule))

    def _pin(self, number: int, rule: Pin) -> None:
        """Of two pins for one position, the later rule's takes the next free one."""
        rows = self._catalog.rows_of([rule.pin])
        row, index = int(rows[0]), rule.position - 1
        while index in self.pins:
            index += 1
        is_due = index < self._k and row not in self.pins.values()
        if is_due and self.allowed.permits(rows)[0] and self._admit(row):
            self.pins[index] = row
            self._causes.append(Move(number, "pin", row))

    def _admit(self, row: int) -> bool:
        """Counts the item toward the caps, if they have room for it."""
        groups = set(self._groups(row))
        full = [
            number for number, key in groups if self._counts[number, key] >= self._caps[number].most
        ]
        if full:
            self._causes.append(Move(min(full), "cap", row))
        else:
            self._counts.update(groups)
        return not full

    def _groups(self, row: int) -> Iterator[tuple[int, str]]:
        for number, rule in self._caps.items():
            keys = self._catalog.values_of(rule.cap, row)
            for key in keys:
                if not (rule.cap == "category" and len(keys) > 1 and self._is_root(key)):
                    yield number, key

    def _is_root(self, category: str) -> bool:
        """The top of every item's path, such as "Beauty" in a beauty shop, is no group."""
        if category not in self._roots:
            members = self._catalog.matching({"category": [category]}).sum()
            self._roots[category] = bool(members >= _ROOT_SHARE * self._catalog.visible.sum())
        return self._roots[category]


def _positions(rows: Rows) -> dict[int | None, int]:
    return {row: position for position, row in enumerate(rows.tolist(), start=1)}
