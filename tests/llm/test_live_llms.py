"""Prompted variants behind a real server."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest

from lastword import Recommender
from lastword.artifacts.models import ModelStore
from lastword.artifacts.part_files import StoredPart
from lastword.data.dataset import open_dataset
from lastword.llm import stored
from lastword.workflows.llm_servers import check_backends
from tests.llm.small_llm import prompted, trained
from tests.serving.fixtures import copy_of, replay
from tests.serving.live import Server, eventually, ids, is_running

USERS = ["user-0001", "user-0002", "user-0003"]


@pytest.fixture(scope="module")
def live(llm_shop, faulty_server, tmp_path_factory):
    workspace = copy_of(llm_shop, tmp_path_factory)
    remote = prompted("llmrank", "remote", "remote", backend="chat")
    trained(workspace, remote.model_copy(update={"deadline_ms": 300}))
    replay(workspace, "llamarec", "semantic-lm")
    keys = {"LASTWORD_CHAT_URL": faulty_server.url, "LASTWORD_CHAT_KEY": "sk-very-secret"}
    server = Server(workspace, "--variant", "llamarec", "--variant", "semantic-lm", env=keys)
    yield server
    server.close()


@pytest.mark.parametrize("variant", ["stella", "rpp", "llara", "collm", "genrec", "bigrec"])
@pytest.mark.slow
def test_served_lists_are_the_replayed_ones(live, variant):
    here = Recommender("shop", variant, home=live.workspace.root)
    with ThreadPoolExecutor(3) as pool:
        answers = pool.map(lambda user: live.recommend(user_id=user, variant=variant), USERS)
    for user, answer in zip(USERS, answers, strict=True):
        assert (answer["decided_by"], answer["degraded"]) == ("lm", None)
        expected = here.recommend(user)
        scores = [item["score"] for item in answer["items"]]
        rounding = 2 if variant in ("llara", "collm") else 0.1  # their `lm_weight` is 20
        assert scores == pytest.approx([item.score for item in expected.items], abs=rounding)
        assert len(set(ids(answer)) & set(expected.item_ids)) >= 9


@pytest.mark.slow
def test_probes_do_not_keep_a_prompted_llm_busy(live, faulty):
    faulty.says("A")
    with patch.dict(os.environ, {"LASTWORD_CHAT_URL": faulty.url}):
        replay(live.workspace, "remote")
    live.configure(arms={"remote": 1, "llamarec": 1})
    live.recommend(user_id=USERS[0], variant="remote")
    faulty.requests.clear()
    assert all(live.http.get("/readyz").is_success for _ in range(3)) and not faulty.requests


@pytest.mark.slow
def test_inventions_reach_the_trace_and_the_metrics(live, faulty):
    faulty.says("Z, B, B")
    answer = live.recommend(user_id=USERS[0], variant="remote", trace=True)
    assert answer["items"][0]["retriever_rank"] == 2 and len(set(ids(answer))) == 10
    assert answer["trace"].items() >= {"invented": 1, "repeated": 1, "filled": 9}.items()
    assert live.metric("lm_items_total", variant="remote", kind="invented") == 1


@pytest.mark.slow
def test_a_stuck_llm_keeps_its_own_deadline_and_holds_up_no_other(live, faulty):
    faulty.script = lambda path, body: None
    stuck = live.recommend(user_id=USERS[0], variant="remote", deadline_ms=None)
    assert (stuck["decided_by"], stuck["degraded"]) == ("retriever", "lm_timeout")
    eventually(lambda: faulty.requests)
    for variant in ("semantic-lm", "llamarec"):
        assert live.recommend(user_id=USERS[0], variant=variant)["decided_by"] == "lm"

    faulty.script = lambda path, body: (500, "Bad key sk-very-secret")
    faulty.released.set()
    eventually(lambda: "does not answer" in live.output)
    assert live.recommend(user_id=USERS[0], variant="remote")["degraded"] == "lm_unavailable"
    assert "very-secret" not in live.output


def test_serve_refuses_a_back_end_that_cannot_run_an_arm(llm_shop, lastword, faulty, tmp_path):
    serve = ["serve", "--data", "shop", "--variant", "llamarec", "--port", 0]
    faulty.script = lambda path, body: (200, {"data": [{"id": "other"}]})
    done = lastword(*serve, "--llm-url", faulty.url, home=llm_shop)
    assert done.returncode == 2 and "has other, but the recipe needs" in done.stderr


def test_the_check_before_ray_starts_loads_no_weights(llm_shop, faulty, monkeypatch):
    store = ModelStore(llm_shop, "shop")
    model = store.get("bigrec")
    adapter = StoredPart.open(llm_shop, model.decider).manifest.needs["adapter"]
    faulty.script = lambda path, body: (200, {"data": [{"id": "short-llm"}, {"id": adapter}]})
    monkeypatch.setenv("LASTWORD_LLM_URL", faulty.url)
    monkeypatch.setattr(stored, "for_answering", lambda *_: pytest.fail("weights were loaded"))
    check_backends(store, open_dataset(llm_shop, "shop").catalog, [model])
    assert [path for path, *_ in faulty.requests] == ["/v1/models"] * 2


def test_a_vllm_that_does_not_start_is_reported(tmp_path, short_llm, monkeypatch):
    from lastword.core.errors import LastwordError
    from lastword.serving.host.private_vllm import private_vllm

    program = tmp_path / "vllm"
    monkeypatch.setenv("LASTWORD_VLLM", str(program))
    for message in ("not installed", "did not start: RuntimeError: no GPU"):
        with pytest.raises(LastwordError, match=message):
            private_vllm(short_llm, "short", tmp_path / "log").__enter__()
        program.write_text("#!/bin/sh\necho 'RuntimeError: no GPU'\n")
        program.chmod(0o700)


def test_the_gpu_profile_runs_arms_on_a_vllm_of_its_own(
    llm_shop, short_llm, vllm_environment, lastword, tmp_path_factory
):
    workspace = copy_of(llm_shop, tmp_path_factory)
    variants = ["llmrank", "llamarec", "llara", "tallrec", "genrec", "bigrec"]
    exact = {"genrec": {"trie": True}, "tallrec": {"collm": True}}
    trained(
        workspace,
        *(prompted(v, short_llm, precision="float32", **exact.get(v, {})) for v in variants),
    )
    arms = ["--variant", "llamarec", "--variant", "sasrec"]
    server = Server(workspace, *arms, "--profile", "gpu", env=vllm_environment)
    try:
        for variant in variants:
            answer = server.recommend(user_id=USERS[0], variant=variant)
            expected = Recommender("shop", variant, home=workspace.root).recommend(USERS[0])
            assert (answer["decided_by"], ids(answer)) == ("lm", expected.item_ids), variant
        listed = {v["variant"]: v for v in server.call("GET", "/v1/variants")["variants"]}
        assert '"backend": "vllm"' in json.dumps(listed["llamarec"])
        started = server.processes()
        assert server.stop() == 0
        assert not any(map(is_running, started))
    finally:
        server.close()
