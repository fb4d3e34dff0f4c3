"""`lastword retrain`, beside a live server of a temporal shop."""

import itertools
import json
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from lastword.api.client import Client
from lastword.artifacts.models import ModelStore
from lastword.artifacts.retraining import retraining_status, sole_run
from lastword.core.workspace import Workspace
from lastword.data.dataset import open_dataset, save_dataset
from lastword.data.timeline import Timeline
from lastword.methods.covisit import fit as covisit
from lastword.pipeline.recipes import load_recipe
from lastword.training.train import train
from lastword.workflows.retraining import judging, run
from lastword.workflows.retraining.schedule import retraining_every
from tests.serving.live import PATIENT_MS, Server, eventually, ids
from tests.untimed_shop import generate_shop

USERS = [f"user-{number:04}" for number in range(1, 21)]
KILLED_AT_PROMOTION = """
import os, signal
from lastword.api.client import Client
from lastword.cli.main import main
Client.put_config = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)
main()
"""
NUMBERS = itertools.count()


def chained_shop(workspace, users=150, since=0):
    """Each user walks along the catalog, so that `covisit` can't miss unless it is broken."""
    items = generate_shop(users=20, items=60)[1]
    item_ids, hour = sorted(items["item_id"]), 3_600_000
    events = [
        {
            "user_id": f"user-{user:04}",
            "item_id": item_ids[(7 * user + step) % len(item_ids)],
            "timestamp": 1_700_000_000_000 + (since + 24 * step + user % 24) * hour,
        }
        for user in range(users)
        for step in range(8)
    ]
    return save_dataset(workspace, "shop", pl.DataFrame(events), items, protocol="temporal")


@pytest.fixture(scope="module")
def nightly(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("nightly") / "home")
    train(workspace, chained_shop(workspace), [load_recipe("covisit"), load_recipe("popular")])
    arms = ["--variant", "covisit", "--variant", "popular"]
    server = Server(workspace, *arms, "--retrain-every", "36h")
    rules = [{"pin": open_dataset(workspace, "shop").catalog.ids[0], "position": 5}]
    server.configure(experiment="launch", arms={"covisit": 1, "popular": 1}, rules=rules)
    config = server.call("GET", "/v1/config")
    config["arms"][0]["weight"] = 3  # so that users' arms depend on the config's history
    server.call("PUT", "/v1/config", config)
    yield server
    server.close()


@pytest.fixture
def retrain(nightly, lastword):
    """After a new event, so that there is something to learn."""
    item_id = open_dataset(nightly.workspace, "shop").catalog.ids[1]
    nightly.send(f"newcomer-{next(NUMBERS)}", item_id)
    options = ["--data", "shop", "--url", nightly.url]
    return lambda *more: lastword("retrain", *options, *more, home=nightly.workspace)


def versions(server):
    return {a["variant"]: a["model_version"] for a in server.call("GET", "/v1/config")["arms"]}


def newest(server):
    store = ModelStore(server.workspace, "shop")
    return {variant: store.get(variant).model_version for variant in ("covisit", "popular")}


def test_new_versions_take_over_and_all_else_stays(nightly, retrain):
    def state():
        config = nightly.call("GET", "/v1/config")
        config["arms"] = [arm | {"model_version": None} for arm in config["arms"]]
        return config, [nightly.recommend(user_id=user, dry_run=True)["arm"] for user in USERS]

    def after_anchor():
        return ids(nightly.recommend(history=[anchor], k=3, variant="covisit"))

    anchor = open_dataset(nightly.workspace, "shop").catalog.ids[5]
    nightly.call("PUT", "/v1/items/novelty", {"title": "Self-stirring teapot"})
    for number in range(40):
        nightly.send(f"fan-{number}", anchor, "novelty")
    nightly.call("DELETE", "/v1/users/fan-0")
    before, old = state(), versions(nightly)
    assert "novelty" not in after_anchor() and set(before[1]) == {"covisit", "popular"}

    with nightly.load(connections=1, pause=0.2, deadline_ms=PATIENT_MS) as responses:
        done = retrain()
        assert done.returncode == 0, done.stderr
        new = versions(nightly)
        eventually(lambda: responses[-1].json()["model_version"] in new.values())
    assert {response.json()["degraded"] for response in responses} == {None}
    assert "Promoted a new version of covisit, popular." in done.stdout
    assert new == newest(nightly) and not set(new.values()) & set(old.values())
    assert state() == before
    assert "novelty" in after_anchor()
    assert nightly.history("fan-1") == [anchor, "novelty"]
    assert "fan-0" not in open_dataset(nightly.workspace, "shop").events["user_id"]
    assert nightly.call("GET", "/v1/retraining")["last"]["outcome"] == "promoted"
    assert nightly.metric("retraining_interval_seconds") == 36 * 3600

    assert json.loads(retrain("--json").stdout)["outcome"] == "unchanged"
    assert versions(nightly) == new


def test_pruning_leaves_the_way_back_open(nightly, retrain):
    old = versions(nightly)
    assert retrain("--keep", 1).returncode == 0
    assert len(ModelStore(nightly.workspace, "shop").versions("covisit")) == 2 * 3  # with twins
    nightly.call("POST", "/v1/config/rollback")
    assert versions(nightly) == old
    nightly.call("POST", "/v1/config/rollback")


