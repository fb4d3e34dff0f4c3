"""RPP: four agents word a frozen LLM's ranking prompt for each user, round after round."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from lastword.artifacts.part_files import StoredPart
from lastword.artifacts.parts import COLLABORATIVE, TEXT, Need, Traits
from lastword.core.arrays import Floats, Rows
from lastword.data.catalog import Catalog
from lastword.data.values import INVENTED, Ablation, Candidates, Query, Ranking
from lastword.llm.interface import LanguageModel
from lastword.methods.prompted.base import Prompted, on_candidates
from lastword.methods.prompted.label_lists import Lister, Listing, ListSettings
from lastword.methods.prompted.wording import LETTERS, Wording
from lastword.nn.weights import loaded

# Stored agents pick these by number, so a sentence must keep its place and its words.
ROLES = (
    "",
    "You are a shop's recommender.",
    "You are a sales assistant who knows this shopper well.",
    "You are an expert on these products.",
    "You are good at reading people's tastes.",
)
MORE_ITEMS = (0, 1, 2)
GUIDANCE = (
    "",
    "First infer the shopper's tastes.",
    "Give the latest choice the most weight.",
    "Look for what the earlier choices share.",
    "Prefer what goes with the earlier choices.",
    "Prefer what is most like the earlier choices.",
    "Think of what the shopper will need next.",
    "Score each candidate to yourself, and then sort them.",
    "Rule out the unlikely candidates first.",
)
FORMATS = (
    "Answer with the letters alone, best first.",
    "List the letters, best first, with commas between them.",
    "Write one letter on each line, best first.",
    "Give a numbered list of the letters, best first.",
    "Name each letter once, from likeliest to least likely, and explain nothing.",
)
PATTERNS = (ROLES, MORE_ITEMS, GUIDANCE, FORMATS)
STATE_WIDTH = 64


class RppSettings(ListSettings):
    shortlist: int = Field(10, ge=2, le=len(LETTERS))
    history: int = Field(7, ge=1, le=1000)
    """The most items that the agents can come to show."""
    first_history: int = Field(1, ge=1)
    rounds: int = Field(3, ge=1, le=50)
    users: int = Field(64, ge=1)
    epochs: int = Field(3, ge=1)
    batch_size: int = Field(8, ge=1)
    actor_rate: float = Field(3e-4, gt=0)
    critic_rate: float = Field(5e-4, gt=0)
    discount: float = Field(0.95, ge=0, le=1)


@dataclass
class Episode:
    """One query's way through the rounds."""

    query: Query
    shown: Rows
    length: int
    """Of the history in the prompt."""
    prompt: str = ""
    """For the encoder: the sentences last chosen, and the titles from the newest back."""
    listing: Listing | None = None
    tokens: int = 0

    @property
    def order(self) -> list[int]:
        """The slots that the LLM named, and then the rest, as grounding would add them."""
        named = self.listing.valid if self.listing else []
        return list(dict.fromkeys([*named, *range(len(self.shown))]))


class Agents(nn.Module):
    def __init__(self, vector_width: int, prompt_width: int) -> None:
        super().__init__()
        self.user = nn.Linear(vector_width, STATE_WIDTH)
        self.ranking = nn.GRU(vector_width, STATE_WIDTH)
        self.prompt = nn.Linear(prompt_width, STATE_WIDTH).requires_grad_(False)
        """Principal components, which training sets before it starts."""
        self.actors = nn.ModuleList(_two_layers(len(pattern)) for pattern in PATTERNS)
        self.critics = nn.ModuleList(_two_layers(1) for _ in PATTERNS)


def _two_layers(outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(STATE_WIDTH, 64), nn.ReLU(), nn.Linear(64, outputs))


class Rounds:
    """The agents' world, for training and serving alike."""

    def __init__(
        self, lm: LanguageModel, wording: Wording, settings: RppSettings, needs: Mapping[str, Any]
    ) -> None:
        self._wording, self._settings = wording, settings
        self._lister = Lister(lm, wording, settings)
        self.collaborative, self.encoder = needs["collaborative"], needs["text"].encoder

    def start(self, query: Query, found: Candidates) -> Episode:
        return Episode(query, found.rows[: self._settings.shortlist], self._settings.first_history)

    def state(self, agents: Agents, episode: Episode) -> Tensor:
        """First the user's vector, and then the last prompt with the ranking that it gave."""
        if episode.listing is None:
            (user,) = self.collaborative.read([episode.query.history.sequence])
            return agents.user(_scaled(user))
        _, ranked = agents.ranking(
            _scaled(self.collaborative.vectors[episode.shown[episode.order]])
        )
        return agents.prompt(torch.from_numpy(self.encoder.encode([episode.prompt])[0])) + ranked[0]

    def word(self, episode: Episode, action: Sequence[int]) -> tuple[str, str]:
        """Moves the episode on, and gives the instruction and the closing question."""
        role, more, guidance, form = action
        episode.length = min(episode.length + MORE_ITEMS[more], self._settings.history)
        question = f"{GUIDANCE[guidance]} {FORMATS[form]}".strip()
        titles = self._wording.titles(episode.query.history.sequence[::-1][: episode.length])
        episode.prompt = " ".join([ROLES[role], question, *titles]).strip()
        return f"{ROLES[role]} {self._settings.instruction}".strip(), question

    def play(self, episodes: Sequence[Episode], actions: Sequence[Sequence[int]]) -> None:
        phrasings = [self.word(*pair) for pair in zip(episodes, actions, strict=True)]
        cases = [(e.query.history.sequence[-e.length :], e.shown) for e in episodes]
        listings = self._lister.ask(phrasings, cases, abouts=[e.query.about for e in episodes])
        for episode, listing in zip(episodes, listings, strict=True):
            episode.listing, episode.tokens = listing, episode.tokens + listing.tokens


def _scaled(vectors: Floats) -> Tensor:
    return torch.tensor(vectors) * vectors.shape[-1] ** 0.5


class Rpp(Prompted[RppSettings]):
    trainer = on_candidates("rpp:fit_rpp", 10)
    settings_type = RppSettings
    learns_from_candidates = True

    def __init__(self, stored: StoredPart, catalog: Catalog, needs: Mapping[str, Any]) -> None:
        super().__init__(stored, catalog, needs)
        weights = stored.group("agents")
        agents = Agents(weights["user.weight"].shape[1], weights["prompt.weight"].shape[1])
        self._agents = loaded(agents, weights, "cpu")
        self._rounds = Rounds(self.lm, self.wording, self.settings, needs)

    @classmethod
    def builds_on(cls, settings: Any, traits: Traits) -> dict[str, Need]:
        return super().builds_on(settings, traits) | {"collaborative": COLLABORATIVE, "text": TEXT}

    def rank(
        self, queries: Sequence[Query], retrieved: Sequence[Candidates], ablation: Ablation | None
    ) -> list[Ranking]:
        """The last round's answer counts, as no request says which round did best."""
        episodes = [self._rounds.start(*pair) for pair in zip(queries, retrieved, strict=True)]
        for _ in range(self.settings.rounds):
            states = [self._rounds.state(self._agents, episode) for episode in episodes]
            actions = [[int(actor(s).argmax()) for actor in self._agents.actors] for s in states]
            self._rounds.play(episodes, actions)
        rankings = []
        for episode in episodes:
            slots = np.array(episode.listing.slots if episode.listing else [], np.int64)
            rows = np.where(slots == INVENTED, INVENTED, episode.shown[slots])
            points = len(episode.shown) - np.arange(len(rows), dtype=np.float32)
            rankings.append(Ranking(rows, points, episode.tokens))
        return rankings
