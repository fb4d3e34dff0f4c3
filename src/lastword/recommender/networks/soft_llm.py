"""A pretrained language model that reads one soft token for each item, and scores in one pass.

Its state at the last item says two things: which way the next item lies, and how much a
candidate's likeness to each history item should count, for it or against it.
"""

from dataclasses import dataclass
from typing import Any

import torch
from pydantic import Field
from torch import Tensor, nn
from transformers import DynamicCache

from lastword.recommender.networks.dropout import Dropout
from lastword.recommender.networks.packing import own_window
from lastword.recommender.networks.precision import mixed_precision
from lastword.recommender.networks.settings import NetworkSettings

# Text cosines around which likeness is read: from "the same shelf" to "the same product".
_LIKENESS = (0.15, 0.35, 0.6, 0.9)
_LIKENESS_SPREAD = 0.15
_POINTER_WIDTH = 16

KeysAndValues = list[tuple[Tensor, Tensor]]


class SoftLlmSettings(NetworkSettings):
    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    """A causal language model's hub name or folder."""
    layers: int = Field(2, ge=1, le=256)
    """How many of its first layers are kept."""
    pretrained: bool = True
    """False draws its weights at random, which shows what the pretraining is worth."""
    instruction: str = Field(
        "A shopper chose these products, oldest first. Predict the next one:",
        min_length=1,
        max_length=1000,
    )
    lora_rank: int = Field(8, ge=1, le=256)
    negatives: int = Field(1024, ge=1)
    temperature: float = Field(0.1, ge=0.02)
    collaborative_dropout: float = Field(0.5, ge=0, le=1)
    dropout: float = Field(0.2, ge=0, lt=1)
    epochs: int = Field(6, ge=1)
    min_steps: int = Field(100, ge=1)
    max_steps: int = Field(3000, ge=1)
    batch_size: int = Field(64, ge=1)


@dataclass(frozen=True)
class Reading:
    """What the model concluded at each slot that was asked for, lane by lane."""

    direction: Tensor
    """Lanes by asked slots by width."""
    pointers: Tensor
    """Lanes by asked slots by (slots times degrees of likeness)."""

    def scores(self, vectors: Tensor, likeness: Tensor) -> tuple[Tensor, Tensor]:
        """The two parts of each candidate's score, as lanes by asked slots by candidates.

        `likeness` holds text cosines, as lanes by slots by candidates.
        """
        centres = likeness.new_tensor(_LIKENESS)[:, None]
        degrees = (likeness.unsqueeze(2) - centres).abs_().mul_(-0.5 / _LIKENESS_SPREAD)
        degrees = degrees.add_(1).relu_().flatten(1, 2)
        units = nn.functional.normalize(vectors, dim=-1)
        return self.direction @ units.mT, self.pointers @ degrees


class SoftLlmNetwork(nn.Module):
    def __init__(
        self, settings: SoftLlmSettings, llm: Any, instruction: Tensor, widths: tuple[int, int]
    ) -> None:
        """`instruction` is its tokens' embeddings, and `widths` are text's and collaborative's."""
        super().__init__()
        width, hidden, degrees = settings.width, instruction.shape[1], len(_LIKENESS)
        self.llm = llm
        self.instruction: Tensor
        self.register_buffer("instruction", instruction)
        self._temperature = settings.temperature
        self._collaborative_dropout = settings.collaborative_dropout
        self.items = nn.Sequential(
            nn.Linear(sum(widths), 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )
        self.entry = nn.Sequential(nn.LayerNorm(width), Dropout(settings.dropout))
        self.soft_token = nn.Linear(width, hidden)
        self.exit = nn.Sequential(nn.LayerNorm(hidden), nn.Linear(hidden, width))
        self.direction = nn.Sequential(Dropout(settings.dropout), nn.Linear(width, width))
        self.point = nn.Linear(width, degrees * (2 * _POINTER_WIDTH + 1))
        nn.init.normal_(self.point.weight, std=0.01)
        recency = -0.2 * torch.arange(float(settings.history))
        self.recency = nn.Parameter(recency[:, None].repeat(1, degrees))

    def item_vectors(self, text: Tensor, collaborative: Tensor) -> Tensor:
        """The collaborative vectors have seen the training targets, so they are often withheld."""
        kept: Tensor | float = 1 - self._collaborative_dropout
        if self.training:
            kept = torch.rand_like(collaborative[..., :1]) < kept
        return self.items(torch.cat([text, collaborative * kept], dim=-1))

    def read_instruction(self) -> KeysAndValues:
        cache: Any = DynamicCache()
        self.llm(inputs_embeds=self.instruction[None], cache=cache, use_cache=True)
        return [(layer.keys, layer.values) for layer in cache.layers]

    def read(
        self, instruction: KeysAndValues, item_vectors: Tensor, positions: Tensor, asked: slice
    ) -> Reading:
        """Takes lanes by slots by width."""
        visible = own_window(positions)
        items = self.entry(item_vectors)
        with mixed_precision(items.device, self.training):
            hidden = self._hidden_states(instruction, items, positions, visible)
        # The skip path spares the frozen layers from having to carry each item through.
        states = items + self.exit(hidden.float())
        direction = nn.functional.normalize(self.direction(states[:, asked]), dim=-1)

        outputs = self.point(states).unflatten(-1, (len(_LIKENESS), -1))
        queries, keys, gates = outputs.split([_POINTER_WIDTH, _POINTER_WIDTH, 1], dim=-1)
        logits = torch.einsum("ltkd,ljkd->ltjk", queries[:, asked], keys) / _POINTER_WIDTH**0.5
        slots = torch.arange(positions.shape[1], device=positions.device)
        logits = logits + self.recency[(slots[asked, None] - slots).clamp(min=0)]
        shares = logits.masked_fill(~visible[:, asked, :, None], -torch.inf).softmax(2)
        pointers = shares * gates[:, asked].mT
        return Reading(direction / self._temperature, pointers.flatten(2))

    def _hidden_states(
        self, instruction: KeysAndValues, items: Tensor, positions: Tensor, visible: Tensor
    ) -> Tensor:
        lanes, before = len(positions), len(self.instruction)
        cache = DynamicCache()
        for layer, pair in enumerate(instruction):
            keys, values = (tensor.expand(lanes, -1, -1, -1) for tensor in pair)
            cache.update(keys, values, layer)
        hidden = ~nn.functional.pad(visible, (before, 0), value=True)
        return self.llm(
            inputs_embeds=self.soft_token(items),
            attention_mask=hidden[:, None] * torch.finfo(items.dtype).min,
            position_ids=positions + before,
            cache=cache,
        ).last_hidden_state


def without_vocabulary(llm: Any) -> Any:
    """Drops the token table, which soft tokens don't use, and a norm tuned to the last layer."""
    llm.set_input_embeddings(nn.Identity())
    if hasattr(llm, "norm"):
        llm.norm = nn.Identity()
    return llm
