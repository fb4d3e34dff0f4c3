"""Turns a collaborative vector into a soft token."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from lastword.core.arrays import Floats
from lastword.nn.weights import loaded


class Projector(nn.Module):
    def __init__(self, width: int, hidden: int, llm_width: int) -> None:
        super().__init__()
        self.entry = nn.Linear(width, hidden)
        self.exit = nn.Linear(hidden, llm_width)

    @classmethod
    def load(cls, weights: Mapping[str, np.ndarray]) -> "Projector":
        hidden, width = weights["entry.weight"].shape
        return loaded(cls(width, hidden, len(weights["exit.weight"])), weights, "cpu")

    def tokens(self, vectors: Floats) -> list[Tensor]:
        """Unit vectors are scaled to entries of about one, as the layers expect."""
        inputs = torch.tensor(vectors, device=self.entry.weight.device) * vectors.shape[1] ** 0.5
        hidden = self.entry(inputs)
        # GELU, spelled out: torch's own rounds otherwise in a replica than in replay, and an LLM
        # in 16 bits magnifies that.
        return list(self.exit(hidden * torch.special.ndtr(hidden)))
