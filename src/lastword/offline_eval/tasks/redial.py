"""Scores the assistant on ReDial: can it name the films that a human recommender went on to?"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from pydantic import BaseModel, Field

from lastword.core.arrays import best_first
from lastword.data.catalog import Catalog, stable_hash
from lastword.offline_eval.replay import Advance
from lastword.offline_eval.tasks.dialogues import Start, searched
from lastword.offline_eval.tasks.result import Figure, resampled
from lastword.search.item_search import ItemSearch

CUTOFFS = (1, 10, 50)
_MENTION = re.compile(r"@(\d+)")
_MESSAGE_CHARACTERS = 4000


class Message(BaseModel):
    text: str
    sender: int = Field(alias="senderWorkerId")


class Conversation(BaseModel, coerce_numbers_to_str=True):
    id: str = Field(alias="conversationId")
    seeker: int = Field(alias="initiatorWorkerId")
    messages: list[Message]

    def turns(self) -> Iterator[tuple[bool, str]]:
        """Whether the seeker speaks, and all that is said until the other does."""
        said: list[str] = []
        for message, following in zip(self.messages, [*self.messages[1:], None], strict=False):
            said.append(message.text)
            if following is None or following.sender != message.sender:
                yield message.sender == self.seeker, ". ".join(said)
                said = []


def halves(conversations: Sequence[Conversation]) -> tuple[list[Conversation], list[Conversation]]:
    ordered = sorted(conversations, key=lambda each: stable_hash(f"sample:{each.id}"))
    return ordered[::2], ordered[1::2]


def as_events(conversations: Sequence[Conversation], films: set[str]) -> pl.DataFrame:
    """Each conversation as a user, who took the films in the order of their first mention."""
    rows = [
        (each.id, film)
        for each in conversations
        for film in dict.fromkeys(_MENTION.findall(" ".join(m.text for m in each.messages)))
        if film in films
    ]
    return pl.DataFrame(rows, {"user_id": pl.String, "item_id": pl.String}, orient="row")


def score_redial(
    conversations: Sequence[Conversation],
    search: ItemSearch,
    counts: np.ndarray,
    start: Start,
    advance: Advance,
) -> tuple[dict[str, dict[str, Figure]], int]:
    """A target is a film that the recommender is the first to name. Also gives their number."""
    catalog, ranks, owners = search.catalog, defaultdict[str, list[int]](list), list[int]()
    for number, conversation in enumerate(conversations):
        mentioned, said, listed = list[str](), list[str](), list[str]()
        suggested = list[str]()  # which the conversation goes on reading as the user's history
        talk = start(suggested)
        for is_seeker, text in _until_the_last_suggestion(conversation):
            new = [
                f
                for f in dict.fromkeys(_MENTION.findall(text))
                if f in catalog and f not in mentioned
            ]
            if is_seeker:
                said.append(_with_titles(catalog, text))
                listed = talk(said[-1][:_MESSAGE_CHARACTERS]).item_ids or listed
            elif new and said:
                by_text = searched(search, " ".join(said[::-1]), [], 200)
                lists = {"chat": listed, "text search": by_text}
                lists["popularity"] = catalog.ids_of(best_first(counts)[:200])
                for method, films in lists.items():
                    fresh = [film for film in films if film not in mentioned]
                    ranks[method] += [fresh.index(f) + 1 if f in fresh else 0 for f in new]
                owners += [number] * len(new)
            mentioned += new
            suggested += [] if is_seeker else new
        advance(1)
    return {name: _recalls(np.array(own), np.array(owners)) for name, own in ranks.items()}, len(
        owners
    )


def _until_the_last_suggestion(conversation: Conversation) -> list[tuple[bool, str]]:
    turns = list(conversation.turns())
    while turns and (turns[-1][0] or not _MENTION.search(turns[-1][1])):
        turns.pop()
    return turns


def _with_titles(catalog: Catalog, text: str) -> str:
    return _MENTION.sub(lambda m: (m[1] in catalog and catalog.item(m[1]).title) or "", text)


def _recalls(ranks: np.ndarray, owners: np.ndarray) -> dict[str, Figure]:
    def measure(places: np.ndarray) -> dict[str, float]:
        own = ranks[places]
        return {f"recall@{k}": float(((own > 0) & (own <= k)).mean()) for k in CUTOFFS}

    return resampled(measure, owners)
