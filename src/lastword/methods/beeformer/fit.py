"""Tunes the text vectors by ELSA's objective: a user's items should reconstruct one another."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from lastword.artifacts.part_files import PartContent
from lastword.core.arrays import Rows
from lastword.data.splits import Cases
from lastword.methods.beeformer.retriever import (
    BeeFormerSettings,
    tuned_vectors,
    word_hashes,
    word_shares,
)
from lastword.methods.text.fit import encoded_catalog, whitening
from lastword.methods.text.retriever import text_hashes
from lastword.nn.threads import best_device, on_device
from lastword.search.encoder import SentenceEncoder
from lastword.training.job import Job
from lastword.training.loop import run_training_loop

_LEAST_ITEMS_OF_A_WORD = 3
_WORD_SCALE = 3.0
"""Words' vectors are averaged, so they need longer steps than the dense layer."""
_CHUNK = 100
_VALIDATION_USERS = 1000


def fit_beeformer(job: Job, settings: BeeFormerSettings) -> PartContent:
    """A refit keeps its twin's weights, as the parts that build on it go on from theirs."""
    if job.twin:
        weights, diagnostics = dict(job.twin.tensors), job.twin.manifest.diagnostics
        folder = job.twin.folder / "model"
        encoder = SentenceEncoder(folder) if folder.is_dir() else None
    else:
        learner = Learner(job, settings).to(best_device())
        diagnostics = _tune(job, settings, learner)
        weights, encoder = learner.weights(), learner.encoder
    texts = job.catalog.texts
    raw = encoder.encode(texts) if encoder else encoded_catalog(job.needs["encoder"], job.catalog)
    tensors = weights | {"vectors": tuned_vectors(weights, texts, raw)}
    tensors["hashes"] = text_hashes(texts)
    return PartContent(tensors, job.catalog.ids, diagnostics, encoder.save if encoder else None)


def _tune(job: Job, settings: BeeFormerSettings, learner: "Learner") -> dict[str, Any]:
    taken = sparse.csr_array(
        (np.ones(len(job.events.rows), np.float32), job.events.rows, job.events.offsets),
        shape=(len(job.events), len(job.catalog)),
        copy=True,
    )
    taken.sum_duplicates()
    taken = taken.sign()[np.diff(taken.indptr) > 1]
    users, known = taken.shape[0], np.flatnonzero(job.item_counts)

    def losses_at(step: int) -> Iterator[Tensor]:
        random = np.random.default_rng([job.seed, step])
        batch = taken[random.permutation(users)[: settings.users]]
        own = np.unique(batch.indices)
        others = random.permutation(np.setdiff1d(known, own))[: max(settings.items - len(own), 0)]
        rows = np.union1d(own, others)
        return learner.losses(rows, batch[:, rows].toarray())

    wanted = settings.epochs * math.ceil(users / settings.users)
    steps = min(max(wanted, settings.min_steps), settings.max_steps)
    if not users:
        return {}
    share = settings.encoder_learning_rate / settings.learning_rate
    groups = [
        {"params": [learner.dense, learner.words.weight], "size": 1.0},
        {"params": list(learner.layers.parameters()), "size": share},
    ]
    return run_training_loop(
        job,
        settings,
        learner,
        steps,
        losses_at,
        learner.ndcg,
        checks=1,
        measure="NDCG",
        groups=groups,
    )


def elsa_loss(vectors: Tensor, taken: Tensor) -> Tensor:
    """`taken` is users by items, and the items' `vectors` have unit length."""
    predicted = (taken @ vectors @ vectors.T - taken).relu()
    return (_unit(predicted) - _unit(taken)).square().sum(1).mean()


class Learner(nn.Module):
    """It starts as `text` does: the dense layer keeps the whitening's widest directions."""

    def __init__(self, job: Job, settings: BeeFormerSettings) -> None:
        super().__init__()
        self._settings, self._texts = settings, job.catalog.texts
        self._raw = encoded_catalog(job.needs["encoder"], job.catalog)
        centre, projection = whitening(job, self._raw, 2 * settings.width)
        known = [word_hashes(self._texts[row]) for row in np.flatnonzero(job.item_counts)]
        hashes, counts = np.unique(np.concatenate(known), return_counts=True)
        vocabulary = hashes[counts >= _LEAST_ITEMS_OF_A_WORD]
        self._fixed: dict[str, np.ndarray] = {"centre": centre, "projection": projection}
        self._fixed["vocabulary"] = vocabulary
        self._shares = word_shares(self._texts, vocabulary)
        self.dense = nn.Parameter(torch.eye(projection.shape[1])[:, -settings.width :].clone())
        self.words = nn.EmbeddingBag(len(vocabulary), self.dense.shape[1], mode="sum")
        nn.init.zeros_(self.words.weight)
        self.encoder: SentenceEncoder | None = None
        self.layers = nn.ModuleList()
        if settings.layers and job.needs["encoder"].knows_meaning:
            self.encoder = SentenceEncoder(job.needs["encoder"].folder)
            self.layers = self.encoder.last_layers(settings.layers)

    def train(self, mode: bool = True) -> "Learner":
        """No dropout, which would make a step's two passes disagree."""
        return super().train(False)

    def losses(self, rows: Rows, taken: np.ndarray) -> Iterator[Tensor]:
        """The encoder runs twice, so that only a chunk of items ever holds its activations."""
        raw = self._encoded(rows).requires_grad_(self.encoder is not None)
        yield elsa_loss(self._vectors(rows, raw), on_device(taken))
        if self.encoder and raw.grad is not None:
            order = np.argsort([len(self._texts[row]) for row in rows])
            for chunk in np.array_split(order, math.ceil(len(rows) / _CHUNK)):
                again = self.encoder.pooled([self._texts[row] for row in rows[chunk]])
                yield (_unit(again) * raw.grad[chunk]).sum()

    def ndcg(self, cases: Cases) -> float:
        cases, rows = cases.first(_VALIDATION_USERS), np.arange(len(self._texts))
        vectors, gains = self._vectors(rows, self._encoded(rows)), []
        for history, target in zip(cases.histories, cases.targets, strict=True):
            scores = vectors @ vectors[history[-self._settings.history :]].sum(0)
            gains.append(1 / math.log2(1 + int((scores >= scores[target]).sum())))
        return float(np.mean(gains))

    def weights(self) -> dict[str, np.ndarray]:
        learned = {"dense": self.dense, "words": _WORD_SCALE * self.words.weight}
        return self._fixed | {name: each.detach().cpu().numpy() for name, each in learned.items()}

    def _encoded(self, rows: Rows) -> Tensor:
        if self.encoder is None:
            return on_device(self._raw[rows])
        return on_device(self.encoder.encode([self._texts[row] for row in rows]))

    def _vectors(self, rows: Rows, raw: Tensor) -> Tensor:
        centre, projection = (on_device(self._fixed[name]) for name in ("centre", "projection"))
        by_meaning = _unit((raw - centre) @ projection) @ self.dense
        shares = self._shares[rows]
        parts = shares.indices, shares.indptr[:-1], shares.data
        by_words = _WORD_SCALE * self.words(*map(on_device, parts))
        return _unit(by_meaning + by_words) * raw.any(1, keepdim=True)


def _unit(vectors: Tensor) -> Tensor:
    return nn.functional.normalize(vectors, dim=-1)
