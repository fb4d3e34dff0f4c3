"""TALLRec: a tuned LLM says yes or no to one item at a time. CoLLM adds two soft tokens."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import Field
from scipy.special import expit

from lastword.artifacts.part_files import StoredPart
from lastword.artifacts.parts import COLLABORATIVE, Need, Part, Traits
from lastword.core.arrays import Floats, Mask, Rows
from lastword.data.catalog import Catalog
from lastword.data.values import Query
from lastword.llm.interface import Ability, Piece, Prompt
from lastword.llm.stored import Adapter
from lastword.methods.prompted.base import TuningSettings, on_candidates
from lastword.methods.prompted.projector import Projector
from lastword.methods.prompted.reranker import Reranker, RerankerSettings
from lastword.methods.prompted.wording import Instruction, Wording
from lastword.methods.sequential.retriever import Sequential
from lastword.pipeline.stages import LikeJudge

YES, NO = "Yes", "No"


class LikeTuning(TuningSettings):
    instruction: Instruction = "Say whether the shopper will like the item. Answer Yes or No."
    batch_size: int = Field(8, ge=1)
    validation_users: int = Field(96, ge=1)
    labels: Literal["ratings", "sampled"] = "ratings"
    """`sampled` sets the next item against a random one, which is not TALLRec's task."""
    like_above: float = 3.0
    shortlist: int = Field(20, ge=1, le=1000)
    retrieved_share: float = Field(0.5, ge=0, le=1)
    """Of the examples. In these, Yes is the candidate that was chosen, and No is another."""


class TallRecSettings(LikeTuning, RerankerSettings):
    collm: bool = False

    def abilities(self) -> list[Ability]:
        soft: list[Ability] = ["soft tokens"] if self.collm else []
        return ["log-probabilities", "adapters", *soft]


@dataclass(frozen=True)
class CollaborativeTokens:
    """The user's vector is SASRec's state, so that an unknown user has one too."""

    projector: Projector
    source: Sequential

    def of(self, history: Rows, items: Rows) -> Sequence[Piece]:
        """The user's token, and then each item's."""
        state = self.source.read([history])[0]
        return self.projector.tokens(np.vstack([state, self.source.vectors[items]]))


def like_prompts(
    wording: Wording,
    settings: LikeTuning,
    history: Rows,
    liked: Mask,
    items: Rows,
    soft: CollaborativeTokens | None,
    about: Sequence[str] = (),
) -> list[Prompt]:
    user, *marks = soft.of(history, items) if soft else [""] * (len(items) + 1)

    def prompt(item: int, mark: Piece) -> Prompt:
        def write(recent: Rows, tokens: int) -> Prompt:
            likes, past = liked[len(liked) - len(recent) :], []
            for heading, rows in (("Liked:\n", recent[likes]), ("Disliked:\n", recent[~likes])):
                lines = [f"- {title}\n" for title in wording.titles(rows, tokens)]
                past += [heading, *lines] if lines else []
            (title,) = wording.titles(range(item, item + 1), tokens)
            return Prompt(settings.instruction, [[*past, user, "Item:"], [f" {title}", mark]])

        return wording.fitted(history, write, about)

    return [prompt(item, mark) for item, mark in zip(items.tolist(), marks, strict=True)]


class LikeAdapter(Adapter):
    trainer = on_candidates("adapters:fit_like_adapter", 10, "adapters:check_ratings")
    settings_type = LikeTuning
    learns_from_candidates = True


class LikeProjector(Part):
    """CoLLM's second stage, which learns beside TALLRec's frozen adapter."""

    trainer = on_candidates("adapters:fit_like_projector", 10)
    settings_type = LikeTuning
    learns_from_candidates = True

    def __init__(self, stored: StoredPart, catalog: Catalog, needs: Mapping[str, Any]) -> None:
        projector = Projector.load(stored.group("projector"))
        self.tokens = CollaborativeTokens(projector, needs["collaborative"])

    @classmethod
    def builds_on(cls, settings: Any, traits: Traits) -> dict[str, Need]:
        return {
            "base": Need("pretrained"),
            "adapter": Need("like-adapter"),
            "collaborative": COLLABORATIVE,
        }


class TallRec(Reranker[TallRecSettings], LikeJudge):
    trainer = on_candidates("prior:fit_tallrec", 3)
    settings_type = TallRecSettings
    adapter_method = "like-adapter"

    def __init__(self, stored: StoredPart, catalog: Catalog, needs: Mapping[str, Any]) -> None:
        super().__init__(stored, catalog, needs)
        self.like_above = self.settings.like_above
        self._soft = needs["projector"].tokens if self.settings.collm else None

    @classmethod
    def builds_on(cls, settings: Any, traits: Traits) -> dict[str, Need]:
        soft = {"projector": Need("like-projector")} if settings.collm else {}
        return super().builds_on(settings, traits) | soft

    def judge(self, queries: Sequence[Query], shown: Sequence[Rows]) -> list[tuple[Floats, int]]:
        histories = [query.history.sequence for query in queries]
        liked = [np.ones(len(history), bool) for history in histories]
        return self._judged(histories, liked, shown, [query.about for query in queries])

    def alone(self, scores: Floats) -> Floats:
        return expit(scores)

    def like_chances(self, histories: Sequence[Rows], liked: Sequence[Mask], items: Rows) -> Floats:
        judged = self._judged(histories, liked, list(items[:, None]), [()] * len(items))
        return expit(np.concatenate([odds for odds, _ in judged]))

    def _judged(
        self,
        histories: Sequence[Rows],
        liked: Sequence[Mask],
        items: Sequence[Rows],
        abouts: Sequence[Sequence[str]],
    ) -> list[tuple[Floats, int]]:
        groups = [
            like_prompts(self.wording, self.settings, history, likes, own, self._soft, about)
            for history, likes, own, about in zip(histories, liked, items, abouts, strict=True)
        ]
        answers = iter(self.lm.score_labels([p for group in groups for p in group], [YES, NO]))
        return [
            (np.array([a.scores[0] - a.scores[1] for a in own]), sum(a.tokens for a in own))
            for own in ([next(answers) for _ in group] for group in groups)
        ]
