"""The model reads the user's steps and a token for the present, and then weighs each candidate.

A candidate is judged by what it is, its likeness to the steps that the model points at, its own
trend and past with this user, and last by how it compares with the other candidates.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from lastword.core.arrays import Floats, Rows
from lastword.methods.own.past import ITEM_FEATURES, USER_FEATURES
from lastword.methods.soft_llm.network import (
    DEFAULT_INSTRUCTION,
    DEFAULT_MODEL,
    KeysAndValues,
    hidden_states,
    instruction_cache,
)
from lastword.methods.timed_lm.steps import STEP_FEATURES, Steps
from lastword.methods.trending.retriever import TREND_FEATURES
from lastword.nn.settings import TransformerSettings
from lastword.nn.threads import on_device
from lastword.nn.transformer import CausalTransformer

READS = (*TREND_FEATURES, *ITEM_FEATURES, *USER_FEATURES)
LEVELS = 2
_POINTERS = 2


class TimedLmSettings(TransformerSettings):
    history: int = Field(10, ge=1, le=200)
    """How many of the latest steps get a token."""
    width: int = Field(64, ge=2, le=4096)
    layers: int = Field(1, ge=1, le=64)
    dropout: float = Field(0.4, ge=0, lt=1)
    views: int = Field(8, ge=1, le=64)
    codes: int = Field(256, ge=2, le=4096)
    asks: int = Field(30_000, ge=1)
    """The most moments of the training period that it learns from."""
    negatives: int = Field(80, ge=1)
    epochs: int = Field(3, ge=1)
    min_steps: int = Field(200, ge=1)
    max_steps: int = Field(800, ge=1)
    batch_size: int = Field(96, ge=1)
    learning_rate: float = Field(4e-3, gt=0)
    weight_decay: float = Field(0.3, ge=0)


class TimedLlmSettings(TimedLmSettings):
    model: str = DEFAULT_MODEL
    layers: int = Field(2, ge=1, le=256)
    """How many of its first layers are kept."""
    pretrained: bool = True
    instruction: str = Field(DEFAULT_INSTRUCTION, min_length=1, max_length=1000)
    lora_rank: int = Field(8, ge=1, le=256)
    llm_share: float = Field(0.25, gt=0, le=1)
    """Of a training batch, the share that goes through the LLM. The rest learns without it."""


@dataclass(frozen=True)
class Batch:
    """Lanes are padded in front, so each ends in its last step. Items are places in `rows`."""

    rows: Rows
    bag_items: Tensor
    bag_tokens: Tensor
    steps: Tensor
    positions: Tensor
    candidates: Tensor
    features: Tensor

    @classmethod
    def of(cls, steps: Sequence[Steps], candidates: Rows, features: Floats) -> "Batch":
        longest = max(len(own.features) for own in steps)
        table = np.zeros((len(steps), longest, STEP_FEATURES), np.float32)
        positions, tokens = np.zeros((len(steps), longest + 1), np.int64), []
        for lane, own in enumerate(steps):
            first = longest - len(own.features)
            table[lane, first:] = own.features
            positions[lane, first:] = np.arange(len(own.features) + 1)
            tokens.append(own.tokens + lane * longest + first)
        bags = np.concatenate([own.rows for own in steps])
        rows, places = np.unique(np.concatenate([bags, candidates.ravel()]), return_inverse=True)
        listed = places[len(bags) :].reshape(candidates.shape)
        arrays: list[np.ndarray] = [places[: len(bags)], np.concatenate(tokens), table, positions]
        return cls(rows, *map(on_device, [*arrays, listed, features]))


class LlmReader(nn.Module):
    def __init__(self, settings: TimedLlmSettings, llm: Any, instruction: Tensor) -> None:
        super().__init__()
        self.llm, self._share = llm, settings.llm_share
        self.instruction: Tensor
        self.register_buffer("instruction", instruction)
        hidden = instruction.shape[1]
        self.soft_token = nn.Sequential(
            nn.LayerNorm(settings.width), nn.Linear(settings.width, hidden)
        )
        back = nn.Linear(hidden, settings.width)
        nn.init.zeros_(back.weight)
        self.exit = nn.Sequential(nn.LayerNorm(hidden), back)
        self.cached: KeysAndValues | None = None

    def forward(self, tokens: Tensor, positions: Tensor) -> Tensor:
        lanes = max(1, round(self._share * len(tokens))) if self.training else len(tokens)
        instruction = self.cached or instruction_cache(self.llm, self.instruction)
        inputs, positions = self.soft_token(tokens[:lanes]), positions[:lanes]
        states = self.exit(hidden_states(self.llm, instruction, inputs, positions))
        return nn.functional.pad(states, (0, 0, 0, 0, 0, len(tokens) - lanes))


class TimedLmNetwork(nn.Module):
    def __init__(
        self,
        settings: TimedLmSettings,
        reader: LlmReader | None,
        codes: int,
        text_width: int | None,
    ) -> None:
        super().__init__()
        width, user = settings.width, len(USER_FEATURES)
        self.reader: nn.Module = reader or CausalTransformer(
            settings.model_copy(update={"history": settings.history + 2})
        )
        self.codes = nn.EmbeddingBag(settings.views * LEVELS * codes, width, mode="sum")
        nn.init.normal_(self.codes.weight, std=0.02)
        self.first_code: Tensor
        self.register_buffer("first_code", torch.arange(settings.views * LEVELS) * codes, False)
        self.text = nn.Linear(text_width, width, bias=False) if text_width else None
        self.centre: Tensor
        self.spread: Tensor
        self.register_buffer("centre", torch.zeros(len(READS)))
        self.register_buffer("spread", torch.ones(len(READS)))
        self.step = nn.Sequential(
            nn.Linear(STEP_FEATURES, width), nn.GELU(), nn.Linear(width, 2 * width)
        )
        self.present = nn.Linear(user, width)
        self.dropout = nn.Dropout(settings.dropout)
        self.norm = nn.LayerNorm(width)
        self.direction = nn.Linear(width, width)
        self.point = nn.Linear(width, _POINTERS)
        self.mood = nn.Linear(width, width)
        self.evidence = nn.Linear(len(READS) + 1, width)
        self.matches = nn.Linear(_POINTERS + 3, width, bias=False)
        self.weigh = nn.Sequential(nn.GELU(), nn.Linear(width, width), nn.GELU())
        self.verdict = nn.Linear(width, 1)
        self.rivals = nn.Linear(width, width)
        self.compared = nn.Linear(width, 1)

    def forward(
        self, batch: Batch, codes: Tensor, text: Tensor | None, known: Tensor, weights: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each candidate's score, and the part of it that comes of what the item is.

        `codes` and `text` are of `batch.rows`, with codes of -1 for an untrained item. Where
        `known` is false, a candidate is read as untrained. `weights` say, as logarithms, how many
        items each candidate stands for when they are compared.
        """
        has_codes = codes[:, :1] >= 0
        by_codes = self.codes(codes.clamp(min=0) + self.first_code) * has_codes
        by_text = self.text(text) if self.text else torch.zeros_like(by_codes)
        lanes, slots = batch.steps.shape[:2]
        sizes = torch.bincount(batch.bag_tokens, minlength=lanes * slots)
        shares = sizes[batch.bag_tokens].float() ** -0.75
        starts = sizes.cumsum(0) - sizes
        bags = nn.functional.embedding_bag(
            batch.bag_items, by_codes + by_text, starts, mode="sum", per_sample_weights=shares
        ).unflatten(0, (lanes, slots))
        features = ((batch.features - self.centre) / self.spread).clamp(-6, 6)
        gain, shift = self.step(batch.steps).chunk(2, dim=-1)
        steps = self.dropout(bags) * (1 + gain) + shift
        present = self.present(features[:, :1, -len(USER_FEATURES) :])
        tokens = torch.cat([steps, present], dim=1)
        states = tokens + self.reader(tokens, batch.positions).reshape(tokens.shape)
        is_step = (sizes > 0).view(lanes, slots, 1)
        pointers = self.point(states[:, :-1]).masked_fill(~is_step, -1e4).softmax(1)
        pointed = pointers.mT @ steps
        state = self.norm(states[:, -1:] + pointed.mean(1, keepdim=True))

        def of_candidates(table: Tensor) -> Tensor:
            return table.index_select(0, batch.candidates.ravel()).unflatten(
                0, batch.candidates.shape
            )

        known = known[..., None] & of_candidates(has_codes)
        items = of_candidates(by_codes) * known + of_candidates(by_text)
        sought = torch.cat([self.direction(self.dropout(state)), pointers.mT @ bags], dim=1)
        dots = items @ sought.mT
        likeness = (_unit(items) @ _unit(bags).mT) * is_step.mT
        matches = torch.cat([dots, likeness[..., -1:], likeness.amax(-1, keepdim=True)], dim=-1)
        hidden = self.evidence(torch.cat([features, known], dim=-1)) + self.mood(state)
        hidden = self.weigh(hidden + self.matches(matches))
        taste = dots.sum(-1)
        first = taste + self.verdict(hidden)[..., 0]

        mass = (first.detach() + weights).logsumexp(1, keepdim=True)
        shares = (first.detach() + weights - mass).exp()
        rivals = shares[:, None] @ hidden
        relative = (first - mass)[..., None]
        against = hidden + self.rivals(rivals)
        return (relative + self.compared(nn.functional.gelu(against)))[..., 0], taste


def _unit(vectors: Tensor) -> Tensor:
    return nn.functional.normalize(vectors, dim=-1, eps=1e-3)
