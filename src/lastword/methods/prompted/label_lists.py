"""Asks an untuned LLM to order candidates by their letters, and reads whatever it answers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from pydantic import Field

from lastword.core.arrays import Rows
from lastword.data.values import INVENTED
from lastword.llm.constraints import EachOnce
from lastword.llm.interface import Ability, LanguageModel, Prompt
from lastword.llm.vocabulary import Vocabulary
from lastword.methods.prompted.base import RunSettings, ShortlistSettings
from lastword.methods.prompted.wording import LETTERS, Instruction, Wording

_QUESTION = "Answer with the letters alone, best first."
_OPENING = "Letters:"
_TOKENS_A_LABEL = 5  # in a free answer, with its number and punctuation
_NUMBERING = re.compile(r"^\s*(?:\d+[.):]|[-*•])?[\s*]*")
_LEADING_LABEL = re.compile(r"[(\[]?([A-Z])(?:[.):\]]|\**\s+[-\u2013])")


class ListSettings(RunSettings, ShortlistSettings):
    instruction: Instruction = (
        "Rank the candidates by how likely the shopper is to choose them next."
    )
    named: int = Field(10, ge=1, le=len(LETTERS))
    """How many labels the answer has room for."""
    examples: int = Field(0, ge=0, le=5)
    """How many of the history's last steps are shown as worked examples."""
    constrained: bool | None = None
    """Lets only unused labels be written. By default it does, unless the back end is chat."""

    def abilities(self) -> list[Ability]:
        return ["constraints"] if self.constrained else []


@dataclass(frozen=True)
class Listing:
    slots: list[int]
    """As the LLM named them, repeats and `INVENTED` included."""
    tokens: int

    @property
    def valid(self) -> list[int]:
        return [slot for slot in dict.fromkeys(self.slots) if slot != INVENTED]


class Lister:
    def __init__(self, lm: LanguageModel, wording: Wording, settings: ListSettings) -> None:
        self._lm = lm
        self._wording = wording
        self._settings = settings

    def ask(
        self,
        instruction: str | Sequence[tuple[str, str]],
        cases: Sequence[tuple[Rows, Rows]],
        named: int | None = None,
        abouts: Sequence[Sequence[str]] = (),
    ) -> list[Listing]:
        """Each case is a history, and the candidates in the order to show.

        In place of one instruction, each case may have its own, with a closing question.
        """
        own = (
            [(instruction, _QUESTION)] * len(cases) if isinstance(instruction, str) else instruction
        )
        prompts = [
            self._prompt(*words, *case, about)
            for words, case, about in zip(own, cases, abouts or [()] * len(cases), strict=True)
        ]
        vocabulary, named = self._lm.meter, named or self._settings.named
        if isinstance(vocabulary, Vocabulary) and self._settings.constrained is not False:
            labels = tuple(vocabulary.ids(f" {letter}")[-1] for letter in LETTERS)
            limits = [EachOnce(labels[: len(shown)], vocabulary.line_end) for _, shown in cases]
            answers = self._lm.generate(prompts, named, constraints=limits)
        else:
            answers = self._lm.generate(prompts, _TOKENS_A_LABEL * (named + 3))
        return [
            Listing(slots_in(answer.texts[0], self._wording.titles(shown)), answer.tokens)
            for answer, (_, shown) in zip(answers, cases, strict=True)
        ]

    def _prompt(
        self, instruction: str, question: str, history: Rows, shown: Rows, about: Sequence[str]
    ) -> Prompt:
        wording = self._wording

        def write(recent: Rows, tokens: int) -> Prompt:
            past, listed = wording.listing(recent, shown, tokens)
            steps = wording.titles(recent[-self._settings.examples - 1 :], tokens)
            worked = [
                f"Example: up to {before}, the right answer was {after}\n"
                for before, after in pairwise(steps)
            ]
            return Prompt(instruction, [[*past, *worked], [*listed, question]], _OPENING)

        return wording.fitted(history, write, about)


def slots_in(answer: str, titles: Sequence[str]) -> list[int]:
    """Takes labels in a row, or a label or a title on each line. Other prose is passed over."""
    slots: list[int] = []
    for raw in answer.splitlines():
        line = _NUMBERING.sub("", raw).strip()
        tail = line.rpartition(":")[2]
        if label := _LEADING_LABEL.match(line):
            letters = _bare_labels(line) or [label[1]]
        else:
            letters = _bare_labels(line) or _bare_labels(tail)
        if letters:
            slots += [LETTERS.index(letter) for letter in letters]
        elif quoted := [s for s, title in enumerate(titles) if title.lower() in line.lower()]:
            slots.append(max(quoted, key=lambda slot: len(titles[slot])))
        elif line and tail.strip() and line != raw.strip():  # an entry of a list, but of what?
            slots.append(INVENTED)
    return [slot if slot < len(titles) else INVENTED for slot in slots]


def _bare_labels(text: str) -> list[str]:
    words = re.findall(r"[^\W\d]\w*", text)
    labels = [word for word in words if word not in ("and", "then")]
    return labels if all(len(word) == 1 and word in LETTERS for word in labels) else []


def borda(rankings: Sequence[Sequence[int]], count: int) -> np.ndarray:
    """Points for each of `count` candidates. One that a ranking omits gets none from it."""
    points = np.zeros(count, np.float32)
    for ranking in rankings:
        points[list(ranking)] += count - np.arange(len(ranking))
    return points
