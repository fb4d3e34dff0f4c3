"""What any back end can be asked. It needs no torch."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

from lastword.core.errors import LastwordError

if TYPE_CHECKING:
    from torch import Tensor

    from lastword.llm.constraints import Constraint

Backend = Literal["transformers", "vllm", "chat"]
Ability = Literal["log-probabilities", "beam search", "constraints", "adapters", "soft tokens"]
"""What a method may need beyond plain generation."""

Piece: TypeAlias = "str | Tensor"
"""Text, or a soft token: a vector that stands where a token's embedding would."""


class LmUnavailable(LastwordError):
    """The model gave no answer in time, through no fault of the question."""


class BrokenAnswer(LmUnavailable):
    """The model wrote on until its answer was cut off, or broke its schema."""


@dataclass(frozen=True)
class Prompt:
    instruction: str
    sections: Sequence[Sequence[Piece]]
    """The user's turn. Prompts of one call that start with the same sections share that work."""
    opening: str = ""
    """The answer's first words, on back ends that let a caller write them."""


@dataclass(frozen=True)
class Answer:
    texts: list[str]
    scores: list[float]
    """Each text's summed log-probability, where the back end gives one."""
    tokens: int
    """Read and written, as an endpoint would bill them."""


@dataclass(frozen=True)
class Question:
    """Its answer is a JSON object with one field, which holds one of the options."""

    prompt: Prompt
    field: str
    options: Sequence[str]


class Meter(ABC):
    """Measures text in a model's tokens."""

    context: int
    """The most tokens that the model can hold."""

    @abstractmethod
    def cut(self, text: str, tokens: int) -> str: ...

    @abstractmethod
    def length(self, prompt: Prompt) -> int: ...

    def telling_starts(self, texts: Sequence[str]) -> list[str]:
        """Of each text, as much as it takes to tell it from the others."""
        return list(texts)


class LanguageModel(ABC):
    """Each method takes a batch, and may be called from any thread. Nothing is sampled."""

    backend: Backend
    identity: str
    """The same for two models only if they give the same answers."""
    meter: Meter

    def score_labels(self, prompts: Sequence[Prompt], labels: Sequence[str]) -> list[Answer]:
        """Every label's log-probability as the start of each prompt's answer, in their order."""
        return self.score_continuations(prompts, [labels] * len(prompts))

    def choose(self, questions: Sequence[Question]) -> list[list[float]]:
        """Each option's log-probability, when nothing but the options can be written."""
        prompts = [replace(q.prompt, opening=f'{{"{q.field}": "') for q in questions]
        starts = [self.meter.telling_starts([f'{o}"' for o in q.options]) for q in questions]
        answers = self.score_continuations(prompts, starts)
        return [(a.scores - np.logaddexp.reduce(a.scores)).tolist() for a in answers]

    @abstractmethod
    def score_continuations(
        self, prompts: Sequence[Prompt], continuations: Sequence[Sequence[str]]
    ) -> list[Answer]:
        """The same for texts of any length, of which each prompt has its own."""

    @abstractmethod
    def generate(
        self,
        prompts: Sequence[Prompt],
        max_tokens: int,
        *,
        beams: int = 1,
        one_line: bool = False,
        constraints: "Sequence[Constraint] | None" = None,
    ) -> list[Answer]:
        """Up to `beams` texts for each prompt, best first. A constrained one is one line."""
