import numpy as np
import polars as pl
import pytest
import torch

from lastword.core.workspace import Workspace
from lastword.data.catalog import ItemChange
from lastword.data.dataset import save_dataset
from lastword.methods.beeformer import fit
from lastword.methods.beeformer.fit import Learner, elsa_loss
from lastword.pipeline.loader import ModelLoader
from lastword.pipeline.recipes import load_recipe
from lastword.pipeline.recipes.recipe import PartSpec
from lastword.training.plan import plan_model
from lastword.training.train import train

# Whoever takes one of a pair takes the other, though they mean quite different things.
PAIRS = [("tent", "violin"), ("hammock", "printer"), ("guitar", "kettle"), ("scanner", "towel")]
COLOURS = ["red", "green", "blue", "black", "white", "grey"]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    workspace, random = Workspace(tmp_path_factory.mktemp("beeformer")), np.random.default_rng(0)
    titles = [f"{colour} {kind}" for pair in PAIRS for kind in pair for colour in COLOURS]
    events = [
        (f"user-{user}", title)
        for user in range(200)
        for title in random.permutation(titles[user % 4 * 12 :][:12])[:6]
    ]
    events = pl.DataFrame(events, ["user_id", "item_id"], orient="row")
    items = pl.DataFrame({"item_id": titles, "title": titles})
    return workspace, save_dataset(workspace, "pairs", events, items)


def recipe(**settings):
    retriever = PartSpec(method="beeformer", **settings)
    return load_recipe("beeformer").model_copy(update={"retrievers": [retriever]})


def test_the_loss_is_elsas():
    vectors = torch.tensor([[1.0, 0], [1, 0], [0, 1]])
    assert elsa_loss(vectors, torch.tensor([[1.0, 1, 0]])) == pytest.approx(0)
    # The first item predicts only the second, which this user did not take.
    assert elsa_loss(vectors, torch.tensor([[1.0, 0, 1]])) == pytest.approx(2)


@pytest.mark.parametrize("layers", [0, 1])
def test_a_new_item_is_placed_by_who_took_its_like(shop, layers):
    workspace, dataset = shop
    tuned = recipe(layers=layers, learning_rate=0.05, min_steps=20)
    [model] = train(workspace, dataset, [tuned], all_events=True)
    loader = ModelLoader(workspace, dataset.catalog)
    part, catalog = loader.part(model.retrievers[0]), dataset.catalog
    titles = {"new": "purple tent", "copy": "red tent"}
    changes = [
        ItemChange(item, catalog.item("red tent").model_copy(update={"item_id": item, "title": t}))
        for item, t in titles.items()
    ]
    loader.follow(catalog.changed(changes))
    names = ["new", "copy", "red tent", "red violin", "red hammock"]
    new, copy, tent, violin, hammock = part.vectors[loader.catalog.rows_of(names)]
    assert new @ violin > new @ hammock + 0.3
    np.testing.assert_allclose(copy, tent, atol=1e-4)


def test_encoding_in_chunks_gives_the_whole_batchs_gradient(shop, monkeypatch):
    def check(job, settings, learner: Learner):
        rows = np.arange(len(job.catalog))
        taken = (np.random.default_rng(0).random((8, len(rows))) < 0.2).astype(np.float32)
        for loss in learner.losses(rows, taken):
            loss.backward()
        weight = next(learner.layers.parameters())
        chunked, weight.grad = weight.grad, None
        raw = torch.nn.functional.normalize(learner.encoder.pooled(list(job.catalog.texts)), dim=1)
        elsa_loss(learner._vectors(rows, raw), torch.tensor(taken)).backward()
        return {"gap": float((chunked - weight.grad).norm() / weight.grad.norm())}

    monkeypatch.setattr(fit, "_CHUNK", 7)
    monkeypatch.setattr(fit, "_tune", check)
    [model] = train(*shop, [recipe(layers=2)])
    assert model.diagnostics["beeformer"]["gap"] < 1e-3


def test_the_default_reads_its_vectors_but_for_telling_alternatives_apart(shop, tmp_path):
    (tmp_path / "plain.yaml").write_text(
        "{extends: soft-llm, settings: {text: {encoder: word-hashing}, beeformer: {epochs: 2}}}"
    )
    plan = plan_model(load_recipe(str(tmp_path / "plain.yaml")), shop[1].catalog)
    tuned = plan.decider.needs["lm"].needs["text"]
    assert tuned.method == "beeformer" and tuned in plan.retrieval.retrievers
    assert plan.retrieval.retrievers[0].needs["text"] == tuned
    untuned = plan.scenarios["similar"]["retriever"].needs["text"]
    assert untuned.method == "text"
    assert tuned.settings["encoder"] == untuned.settings["encoder"] == "word-hashing"


def test_on_a_timed_log_the_default_keeps_untuned_vectors_unless_it_is_asked(shop, tmp_path):
    (tmp_path / "tuned.yaml").write_text(
        "{extends: fusion, settings: {beeformer: {on_timed_logs: true}}}"
    )
    for name, tuned in (("fusion", False), (str(tmp_path / "tuned.yaml"), True)):
        plan = plan_model(load_recipe(name), shop[1].catalog, has_times=True)
        assert ("beeformer" in {part.method for part in plan.parts}) == tuned
