import json
import logging
import math

import numpy as np
import polars as pl
import pytest

from lastword import Recommender
from lastword.artifacts.models import ModelStore
from lastword.artifacts.part_files import StoredPart
from lastword.core.errors import InputError, LastwordError
from lastword.core.workspace import Workspace
from lastword.data.dataset import open_dataset, save_dataset
from lastword.data.erasure import record_erasure
from lastword.pipeline.recipes import load_recipe
from lastword.training import loop
from lastword.training.train import train
from lastword.training.windows import Windows
from lastword.workflows.default_variant import variant_to_train
from tests.small_shop import small_recipe
from tests.untimed_shop import generate_shop

EVENTS, ITEMS = generate_shop(users=120, items=100, seed=1)


def recipe(name="semantic-lm", steps=20, **fields):
    return small_recipe(name, steps, encoder="word-hashing", **fields)


def trained(folder, recipe, events=EVENTS, items=ITEMS, **options):
    workspace = Workspace(folder)
    return train(workspace, save_dataset(workspace, "d", events, items), [recipe], **options)[0]


def parts(model):
    return [model.popular, *model.retrievers, model.merger, model.decider]


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("reference"), recipe())


def test_a_seed_repeats_the_model_and_another_does_not(reference, tmp_path):
    assert trained(tmp_path, recipe()).model_version == reference.model_version
    assert trained(tmp_path, recipe(), seed=1).retrievers[0] != reference.retrievers[0]


def test_changing_every_test_target_changes_no_weight(reference, tmp_path):
    is_target = pl.int_range(pl.len()).over("user_id") == pl.len().over("user_id") - 1
    other = pl.when(is_target).then(pl.lit(ITEMS["item_id"][0])).otherwise("item_id")
    model = trained(tmp_path, recipe(), EVENTS.with_columns(item_id=other))
    assert model.dataset_fingerprint != reference.dataset_fingerprint
    assert parts(model) == parts(reference)


def test_rows_do_not_follow_the_order_in_which_items_appear(tmp_path):
    events = pl.DataFrame({"user_id": "u", "item_id": [str(n) for n in range(1000, 3000)]})
    rows = save_dataset(Workspace(tmp_path), "d", events).catalog.rows_of(events["item_id"])
    assert np.mean(rows[1:] == np.maximum.accumulate(rows)[:-1] + 1) < 0.005


def test_an_interrupted_run_resumes_to_the_same_weights(reference, tmp_path, monkeypatch, caplog):
    batch = Windows.batch

    def interrupted(self, step):
        if step == 13:
            raise KeyboardInterrupt
        return batch(self, step)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
        patch.setattr(Windows, "batch", interrupted)
        trained(tmp_path, recipe())
    with caplog.at_level(logging.INFO, "lastword"):
        assert trained(tmp_path, recipe()).model_version == reference.model_version
    assert "resuming at step 13" in caplog.text
    assert not list(Workspace(tmp_path).checkpoints.iterdir())


def test_minutes_ends_an_endless_schedule_and_the_result_is_not_reused(tmp_path, caplog):
    endless = recipe("sasrec", steps=10**9)
    model = trained(tmp_path, endless, minutes=0.02)
    assert model.cost.cut_short and model.diagnostics["sasrec"]["steps"] >= 1
    with caplog.at_level(logging.INFO, "lastword"):
        trained(tmp_path, endless, minutes=0.02)
    assert "sasrec: training" in caplog.text and "popular: training" not in caplog.text


def test_training_stops_when_validation_stops_improving(tmp_path):
    noise = EVENTS.with_columns(pl.col("item_id").shuffle(seed=0))
    diagnostics = trained(tmp_path, recipe("gru4rec", steps=200), noise).diagnostics["gru4rec"]
    assert diagnostics["steps"] == round(200 * (diagnostics["best_progress"] + 0.3)) < 200


