"""TIGER's tokenizer: an autoencoder whose latent vector is quantised level after level."""

import logging
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from lastword.artifacts.part_files import PartContent
from lastword.core.arrays import Rows, best_first
from lastword.core.errors import LastwordError
from lastword.methods.generative.codes import RqVaeSettings, scaled
from lastword.methods.generative.perceptron import perceptron
from lastword.methods.generative.trie import NO_ID
from lastword.methods.semantic_ids.fit import code_count, kmeans_codebooks
from lastword.methods.semantic_ids.ids import free_counters, residual_codes
from lastword.methods.text.retriever import TextSimilarity
from lastword.nn.threads import best_device
from lastword.nn.weights import exported
from lastword.training.job import Job
from lastword.training.loop import run_training_loop

logger = logging.getLogger(__name__)

_COMMITMENT = 0.25
_PLAIN_SHARE = 0.3
"""Of the steps, in which nothing is quantised yet, so that k-means finds a settled latent space."""
RESTART_EVERY = 50
_KMEANS_SAMPLE = 65_536
_MOST_NAMESAKES = 4096


@dataclass(frozen=True)
class _Pace:
    learning_rate: float = 2e-3
    weight_decay: float = 1e-4


@dataclass(frozen=True)
class Quantised:
    vectors: Tensor
    """The sum of the picked codewords, with the gradient of the latent vector."""
    picks: list[Tensor]
    loss: Tensor


class RqVae(nn.Module):
    def __init__(self, job: Job, settings: RqVaeSettings) -> None:
        super().__init__()
        vectors = job.needs["vectors"].vectors
        self.described = np.flatnonzero(vectors.any(axis=1))
        self._settings, self._seed = settings, job.seed
        self._inputs = scaled(vectors).to(best_device())
        widths = [vectors.shape[1], *settings.tokenizer_hidden, settings.latent]
        self.encoder, self.decoder = perceptron(widths), perceptron(widths[::-1])
        size = settings.levels, code_count(settings.codes, len(self.described))
        self.codebooks = nn.Parameter(torch.zeros(*size, settings.latent))
        self.uses: Tensor
        self.register_buffer("uses", torch.zeros(size))

    def loss_at(self, step: int) -> Tensor:
        rows = self.described[torch.randperm(len(self.described)).numpy()]
        rows = rows[: self._settings.tokenizer_batch_size]
        inputs = self._inputs[rows]
        latent = self.encoder(inputs)
        if step < _PLAIN_SHARE * self._settings.tokenizer_steps:
            return nn.functional.mse_loss(self.decoder(latent), inputs)
        self.start_codebooks()
        quantised = self._quantised(latent, restart=step % RESTART_EVERY == 0)
        rebuilt = nn.functional.mse_loss(self.decoder(quantised.vectors), inputs)
        return rebuilt + quantised.loss + self.more_loss(step, rows, quantised)

    def more_loss(self, step: int, rows: Rows, quantised: Quantised) -> Tensor | float:
        return 0.0

    def pick(self, level: int, distances: Tensor) -> Tensor:
        return distances.argmin(1)

    @torch.no_grad()
    def latent(self, rows: Rows | slice) -> np.ndarray:
        return torch.cat([self.encoder(x) for x in self._inputs[rows].split(2**16)]).cpu().numpy()

    def codes(self) -> Rows:
        """Of every item."""
        return residual_codes(self.latent(slice(None)), self.codebooks.detach().cpu().numpy())

    @torch.no_grad()
    def start_codebooks(self) -> None:
        if not self.codebooks.any():
            latent = self.latent(self.described[:_KMEANS_SAMPLE])
            levels, codes = self.uses.shape
            found = kmeans_codebooks(latent, levels, codes, self._seed % 2**31)
            self.codebooks.copy_(torch.from_numpy(found))
            self.uses.fill_(1)

    def _quantised(self, latent: Tensor, restart: bool) -> Quantised:
        residual, picks, loss = latent, [], latent.new_zeros(())
        for level, uses in enumerate(self.uses):
            with torch.no_grad():
                if restart:
                    dead = (uses == 0).nonzero()[:, 0]
                    self.codebooks.data[level, dead] = residual[
                        torch.randint_like(dead, len(latent))
                    ]
                    uses.zero_()
                picks.append(
                    self.pick(level, torch.cdist(residual, self.codebooks[level]).square())
                )
                uses += picks[-1].bincount(minlength=len(uses))
            picked = self.codebooks[level].index_select(0, picks[-1])
            loss = loss + nn.functional.mse_loss(picked, residual.detach())
            loss = loss + _COMMITMENT * nn.functional.mse_loss(residual, picked.detach())
            residual = residual - picked.detach()
        return Quantised(latent - residual.detach(), picks, loss)


def fit_rq_vae(job: Job, settings: RqVaeSettings, kind: type[RqVae] = RqVae) -> PartContent:
    network = kind(job, settings).to(best_device())
    steps = settings.tokenizer_steps
    run_training_loop(job, _Pace(), network, steps, network.loss_at)
    network.start_codebooks()  # if `--minutes` ended the run before they were
    codes = np.pad(network.codes(), ((0, 0), (0, 1)), constant_values=NO_ID)
    by_popularity, count = best_first(job.item_counts), network.codebooks.shape[1]
    codes[by_popularity, -1] = free_counters(codes, by_popularity, count)
    if codes[:, -1].max() >= _MOST_NAMESAKES:
        raise LastwordError(
            f"The semantic ids collapsed: {codes[:, -1].max() + 1:,} items have the same codes, as "
            "they have one text or none. Give them texts, or import the dataset without --items."
        )
    use = [len(np.unique(level)) / count for level in codes.T[:-1]]
    logger.info("%s: code use by level: %s", job.name, ", ".join(f"{u:.0%}" for u in use))
    diagnostics = {"code_use": use, "collisions": float((codes[:, -1] > 0).mean())}
    notes: dict[str, float | str] = {"best_progress": 1.0}
    if not isinstance(job.needs["vectors"], TextSimilarity):
        notes |= {"note": "no item text, so the ids come from SASRec's vectors"}
    tensors = exported(network.encoder, "encoder") | {"codes": codes.astype(np.int32)}
    tensors["codebooks"] = network.codebooks.detach().cpu().numpy()
    return PartContent(tensors, job.catalog.ids, diagnostics | notes)
