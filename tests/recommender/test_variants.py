import numpy as np
import pytest

from lastword.artifacts.models import ModelStore
from lastword.data.catalog import Item, ItemChange
from lastword.pipeline.recipes import built_in_names
from tests.recommender.contract import Contract, DeciderContract, Loaded
from tests.small_shop import TIMED


class TestPopular(Contract):
    variant = "popular"
    decided_by = "popular"


class TestCovisit(Contract):
    variant = "covisit"


class TestText(Contract):
    variant = "text"
    reaches_new_items = True

    def test_an_edit_moves_the_item(self, changing):
        anchor, edited = changing.catalog.ids[0], changing.ids(changing.catalog.ids[:1], k=300)[-1]
        changing.change(ItemChange(edited, changing.catalog.item(anchor)))
        assert changing.ids([anchor])[0] == edited

    def test_the_encoder_matches_meanings_with_no_word_in_common(self, changing):
        model = ModelStore(changing.workspace, "shop").get("text")
        if model.diagnostics["encoder"]["encoder"] == "word-hashing":
            pytest.skip("the pretrained sentence encoder could not be had")
        changing.change(ItemChange("new", Item(title="Makes lattes and cappuccinos")))
        assert changing.catalog.item(changing.ids(["new"])[0]).category == "Coffee"


class TestBeeFormer(Contract):
    variant = "beeformer"
    reaches_new_items = True


class TestSasRec(Contract):
    variant = "sasrec"


class TestGru4Rec(Contract):
    variant = "gru4rec"


class TestBert4Rec(Contract):
    variant = "bert4rec"


class TestFusion(Contract):
    variant = "fusion"
    reaches_new_items = True


class TestSemanticLm(DeciderContract):
    variant = "semantic-lm"
    reaches_new_items = True

    def test_fifty_new_items_with_one_title_get_fifty_ids(self, changing):
        model = ModelStore(changing.workspace, "shop").get(self.variant)
        lm = changing.loader.part(model.decider)._lm
        before = lm.semantic_ids.ids.copy()
        for start in (0, 25):
            same = Item(title="Steel Kettle")
            changing.change(*(ItemChange(f"new-{n}", same) for n in range(start, start + 25)))
        ids = lm.semantic_ids.ids
        np.testing.assert_array_equal(ids[: len(before)], before)
        for view in range(ids.shape[1]):
            assert len(np.unique(ids[:, view], axis=0)) == len(before) + 50

    def test_its_candidates_are_fusions(self, model):
        fusion = Loaded(model.workspace, "fusion")
        assert set(model.ids(model.history, k=100)) == set(fusion.ids(model.history, k=100))


def test_every_built_in_recipe_inherits_the_contract():
    from tests.assistant import test_crag_contract  # noqa: F401
    from tests.generative import test_writers  # noqa: F401
    from tests.llm import test_contracts  # noqa: F401
    from tests.recommender import test_soft_llm  # noqa: F401

    suites = [Contract]
    for suite in suites:
        suites += suite.__subclasses__()
    assert {getattr(suite, "variant", None) for suite in suites} >= set(built_in_names()) - set(
        TIMED
    )
