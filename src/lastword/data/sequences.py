"""Many users' items in order, as sequence models learn from them and are judged on them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lastword.core.arrays import Floats, Rows


@dataclass(frozen=True)
class Sequences:
    """Many users' item rows, end to end: user `u` has `rows[offsets[u]:offsets[u + 1]]`."""

    rows: Rows
    offsets: Rows
    ratings: Floats | None = None
    """Beside `rows`, and NaN where an event has none."""
    origins: Rows | None = None
    """Beside `rows`: each event's line in the dataset's table."""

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

    @property
    def recurring_share(self) -> float:
        """Of the steps from one item to the next, the share that are taken more than once."""
        starts = np.flatnonzero(self.events_to_come)
        steps = self.rows[starts].astype(np.int64) << 32 | self.rows[starts + 1]
        counts = np.unique_counts(steps).counts
        return float(counts[counts > 1].sum() / max(len(steps), 1))

    def without_last(self, counts: Rows) -> "Sequences":
        kept = self.events_to_come >= np.repeat(counts, self.lengths)
        offsets = np.concatenate([[0], np.cumsum(self.lengths - counts)])
        ratings = None if self.ratings is None else self.ratings[kept]
        origins = None if self.origins is None else self.origins[kept]
        return Sequences(self.rows[kept], offsets, ratings, origins)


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
