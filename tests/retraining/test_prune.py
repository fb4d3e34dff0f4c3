"""`lastword prune`, on a shop that has been retrained for six nights."""

import json
import os
import shutil
import time

import pytest

from lastword import Recommender
from lastword.artifacts.models import ModelStore
from lastword.artifacts.retention import note_configs
from lastword.core.workspace import Workspace
from lastword.data.dataset import open_dataset, save_dataset
from lastword.pipeline.recipes import load_recipe
from lastword.training.train import train
from tests.untimed_shop import generate_shop
from tests.workspaces import linked_copy


@pytest.fixture(scope="module")
def aged(tmp_path_factory):
    """The workspace, and each night's version of `covisit`."""
    workspace, nights = Workspace(tmp_path_factory.mktemp("aged") / "home"), []
    events, items = generate_shop(users=120, items=60)[:2]
    for night in range(6):
        dataset = save_dataset(
            workspace, "shop", events.head(len(events) - 250 + 50 * night), items
        )
        nights += train(workspace, dataset, [load_recipe("covisit")], all_events=True)
    return workspace, nights


@pytest.fixture
def nights(aged):
    return aged[1]


@pytest.fixture
def home(aged, tmp_path):
    return linked_copy(aged[0], tmp_path / "home")


@pytest.fixture
def prune(lastword, home):
    def run(*options):
        done = lastword("prune", *options, "--json", home=home)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


def left(home, nights):
    """The nights whose models are still there. Each must answer, and have its twin and its data."""
    store = ModelStore(home, "shop")
    kept = [n for n, model in enumerate(nights) if model.model_version in store.versions("covisit")]
    for model in (nights[night] for night in kept):
        assert len(open_dataset(home, "shop", model.dataset_fingerprint).events)
        for version in (model.model_version, model.split_twin):
            recommender = Recommender("shop", "covisit", model_version=version, home=home.root)
            assert recommender.recommend("user-0001").decided_by == "retriever"
    assert len(store.versions("covisit")) == 2 * len(kept)
    return kept


def files(home):
    return {path for path in home.root.rglob("*") if path.is_file() and "lock" not in path.name}


def configure(home, nights, *live):
    note_configs(home, "shop", [[("covisit", nights[night].model_version)] for night in live])


def age(path, days):
    os.utime(path, (then := time.time() - days * 86_400, then))


def test_only_the_newest_versions_and_their_parts_stay(home, nights, prune, lastword):
    before = files(home)
    planned = prune("--keep", 2, "--dry-run")["removed"]
    assert files(home) == before
    assert prune("--keep", 2)["removed"] == planned
    assert left(home, nights) == [4, 5]
    store = ModelStore(home, "shop")
    models = [store.get("covisit", version) for version in store.versions("covisit")]
    stored = {path.parent.name for path in home.parts.glob("*/manifest.json")}
    assert stored == {part_id for model in models for part_id in model.parts}
    assert len(list((home.dataset("shop") / "versions").iterdir())) == 2
    assert lastword("prune", "--keep", 2, home=home).stdout == "Nothing to remove.\n"
    assert "training" not in lastword("train", "covisit", "--data", "shop", home=home).stderr


def test_the_live_version_and_its_rollback_stay_however_old(home, nights, prune):
    configure(home, nights, 2, 0, 1, 1, 1, 1)  # the last three changed only weights
    prune("--keep", 1)
    assert left(home, nights) == [0, 1, 5]


def test_the_dataset_version_that_a_server_reads_stays(home, nights, prune):
    configure(home, nights, 5)
    (home.server("shop") / "served").write_text(nights[1].dataset_fingerprint)
    prune("--keep", 1)
    assert len(open_dataset(home, "shop", nights[1].dataset_fingerprint).events)


def test_no_model_goes_while_it_is_unknown_which_are_live(home, nights, prune):
    home.server("shop").mkdir(parents=True)  # as an earlier release leaves it
    assert "unknown which are live" in prune("--keep", 1)["notes"][0]
    assert left(home, nights) == [0, 1, 2, 3, 4, 5]


def test_parts_that_another_dataset_uses_stay(home, nights, prune):
    first = open_dataset(home, "shop", nights[0].dataset_fingerprint)
    other = save_dataset(home, "other", first.events, first.catalog.frame)
    (model,) = train(home, other, [load_recipe("covisit")], all_events=True)
    assert model.parts == nights[0].parts
    prune("--data", "shop", "--keep", 1)
    assert left(home, nights) == [5]
    assert Recommender("other", "covisit", home=home.root).recommend("user-0001").items


def test_nothing_goes_while_a_training_runs(home, lastword, monkeypatch):
    before, refusals = files(home), []
    save = ModelStore.save

    def prune_and_save(store, *arguments, **options):
        refusals.append(lastword("prune", "--keep", 1, home=home))
        save(store, *arguments, **options)

    monkeypatch.setattr(ModelStore, "save", prune_and_save)
    train(home, open_dataset(home, "shop"), [load_recipe("popular")])
    assert (refusals[0].returncode, "A training is running" in refusals[0].stderr) == (1, True)
    assert before <= files(home)


def test_an_interrupted_training_can_be_resumed_for_two_days(home, nights, prune):
    shutil.rmtree(home.models("shop") / "covisit" / nights[0].model_version)
    orphan = home.parts / nights[0].retrievers[0]
    checkpoint, staged = home.checkpoints / "a.safetensors", home.parts / ".tmp-a"
    index = home.root / "caches" / "indexes" / f"{orphan.name}-{'0' * 16}"
    for folder in (checkpoint.parent, staged, index):
        folder.mkdir(parents=True, exist_ok=True)
    checkpoint.touch()
    leftovers = [orphan, checkpoint, staged, index]
    for days, stay in [(1, True), (3, False)]:
        for path in leftovers:
            age(path, days)
        prune("--keep", 9)
        assert [path.exists() for path in leftovers] == [stay] * 4


def test_a_model_that_cannot_be_read_stops_it_before_anything_goes(home, nights, lastword):
    manifest = home.models("shop") / "covisit" / nights[5].model_version / "manifest.json"
    manifest.write_text("{")
    before = files(home)
    done = lastword("prune", "--keep", 1, home=home)
    assert (done.returncode, str(manifest) in done.stderr, files(home)) == (1, True, before)
