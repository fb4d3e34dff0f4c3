"""The protocols: which events train, and which are targets."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from lastword.core.arrays import Rows
from lastword.data.catalog import stable_hash
from lastword.data.dataset import IS_INTEREST, Dataset
from lastword.data.event_table import rows_in
from lastword.data.sequences import Cases, Sequences
from lastword.data.timeline import Timeline

SplitName = Literal["test", "valid"]
Protocol = Literal["leave-one-out", "temporal", "19-negatives"]
"""The last has leave-one-out's targets, and ranks each among random items."""
_HELD_OUT = 2


class Split(ABC):
    def __init__(self, dataset: Dataset) -> None:
        events = dataset.events.with_row_index("origin").filter(IS_INTEREST)
        runs = events["user_id"].rle().struct.unnest()
        self.user_ids: list[str] = runs["value"].to_list()
        offsets = np.concatenate([[0], np.cumsum(runs["len"].to_numpy(), dtype=np.int64)])
        rated = events["rating"].cast(pl.Float32)
        ratings = rated.to_numpy() if rated.count() else None
        rows, origins = rows_in(dataset.catalog, events["item_id"]), events["origin"].cast(pl.Int64)
        self.all_events = Sequences(rows, offsets, ratings, origins.to_numpy())

    @property
    @abstractmethod
    def training_events(self) -> Sequences: ...

    @abstractmethod
    def _history_lengths(self, split: SplitName) -> Rows:
        """For each user, how many events precede the target, or 0 if there is none."""

    def cases(self, split: SplitName) -> Cases:
        events, lengths = self.all_events, self._history_lengths(split)
        users = sorted(
            np.flatnonzero(lengths).tolist(),
            key=lambda user: stable_hash(f"sample:{self.user_ids[user]}"),
        )
        ratings = None
        if events.ratings is not None:
            ratings = [events.ratings_of(user)[: lengths[user] + 1] for user in users]
        return Cases(
            [self.user_ids[user] for user in users],
            [events[user][: lengths[user]] for user in users],
            events.rows[(events.offsets[:-1] + lengths)[users]],
            ratings,
        )


class LeaveOneOut(Split):
    """A user's last event is the test target, and the one before it the validation target.

    Users with fewer than three events only train.
    """

    @cached_property
    def training_events(self) -> Sequences:
        lengths = self.all_events.lengths
        return self.all_events.without_last(np.where(lengths > _HELD_OUT, _HELD_OUT, 0))

    def _history_lengths(self, split: SplitName) -> Rows:
        lengths = self.all_events.lengths
        return np.where(lengths > _HELD_OUT, lengths - (1 if split == "test" else 2), 0)


class Temporal(Split):
    """The timeline's periods, for what needs one target a user: their first event in the period."""

    def __init__(self, dataset: Dataset) -> None:
        self.timeline = Timeline(dataset)
        super().__init__(dataset)
        starts, times = self.all_events.offsets[:-1], self.timeline.taken.times
        self._trained, self._before_test = (
            np.add.reduceat(times < cut, starts) for cut in self.timeline.cuts
        )

    @cached_property
    def training_events(self) -> Sequences:
        return self.timeline.sequences(self.timeline.cuts[0])

    def _history_lengths(self, split: SplitName) -> Rows:
        if split == "valid":
            return np.where(self._before_test > self._trained, self._trained, 0)
        return np.where(self.all_events.lengths > self._before_test, self._before_test, 0)


def split_of(dataset: Dataset, protocol: Protocol) -> Split:
    return Temporal(dataset) if protocol == "temporal" else LeaveOneOut(dataset)
