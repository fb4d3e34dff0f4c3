"""The assistant's evaluations, through the command's own code."""

import json
import math
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from lastword.artifacts.assistant_settings import AssistantSettings
from lastword.assistant.chat.state import Constraints
from lastword.assistant.service import AssistantService
from lastword.cli.main import app
from lastword.core.errors import InputError
from lastword.data.dataset import open_dataset
from lastword.llm.backends import Backends
from lastword.llm.interface import BrokenAnswer
from lastword.offline_eval.replay import Replayer
from lastword.offline_eval.tasks.dialogues import Heard, score_dialogues
from lastword.offline_eval.tasks.understanding import LabelledMessage, score_understanding
from lastword.search.item_search import ItemSearch

pytestmark = pytest.mark.usefixtures("tagger")
WORDS = ("Tripod", "Lantern", "Electric Guitar")


def run(shop, *arguments):
    every = [*map(str, arguments), "--home", str(shop.root), "--json"]
    done = CliRunner().invoke(app, every, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)["results"][0]


def task(shop, name, *arguments):
    return run(shop, "replay", "--data", "shop", "--task", name, *arguments)


def test_the_best_rating_method_on_validation_becomes_the_default(shop, dataset, tmp_path):
    saved = ["--sample", 6, "--save", tmp_path / "saved"]
    valid = task(shop, "rating", "--split", "valid", *saved)["metrics"]
    assert set(valid) == {"mean", "user-mean", "item-mean", "mf", "llm", "llm-few-shot"}
    best = min(valid, key=lambda method: valid[method]["rmse"])
    assert (
        AssistantService(shop, dataset, Backends()).default_method(AssistantSettings(), True)
        == best
    )
    assert {"mae", "rmse", "mape"} <= set(task(shop, "like", "--method", "mf")["metrics"]["mf"])
    page = CliRunner().invoke(app, ["results", str(tmp_path / "saved")]).stdout
    assert "| llm-few-shot |" in page and "replay --data shop --task rating --split valid" in page


def test_an_items_public_rating_needs_its_field(shop):
    with pytest.raises(InputError, match="--rating-field"):
        task(shop, "item-rating")
    found = task(shop, "item-rating", "--rating-field", "year", "--sample", 3)["metrics"]
    assert found["llm"]["mae"] > 2000 and "auc" not in found["llm"]


@pytest.mark.slow
def test_served_texts_have_no_unsupported_word(shop):
    explained = task(shop, "explanation", "covisit", "--sample", 3)
    assert explained["metrics"]["served"]["unsupported"] == 0
    assert explained["details"]["explained"] > 0
    assert task(shop, "summary", "--sample", 2)["metrics"]["few-shot, served"]["unsupported"] == 0


@pytest.mark.slow
def test_simulated_shoppers_find_their_items(shop, pretrained):
    chat = task(shop, "chat", "fusion", "--sample", 6, "--judge", pretrained)["metrics"]["chat"]
    assert chat["success"] > 0.5 and chat["violations"] == chat["invented"] == 0
    assert 1 <= chat["judged"] <= 5


def test_the_simulation_counts_what_a_careless_assistant_gets_wrong(trained_shop, dataset):
    dearest = dataset.catalog.frame.sort("price")["item_id"][-1]
    heard = Heard("It is by Acme and costs $0.50.", [dearest, "no-such-item"], Constraints())
    search = ItemSearch.by_words(dataset.catalog)
    figures, count = score_dialogues(
        Replayer(trained_shop, dataset), search, lambda _: lambda _: heard, 2, None, lambda _: None
    )
    chat = {name: figure.value for name, figure in figures["chat"].items()}
    assert (count, chat["success"], chat["invented"]) == (2, 0, 2 * 5 * 3)
    assert chat["violations"] >= 2 * 3


def test_labelled_messages_are_marked(shop, tmp_path):
    right = {"message": "a Tarnway tent under $90", "category": ["Camping"], "brand": ["Tarnway"]}
    path = tmp_path / "messages.jsonl"
    path.write_text("\n".join(map(json.dumps, [right | {"max_price": 90}, right])))
    marks = task(shop, "constraints", "popular", "--messages", path)["metrics"]["served"]
    assert (marks["all_right"], marks["price"], marks["brand"]) == (0.5, 0.5, 1)
    path.write_text('{"message": "hi"}\n{"massage": 1}')
    with pytest.raises(InputError, match=r"line 2: message: this is required"):
        task(shop, "constraints", "popular", "--messages", path)


def test_redial_fits_on_other_dialogues(shop, tmp_path):
    """Each liked film is followed by the same two others."""

    def dialogue(number, liked, suggested):
        texts = [(1, f"I loved @{liked}"), (2, f"Then see @{suggested} or @{suggested + 20}")]
        messages = [{"senderWorkerId": sender, "text": text} for sender, text in texts]
        return {"conversationId": number, "initiatorWorkerId": 1, "messages": messages}

    lines = [json.dumps(dialogue(n, n % 3, 10 + n % 3)) for n in range(24)]
    (tmp_path / "talks.jsonl").write_text("\n".join(lines))
    films = "".join(f"{n},Film {n} (1990),{n}\n" for n in range(40))
    (tmp_path / "films.csv").write_text(f"movieId,movieName,nbMentions\n{films}")
    files = "--dialogues", tmp_path / "talks.jsonl", "--movies", tmp_path / "films.csv"
    result = run(shop, "bench", "redial", "covisit", *files)
    assert (result["users"], result["details"]["fitted"]) == (12, 12)
    assert result["details"]["lm"] == "the tagger, on all-MiniLM-L6-v2"
    assert (
        result["metrics"]["chat"]["recall@1"] == 0.5 > result["metrics"]["popularity"]["recall@1"]
    )


def test_search_is_scored_on_judgments(chat_home, model, dataset, tmp_path):
    """The tripod gains 1, and the lantern that is labelled higher gains 4."""
    rows = [next(r for r, t in enumerate(dataset.catalog.titles) if w in t) for w in WORDS]
    tripod, lantern, guitar = (dataset.catalog.ids[row] for row in rows)
    path = tmp_path / "judged.csv"
    lines = [f"tripod;{tripod};2", f"tripod;{lantern};3", f"other;{guitar};1", "tripod;gone;4"]
    path.write_text("\r\n".join(["Query;Product ID;Relevance", *lines]), "utf-8-sig")
    result = task(chat_home, "search", "fusion", "--judgments", path)
    right = (1 + 4 / math.log2(3)) / (4 + 1 / math.log2(3))
    assert result["users"] == 1 and "reader from random weights" in result["metrics"]
    for method in ("served", "retriever alone", "BM25", "vectors alone"):
        assert result["metrics"][method]["reordered"] == pytest.approx(right)
    with pytest.raises(InputError, match="has no search"):
        task(chat_home, "search", "popular", "--judgments", path)
    path.write_text(f"query,item_id,label\ntripod,{tripod},good")
    with pytest.raises(InputError, match=r"line 2.*no number"):
        task(chat_home, "search", "fusion", "--judgments", path)


def test_a_broken_answer_counts_as_a_misreading_and_the_others_are_still_scored(shop):
    def talk(message):
        if message == "loop":
            raise BrokenAnswer("The LLM's answer was cut short.")
        return SimpleNamespace(constraints=Constraints(), outcome="vague")

    messages = [LabelledMessage(message=text) for text in ("loop", "hello", "hi", "hm")]
    catalog = open_dataset(shop, "shop").catalog
    figures = score_understanding(catalog, messages, lambda _: talk, lambda _: None)
    assert figures["all_right"].value == figures["price"].value == 0.75
