"""Gives items semantic ids, and trains the language model to predict the next item's."""

import logging

import numpy as np
import torch

from lastword.artifacts.part_files import PartContent
from lastword.core.arrays import Rows, best_first
from lastword.data.splits import Cases
from lastword.methods.popular.retriever import COUNT_FLOOR
from lastword.methods.semantic_ids.catalog_ids import described, stored_ids
from lastword.methods.semantic_ids.fit import checked_code_use, learn_semantic_ids
from lastword.methods.semantic_lm.network import SemanticLmNetwork, SemanticLmSettings
from lastword.nn.packing import Packed
from lastword.nn.threads import best_device, on_device
from lastword.nn.weights import exported
from lastword.training.job import Job
from lastword.training.loop import run_training_loop
from lastword.training.windows import Windows

logger = logging.getLogger(__name__)

# Items are hidden at random, which also teaches the model what an empty history predicts.
_BLANKED = 0.1


def fit_semantic_lm(job: Job, settings: SemanticLmSettings) -> PartContent:
    vectors = described(job.needs, np.arange(len(job.catalog)))
    by_popularity = best_first(np.maximum(job.item_counts, COUNT_FLOOR))
    semantic_ids = learn_semantic_ids(vectors, by_popularity, settings, job.seed)
    code_use = checked_code_use(semantic_ids)
    logger.info("%s: code use by level: %s", job.name, ", ".join(f"{u:.0%}" for u in code_use))

    network = SemanticLmNetwork(settings, semantic_ids.codebooks.shape[2]).to(best_device())
    windows = Windows(job.events, settings, job.seed)

    def log_likelihood(packed: Packed, slots: Rows, targets: Rows, blanked: float) -> torch.Tensor:
        arrays = semantic_ids.ids[packed.items], packed.positions, slots, semantic_ids.ids[targets]
        inputs, positions, read_at, wanted = map(on_device, arrays)
        blank = torch.rand(positions.shape, device=positions.device) < blanked
        states = network.read(inputs, positions, blank).index_select(0, read_at)
        return network.log_probabilities(states, wanted[:, None]).sum(-1).mean()

    def loss_at(step: int) -> torch.Tensor:
        packed, targets = windows.batch(step)
        return -log_likelihood(packed, packed.slots, targets, _BLANKED)

    def validate(cases: Cases) -> float:
        packed = Packed.of([history[-settings.history :] for history in cases.histories])
        return float(log_likelihood(packed, packed.last, cases.targets, 0.0))

    diagnostics = run_training_loop(
        job, settings, network, windows.steps, loss_at, validate, measure="log-likelihood"
    )
    tensors = exported(network, "network") | stored_ids(semantic_ids, job.needs)
    return PartContent(tensors, job.catalog.ids, diagnostics | {"code_use": code_use})
