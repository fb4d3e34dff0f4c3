"""LlamaRec and LLaRA: a tuned LLM reads all candidates, and their letters' odds rank them."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from lastword.artifacts.part_files import StoredPart
from lastword.artifacts.parts import COLLABORATIVE, Need, Traits
from lastword.core.arrays import Floats, Rows
from lastword.data.catalog import Catalog
from lastword.data.values import Query
from lastword.llm.interface import Ability, Prompt
from lastword.llm.stored import Adapter
from lastword.methods.prompted.base import ShortlistSettings, TuningSettings, on_candidates
from lastword.methods.prompted.projector import Projector
from lastword.methods.prompted.reranker import Reranker, RerankerSettings
from lastword.methods.prompted.wording import LETTERS, Instruction, SoftTokens, Wording

LABELS = [f" {letter}" for letter in LETTERS]


class ChoiceTuning(TuningSettings, ShortlistSettings):
    instruction: Instruction = "Pick the candidate that the shopper will choose next."
    lora_alpha: int = Field(32, ge=1)
    retrieved_share: float = Field(1.0, ge=0, le=1)
    """Of the examples. The rest are as in the papers: a training event among random items."""


class LlamaRecSettings(ChoiceTuning, RerankerSettings):
    def abilities(self) -> list[Ability]:
        return ["log-probabilities", "adapters"]


class LlaraSettings(ChoiceTuning, RerankerSettings):
    def abilities(self) -> list[Ability]:
        return ["log-probabilities", "adapters", "soft tokens"]


def choice_prompt(
    wording: Wording,
    settings: ChoiceTuning,
    history: Rows,
    candidates: Rows,
    soft_tokens: SoftTokens | None = None,
    about: Sequence[str] = (),
) -> Prompt:
    def write(recent: Rows, tokens: int) -> Prompt:
        sections = wording.listing(recent, candidates, tokens, soft_tokens)
        return Prompt(settings.instruction, sections, "Letter:")

    return wording.fitted(history, write, about)


class ChoiceAdapter(Adapter):
    trainer = on_candidates("adapters:fit_choice_adapter", 20)
    settings_type = ChoiceTuning
    learns_from_candidates = True


class SoftChoiceAdapter(ChoiceAdapter):
    """It holds the projector too, as they learn together."""

    trainer = on_candidates("adapters:fit_soft_choice_adapter", 20)

    @classmethod
    def builds_on(cls, settings: Any, traits: Traits) -> dict[str, Need]:
        return super().builds_on(settings, traits) | {"collaborative": COLLABORATIVE}


class LlamaRec(Reranker[Any]):
    trainer = on_candidates("prior:fit_llamarec", 2)
    settings_type: ClassVar[type[RerankerSettings]] = LlamaRecSettings
    adapter_method = "choice-adapter"
    _soft_tokens: SoftTokens | None = None

    def judge(self, queries: Sequence[Query], shown: Sequence[Rows]) -> list[tuple[Floats, int]]:
        prompts = [
            choice_prompt(
                self.wording, self.settings, q.history.sequence, rows, self._soft_tokens, q.about
            )
            for q, rows in zip(queries, shown, strict=True)
        ]
        answers = self.lm.score_continuations(prompts, [LABELS[: len(rows)] for rows in shown])
        return [(np.array(answer.scores), answer.tokens) for answer in answers]


class Llara(LlamaRec):
    trainer = on_candidates("prior:fit_llara", 2)
    settings_type = LlaraSettings
    adapter_method = "soft-choice-adapter"

    def __init__(self, stored: StoredPart, catalog: Catalog, needs: Mapping[str, Any]) -> None:
        super().__init__(stored, catalog, needs)
        projector = Projector.load(needs["adapter"].stored.group("projector"))
        self._soft_tokens = lambda rows: projector.tokens(needs["collaborative"].vectors[rows])

    @classmethod
    def builds_on(cls, settings: Any, traits: Traits) -> dict[str, Need]:
        return super().builds_on(settings, traits) | {"collaborative": COLLABORATIVE}
