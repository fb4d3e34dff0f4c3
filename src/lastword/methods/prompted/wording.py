"""How items enter a prompt: as one line of plain text each, within a budget of tokens."""

import string
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Annotated

from pydantic import Field

from lastword.core.arrays import Rows
from lastword.core.errors import InputError
from lastword.data.catalog import Catalog
from lastword.llm.interface import Meter, Piece, Prompt
from lastword.llm.quoting import as_data
from lastword.llm.stored import PretrainedSettings

LETTERS = string.ascii_uppercase
Instruction = Annotated[str, Field(min_length=1, max_length=4000)]
SoftTokens = Callable[[Rows], Sequence[Piece]]
"""Gives one for each item."""

_CHARACTERS_A_TOKEN = 20  # at most; a huge title would stall the tokenizer
_CACHED_TITLES = 2**16
_ROOM_FOR_THE_ANSWER = 128
_ABOUT_TOKENS = 96
_UNTITLED = "Untitled"


class PromptSettings(PretrainedSettings):
    instruction: Instruction
    history: int = Field(5, ge=1, le=1000)
    title_tokens: int = Field(8, ge=1, le=512)
    prompt_tokens: int = Field(512, ge=32)


class Wording:
    """Training and serving both write their prompts through this."""

    def __init__(self, catalog: Catalog, meter: Meter, settings: PromptSettings) -> None:
        self.catalog = catalog
        self._meter = meter
        self._settings = settings
        self._budget = min(settings.prompt_tokens, meter.context - _ROOM_FOR_THE_ANSWER)
        self._short = lru_cache(_CACHED_TITLES)(self._shortened)

    def titles(self, rows: Rows | range, tokens: int | None = None) -> list[str]:
        catalog, tokens = self.catalog, tokens or self._settings.title_tokens
        return [self._short(catalog.titles[row] or catalog.texts[row], tokens) for row in rows]

    def fitted(
        self, history: Rows, write: Callable[[Rows, int], Prompt], about: Sequence[str] = ()
    ) -> Prompt:
        """Drops the oldest items and then shortens titles, until `write`'s prompt fits.

        `about` comes on top, so that prompts with and without it show the same items.
        """
        history, title_tokens = history[-self._settings.history :], self._settings.title_tokens
        while self._meter.length(prompt := write(history, title_tokens)) > self._budget:
            if len(history) > 1:
                history = history[1:]
            elif title_tokens > 1:
                title_tokens = title_tokens * 3 // 4
            else:
                raise InputError(
                    f"The instruction and the candidates don't fit in {self._budget} tokens. "
                    "Raise the recipe's `prompt_tokens`, or lower its `shortlist`."
                )
        each = _ABOUT_TOKENS // max(len(about), 1)
        lines = [f"\n{self._short(line, each)}" for line in about]
        return replace(prompt, sections=[*prompt.sections, lines]) if lines else prompt

    def listing(
        self,
        history: Rows,
        candidates: Rows,
        title_tokens: int,
        soft_tokens: SoftTokens | None = None,
    ) -> tuple[list[Piece], list[Piece]]:
        """Two sections: the history, and the candidates under their letters."""

        def lines(rows: Rows, starts: Sequence[str]) -> list[Piece]:
            titles = self.titles(rows, title_tokens)
            ends = soft_tokens(rows) if soft_tokens else [""] * len(rows)
            return [p for line in zip(starts, titles, ends, strict=False) for p in (*line, "\n")]

        return (
            ["Chosen so far, oldest first:\n", *lines(history, ["- "] * len(history))],
            ["Candidates:\n", *lines(candidates, [f"{letter}. " for letter in LETTERS])],
        )

    def _shortened(self, title: str, tokens: int) -> str:
        return self._meter.cut(as_data(title[: tokens * _CHARACTERS_A_TOKEN]), tokens) or _UNTITLED
