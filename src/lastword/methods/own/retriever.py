"""Proposes what the user has taken before."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lastword.core.arrays import Floats, Rows
from lastword.data.counts import HALF_LIFE_HOURS
from lastword.data.values import Context, Query
from lastword.methods.own.past import ITEM_FEATURES, USER_FEATURES, Past, ages_in_days, past_of
from lastword.methods.trending.retriever import counts_of
from lastword.pipeline.stages import ListingRetriever

_FORTNIGHT = HALF_LIFE_HOURS.index(336)
_VISITS, _QUARTER, _OVERDUE = map(ITEM_FEATURES.index, ("own_visits", "own_90d", "own_overdue"))


class Own(NamedTuple):
    rows: Rows
    evidence: Floats
    """Each row's score, which is above 0, and its ITEM_FEATURES."""
    user: Floats


class Due(ListingRetriever):
    """Items that the user takes often and lately, and most of all those whose usual gap is up."""

    requires = "times"
    features = ("due", *ITEM_FEATURES, *USER_FEATURES)

    def states(self, queries: Sequence[Query], context: Context) -> list[Own]:
        counts, states = counts_of(context), []
        for query in queries:
            past = past_of(query.history, ages_in_days(query.history, counts, query.now))
            trends = counts.decayed(past.rows, query.now)[:, _FORTNIGHT]
            scores = self._scores(past, np.log1p(trends)).astype(np.float32)
            states.append(Own(past.rows, np.column_stack([scores, past.items]), past.user))
        return states

    def evidence(self, state: Own, rows: Rows) -> Floats:
        return np.hstack([super().evidence(state, rows), np.tile(state.user, (len(rows), 1))])

    def _scores(self, past: Past, trends: np.ndarray) -> np.ndarray:
        readiness = 0.75 + 0.25 * np.minimum(past.items[:, _OVERDUE] / np.log(2), 1)
        return past.items[:, _QUARTER] * readiness + 0.15 * trends + 1e-3


class OwnMost(Due):
    """The rival to beat: by the number of visits in which the user took it, then by its trend."""

    def _scores(self, past: Past, trends: np.ndarray) -> np.ndarray:
        return np.expm1(past.items[:, _VISITS]).round() + trends / (trends + 5)
