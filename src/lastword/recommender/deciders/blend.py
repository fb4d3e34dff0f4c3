"""Sets the final order from a language model's scores and the retrievers' evidence."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

import numpy as np

from lastword.recommender.arrays import NO_ROWS, Floats
from lastword.recommender.artifacts.part_files import StoredPart
from lastword.recommender.data.catalog import Catalog
from lastword.recommender.networks.head import Head, HeadSettings, head_inputs
from lastword.recommender.parts import Decider, Scorer
from lastword.recommender.pipeline.newcomers import lifted
from lastword.recommender.pipeline.values import Ablation, Candidates, Query, Ranking, Seen


def blend_inputs(query: Query, candidates: Candidates, lm_scores: Floats) -> Floats:
    """The first column is retrieval's own verdict, from which the fit starts."""
    return head_inputs(query, np.column_stack([candidates.scores, candidates.evidence, lm_scores]))


class Blend(Decider):
    settings_type = HeadSettings
    ablations = ("lm-alone", "blank-history")

    def __init__(self, stored: StoredPart, catalog: Catalog, needs: Mapping[str, Any]) -> None:
        self._lm: Scorer = needs["lm"]
        self._heads = {seen: Head(stored.group(seen)) for seen in get_args(Seen)}

    def rank(
        self, queries: Sequence[Query], retrieved: Sequence[Candidates], ablation: Ablation | None
    ) -> list[Ranking]:
        histories = [NO_ROWS if ablation == "blank-history" else q.history for q in queries]
        judged = self._lm.score(histories, [candidates.rows for candidates in retrieved])
        rankings = []
        for query, candidates, (lm_scores, tokens) in zip(queries, retrieved, judged, strict=True):
            if ablation == "lm-alone":
                scores = lm_scores[:, 0]
            else:
                scores = self._heads[query.seen](blend_inputs(query, candidates, lm_scores))
                scores = lifted(scores, candidates.earned)
            rankings.append(Ranking.by_score(candidates.rows, scores, tokens))
        return rankings