@pytest.mark.parametrize(("broken", "objection"), [("any", "clearly worse"), ("last", "last fit")])
def test_a_clearly_worse_version_is_held_back(nightly, retrain, monkeypatch, broken, objection):
    sound, old = covisit.fit_covisit, versions(nightly)

    def fit(job, settings):
        if broken == "any" or "all events" in job.name:
            rows = np.random.default_rng(0).permutation(job.events.rows)
            job = replace(job, events=replace(job.events, rows=rows))
        return sound(job, settings)

    monkeypatch.setattr(covisit, "fit_covisit", fit)
    done = retrain()
    assert (done.returncode, objection in done.stdout) == (1, True), done.stdout + done.stderr
    assert versions(nightly)["covisit"] == newest(nightly)["covisit"] == old["covisit"]
    assert versions(nightly)["popular"] != old["popular"]
    assert nightly.metric("retraining_held_back") == 1


@pytest.mark.parametrize(
    ("owner", "step"),
    [(run, "refresh_dataset"), (covisit, "fit_covisit"), (judging, "judged"), (run, "_promote")],
    ids=["refresh", "train", "replay", "promote"],
)
def test_a_failure_leaves_the_old_versions_serving(nightly, retrain, monkeypatch, owner, step):
    def full_disk(*arguments):
        raise OSError("No space left on device")

    before = versions(nightly), newest(nightly)
    monkeypatch.setattr(owner, step, full_disk)
    done = retrain()
    assert (done.returncode, "No space left" in done.stderr) == (1, True)
    assert (versions(nightly), newest(nightly)) == before
    assert nightly.metric("retraining_failed") == 1
    assert "No space left" in retraining_status(nightly.workspace, "shop").last.message


def test_a_change_of_weights_during_the_run_is_kept(nightly, retrain, monkeypatch):
    put_config, old = Client.put_config, versions(nightly)

    def after_someone_else(client, *arguments, **options):
        config = nightly.call("GET", "/v1/config")
        if config["arms"][0]["weight"] != 7:
            config["arms"][0]["weight"] = 7
            nightly.call("PUT", "/v1/config", config)
        return put_config(client, *arguments, **options)

    monkeypatch.setattr(Client, "put_config", after_someone_else)
    assert retrain().returncode == 0
    arm = nightly.call("GET", "/v1/config")["arms"][0]
    assert arm["weight"] == 7 and arm["model_version"] != old["covisit"]
    assert nightly.metric("retraining_failed") == 0


def test_a_killed_run_is_seen_and_the_next_scheduled_one_mends_it(nightly, retrain):
    home, old = nightly.workspace, versions(nightly)
    options = ["retrain", "--data", "shop", "--url", nightly.url, "--home", home.root]
    killed = subprocess.run([sys.executable, "-c", KILLED_AT_PROMOTION, *options])
    assert killed.returncode == -signal.SIGKILL
    assert versions(nightly) == newest(nightly) == old
    assert nightly.metric("retraining_failed") == 1

    overdue = time.time() - retraining_status(home, "shop").started.timestamp()
    with retraining_every(home, "shop", nightly.url, overdue):
        eventually(lambda: nightly.metric("retraining_failed") == 0, seconds=240)
    assert versions(nightly)["covisit"] != old["covisit"]


def test_a_second_run_changes_nothing(nightly, retrain):
    old = versions(nightly), open_dataset(nightly.workspace, "shop").fingerprint
    with sole_run(nightly.workspace, "shop"):
        done = retrain()
        assert retraining_status(nightly.workspace, "shop").running
    assert (done.returncode, "Another `lastword retrain`" in done.stderr) == (1, True)
    assert (versions(nightly), open_dataset(nightly.workspace, "shop").fingerprint) == old


def test_an_arm_that_tests_an_older_version_stays(nightly, retrain):
    config = nightly.call("GET", "/v1/config")
    assert retrain().returncode == 0
    pair = [config["arms"][0] | {"name": "old"}, {"variant": "covisit", "name": "new"}]
    before = nightly.call("PUT", "/v1/config", {"experiment": "ageing", "arms": pair})["arms"]
    nightly.send("latecomer", "novelty")
    assert retrain().returncode == 0
    after = nightly.call("GET", "/v1/config")["arms"]
    assert after[0] == before[0] and after[1]["model_version"] != before[1]["model_version"]


def test_another_workspaces_server_is_refused(nightly, lastword, tmp_path):
    chained_shop(Workspace(tmp_path), users=30)
    done = lastword("retrain", "--data", "shop", "--url", nightly.url, home=tmp_path)
    assert (done.returncode, "Give the --data and --home" in done.stderr) == (2, True)


def test_no_version_is_judged_on_events_that_it_was_fitted_on(tmp_path):
    workspace, store = Workspace(tmp_path), ModelStore(Workspace(tmp_path), "shop")
    recent = chained_shop(workspace)
    (old,) = train(workspace, recent, [load_recipe("covisit")])
    archive = chained_shop(workspace, users=600, since=-1000).events
    events = pl.concat([archive.with_columns(pl.col("user_id") + "-past"), recent.events])
    longer = save_dataset(workspace, "shop", events, recent.catalog.frame, protocol="temporal")
    (new,) = train(workspace, longer, [load_recipe("covisit")])
    unseen = Timeline(recent).span("test")
    assert Timeline(longer).span("test") < unseen
    users = len(set(Timeline(recent).asks("events", *unseen).users))
    assert judging.judged(store, longer, old, new).users == users < 150
