"""GenRec: a tuned LLM writes the next item's title, which must match the catalog's exactly."""

from collections.abc import Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import Field

from lastword.artifacts.part_files import StoredPart
from lastword.artifacts.parts import Need, Trainer, Traits
from lastword.core.arrays import NO_ROWS, NO_SCORES, Rows
from lastword.data.allowed import Allowed
from lastword.data.catalog import Catalog
from lastword.data.values import INVENTED, Ablation, Candidates, Query, Ranking
from lastword.llm.constraints import OneOf, Trie
from lastword.llm.interface import Ability, Answer, Prompt
from lastword.llm.stored import Adapter
from lastword.llm.vocabulary import Vocabulary
from lastword.methods.popular.retriever import Popular
from lastword.methods.prompted.base import Prompted, RunSettings, TuningSettings
from lastword.methods.prompted.wording import Instruction, Wording

SPARE_TOKENS = 2
"""For the line's end, and for a cut title that splits into more tokens than it was cut to."""


class TitleTuning(TuningSettings):
    instruction: Instruction = "Write the title of the item that the shopper will choose next."
    title_tokens: int = Field(12, ge=1, le=512)
    prompt_tokens: int = Field(256, ge=32)
    steps: int = Field(600, ge=1)
    batch_size: int = Field(8, ge=1)
    validation_users: int = Field(96, ge=1)


class GenRecSettings(TitleTuning, RunSettings):
    beams: int = Field(10, ge=1, le=20)
    trie: bool = False
    """Lets only the titles of allowed items be written, which the paper does not."""

    def abilities(self) -> list[Ability]:
        return ["beam search", "adapters"]


def title_prompt(
    wording: Wording, settings: TitleTuning, history: Rows, about: Sequence[str] = ()
) -> Prompt:
    def write(recent: Rows, tokens: int) -> Prompt:
        return Prompt(settings.instruction, [[f"{t}\n" for t in wording.titles(recent, tokens)]])

    return wording.fitted(history, write, about)


class TitleAdapter(Adapter):
    trainer = Trainer("lastword.methods.prompted.fit.adapters:fit_title_adapter", 25)
    settings_type = TitleTuning


class _Titles:
    """One snapshot of the catalog, by title."""

    def __init__(self, wording: Wording, vocabulary: Vocabulary) -> None:
        self.catalog = wording.catalog
        self._vocabulary = vocabulary
        self._titles = wording.titles(range(len(self.catalog)))
        self.rows: dict[str, list[int]] = {}
        for row, title in enumerate(self._titles):
            self.rows.setdefault(title, []).append(row)

    @cached_property
    def trie(self) -> Trie:
        vocabulary = self._vocabulary
        return Trie([(*vocabulary.ids(title), vocabulary.line_end) for title in self._titles])


class GenRec(Prompted[GenRecSettings]):
    settings_type = GenRecSettings
    adapter_method = "title-adapter"
    generates = True

    def __init__(self, stored: StoredPart, catalog: Catalog, needs: Mapping[str, Any]) -> None:
        super().__init__(stored, catalog, needs)
        self._vocabulary: Vocabulary = needs["base"].vocabulary
        self._popular: Popular = needs["popular"]
        self._titles = self._indexed()

    @classmethod
    def builds_on(cls, settings: Any, traits: Traits) -> dict[str, Need]:
        return super().builds_on(settings, traits) | {"popular": Need("popular")}

    def follow(self, catalog: Catalog) -> None:
        super().follow(catalog)
        same = catalog.same_texts(self._titles.catalog)
        titles = copy(self._titles) if same else self._indexed()
        titles.catalog = catalog
        self._titles = titles

    def _indexed(self) -> _Titles:
        titles = _Titles(self.wording, self._vocabulary)
        if self.settings.trie:
            _ = titles.trie  # built here, so that no request waits for it
        return titles

    def rank(
        self, queries: Sequence[Query], retrieved: Sequence[Candidates], ablation: Ablation | None
    ) -> list[Ranking]:
        titles, settings = self._titles, self.settings
        allowed = [Allowed.for_query(titles.catalog, query) for query in queries]
        prompts = [
            title_prompt(self.wording, settings, q.history.sequence, q.about) for q in queries
        ]
        length, constraints = settings.title_tokens + SPARE_TOKENS, None
        if settings.trie:
            length = titles.trie.depth
            constraints = [OneOf(titles.trie, each.as_mask()) for each in allowed]
        answers = self.lm.generate(
            prompts, length, beams=settings.beams, one_line=True, constraints=constraints
        )
        return [self._matched(titles, *pair) for pair in zip(answers, allowed, strict=True)]

    def _matched(self, titles: _Titles, answer: Answer, allowed: Allowed) -> Ranking:
        if not answer.texts:
            return Ranking(NO_ROWS, NO_SCORES, answer.tokens)
        rows = [self._item(np.array(titles.rows.get(t, [INVENTED])), allowed) for t in answer.texts]
        scores = np.minimum.accumulate(np.array(answer.scores, np.float32))
        return Ranking(np.array(rows), scores, answer.tokens)

    def _item(self, namesakes: Rows, allowed: Allowed) -> int:
        """A title stands for the most popular allowed item that has it."""
        permitted = namesakes[allowed.permits(namesakes)]
        if not len(permitted):
            return int(namesakes[0])
        return int(permitted[self._popular.evidence(None, permitted).argmax()])
