import asyncio
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as LoopbackServer

from lastword.data.dataset import open_dataset
from lastword.workflows.benchmarks.performance.load import request_bodies
from lastword.workflows.benchmarks.performance.traffic import (
    Traffic,
    json_session,
    measure_one_client,
)


def against(handler, measure):
    async def run():
        app = web.Application()
        app.router.add_post("/", handler)
        async with LoopbackServer(app) as server, json_session() as session:
            return await measure(Traffic(session, str(server.make_url("/")), [b"{}"]))

    return asyncio.run(run())


def test_requests_keep_coming_while_a_server_stalls_and_their_wait_counts():
    arrived, all_here = [], asyncio.Event()

    async def stalled(request):
        arrived.append(request)
        if len(arrived) == 20:
            all_here.set()
        await all_here.wait()
        return web.json_response({})

    trial = against(stalled, lambda traffic: traffic.at_rate(40, seconds=0.5))
    assert trial.requests == 20 and trial.degraded == 0
    assert trial.p50_ms > 200 and not trial.is_sound


def test_fallbacks_and_errors_both_count_as_degraded():
    answers = iter([({"degraded": "lm_timeout"}, 200), ({}, 429), ({}, 200), ({}, 200)])

    async def faulty(request):
        body, status = next(answers)
        return web.json_response(body, status=status)

    trial = against(faulty, lambda traffic: traffic.at_rate(40, seconds=0.1))
    assert trial.degraded == 0.5 and not trial.is_sound


def test_a_server_that_always_falls_back_sustains_no_rate():
    async def fallback(request):
        return web.json_response({"degraded": "lm_timeout"})

    capacity = against(fallback, lambda traffic: traffic.capacity(0.05))
    assert capacity.sustained is None and len(capacity.fixed_rates) == 6


def test_real_histories_reach_a_live_server(server, trained_shop):
    bodies = [json.loads(body) for body in request_bodies(open_dataset(trained_shop, "shop"))]
    assert len({body["user_id"] for body in bodies}) == len(bodies) > 900
    quiet = {"variant": "semantic-lm", "dry_run": True, "deadline_ms": 10_000}
    sent = [json.dumps(body | quiet).encode() for body in bodies]
    trial = measure_one_client(f"{server.url}/v1/recommend", sent, seconds=0.3)
    assert trial.degraded == 0
    assert {"history", "retrieval", "lm", "ground"} <= trial.stage_ms.keys()


@pytest.mark.slow
def test_the_command_measures_a_server_and_both_references(shop, lastword, tmp_path):
    record = tmp_path / "load.json"
    options = ["--data", "shop", "--seconds", 0.5, "--rate", 5, "--output", record]
    options += ["--rounds", 2, "--by-user", "--events", 20]
    done = lastword("bench", "load", "semantic-lm", *options, home=shop)
    assert done.returncode == 0, done.stderr
    result = json.loads(record.read_text())
    assert [trial["rate"] for each in result["served"] for trial in each["fixed_rates"]] == [5, 5]
    assert [each["one_client"]["degraded"] for each in result["empty_chain"]] == [0, 0]
    assert result["recovery_seconds"] > 1 and result["idle_cores"] > 0
    assert result["events"]["events"] >= 500 and result["limit"]["per_second"] > 0
    assert {"gateway", "lm", "serve"} <= result["memory_mib"].keys()
    assert "empty chain" in done.stdout
    assert not shop.logs("shop").exists() and not shop.server("shop").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["load", "p5"], "is not trained"),
        (["load", "sasrec", "--output", "/dev/null/x.json"], "can't be written"),
        (["scale", "tiger"], "can't be stretched"),
    ],
)
def test_bad_input_is_refused_before_any_work(trained_shop, lastword, arguments, message):
    done = lastword("bench", *arguments, "--data", "shop", home=trained_shop)
    assert done.returncode == 2 and message in done.stderr
