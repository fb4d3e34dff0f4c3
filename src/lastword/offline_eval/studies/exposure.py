"""Which items and brands get shown, and how that drifts as users take what they are shown."""

from dataclasses import replace

import numpy as np
from pydantic import BaseModel
from scipy import sparse
from scipy.sparse.linalg import svds

from lastword.artifacts.models import Model
from lastword.artifacts.records import Study
from lastword.core.arrays import Floats, Rows, best_first, unit_length
from lastword.data.history import History
from lastword.offline_eval import metrics
from lastword.offline_eval.replay import Advance, Replayer, padded
from lastword.pipeline.flow import Pipeline

HEAD_SHARE = 0.2
_BRANDS, _FACTORS, _BATCH = 8, 32, 256


class Round(BaseModel):
    coverage: float
    gini: float
    long_tail: float
    diversity: float
    brands: dict[str, float]
    """Shares of the slots."""


class Run(BaseModel):
    diversity: float
    """The recipe's setting."""
    ndcg: float
    """Of the first round, whose targets are real."""
    rounds: list[Round]


class ExposureAudit(Study):
    runs: list[Run]
    own_diversity: float
    """The setting that the variant is served with."""
    brands: dict[str, tuple[float, float]]
    """For the brands with most events: their shares of the catalog, and of the training events."""
    long_tail_events: float

    @property
    def as_served(self) -> Run:
        return next(run for run in self.runs if run.diversity == self.own_diversity)


def gini(counts: np.ndarray) -> float:
    """0 if all are shown equally often, and nearly 1 if one takes all."""
    ordered, size = np.sort(counts), len(counts)
    return float((2 * np.arange(1, size + 1) - size - 1) @ ordered / (size * max(ordered.sum(), 1)))


class Exposure:
    def __init__(self, replayer: Replayer, rounds: int, diversity: float, seed: int) -> None:
        self._replayer, self._rounds, self._diversity, self._seed = (
            replayer,
            rounds,
            diversity,
            seed,
        )
        catalog, events = replayer.catalog, replayer.split.training_events
        self._counts = np.bincount(events.rows, minlength=len(catalog))
        self._in_tail = np.ones(len(catalog), bool)
        self._in_tail[best_first(self._counts)[: round(HEAD_SHARE * len(catalog))]] = False
        folded = catalog.frame["brand"].fill_null("").str.to_lowercase().to_numpy()
        _, firsts, self._brand_of = np.unique(folded, return_index=True, return_inverse=True)
        names = catalog.frame["brand"].gather(firsts).to_list()
        by_events = best_first(np.bincount(self._brand_of, self._counts)).tolist()
        self._brands = dict([(names[b], b) for b in by_events if names[b]][:_BRANDS])
        self._vectors = self._tastes()

    def audit(self, model: Model, advance: Advance) -> ExposureAudit:
        replayer, own = self._replayer, model.recipe["diversity"]
        pipeline, runs = replayer.pipeline(model), []
        retrieval = replace(pipeline.retrieval, with_vectors=True)
        has_vectors = any(r.item_vectors(np.arange(1)) is not None for r in retrieval.retrievers)
        settings = sorted({0.0, own, self._diversity} if has_vectors else {own})
        passes = len(settings) * self._rounds
        for setting in settings:
            grounding = replace(pipeline.grounding, diversity=setting)
            varied = Pipeline(
                retrieval if setting else pipeline.retrieval, pipeline.decider, grounding
            )
            runs.append(self._run(model, varied, setting, lambda done: advance(done // passes)))
        shares = self._brand_shares(replayer.catalog.visible), self._brand_shares(self._counts)
        return ExposureAudit(
            **replayer.study_of(model.variant, model.model_version, len(replayer.cases)),
            runs=runs,
            own_diversity=own,
            brands={name: (shares[0][name], shares[1][name]) for name in self._brands},
            long_tail_events=float(self._counts[self._in_tail].sum() / self._counts.sum()),
        )

    def _run(self, model: Model, pipeline: Pipeline, setting: float, advance: Advance) -> Run:
        """In each round every user takes one item, with a chance of 1 / its place."""
        replayer, random = self._replayer, np.random.default_rng(self._seed)
        queries, rounds, ndcg = replayer.queries(range(len(replayer.cases)), model=model), [], 0.0
        for number in range(self._rounds):
            slates = []
            for start in range(0, len(queries), _BATCH):
                batch = pipeline.recommend(replayer.context, queries[start : start + _BATCH])
                slates += [slate.rows for slate in batch]
                advance(len(batch))
            if number == 0:
                ranks = metrics.ranks_of(padded(slates), replayer.cases.targets)
                ndcg = float(metrics.per_user(ranks)["ndcg@10"].mean())
            rounds.append(self._measured(slates))
            for user, rows in enumerate(slates):
                chances = 1 / np.arange(1, len(rows) + 1)
                taken = random.choice(rows, 1, p=chances / chances.sum()) if len(rows) else rows
                queries[user] = replace(
                    queries[user], history=History.of(np.append(queries[user].history.rows, taken))
                )
        return Run(diversity=setting, ndcg=ndcg, rounds=rounds)

    def _measured(self, slates: list[Rows]) -> Round:
        visible = self._replayer.catalog.visible
        shown = np.bincount(np.concatenate(slates), minlength=len(visible))
        pairs = [self._vectors[rows] @ self._vectors[rows].T for rows in slates if len(rows) > 1]
        unlike = [1 - own[np.triu_indices(len(own), 1)].mean() for own in pairs]
        return Round(
            coverage=float((shown[visible] > 0).mean()),
            gini=gini(shown[visible]),
            long_tail=float(shown[self._in_tail].sum() / max(shown.sum(), 1)),
            diversity=float(np.mean(unlike or [0])),
            brands=self._brand_shares(shown),
        )

    def _brand_shares(self, weights: np.ndarray) -> dict[str, float]:
        totals = np.bincount(self._brand_of, weights)
        return {name: float(totals[b] / max(totals.sum(), 1)) for name, b in self._brands.items()}

    def _tastes(self) -> Floats:
        """Items are alike if the same users took them. No variant's own vectors judge it."""
        events = self._replayer.split.training_events
        users = np.repeat(np.arange(len(events)), events.lengths)
        weights = 1 / np.sqrt(self._counts[events.rows] * events.lengths[users])
        taken = sparse.csr_array((weights, (events.rows, users)), (len(self._counts), len(events)))
        if min(taken.shape) <= _FACTORS + 1:
            return unit_length(taken.toarray())
        return unit_length(svds(taken, _FACTORS, random_state=0)[0])
