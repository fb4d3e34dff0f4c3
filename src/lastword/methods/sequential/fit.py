"""Trains a sequential retriever by a sampled softmax: at every position, or at masked ones."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from lastword.artifacts.part_files import PartContent, StoredPart
from lastword.core.arrays import Rows
from lastword.data.catalog import Catalog
from lastword.data.splits import Cases
from lastword.methods.sequential.network import NextItemNetwork
from lastword.methods.sequential.retriever import Bert4RecSettings, SequentialSettings
from lastword.methods.sequential.spectral import spectral_vectors
from lastword.nn.packing import MASKED, Packed
from lastword.nn.threads import best_device
from lastword.nn.weights import exported
from lastword.search.large_index import LARGE_CATALOG
from lastword.training.course import CONTINUED
from lastword.training.job import Job
from lastword.training.loop import run_training_loop
from lastword.training.windows import Windows

# How often an item's id vector is withheld, so that text alone can stand for a new item.
_ID_DROPOUT = 0.1
_SPECTRAL_SIZE = 0.2  # of each number; smaller ones are soon overwritten
_VALIDATED_ITEMS = 25_000


def fit_sequential(job: Job, settings: SequentialSettings) -> PartContent:
    learner = Learner(job, settings)
    if job.course and job.twin:
        learner.start_from(job.twin, job.catalog)
        events = job.course.latest(job.events, settings.history, job.seed)
        share = {"min_steps": settings.min_steps, "max_steps": settings.max_steps}
        short = {name: math.ceil(CONTINUED * steps) for name, steps in share.items()}
        windows = Windows(events, settings.model_copy(update=short), job.seed)
    else:
        windows = Windows(job.events, settings, job.seed)
    learner.to(best_device())

    def loss_at(step: int) -> Tensor:
        if isinstance(settings, Bert4RecSettings):
            return learner.loss(*windows.cloze(step, settings.masked))
        return learner.loss(*windows.batch(step))

    diagnostics = run_training_loop(
        job,
        settings,
        learner,
        windows.steps,
        loss_at,
        learner.ndcg,
        continued=job.continues,
        measure="NDCG",
    )
    if job.continues and job.twin:  # only the first stage has anything to validate on
        diagnostics = job.twin.manifest.diagnostics
    id_vectors = learner.id_vectors.detach().cpu().numpy()
    tensors = exported(learner.network, "network") | {"id_vectors": id_vectors}
    return PartContent(tensors, job.catalog.ids, diagnostics)


class Learner(nn.Module):
    def __init__(self, job: Job, settings: SequentialSettings) -> None:
        super().__init__()
        self.settings = settings
        text = torch.from_numpy(job.needs["text"].vectors) if settings.text else None
        self.text: Tensor | None
        self.register_buffer("text", text, persistent=False)
        text_width = None if text is None else text.shape[1]
        self.network = NextItemNetwork(settings.reader(), settings.width, text_width)
        # An item with no event is never sampled, so it keeps a zero vector and isn't pushed away.
        self.trained = np.flatnonzero(job.item_counts)
        self._is_large = len(self.trained) >= LARGE_CATALOG
        id_vectors = torch.zeros(len(job.catalog), settings.width)
        id_vectors[self.trained] = 0.02 * torch.randn(len(self.trained), settings.width)
        if steps := settings.spectral_steps:
            start = spectral_vectors(job.events, len(job.catalog), settings.width, steps, job.seed)
            id_vectors += _SPECTRAL_SIZE * settings.width**0.5 * torch.from_numpy(start)
        self.id_vectors = nn.Parameter(id_vectors)

    def start_from(self, twin: StoredPart, catalog: Catalog) -> None:
        weights = twin.group("network")
        self.network.load_state_dict({name: torch.tensor(w) for name, w in weights.items()})
        earlier = torch.from_numpy(twin.item_table("id_vectors", catalog))
        self.id_vectors.data = earlier.where(earlier.any(1, keepdim=True), self.id_vectors.data)

    def loss(self, packed: Packed, targets: np.ndarray) -> Tensor:
        groups = [packed.items.ravel().clip(min=0), targets, self._negatives()]
        rows, places = np.unique(np.concatenate(groups), return_inverse=True)
        inputs, positives, negatives = self._tensor(places).split([len(g) for g in groups])
        vectors = self._item_vectors(self._tensor(rows))
        lanes = vectors.index_select(0, inputs).unflatten(0, packed.items.shape)
        states = self._states(lanes, packed)
        states = states.index_select(0, self._tensor(packed.slots)) / self.settings.temperature
        units = nn.functional.normalize(vectors, dim=-1)
        right = (states * units.index_select(0, positives)).sum(-1)
        # Cosines are bounded, so the exponentials are safe without a shift.
        wrong = (states @ units.index_select(0, negatives).T).exp().sum(-1)
        return ((wrong + right.exp()).log() - right).mean()

    def ndcg(self, cases: Cases) -> float:
        """With no cut-off, which is steadier than NDCG@10. A large catalog is thinned out."""
        stride = len(self.id_vectors) // _VALIDATED_ITEMS if self._is_large else 1
        rows = np.union1d(np.arange(0, len(self.id_vectors), max(stride, 1)), cases.targets)
        targets = self._tensor(rows.searchsorted(cases.targets))[:, None]
        ranks = [
            scores.ge_(scores.gather(1, targets[users])).sum(1)
            for users, scores in self.scores(cases.histories, rows)
        ]
        return float((1 / torch.log2(torch.cat(ranks) + 1)).mean())

    def scores(
        self, histories: Sequence[Rows], rows: Rows | None = None
    ) -> Iterator[tuple[slice, Tensor]]:
        """Of these items or else of all, for a few of the users at a time."""
        rows = np.arange(len(self.id_vectors)) if rows is None else rows
        packed = Packed.of([self.settings.window(history) for history in histories])
        inputs = self._item_vectors(self._tensor(packed.items.ravel().clip(min=0)))
        states = self._states(inputs.unflatten(0, packed.items.shape), packed)
        units = nn.functional.normalize(self._item_vectors(self._tensor(rows)), dim=-1)
        step = max(1, 2**21 // len(units))
        for start in range(0, len(histories), step):
            users = slice(start, start + step)
            yield users, states[self._tensor(packed.last[users])] @ units.T

    def _negatives(self) -> Rows:
        count, wanted = len(self.trained), self.settings.negatives
        draws = (
            torch.randint(count, (wanted,)) if self._is_large else torch.randperm(count)[:wanted]
        )
        return self.trained[draws.numpy()]

    def _states(self, lanes: Tensor, packed: Packed) -> Tensor:
        if (masked := packed.items == MASKED).any():
            lanes = lanes * self._tensor(~masked)[..., None]
        return self.network(lanes, self._tensor(packed.positions))

    def _item_vectors(self, rows: Tensor) -> Tensor:
        if self._is_large:
            ids = nn.functional.embedding(rows, self.id_vectors, sparse=True)
        else:
            ids = self.id_vectors.index_select(0, rows)
        if self.text is None:
            return ids
        text = self.text[rows]
        if self.training:
            ids = ids * ((torch.rand_like(ids[:, 0]) > _ID_DROPOUT) | ~text.any(1))[:, None]
        return self.network.item_vectors(ids, text)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.id_vectors.device)
