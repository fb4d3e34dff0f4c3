import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lastword import Recommender
from lastword.core.errors import LastwordError
from lastword.core.workspace import Workspace
from lastword.data.dataset import save_dataset
from lastword.data.splits import LeaveOneOut, Sequences
from lastword.methods.fusion.head import Head, HeadSettings
from lastword.methods.fusion.head_fit import fit_head
from lastword.methods.semantic_ids.fit import checked_code_use, learn_mixed_ids, learn_semantic_ids
from lastword.methods.semantic_lm.network import SemanticLmSettings
from lastword.methods.sequential.spectral import spectral_vectors
from lastword.nn.settings import NetworkSettings
from lastword.pipeline.recipes import load_recipe
from lastword.training.job import Clock
from lastword.training.plan import plan_for
from lastword.training.train import train
from lastword.training.windows import Windows


def dataset_of(folder, *sequences):
    rows = [(f"u{user}", item) for user, items in enumerate(sequences) for item in items]
    events = pl.DataFrame(rows, schema=["user_id", "item_id"], orient="row")
    return save_dataset(Workspace(folder), "d", events)


def test_leave_one_out(tmp_path):
    dataset = dataset_of(tmp_path, "abcd", "ef")
    split, ids = LeaveOneOut(dataset), dataset.catalog.ids_of
    assert [ids(rows) for rows in split.training_events] == [["a", "b"], ["e", "f"]]
    for name, history, target in (("valid", "ab", "c"), ("test", "abc", "d")):
        cases = split.cases(name)
        assert (cases.user_ids, ids(cases.targets)) == (["u0"], [target])
        assert ids(cases.histories[0]) == list(history)


@given(st.lists(st.integers(1, 30), max_size=8), st.integers(1, 7))
def test_an_epoch_predicts_each_event_but_a_users_first_once(lengths, history):
    offsets = np.cumsum([0, 2, *lengths])
    events = Sequences(np.arange(offsets[-1]), offsets)
    windows = Windows(events, NetworkSettings(history=history, min_steps=1, epochs=1), seed=0)
    packed, targets = windows.batch(0)
    assert sorted(targets) == sorted(set(events.rows) - set(offsets))
    assert (packed.items.ravel()[packed.slots] + 1 == targets).all()
    assert packed.positions.max() < history


def test_covisits_fall_with_distance(tmp_path):
    dataset = dataset_of(tmp_path, "abcdxy")
    train(Workspace(tmp_path), dataset, [load_recipe("covisit")])
    answer = Recommender("d", "covisit", home=tmp_path).recommend(history=["a"], k=3)
    assert answer.item_ids == ["b", "c", "d"]
    expected = np.log1p(50 * 0.7 ** np.arange(3) / 5)
    assert [item.score for item in answer.items] == pytest.approx(expected)


def test_counts_below_five_score_alike(tmp_path):
    dataset = dataset_of(tmp_path, *["ab"] * 4, *["ac"] * 2, "d")
    train(Workspace(tmp_path), dataset, [load_recipe("popular")])
    answer = Recommender("d", "popular", home=tmp_path).recommend()
    assert answer.item_ids == list("abcd")
    assert [item.score for item in answer.items] == pytest.approx(np.log([6, 5, 5, 5]))


def test_items_with_one_vector_get_ids_of_their_own():
    vectors = np.random.default_rng(0).normal(size=(400, 8)).astype(np.float32)
    vectors[:50] = vectors[0]
    semantic_ids = learn_semantic_ids(vectors, np.arange(400), SemanticLmSettings(), seed=0)
    for ids in semantic_ids.ids.transpose(1, 0, 2):
        item_of = {tuple(tokens): item for item, tokens in enumerate(ids)}
        assert [item_of[tuple(tokens)] for tokens in ids] == list(range(400))
    assert min(checked_code_use(semantic_ids)) > 0.5


def test_a_collapse_fails_the_training():
    same = np.ones((400, 8), np.float32)
    with pytest.raises(LastwordError, match="collapsed"):
        checked_code_use(learn_semantic_ids(same, np.arange(400), SemanticLmSettings(), seed=0))


def test_every_other_view_of_mixed_ids_sees_the_text_alone():
    vectors = np.random.default_rng(0).standard_normal((400, 24), np.float32)
    vectors[200:, 8:16] = vectors[:200, 8:16]
    ids = learn_mixed_ids(vectors, slice(8, 16), views=4, codes=16, seed=0).ids
    alike = (ids[:200, :, :-1] == ids[200:, :, :-1]).all(axis=-1).mean(axis=0)
    assert alike[1::2].tolist() == [1, 1] and alike[::2].max() < 0.5


def test_the_prior_keeps_a_head_from_learning_noise():
    random = np.random.default_rng(0)
    inputs = random.standard_normal((600, 20, 8), np.float32)
    targets = (inputs[..., 0] + random.gumbel(size=(600, 20))).argmax(axis=1)
    examples = list(zip(inputs[:200], targets[:200], strict=True))

    def held_out_loss(settings):
        torch.manual_seed(0)
        scores = Head(fit_head(examples, 8, settings, Clock()))(inputs[200:])
        return torch.nn.functional.cross_entropy(torch.tensor(scores), torch.tensor(targets[200:]))

    assert held_out_loss(HeadSettings()) < held_out_loss(HeadSettings(prior=0)) - 0.1


def test_a_spectral_start_puts_items_that_share_users_together():
    random = np.random.default_rng(0)
    histories = [random.permutation(20)[:5] + 20 * (user % 10) for user in range(600)]
    events = Sequences(np.concatenate(histories), np.arange(0, 3001, 5))
    vectors = spectral_vectors(events, 201, width=16, steps=16, seed=0)
    likeness, shelves = vectors[:200] @ vectors[:200].T, np.arange(200) // 20
    together = shelves[:, None] == shelves
    assert likeness[together].mean() > 0.5 > 5 * abs(likeness[~together].mean())
    assert not vectors[200].any()


@pytest.mark.parametrize(
    ("histories", "share", "start"),
    [
        (["abcdyz", "dcbayz", "bdacyz"], 0, (16, 8)),  # only held-out steps recur
        (["abcdyz", "abdcyz", "cadayz"], 2 / 9, (0, 20)),
    ],
)
def test_sasrec_starts_at_random_where_training_steps_recur(tmp_path, histories, share, start):
    dataset = dataset_of(tmp_path, *histories)
    assert LeaveOneOut(dataset).training_events.recurring_share == share
    (sasrec,) = plan_for(load_recipe("sasrec"), dataset, "leave-one-out").retrieval.retrievers
    assert (sasrec.settings["spectral_steps"], sasrec.settings["epochs"]) == start
