"""Leave-one-out: which events train, and which are targets."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from lastword.recommender.arrays import Floats, Rows
from lastword.recommender.data.catalog import stable_hash
from lastword.recommender.data.dataset import Dataset

SplitName = Literal["test", "valid"]
_HELD_OUT = 2


@dataclass(frozen=True)
class Sequences:
    """Many users' item rows, end to end: user `u` has `rows[offsets[u]:offsets[u + 1]]`."""

    rows: Rows
    offsets: Rows
    ratings: Floats | None = None
    """Beside `rows`, and NaN where an event has none."""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, user: int) -> Rows:
        return self.rows[self.offsets[user] : self.offsets[user + 1]]

    def __iter__(self) -> Iterator[Rows]:
        return (self[user] for user in range(len(self)))

    def ratings_of(self, user: int) -> Floats:
        assert self.ratings is not None
        return self.ratings[self.offsets[user] : self.offsets[user + 1]]

    @cached_property
    def lengths(self) -> Rows:
        return np.diff(self.offsets)

    @property
    def events_to_come(self) -> Rows:
        """For each event, how many later ones its user has."""
        return np.repeat(self.offsets[1:], self.lengths) - np.arange(len(self.rows)) - 1

    def without_last(self, counts: Rows) -> "Sequences":
        kept = self.events_to_come >= np.repeat(counts, self.lengths)
        offsets = np.concatenate([[0], np.cumsum(self.lengths - counts)])
        ratings = None if self.ratings is None else self.ratings[kept]
        return Sequences(self.rows[kept], offsets, ratings)


@dataclass(frozen=True)
class Cases:
    """Held-out users in one seeded order, so that any two samples share their first users."""

    user_ids: list[str]
    histories: list[Rows]
    targets: Rows
    ratings: list[Floats] | None = None
    """Of each history, and last of its target. None if the dataset has no ratings."""

    def __len__(self) -> int:
        return len(self.user_ids)

    def first(self, count: int | None) -> "Cases":
        ratings = self.ratings and self.ratings[:count]
        return Cases(self.user_ids[:count], self.histories[:count], self.targets[:count], ratings)


class LeaveOneOut:
    """A user's last event is the test target, and the one before it the validation target.

    Users with fewer than three events only train.
    """

    def __init__(self, dataset: Dataset) -> None:
        ids = dataset.catalog.frame["item_id"]
        rows = dataset.events["item_id"].replace_strict(
            ids, pl.int_range(len(ids), eager=True), return_dtype=pl.Int64
        )
        runs = dataset.events["user_id"].rle().struct.unnest()
        self.user_ids: list[str] = runs["value"].to_list()
        offsets = np.concatenate([[0], np.cumsum(runs["len"].to_numpy(), dtype=np.int64)])
        rated = dataset.events["rating"].cast(pl.Float32)
        ratings = rated.to_numpy() if rated.count() else None
        self.all_events = Sequences(rows.to_numpy(writable=True), offsets, ratings)

    @cached_property
    def training_events(self) -> Sequences:
        lengths = self.all_events.lengths
        return self.all_events.without_last(np.where(lengths > _HELD_OUT, _HELD_OUT, 0))

    def cases(self, split: SplitName) -> Cases:
        target = -1 if split == "test" else -2
        sequences = [self.all_events[user] for user in self._held_out_users]
        ratings = None
        if self.all_events.ratings is not None:
            end = target + 1 or None
            ratings = [self.all_events.ratings_of(user)[:end] for user in self._held_out_users]
        return Cases(
            [self.user_ids[user] for user in self._held_out_users],
            [sequence[:target] for sequence in sequences],
            np.array([sequence[target] for sequence in sequences], np.int64),
            ratings,
        )

    @cached_property
    def _held_out_users(self) -> list[int]:
        users = np.flatnonzero(self.all_events.lengths > _HELD_OUT).tolist()
        return sorted(users, key=lambda user: stable_hash(f"sample:{self.user_ids[user]}"))
