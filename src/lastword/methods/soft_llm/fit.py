"""Tunes a pretrained language model's first layers, by LoRA, to predict the next item."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lastword.artifacts.part_files import PartContent
from lastword.core.arrays import Rows
from lastword.data.splits import Cases
from lastword.methods.semantic_ids.catalog_ids import described, stored_ids
from lastword.methods.semantic_ids.fit import learn_mixed_ids
from lastword.methods.semantic_ids.ids import SemanticIds
from lastword.methods.soft_llm.network import (
    Items,
    SoftLlmNetwork,
    SoftLlmSettings,
    without_vocabulary,
)
from lastword.nn.hub import ModelUnavailable, causal_config, model_folder
from lastword.nn.packing import Packed, own_window
from lastword.nn.pretrained import load_pretrained, untrained, with_first_layers
from lastword.nn.threads import best_device, on_device
from lastword.nn.weights import exported
from lastword.training.job import Job
from lastword.training.loop import run_training_loop
from lastword.training.windows import Windows

_VALIDATION_USERS = 2000
_VALIDATED_AT_ONCE = 200
_AHEAD_DECAY = 0.6


def fit_soft_llm(job: Job, settings: SoftLlmSettings) -> PartContent:
    windows = Windows(job.events, settings, job.seed)
    llm, instruction = language_model(settings)
    adapted = with_lora(llm, settings.lora_rank)
    learner = _Learner(job, settings, llm, instruction).to(best_device())
    diagnostics = run_training_loop(
        job,
        settings,
        learner,
        windows.steps,
        lambda step: learner.loss(*windows.batch(step)),
        learner.log_likelihood,
        measure="log-likelihood",
        clip=1.0,
        checks=1,  # an earlier checkpoint is better alone, but adds less to fusion
    )
    adapted.merge_and_unload()  # so serving needs no peft, and pays nothing for the adapter
    diagnostics |= {"model": Path(settings.model).name, "layers": llm.config.num_hidden_layers}
    tensors = exported(learner.network, "network")
    if learner.ids:
        tensors |= stored_ids(learner.ids, job.needs)
    return PartContent(tensors, job.catalog.ids, diagnostics, partial(save_config, llm))


def with_lora(llm: Any, rank: int) -> Any:
    """Changes `llm` in place."""
    from peft import LoraConfig, get_peft_model

    return get_peft_model(llm, LoraConfig(r=rank, lora_alpha=rank, target_modules="all-linear"))


def save_config(llm: Any, folder: Path) -> None:
    llm.config.vocab_size = 1
    llm.config.bos_token_id = llm.config.eos_token_id = llm.config.pad_token_id = None
    llm.config.save_pretrained(folder / "llm")


def _semantic_ids(job: Job, settings: SoftLlmSettings) -> SemanticIds:
    vectors = described(job.needs, np.arange(len(job.catalog)))
    start = job.needs["collaborative"].vectors.shape[1]
    text_columns = slice(start, start + job.needs["text"].vectors.shape[1])
    return learn_mixed_ids(vectors, text_columns, settings.views, settings.codes, job.seed)


def language_model(settings: Any) -> tuple[Any, Tensor]:
    """The model, and the embeddings of its instruction."""
    folder = model_folder(settings.model)
    config = with_first_layers(causal_config(settings.model), settings.layers)
    try:
        tokenizer, llm = load_pretrained(folder, config)
    except Exception as error:  # a damaged file raises many kinds
        raise ModelUnavailable(settings.model, error) from error
    if not settings.pretrained:
        llm = untrained(config)
    tokens = tokenizer(settings.instruction, return_tensors="pt")["input_ids"][0]
    instruction = llm.get_input_embeddings()(tokens).detach()
    return without_vocabulary(llm), instruction


class _Learner(nn.Module):
    def __init__(self, job: Job, settings: SoftLlmSettings, llm: Any, instruction: Tensor) -> None:
        super().__init__()
        self.settings = settings
        self.text: Tensor
        self.collaborative: Tensor
        for role in ("text", "collaborative"):
            self.register_buffer(role, torch.tensor(job.needs[role].vectors), persistent=False)
        widths = self.text.shape[1], self.collaborative.shape[1]
        self.ids = _semantic_ids(job, settings) if settings.views else None
        codebooks = self.ids.codebooks.shape if self.ids else None
        self.network = SoftLlmNetwork(settings, llm, instruction, widths, codebooks)
        self.trained = np.flatnonzero(job.item_counts)

    def loss(self, packed: Packed, targets: Rows) -> Tensor:
        draws = torch.randperm(len(self.trained))[: self.settings.negatives].numpy()
        return self._cross_entropy(
            packed, packed.slots, targets, self.trained[draws], self.settings.ahead
        )

    def log_likelihood(self, cases: Cases) -> float:
        cases = cases.first(_VALIDATION_USERS)
        negatives = np.random.default_rng(0).permutation(self.trained)[: self.settings.negatives]
        total = 0.0
        for start in range(0, len(cases), _VALIDATED_AT_ONCE):
            batch = slice(start, start + _VALIDATED_AT_ONCE)
            packed = Packed.of([h[-self.settings.history :] for h in cases.histories[batch]])
            loss = self._cross_entropy(packed, packed.last, cases.targets[batch], negatives, 1)
            total -= float(loss) * len(packed.last)
        return total / len(cases)

    def _cross_entropy(
        self, packed: Packed, slots: Rows, targets: Rows, negatives: Rows, ahead: int
    ) -> Tensor:
        """Each slot predicts its own target and, for less, those of the slots after it."""
        wanted, has_target = np.zeros_like(packed.items), np.zeros(packed.items.shape, bool)
        wanted.flat[slots], has_target.flat[slots] = targets, True
        positions, asked = on_device(packed.positions), on_device(has_target)
        places = torch.arange(positions.shape[1], device=positions.device)
        gaps = (places - places[:, None]).clamp(min=0)
        weights = own_window(positions).mT * asked[:, None] * asked[..., None]
        weights = weights * (gaps < ahead) * _AHEAD_DECAY**gaps
        reading = self.network.read(
            self.network.read_instruction(), self._items(packed.items), positions, slice(None)
        )

        def verdicts(rows: Rows) -> Tensor:
            """The codes' score has a softmax of its own, or it would lean on the vectors'."""
            match, likeness, *by_codes = reading.scores(self._items(rows))
            return torch.stack([match + likeness, *by_codes])

        right = verdicts(wanted)
        losses = torch.logaddexp(verdicts(negatives).logsumexp(-1, keepdim=True), right) - right
        return (losses.mean(0) * weights).sum() / weights.sum()

    def _items(self, rows: Rows) -> Items:
        places = on_device(rows)
        ids = on_device(self.ids.ids[rows]) if self.ids else None
        return self.network.embed(self.text[places], self.collaborative[places], ids, places >= 0)
