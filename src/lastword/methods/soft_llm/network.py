"""A pretrained language model that reads one soft token for each item, and scores in one pass.

Its state at the last item says three things: which way the next item lies, how much a candidate's
likeness to each history item should count, for it or against it, and which codes will come.
"""

from dataclasses import dataclass
from typing import Any

import torch
from pydantic import Field
from torch import Tensor, nn

from lastword.nn.dropout import Dropout
from lastword.nn.packing import own_window
from lastword.nn.precision import mixed_precision
from lastword.nn.pretrained import quiet_transformers
from lastword.nn.settings import NetworkSettings

# Text cosines around which likeness is read: from "the same shelf" to "the same product".
_LIKENESS = (0.15, 0.35, 0.6, 0.9)
_LIKENESS_SPREAD = 0.15
_POINTER_WIDTH = 16
_CODE_DROPOUT = 0.2

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DEFAULT_INSTRUCTION = "A shopper chose these products, oldest first. Predict the next one:"
LAST = slice(-1, None)
KeysAndValues = list[tuple[Tensor, Tensor]]


class SoftLlmSettings(NetworkSettings):
    model: str = DEFAULT_MODEL
    """A causal language model's hub name or folder."""
    layers: int = Field(2, ge=1, le=256)
    """How many of its first layers are kept."""
    pretrained: bool = True
    """False draws its weights at random, which shows what the pretraining is worth."""
    instruction: str = Field(DEFAULT_INSTRUCTION, min_length=1, max_length=1000)
    views: int = Field(16, ge=0, le=64)
    """Clusterings of the items, each of which gives an item two codes."""
    codes: int = Field(256, ge=2, le=4096)
    """For each level; fewer on a small catalog."""
    ahead: int = Field(3, ge=1, le=20)
    """How many of the coming items each position learns to predict."""
    lora_rank: int = Field(8, ge=1, le=256)
    negatives: int = Field(768, ge=1)
    temperature: float = Field(0.1, ge=0.02)
    collaborative_dropout: float = Field(0.5, ge=0, le=1)
    dropout: float = Field(0.4, ge=0, lt=1)
    epochs: int = Field(6, ge=1)
    min_steps: int = Field(100, ge=1)
    max_steps: int = Field(3000, ge=1)
    batch_size: int = Field(128, ge=1)
    learning_rate: float = Field(4e-3, gt=0)


@dataclass(frozen=True)
class Items:
    text: Tensor
    vectors: Tensor
    """Projected from text and collaborative vectors."""
    codes: Tensor | None
    """The sum of their codes' embeddings, and last a bias."""

    def slots(self, these: slice) -> "Items":
        codes = None if self.codes is None else self.codes[:, these]
        return Items(self.text[:, these], self.vectors[:, these], codes)


@dataclass(frozen=True)
class Reading:
    """What the model concluded at each slot that was asked for, lane by lane."""

    direction: Tensor
    """Lanes by asked slots by width."""
    pointers: Tensor
    """Lanes by asked slots by (slots times degrees of likeness)."""
    code_direction: Tensor | None
    text: Tensor
    """Of every slot's item."""

    def scores(self, candidates: Items) -> list[Tensor]:
        """Each is lanes by asked slots by candidates: by vectors, by likeness, and by codes."""
        likeness = self.text @ candidates.text.mT
        centres = likeness.new_tensor(_LIKENESS)[:, None]
        degrees = (likeness.unsqueeze(2) - centres).abs_().mul_(-0.5 / _LIKENESS_SPREAD)
        degrees = degrees.add_(1).relu_().flatten(1, 2)
        scores = [self.direction @ _unit(candidates.vectors).mT, self.pointers @ degrees]
        if self.code_direction is not None and candidates.codes is not None:
            sums, bias = candidates.codes[..., :-1], candidates.codes[..., -1:]
            scores.append(self.code_direction @ _unit(sums).mT + bias.mT)
        return scores


class _Codes(nn.Module):
    def __init__(self, settings: SoftLlmSettings, codebooks: tuple[int, ...]) -> None:
        super().__init__()
        views, levels, codes, _ = codebooks
        self.table = nn.EmbeddingBag(views * levels * codes, settings.width, mode="sum")
        nn.init.normal_(self.table.weight, std=0.02)
        self.bias = nn.Linear(settings.width, 1, bias=False)
        nn.init.zeros_(self.bias.weight)
        self.direction = nn.Linear(settings.width, settings.width)
        self.first: Tensor
        self.register_buffer("first", torch.arange(views * levels) * codes, persistent=False)

    def forward(self, ids: Tensor, shown: Tensor) -> Tensor:
        """Takes items by views by (levels + 1). The counters are not read."""
        tokens = ids[..., :-1].flatten(-2).reshape(-1, len(self.first)) + self.first
        weights = None
        if self.training:
            weights = torch.ones(tokens.shape, device=tokens.device)
            weights = nn.functional.dropout(weights, _CODE_DROPOUT)
        sums = self.table(tokens, per_sample_weights=weights).unflatten(0, shown.shape)
        return torch.cat([sums, self.bias(sums)], dim=-1) * shown[..., None]


