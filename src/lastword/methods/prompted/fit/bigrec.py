"""BIGRec's grounding: the titles' vectors, and the weight of the prior."""

import numpy as np

from lastword.artifacts.part_files import PartContent
from lastword.methods.prompted.base import connect
from lastword.methods.prompted.bigrec import (
    BigRecSettings,
    Grounding,
    TitleVectorSettings,
    grounded_scores,
    short_titles,
)
from lastword.methods.prompted.fit.pacing import paced
from lastword.methods.prompted.wording import Wording
from lastword.methods.text.retriever import text_hashes
from lastword.training.job import Job
from lastword.training.progress import progress_bar

_TITLES_AT_ONCE = 256
_USERS_AT_ONCE = 16
_GAMMAS = np.concatenate([np.arange(101) / 100, np.arange(2, 100)]).tolist()


def fit_title_vectors(job: Job, settings: TitleVectorSettings) -> PartContent:
    embedder = job.needs["base"].local(settings.precision)
    titles, vectors = short_titles(job.catalog, embedder, settings.title_tokens), []
    with progress_bar(job.name) as show:
        for start in range(0, len(titles), _TITLES_AT_ONCE):
            vectors.append(embedder.embed(titles[start : start + _TITLES_AT_ONCE]))
            show(start / len(titles))
    tensors = {"vectors": np.concatenate(vectors), "hashes": text_hashes(titles)}
    return PartContent(tensors, job.catalog.ids)


def fit_bigrec(job: Job, settings: BigRecSettings) -> PartContent:
    if job.twin:
        gamma = job.twin.manifest.diagnostics["gamma"]
    elif settings.prior == "none":
        gamma = 0.0
    else:
        gamma = _best_gamma(job, settings) if settings.gamma is None else settings.gamma
    return PartContent({"gamma": np.array([gamma])}, diagnostics={"gamma": gamma})


def _best_gamma(job: Job, settings: BigRecSettings) -> float:
    """By NDCG with no cut-off, as a few hundred users have too few hits in a top 10."""
    assert job.validation is not None
    cases, size = job.validation.first(settings.gamma_users), len(job.catalog)
    lm = connect(settings, job.needs)
    grounding = Grounding(lm, Wording(job.catalog, lm.meter, settings), settings, job.needs)
    gains = np.zeros(len(_GAMMAS))
    for start in paced(job, range(0, len(cases), _USERS_AT_ONCE)):
        batch = slice(start, start + _USERS_AT_ONCE)
        histories, targets = cases.histories[batch], cases.targets[batch]
        found = grounding.distances(histories, size)
        for history, target, (distances, _) in zip(histories, targets, found, strict=True):
            prior = grounding.prior(history, size)
            for place, gamma in enumerate(_GAMMAS):
                scores = grounded_scores(distances, prior, gamma)
                scores[history[history != target]] = -np.inf
                gains[place] += 1 / np.log2(1 + (scores >= scores[target]).sum())
    return _GAMMAS[int(gains.argmax())]