def test_all_events_refits_and_keeps_a_twin_for_replay(reference, tmp_path):
    model = trained(tmp_path, recipe(), all_events=True)
    workspace = Workspace(tmp_path)
    assert model.replay_version == reference.model_version != model.model_version
    assert ModelStore(workspace, "d").get("semantic-lm").model_version == model.model_version
    assert StoredPart.open(workspace, model.popular).tensors["counts"].sum() == len(EVENTS)
    assert not set(model.retrievers[:3]) & set(reference.retrievers)
    answer = Recommender("d", home=tmp_path).recommend(EVENTS["user_id"][0])
    assert (answer.decided_by, len(answer.items)) == ("lm", 10)


def test_without_text_fusion_shares_the_plain_sasrec_and_text_is_refused(tmp_path):
    plain = trained(tmp_path, recipe("sasrec"), items=None)
    assert trained(tmp_path, recipe(), items=None).retrievers[0] == plain.retrievers[0]
    for name in ("text", "soft-llm"):
        with pytest.raises(InputError, match="needs items with text"):
            trained(tmp_path, recipe(name), items=None)
    assert variant_to_train(open_dataset(Workspace(tmp_path), "d").catalog) == "semantic-lm"


@pytest.mark.parametrize("length", [2, 4])
def test_a_tiny_log_trains_and_answers(tmp_path, length):
    events = pl.DataFrame({"user_id": "u", "item_id": list("abcd")[:length]})
    items = pl.DataFrame({"item_id": list("abcde"), "title": ["Same", "Same", None, "", "Same"]})
    trained(tmp_path, recipe(), events, items)
    answer = Recommender("d", home=tmp_path).recommend(history=["a"])
    assert sorted(answer.item_ids) == list("bcde")
    assert all(math.isfinite(item.score) for item in answer.items)


def test_a_log_with_no_order_is_refused(tmp_path):
    events = pl.DataFrame({"user_id": ["u", "v"], "item_id": ["a", "b"]})
    with pytest.raises(InputError, match="No user has two training events"):
        trained(tmp_path, recipe("sasrec"), events, None)


def test_a_diverging_run_is_an_error(tmp_path):
    wild = recipe("sasrec")
    wild.retrievers[0].model_extra.update(learning_rate=1e30)
    with pytest.raises(LastwordError, match="diverged"):
        trained(tmp_path, wild)


def test_diversity_spreads_a_slate_over_more_categories(shop):
    dataset = open_dataset(shop, "shop")
    varied = small_recipe("sasrec", name="varied", diversity=0.7)
    train(shop, dataset, [varied])
    requests = [{"user_id": user} for user in dataset.users["user_id"][:100]]
    plain, spread = (
        Recommender("shop", name, home=shop.root).recommend_many(requests)
        for name in ("sasrec", "varied")
    )

    def categories(answers):
        return sum(len({dataset.catalog.item(i).category for i in a.item_ids}) for a in answers)

    assert categories(spread) > 1.1 * categories(plain)
    assert [a.item_ids[0] for a in plain] == [a.item_ids[0] for a in spread]


@pytest.mark.slow
def test_the_command_trains_a_users_recipe_without_erased_users(shop, lastword, tmp_path):
    user = open_dataset(shop, "shop").users["user_id"][0]
    record_erasure(shop, "shop", user)
    (tmp_path / "near.yaml").write_text("{extends: covisit, settings: {covisit: {reach: 2}}}")
    done = lastword("train", tmp_path / "near.yaml", "--data", "shop", "--json", home=shop)
    [model] = json.loads(done.stdout)["models"]
    dataset = open_dataset(shop, "shop")
    assert user not in dataset.events["user_id"]
    assert ModelStore(shop, "shop").get("near").dataset_fingerprint == dataset.fingerprint
    listed = json.loads(lastword("variants", "--data", "shop", "--json", home=shop).stdout)
    assert listed["variants"][-1]["model_version"] == model["model_version"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["sasrec", "--data", "none"], "data import none"), (["x", "--data", "shop"], "one of")],
)
def test_bad_usage_exits_2_with_the_fix(trained_shop, lastword, arguments, message):
    done = lastword("train", *arguments, home=trained_shop)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr and "Traceback" not in done.stderr


def test_an_encoder_that_the_user_named_must_load(tmp_path):
    mine = load_recipe("text")
    mine.retrievers[0].model_extra.update(encoder=str(tmp_path))
    with pytest.raises(InputError, match="can't be loaded"):
        trained(tmp_path / "home", mine)
