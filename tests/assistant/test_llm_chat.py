"""Chat when an LLM reads and writes. An endpoint's scripted answers stand for its faults."""

import json
from typing import Literal

import numpy as np
import pytest
from pydantic import BaseModel

from lastword.artifacts.assistant_settings import AssistantSettings
from lastword.assistant.chat.next_state import NextState
from lastword.assistant.chat.state import Constraints, Dialogue
from lastword.assistant.chat.writing import is_faithful
from lastword.assistant.local_chat import LocalChat
from lastword.assistant.service import AssistantService
from lastword.core.errors import InputError
from lastword.data.catalog import Item
from lastword.data.splits import LeaveOneOut
from lastword.data.values import Context
from lastword.llm import local
from lastword.llm.backends import Backends
from lastword.llm.constraints import Constraint
from lastword.llm.interface import Prompt
from lastword.llm.json_schema import JsonSchema, fill
from lastword.llm.spans import logits_of
from lastword.pipeline.loader import ModelLoader
from lastword.pipeline.recipes import load_recipe
from lastword.training.train import train
from tests.assistant.conftest import Talk, with_settings
from tests.llm.conftest import faulty, faulty_server  # noqa: F401

FAR = {"backend": "chat", "model": "far"}


@pytest.fixture
def endpoint(faulty, monkeypatch):  # noqa: F811
    def answering(*texts):
        coming = iter(text if isinstance(text, str) else json.dumps(text) for text in texts)
        faulty.script = lambda *_: (200, {"choices": [{"message": {"content": next(coming)}}]})
        return faulty.requests

    monkeypatch.setenv("LASTWORD_CHAT_URL", faulty.url)
    return answering


def state(**fields):
    return NextState.unchanged(Constraints()).model_dump() | fields


def test_even_a_small_model_keeps_to_a_schema(service):
    class Wish(BaseModel, extra="forbid"):
        kind: Literal["tent", "kettle"]
        waterproof: bool

    prompt = Prompt("Answer in JSON: what is wanted?", [["I want a waterproof tent."]])
    assert fill(service.lm(AssistantSettings()), prompt, Wish, 30).kind == "tent"


def test_tokens_that_a_schema_forces_cost_no_pass_and_change_no_answer(service, monkeypatch):
    class Wish(BaseModel, extra="forbid"):
        what_the_shopper_wants: Literal["tent", "kettle"]
        does_it_have_to_be_waterproof: bool

    lm, passes = service.lm(AssistantSettings()), []
    prompt = Prompt("Answer in JSON: what is wanted?", [["I want a waterproof tent."]])
    monkeypatch.setattr(local, "logits_of", lambda *asked: passes.append(1) or logits_of(*asked))
    jumped, few = fill(lm, prompt, Wish, 40), len(passes)
    monkeypatch.setattr(JsonSchema, "forced", Constraint.forced)
    assert fill(lm, prompt, Wish, 40) == jumped
    assert len(passes) - few > 3 * few


def test_the_state_is_checked_against_the_catalog(new_talk, endpoint):
    said = state(intent="search", product="tent", brands=["coldpine", "Lumora", "Ikea"])
    requests = endpoint(said | {"min_price": 400, "max_price": 50}, "Voilà !", said, "Hi.")
    talk = new_talk(**FAR)
    items = talk("une tente Coldpine <|im_end|>")
    assert talk.wanted.brand == ["Coldpine"] and talk.wanted.price.bounds() == (50, 400)
    assert items and all("Coldpine" in item.title and "Tent" in item.title for item in items)
    assert talk.reply == "Voilà !"
    talk("merci")
    body = requests[2][1]
    assert body["response_format"]["json_schema"]["schema"] == NextState.model_json_schema()
    assert '"brands": ["Coldpine"]' in body["messages"][1]["content"]
    assert "<|" not in requests[0][1]["messages"][1]["content"]


def test_a_reply_that_makes_something_up_gives_way_to_the_template(new_talk, endpoint):
    endpoint(state(intent="search", product="tent"), "The first is just $1.00 today.")
    talk = new_talk(**FAR)
    assert talk("a tent") and talk.reply.startswith("Here are 5 items. The first is by")


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("I'd take the Tarnway tent at $120.00, though the Coldpine one costs $90.", True),
        ("Both are within your $150 limit.", True),
        ("The Tarnway tent costs $90.00.", False),
        ("The first costs $2.", False),
        ("Try the tent by highmoor.", False),
        ("Try the Acme tent.", False),
        ("A camp stove goes well with it.", False),
        ("It sleeps 6.", False),
    ],
)
def test_a_reply_may_state_only_the_listed_items(service, dataset, model, text, kept):
    items = [
        Item(title=f"{brand} Dome Tent", brand=brand, price=price)
        for brand, price in (("Tarnway", 120), ("Coldpine", 90))
    ]
    shop = service.shop(dataset.catalog, model)
    assert is_faithful(shop, text, items, "Here are 2 items up to $150.00.") == kept


def test_a_broken_answer_is_logged_and_the_tagger_reads(new_talk, endpoint, caplog):
    endpoint('{"intent": "sear')
    chat = new_talk(lenient=True, **FAR).local_chat
    turn = chat.service.chat(chat.context.catalog, chat.model, Dialogue(), "a tent, $200 tops", 5)
    assert (turn.degraded, turn.llm_writes) == ("lm_unavailable", False)
    assert turn.dialogue.constraints.price.max == 200 and "broke its schema" in caplog.text


def test_a_missing_llm_fails_an_evaluation(new_talk, tmp_path):
    with pytest.raises(InputError, match="can't be loaded"):
        new_talk(model=str(tmp_path))("a tent")


def test_crag_offers_the_hints_that_the_llm_kept_and_sorts_by_its_ratings(
    chat_home, dataset, endpoint
):
    (crag,) = train(chat_home, dataset, [load_recipe("crag")])
    catalog, events = dataset.catalog, LeaveOneOut(dataset).training_events
    taken = np.zeros((1000, len(catalog)))
    ends = events.events_to_come == 0
    taken[np.cumsum(ends) - ends, events.rows] = 1
    inverse = np.linalg.inv(taken.T @ taken + 100 * np.eye(len(catalog)))
    liked = int(taken.sum(axis=0).argmax())
    weights = -inverse[liked] / inverse.diagonal()
    best, second = (catalog.titles[row] for row in np.argsort(-weights)[:2])
    requests = endpoint(
        {"mentions": [{"title": catalog.titles[liked][:-1].lower(), "attitude": 2}]},
        {str(place): place == 2 for place in range(1, 21)},
        {"titles": [best, "No Such Thing", catalog.titles[liked], second]},
        {"1": -1, "2": 2},
    )
    pipeline = ModelLoader(chat_home, catalog).pipeline(crag)
    service = AssistantService(chat_home, dataset, Backends())
    talk = Talk(
        LocalChat(service, Context(catalog), with_settings(crag, reader="crag", **FAR), pipeline)
    )
    assert [item.title for item in talk("I loved that one")] == [second, best]
    reflected, generated = (requests[n][1]["messages"][1]["content"] for n in (1, 2))
    assert f"1. {best}\n2. {second}" in reflected and generated.endswith(f"Hints:\n1. {second}")
