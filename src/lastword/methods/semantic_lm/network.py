"""A causal language model over semantic ids.

A transformer reads one position for each item, the sum of its tokens' embeddings. From its state
a small decoder gives the next item's tokens one after another, each given those before it.
"""

import torch
from pydantic import Field
from torch import Tensor, nn

from lastword.methods.semantic_ids.ids import IdSettings
from lastword.nn.settings import TransformerSettings
from lastword.nn.transformer import CausalTransformer

COUNTERS = 16  # higher counters share the last token


class SemanticLmSettings(IdSettings, TransformerSettings):
    feed_forward: int = Field(2, ge=1, le=16)
    dropout: float = Field(0.3, ge=0, lt=1)
    epochs: int = Field(12, ge=1)


class SemanticLmNetwork(nn.Module):
    def __init__(self, settings: SemanticLmSettings, codes: int) -> None:
        super().__init__()
        sizes = [codes] * settings.levels + [COUNTERS]
        self.reader = CausalTransformer(settings)
        self.tokens = nn.EmbeddingBag(settings.views * sum(sizes), settings.width, mode="sum")
        nn.init.normal_(self.tokens.weight, std=0.02)
        self.decoders = nn.ModuleList(
            _IdDecoder(sizes, settings.width) for _ in range(settings.views)
        )
        ends = torch.tensor(sizes * settings.views).cumsum(0)
        self.first_token: Tensor
        self.register_buffer("first_token", ends - torch.tensor(sizes * settings.views), False)

    def read(self, ids: Tensor, positions: Tensor, blank: Tensor) -> Tensor:
        """A state for each slot. Where `blank` is set, the slot's item is not shown."""
        tokens = _capped(ids).flatten(0, 1).flatten(1) + self.first_token
        inputs = self.tokens(tokens).unflatten(0, positions.shape)
        return self.reader(inputs * ~blank.unsqueeze(-1), positions)

    def log_probabilities(self, states: Tensor, ids: Tensor) -> Tensor:
        """Of ids (states by candidates by views by tokens), token by token, as the views' mean."""
        views = zip(self.decoders, _capped(ids).unbind(2), strict=True)
        return torch.stack([decoder(states, view) for decoder, view in views]).mean(0)


class _IdDecoder(nn.Module):
    def __init__(self, sizes: list[int], width: int) -> None:
        super().__init__()
        self.project = nn.Linear(width, width)
        self.given = nn.ModuleList(nn.Embedding(size, width) for size in sizes[:-1])
        self.logits = nn.ModuleList(nn.Linear(width, size) for size in sizes)

    def forward(self, states: Tensor, ids: Tensor) -> Tensor:
        # The first token depends on the history alone, so all candidates share its softmax.
        scores = [self.logits[0](states).log_softmax(-1).gather(1, ids[..., 0])]
        context = self.project(states).unsqueeze(1)
        for level, given in enumerate(self.given, start=1):
            context = context + given(ids[..., level - 1])
            chances = self.logits[level](nn.functional.gelu(context)).log_softmax(-1)
            scores.append(chances.gather(2, ids[..., level, None]).squeeze(2))
        return torch.stack(scores, dim=-1)


def _capped(ids: Tensor) -> Tensor:
    return torch.cat([ids[..., :-1], ids[..., -1:].clamp(max=COUNTERS - 1)], dim=-1)
