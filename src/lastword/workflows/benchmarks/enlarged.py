"""Stretches a trained model over copies of its catalog, for `bench scale`.

A million items would take hours to train, and a few steps would leave their vectors random.
The result costs what a trained model of that size costs. Its accuracy means nothing.
"""

import shutil
import time
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from statistics import median

import faiss
import numpy as np
from torch.optim.optimizer import register_optimizer_step_post_hook

from lastword.artifacts.models import Model, ModelStore
from lastword.artifacts.part_files import PartContent, StoredPart
from lastword.core.arrays import Floats, unit_length
from lastword.core.workspace import Workspace
from lastword.data.dataset import Dataset
from lastword.data.splits import LeaveOneOut
from lastword.methods.sequential.retriever import SasRecSettings
from lastword.nn.threads import reuse_freed_memory
from lastword.pipeline.registry import part_type
from lastword.training.job import Clock, Job

_COUNTED = ("popular", "covisit", "trend")
_VECTORS = ("id_vectors", "vectors")
_PER_ITEM = ("hashes", "text_hashes", "ids")
_NEIGHBOURS = 16
_TIMED_STEPS = 40

Copies = Callable[[Sequence[str]], list[str]]
"""Gives all copies' ids: first those of one copy, in the order given, and then the next's."""


class Enlarger:
    def __init__(self, source: Workspace, target: Workspace, dataset: Dataset, copies: Copies):
        self._source, self._target, self._copies = source, target, copies
        self._dataset = dataset
        self._events = LeaveOneOut(dataset).training_events
        self._made: dict[str, str] = {}
        self.counting_seconds = 0.0

    def model(self, model: Model) -> Model:
        changes: dict[str, object] = {
            "dataset_fingerprint": self._dataset.fingerprint,
            "popular": self._part(model.popular),
            "retrievers": [self._part(part_id) for part_id in model.retrievers],
            "merger": model.merger and self._part(model.merger),
            "decider": model.decider and self._part(model.decider),
            "scenarios": {},  # Only `for-you` is timed.
            "split_twin": None,
        }
        enlarged = model.model_copy(update=changes)
        ModelStore(self._target, model.dataset).save(enlarged)
        return enlarged

    def step_seconds(self) -> float:
        """The median of SASRec's first real training steps on the copies."""
        reuse_freed_memory()
        ends: list[float] = []
        settings = SasRecSettings(min_steps=_TIMED_STEPS, max_steps=_TIMED_STEPS, spectral_steps=0)
        with register_optimizer_step_post_hook(lambda *_: ends.append(time.perf_counter())):
            part_type("sasrec").trainer.fit(self._job("sasrec"), settings)
        return median(end - start for start, end in pairwise(ends))

    def _part(self, part_id: str) -> str:
        if part_id not in self._made:
            stored = StoredPart.open(self._source, part_id)
            needs = {role: self._part(needed) for role, needed in stored.manifest.needs.items()}
            manifest = stored.manifest.model_copy(update={"needs": needs})
            content = self._counted(stored) if manifest.method in _COUNTED else self._copied(stored)
            self._made[part_id] = StoredPart.save(self._target, manifest, content).manifest.part_id
        return self._made[part_id]

    def _counted(self, stored: StoredPart) -> PartContent:
        method, began = stored.manifest.method, time.perf_counter()
        settings = stored.settings(part_type(method).settings_type)
        content = part_type(method).trainer.fit(self._job(method), settings)
        self.counting_seconds += time.perf_counter() - began
        return content

    def _copied(self, stored: StoredPart) -> PartContent:
        item_ids, tensors = self._copies(stored.item_ids), dict(stored.tensors)
        times = len(item_ids) // max(len(stored.item_ids), 1)
        for name, tensor in stored.tensors.items():
            if name in _VECTORS:
                tensors[name] = scattered(tensor, times)
            elif name in _PER_ITEM:
                tensors[name] = np.concatenate([tensor] * times)

        def copy_folders(staged: Path) -> None:
            for folder in filter(Path.is_dir, stored.folder.iterdir()):
                shutil.copytree(folder, staged / folder.name)

        return PartContent(tensors, item_ids, write_more=copy_folders)

    def _job(self, name: str) -> Job:
        checkpoint = self._target.checkpoints / f"{name}.safetensors"
        catalog = self._dataset.catalog
        return Job(name, catalog, self._events, None, None, {}, None, 0, checkpoint, Clock())


def scattered(vectors: Floats, times: int) -> Floats:
    """The vectors, and then copies that each lie about as far from them as their neighbours do.

    A copy moves only along the directions to those neighbours, so the whole keeps its shape.
    """
    units, lengths = unit_length(vectors), np.linalg.norm(vectors, axis=1, keepdims=True)
    count = min(_NEIGHBOURS, len(units) - 1)
    nearest = faiss.knn(units, units, count + 1, faiss.METRIC_INNER_PRODUCT)[1][:, 1:]
    ways, random = units[nearest] - units[:, None], np.random.default_rng(0)
    copies = [vectors]
    for _ in range(times - 1):
        mix = random.standard_normal((len(units), 1, count), np.float32) / np.float32(count**0.5)
        copies.append(unit_length(units + (mix @ ways)[:, 0]) * lengths)
    return np.concatenate(copies)
