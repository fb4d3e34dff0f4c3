"""Weighs a tuned LLM against its retriever's order, on held-back events that neither has seen."""

from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.special import logsumexp

from lastword.artifacts.part_files import PartContent
from lastword.core.arrays import Floats, Rows
from lastword.methods.prompted.fit.held_back import Hit, carried_over, held_back_hits
from lastword.methods.prompted.fit.pacing import paced
from lastword.methods.prompted.llamarec import LlamaRec, Llara
from lastword.methods.prompted.reranker import Reranker, log_ranks
from lastword.methods.prompted.tallrec import TallRec
from lastword.training.job import Job

_USERS_AT_ONCE = 8
_TRIED = np.geomspace(0.05, 5, 25)
_LEAST_GAIN = 1.35  # of log-likelihood, which a useless LLM passes one time in twenty


def fit_prior(kind: type[Reranker[Any]], job: Job, settings: Any) -> PartContent:
    if job.twin:
        return carried_over(job)
    hits = held_back_hits(job, "weighing", settings.shortlist, settings.weight_users)
    scores = _judged(kind, job, settings, hits)
    shown, ranks = np.isfinite(scores), np.zeros_like(scores)
    for line, hit in zip(ranks, hits, strict=False):
        line[: len(hit.found.rows)] = log_ranks(hit.found, len(line))
    slot_means = np.nansum(scores, axis=0) / shown.sum(axis=0).clip(min=1)
    slots = np.array([hit.slot for hit in hits[: len(scores)]], np.int64)
    weight = settings.lm_weight
    if weight is None:
        weight = best_weight(scores - slot_means, ranks, slots)
    diagnostics: dict[str, Any] = {"lm_weight": weight, "users": len(scores)}
    if not weight:
        diagnostics["note"] = "the LLM has no weight, so the retriever's order stands"
    tensors = {"slot_means": slot_means, "lm_weight": np.array([weight])}
    return PartContent({n: t.astype(np.float32) for n, t in tensors.items()}, (), diagnostics)


fit_llamarec, fit_llara, fit_tallrec = (partial(fit_prior, k) for k in (LlamaRec, Llara, TallRec))


def best_weight(scores: Floats, ranks: Floats, slots: Rows) -> float:
    """0, unless the LLM clearly helps to tell the targets. Both tables are users by slots."""

    def likelihood(of_rank: float, of_lm: float) -> float:
        logits = np.nan_to_num(of_lm * scores - of_rank * ranks, nan=-np.inf)
        return float((logits[np.arange(len(slots)), slots] - logsumexp(logits, axis=1)).sum())

    without = max(likelihood(of_rank, 0) for of_rank in _TRIED)
    best, weight = max((likelihood(r, lm), lm / r) for r in _TRIED for lm in _TRIED)
    return round(float(weight), 3) if best > without + _LEAST_GAIN else 0.0


def _judged(kind: type[Reranker[Any]], job: Job, settings: Any, hits: list[Hit]) -> Floats:
    """Users by slots, with NaN where a list is shorter. Training needs no LLM server for it."""
    here = settings.model_copy(update={"backend": "transformers"})
    unfitted: Any = SimpleNamespace(settings=lambda kind: here, tensors={})
    reranker, lines = kind(unfitted, job.catalog, job.needs), []
    for start in paced(job, range(0, len(hits), _USERS_AT_ONCE)):
        batch = hits[start : start + _USERS_AT_ONCE]
        judged = reranker.judge([hit.query for hit in batch], [hit.found.rows for hit in batch])
        lines += [scores for scores, _ in judged]
    table = np.full((len(lines), settings.shortlist), np.nan, np.float32)
    for line, scores in zip(table, lines, strict=True):
        line[: len(scores)] = scores
    return table