class SoftLlmNetwork(nn.Module):
    def __init__(
        self,
        settings: SoftLlmSettings,
        llm: Any,
        instruction: Tensor,
        widths: tuple[int, int],
        codebooks: tuple[int, ...] | None,
    ) -> None:
        """`instruction` is its tokens' embeddings, `widths` are text's and collaborative's, and
        `codebooks` is their shape.
        """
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
        self.codes = _Codes(settings, codebooks) if codebooks else None

    def embed(
        self, text: Tensor, collaborative: Tensor, ids: Tensor | None, shown: Tensor
    ) -> Items:
        """The collaborative vectors have seen the training targets, so they are often withheld."""
        kept: Tensor | float = 1 - self._collaborative_dropout
        if self.training:
            kept = torch.rand_like(collaborative[..., :1]) < kept
        text, collaborative = text * shown[..., None], collaborative * shown[..., None]
        vectors = self.items(torch.cat([text, collaborative * kept], dim=-1))
        return Items(text, vectors, self.codes(ids, shown) if self.codes else None)

    def read_instruction(self) -> KeysAndValues:
        return instruction_cache(self.llm, self.instruction)

    def read(
        self, instruction: KeysAndValues, history: Items, positions: Tensor, asked: slice
    ) -> Reading:
        """Takes lanes by slots."""
        visible = own_window(positions)
        codes = 0 if history.codes is None else history.codes[..., :-1]
        items = self.entry(history.vectors + codes)
        with mixed_precision(items.device, self.training):
            states_of = last_window_states if asked == LAST else hidden_states
            hidden = states_of(self.llm, instruction, self.soft_token(items), positions)
        # The skip path spares the frozen layers from having to carry each item through.
        states = items + self.exit(hidden.float())
        direction = _unit(self.direction(states[:, asked])) / self._temperature
        code_direction = None
        if self.codes:
            code_direction = _unit(self.codes.direction(self.direction[0](states[:, asked])))
            code_direction = code_direction / self._temperature

        outputs = self.point(states).unflatten(-1, (len(_LIKENESS), -1))
        queries, keys, gates = outputs.split([_POINTER_WIDTH, _POINTER_WIDTH, 1], dim=-1)
        logits = torch.einsum("ltkd,ljkd->ltjk", queries[:, asked], keys) / _POINTER_WIDTH**0.5
        slots = torch.arange(positions.shape[1], device=positions.device)
        logits = logits + self.recency[(slots[asked, None] - slots).clamp(min=0)]
        shares = logits.masked_fill(~visible[:, asked, :, None], -torch.inf).softmax(2)
        pointers = shares * gates[:, asked].mT
        return Reading(direction, pointers.flatten(2), code_direction, history.text)


def instruction_cache(llm: Any, instruction: Tensor) -> KeysAndValues:
    cache = quiet_transformers().DynamicCache()
    llm(inputs_embeds=instruction[None], cache=cache, use_cache=True)
    return [(layer.keys, layer.values) for layer in cache.layers]


def hidden_states(
    llm: Any, instruction: KeysAndValues, tokens: Tensor, positions: Tensor
) -> Tensor:
    """Of soft tokens, lanes by slots, that follow the instruction."""
    lanes, before = len(positions), instruction[0][0].shape[2]
    cache = quiet_transformers().DynamicCache()
    for layer, pair in enumerate(instruction):
        keys, values = (tensor.expand(lanes, -1, -1, -1) for tensor in pair)
        cache.update(keys, values, layer)
    hidden = ~nn.functional.pad(own_window(positions), (before, 0), value=True)
    return llm(
        inputs_embeds=tokens,
        attention_mask=hidden[:, None] * torch.finfo(torch.float32).min,
        position_ids=positions + before,
        cache=cache,
    ).last_hidden_state


def last_window_states(
    llm: Any, instruction: KeysAndValues, tokens: Tensor, positions: Tensor
) -> Tensor:
    """The same for each lane's last window alone, so that its padding costs the LLM nothing."""
    real, states = own_window(positions)[:, -1], torch.zeros_like(tokens)
    states[real] = hidden_states(llm, instruction, tokens[real][None], positions[real][None])[0]
    return states


def _unit(vectors: Tensor) -> Tensor:
    return nn.functional.normalize(vectors, dim=-1)


def without_vocabulary(llm: Any) -> Any:
    """Drops the token table, which soft tokens don't use, and a norm tuned to the last layer."""
    llm.set_input_embeddings(nn.Identity())
    if hasattr(llm, "norm"):
        llm.norm = nn.Identity()
    return llm
