"""Faults between a real pipeline and the replay. test_live_replay.py has the real server."""

from dataclasses import dataclass, replace

import pytest

from lastword.artifacts.models import ModelStore
from lastword.core.errors import LastwordError
from lastword.data.dataset import open_dataset
from lastword.data.values import Context
from lastword.offline_eval import served
from lastword.offline_eval.comparisons import caveats
from lastword.offline_eval.replay import Replayer
from lastword.offline_eval.report.markdown import markdown
from lastword.offline_eval.results import read_results, save_result
from lastword.offline_eval.served import Agreement, replay_served
from lastword.pipeline.loader import ModelLoader
from tests.queries import of_ids

USERS = 30


@dataclass
class Answer:
    item_ids: list[str]
    model_version: str
    degraded: str | None


@pytest.fixture
def replay_with(trained_shop, monkeypatch):
    """Replays through `fault(number_of_the_call, sound_answer)`. Call 0 is the warm-up."""
    monkeypatch.setattr(served, "_PAUSES", (0, 0, 0))
    dataset, store = open_dataset(trained_shop, "shop"), ModelStore(trained_shop, "shop")
    model, catalog = store.get("sasrec"), dataset.catalog
    pipeline = ModelLoader(trained_shop, catalog).pipeline(model)
    replayer = Replayer(trained_shop, dataset, sample=USERS)

    def replay(fault):
        numbers = iter(range(1000))

        def ask(history):
            (slate,) = pipeline.recommend(Context(catalog), [of_ids(catalog, history)])
            return fault(
                next(numbers), Answer(catalog.ids_of(slate.rows), model.model_version, None)
            )

        return replay_served(replayer, store, "sasrec", ask, connections=1)[0]

    return replay


def fallback(answer):
    return replace(answer, item_ids=answer.item_ids[::-1], degraded="lm_timeout")


def test_a_degraded_answer_is_asked_for_again(replay_with):
    sound = replay_with(lambda number, answer: answer)
    shaky = replay_with(lambda number, answer: fallback(answer) if number % 2 else answer)
    assert (shaky.ranks, shaky.agreement) == (sound.ranks, sound.agreement)
    assert (sound.asked_again, shaky.asked_again, sound.agreement.different) == (0, USERS, 0)


def test_a_server_that_stays_degraded_gives_no_figure(replay_with):
    with pytest.raises(LastwordError, match="lm_timeout"):
        replay_with(lambda number, answer: fallback(answer) if number > 5 else answer)


def test_a_change_of_model_gives_no_figure(replay_with):
    with pytest.raises(LastwordError, match="changed sasrec's model version"):
        replay_with(lambda number, answer: replace(answer, model_version=str(number // 9)))


def test_wrong_lists_are_counted_and_reported(replay_with, tmp_path):
    def fault(number, answer):
        wrong = {3: answer.item_ids[::-1], 4: ["unheard-of", *answer.item_ids[1:]], 5: []}
        return replace(answer, item_ids=wrong.get(number, answer.item_ids))

    result = replay_with(fault)
    assert result.agreement == Agreement(equal=USERS - 3, near_ties=0, different=3)
    save_result(tmp_path, result)
    assert "| 90.00% | 0 | **3** | 0 |" in markdown("Results", *read_results(tmp_path))


def test_a_version_that_the_workspace_lacks_is_scored_but_not_compared(replay_with):
    result = replay_with(lambda number, answer: replace(answer, model_version="f" * 16))
    assert result.agreement is None and result.metrics["hit@10"] > 0
    assert "not compared" in caveats([result])[0]
