"""Experiments through the real commands, on the live server."""

import json

import pytest

from tests.serving.live import eventually, ids


def run(lastword, server, *arguments):
    done = lastword(*arguments, home=server.workspace, env={"LASTWORD_URL": server.url})
    assert done.returncode == 0, done.stderr
    return done.stdout


def report_when(server, name, is_whole):
    """Gateways log a moment after they answer."""

    def whole():
        report = server.call("GET", f"/v1/experiments/{name}")
        return is_whole(report) and report

    return eventually(whole)


@pytest.mark.slow
def test_a_simulated_lift_is_reported_and_its_traffic_replays(configurable, lastword):
    server, arms = configurable, {"covisit": 1, "sasrec": 1}
    extras = {"shadows": [{"variant": "popular"}], "exploration": {"share": 1, "pool": 3}}
    server.configure(experiment="planted", arms=arms, **extras)
    simulate = ["simulate", "--data", "shop", "--users", 250, "--json", "--lift"]
    sent = json.loads(run(lastword, server, *simulate, "covisit=-1"))["arms"]
    report = report_when(
        server, "planted", lambda report: sum(arm["users"] for arm in report["arms"]) == 250
    )
    assert (report["winner"], report["sample_ratio"]["alarm"]) == ("sasrec", False)
    for arm in report["arms"]:
        counts = sent[arm["name"]]
        assert [arm["clickers"], arm["converters"]] == [counts["clicks"], counts["purchases"]]
        assert arm["offline"]["model_version"] == arm["model_version"]
    assert 0 <= report["shadows"][0]["overlap"] < 1
    shown = run(lastword, server, "experiment", "report", "planted")
    assert "sasrec wins." in shown and "Offline NDCG@10" in shown

    replay = ["replay", "sasrec", "--data", "shop", "--traffic", "--experiment", "planted"]
    replayed = json.loads(run(lastword, server, *replay, "--json"))
    assert [row["different"] for row in replayed["reproductions"]] == [0, 0, 0]
    assert all(row["equal"] for row in replayed["reproductions"])
    assert replayed["estimates"][0]["snips"] is not None

    stranger = lastword(*simulate, "nope=1", "--url", server.url, home=server.workspace)
    assert stranger.returncode == 2 and "covisit, sasrec" in stranger.stderr


def test_interleaving_credits_the_arm_whose_items_are_clicked(configurable, catalog):
    server, pair = configurable, ["popular", "covisit"]
    server.configure(experiment="mixed", arms=dict.fromkeys(pair, 1), interleaving={"arms": pair})
    for number, item_id in enumerate(catalog.ids[:25]):
        (liked,) = ids(server.recommend(history=[item_id], variant="covisit", k=1))
        answer = server.recommend(user_id=f"mixed-{number}", history=[item_id])
        assert liked in ids(answer)[:2]
        server.send(f"mixed-{number}", liked)
    report = report_when(server, "mixed", lambda report: report["interleaving"]["users"] == 25)
    assert report["winner"] == "covisit"
    assert [arm["requests"] for arm in report["arms"]] == [25, 25]


def test_a_guardrail_takes_out_an_arm_that_falls_back(configurable, catalog):
    server, history = configurable, catalog.ids[:3]
    bounds = {"max_fallback_rate": 0.5, "min_requests": 10}
    server.configure(experiment="guarded", arms={"covisit": 1, "semantic-lm": 1}, guardrails=bounds)
    users = (f"guarded-{number}" for number in range(100))
    user_id = next(
        user for user in users if server.recommend(user_id=user, dry_run=True)["arm"] != "covisit"
    )
    for _ in range(12):
        server.recommend(user_id=user_id, history=history, deadline_ms=1)
    eventually(lambda: server.recommend(user_id=user_id, dry_run=True)["arm"] == "covisit")
    latest = server.call("GET", "/v1/config/history")["versions"][0]
    assert latest["source"] == "guardrail"
    assert latest["reason"].startswith("semantic-lm was rolled back: its fallback rate")
