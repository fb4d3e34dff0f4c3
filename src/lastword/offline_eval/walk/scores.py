"""Gathers a walk's lists and hits, and gives a record's figures."""

from typing import Any

import numpy as np

from lastword.artifacts.outcomes import Outcomes
from lastword.artifacts.records import TargetKind, Walk
from lastword.core.arrays import Rows
from lastword.core.ndcg import CUTOFF
from lastword.data.catalog import Catalog
from lastword.data.history import build_history
from lastword.data.timeline import Moment
from lastword.offline_eval import metrics

KINDS = ("repeat", "new to the user", "new to the shop")
_NEW_FOR_MS = 7 * 86_400_000


class WalkScores:
    """Asks are added in order of time, and stored by user, so that samples share a prefix."""

    def __init__(self, owners: Rows) -> None:
        self._owners = np.sort(owners)
        self.users = len(np.unique(owners))
        self.places = np.argsort(np.argsort(owners, kind="stable"))
        """Where each ask is stored."""
        self.lists = np.full((len(owners), CUTOFF), -1)
        self._kinds = np.full((len(owners), CUTOFF), -1)  # of each listed item
        self._hits: dict[str, np.ndarray] = {}
        self._covered: dict[str, int] = {}
        self._targets = np.zeros((len(owners), len(KINDS)), np.int64)
        self._retrieved: list[float] = []

    def add(
        self, moment: Moment, listed: Rows, retrieved: Rows | None, ablated: dict[str, Rows]
    ) -> None:
        done = self._covered.get("", 0)
        place, wanted, listed = self.places[done], set(moment.targets.tolist()), listed[:CUTOFF]
        self.lists[done, : len(listed)] = listed
        kinds = _kinds(moment, np.concatenate([listed, moment.targets]))
        self._kinds[place, : len(listed)] = kinds[: len(listed)]
        self._targets[place] = np.bincount(kinds[len(listed) :], minlength=len(KINDS))
        for name, rows in {"": listed, **ablated}.items():
            if name not in self._hits:
                self._hits[name] = np.zeros(self.lists.shape, bool)
            self._hits[name][place, : len(rows)] = [row in wanted for row in rows.tolist()]
            self._covered[name] = self._covered.get(name, 0) + 1
        if retrieved is not None:
            found = wanted.intersection([*retrieved.tolist(), *listed.tolist()])
            self._retrieved.append(len(found) / len(wanted))

    def fields(self, catalog: Catalog) -> dict[str, Any]:
        """Those of a `Scored` that say how good the lists were."""
        outcomes = Outcomes(self._hits[""], self._targets.sum(axis=1), self._owners)
        means, intervals = metrics.summary_of(outcomes)
        means["coverage"] = metrics.coverage(self.lists, int(catalog.visible.sum()))
        if self._retrieved:
            means["retrieval_recall"] = float(np.mean(self._retrieved))
        hits = {name: table[: self._covered[name]] for name, table in self._hits.items()}
        kinds = {name: self._kind(outcomes, number) for number, name in enumerate(KINDS)}
        return {"metrics": means, "intervals": intervals, "walk": Walk.of(outcomes, hits, kinds)}

    def _kind(self, outcomes: Outcomes, kind: int) -> TargetKind:
        """The same lists against one kind of target, in the asks that have any."""
        targets = self._targets[:, kind]
        own = Outcomes(outcomes.hits & (self._kinds == kind), targets, self._owners)[targets > 0]
        return TargetKind(
            asks=len(own),
            share_of_targets=float(targets.sum() / self._targets.sum()),
            share_of_lists=float((self._kinds == kind).sum() / max((self._kinds >= 0).sum(), 1)),
            ndcg=float(own.values[f"ndcg@{CUTOFF}"].mean()) if len(own) else None,
        )


def _kinds(moment: Moment, rows: Rows) -> Rows:
    """An item is new to the shop until a week after its first event."""
    counts = moment.context.counts
    assert counts is not None
    is_new = counts.first_seen[rows] > counts.moment(moment.now) - _NEW_FOR_MS
    return np.where(np.isin(rows, build_history(moment.stored)[0].rows), 0, 1 + is_new)
