"""Scores the constraints that are read from labelled messages."""

import time
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from lastword.assistant.chat.state import Sort
from lastword.assistant.chat.turn import Outcome
from lastword.assistant.words import words_of
from lastword.data.catalog import Catalog
from lastword.data.filters import Range
from lastword.llm.interface import BrokenAnswer
from lastword.offline_eval.replay import Advance
from lastword.offline_eval.tasks.dialogues import Heard, Start
from lastword.offline_eval.tasks.result import Figure, share_of

_MARKS = ("all_right", "category", "brand", "not_brand", "price", "sort", "answer")


class LabelledMessage(BaseModel):
    """The labels hold after `message`. `category` has all that would fit."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    before: list[str] = []
    message: str = Field(min_length=1, max_length=4000)
    category: list[str] = []
    brand: list[str] = []
    not_brand: list[str] = []
    min_price: float | None = None
    max_price: float | None = None
    sort: Sort = "match"
    answer: Outcome | None = None
    """The kind of reply that is due. Left out, any will do."""


def marks(catalog: Catalog, label: LabelledMessage, heard: Heard) -> dict[str, bool]:
    """A category is right if most of the items that it lets through are in a labelled one."""
    read = heard.constraints
    price, category = read.price or Range(), not (label.category or read.category)
    if label.category and read.category:
        let_through = catalog.matching({"category": [*read.category]})
        fitting = let_through & catalog.matching({"category": [*label.category]})
        category = bool(2 * fitting.sum() > let_through.sum())
    found = {
        "category": category,
        "brand": _same_brands(label.brand, read.brand),
        "not_brand": _same_brands(label.not_brand, read.not_brand),
        "price": (price.min, price.max) == (label.min_price, label.max_price),
        "sort": read.sort == label.sort,
        "answer": label.answer in (None, heard.outcome),
    }
    return {"all_right": all(found.values())} | found


def score_understanding(
    catalog: Catalog, messages: Sequence[LabelledMessage], start: Start, advance: Advance
) -> dict[str, Figure]:
    found, seconds = [], []
    for label in messages:
        talk, began = start([]), time.perf_counter()
        try:
            for message in label.before:
                talk(message)
            began = time.perf_counter()
            found.append(marks(catalog, label, talk(label.message)))
        except BrokenAnswer:  # a server would ask the tagger, but this scores the LLM
            found.append(dict.fromkeys(_MARKS, False))
        seconds.append(time.perf_counter() - began)
        advance(1)
    figures = {name: share_of(np.array([each[name] for each in found])) for name in _MARKS}
    return figures | {"median_ms": Figure(value=1000 * float(np.median(seconds)))}


def _same_brands(labelled: Sequence[str], read: Sequence[str]) -> bool:
    """`Samsung` and `Samsung Electronics` count as one."""

    def covered(names: Sequence[str], by: Sequence[str]) -> bool:
        keys, others = (["".join(words_of(name)) for name in each] for each in (names, by))
        return all(any(k.startswith(o) or o.startswith(k) for o in others) for k in keys)

    return covered(labelled, read) and covered(read, labelled)
