"""Fallback and grounding: the last gate of every answer, online and offline."""

from dataclasses import dataclass, replace

import numpy as np

from lastword.core.arrays import NO_ROWS, NO_SCORES, Floats, Rows, first_occurrences
from lastword.data.allowed import Allowed
from lastword.data.values import Candidates, Context, DecidedBy, Failure, Query, Ranking, Slate
from lastword.pipeline.diversity import diversified
from lastword.pipeline.rules import Cut
from lastword.pipeline.stages import Fallback

NO_ITEM = "lm_gave_no_item"
"""The one degradation that is the variant's own, and so also happens in replay."""
_RULE_DEPTH = 100


@dataclass(frozen=True)
class Grounding:
    """The LM's answer, else the retrievers' order, else the fallback's, cut to k by the rules."""

    fallback: Fallback
    diversity: float = 0.0

    def ground(
        self,
        context: Context,
        query: Query,
        retrieved: Candidates | Failure,
        decided: Ranking | Failure | None = None,
    ) -> Slate:
        """Makes a slate of whatever the stages gave. `decided` is None if no decider was asked."""
        catalog, cut = context.catalog, Cut(context, query)
        allowed = cut.allowed
        failures = [step.reason for step in (retrieved, decided) if isinstance(step, Failure)]
        candidates = Candidates.none() if isinstance(retrieved, Failure) else retrieved
        rows, scores, dropped, tokens, named = NO_ROWS, NO_SCORES, 0, 0, NO_ROWS
        decided_by: DecidedBy = "lm"
        if isinstance(decided, Ranking):
            rows, scores = _grounded(decided, allowed)
            dropped, tokens, named = len(decided.rows) - len(rows), decided.tokens, decided.rows
            if not len(rows):
                failures.append(NO_ITEM)
        if not len(rows):
            decided_by = "retriever"
            rows, scores = _grounded(candidates, allowed)
            dropped += len(candidates.rows) - len(rows)
        is_padded = query.scenario != "search"  # what does not match is no search result
        # Rules reach further down than k. The same depth for any k keeps the slates' heads alike.
        deeper = replace(query, k=max(query.k, _RULE_DEPTH)) if cut.reorders else query
        if not len(rows) and is_padded:
            decided_by = "popular"
            rows, scores = self.fallback.best(context, deeper, allowed)
        elif self.diversity and is_padded:
            rows, scores = diversified(rows, scores, candidates, self.diversity, deeper.k)

        ranked = rows
        if len(rows) < query.k or cut.reorders:
            lower = [_grounded(candidates, allowed)[0]]
            if is_padded:
                lower += self._fallback_lists(context, deeper, cut)
            ranked = np.concatenate([rows, *lower])
            ranked = ranked[first_occurrences(ranked)]
        cut.take(cut.boosted(ranked))
        if is_padded:
            cut.top_up(lambda room: self.fallback.best(context, query, room)[0])
        shown = cut.rows() if len(ranked) else ranked
        filled = len(set(shown.tolist()) - {*rows.tolist(), *cut.pins.values()})
        degraded = failures[0] if failures else None
        faults = _faults(named, len(catalog)) if dropped else (0, 0)
        counted = (dropped, filled, tokens, len(named), *faults)
        scored = shown, _scores_of(shown, rows, scores)
        return Slate(*scored, decided_by, degraded, *counted, cut.moves(ranked, shown), candidates)

    def _fallback_lists(self, context: Context, query: Query, cut: Cut) -> list[Rows]:
        """Its best items, and then its best for each boost, which may lie further down."""
        masks = [context.catalog.matching(rule.boost) for rule in cut.boosts.values()]
        among = [replace(cut.allowed, mask=cut.allowed.mask & mask) for mask in masks]
        return [self.fallback.best(context, query, each)[0] for each in (cut.allowed, *among)]


def _scores_of(shown: Rows, rows: Rows, scores: Floats) -> Floats:
    """An item keeps its score wherever a rule moves it. One from a lower list gets the least."""
    if np.array_equal(shown, rows[: len(shown)]):
        return scores[: len(shown)]
    own, least = dict(zip(rows.tolist(), scores.tolist(), strict=True)), min(scores, default=0)
    return np.array([own.get(row, least) for row in shown.tolist()], np.float32)


def _faults(named: Rows, catalog_size: int) -> tuple[int, int]:
    """How many are invented, and how many repeated."""
    real = named[(named >= 0) & (named < catalog_size)]
    return len(named) - len(real), len(real) - len(np.unique(real))


def _grounded(ranked: Ranking | Candidates, allowed: Allowed) -> tuple[Rows, Floats]:
    kept = np.flatnonzero(allowed.permits(ranked.rows) & np.isfinite(ranked.scores))
    kept = kept[first_occurrences(ranked.rows[kept])]
    return ranked.rows[kept], ranked.scores[kept]
