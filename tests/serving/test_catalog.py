"""The living catalog, through its routes."""

from concurrent.futures import ThreadPoolExecutor

from lastword.data.dataset import open_dataset
from lastword.data.traffic_log import TrafficLog
from tests.serving.live import eventually, ids


def test_a_new_item_is_recommended_with_no_training(server, catalog):
    twin = catalog.ids[20]
    fields = catalog.item(twin).model_dump() | {"model_cache": "new"}
    assert server.call("PUT", "/v1/items/new%2Fsimilar", fields)["item_id"] == "new/similar"
    assert server.call("GET", "/v1/items/new%2Fsimilar")["model_cache"] == "new"

    eventually(lambda: ids(server.recommend(history=[twin], variant="text"))[0] == "new/similar")
    filled = server.metric("grounding_repairs_total", variant="sasrec", repair="filled")
    listed = ["new/similar", catalog.ids[21]]  # sasrec has no vector for the first
    assert (
        ids(server.recommend(history=[twin], variant="sasrec", candidates=listed)) == listed[::-1]
    )
    assert server.metric("grounding_repairs_total", variant="sasrec", repair="filled") == filled + 1
    for variant in ("semantic-lm", "sasrec", "popular"):
        answer = server.recommend(history=[twin], variant=variant, filter={"model_cache": ["new"]})
        assert (ids(answer), answer["degraded"]) == (["new/similar"], None)
    reading = {"history": ["new/similar"], "variant": "semantic-lm"}
    eventually(lambda: server.recommend(**reading)["decided_by"] == "lm")
    server.call("DELETE", "/v1/items/new%2Fsimilar")


def test_a_hidden_item_leaves_every_path_and_can_come_back(server):
    item_id = ids(server.recommend())[0]
    item = server.call("GET", f"/v1/items/{item_id}")
    paths = [
        {},
        {"user_id": "user-0020", "variant": "semantic-lm", "seen": "keep"},
        {"user_id": "user-0020", "variant": "sasrec", "candidates": [item_id], "seen": "keep"},
        {"user_id": "user-0020", "deadline_ms": 0.01, "seen": "keep"},
    ]

    def shown():
        return [item_id in ids(server.recommend(k=500, **body)) for body in paths]

    assert all(shown())
    assert server.call("DELETE", f"/v1/items/{item_id}")["hidden"]
    assert not any(shown())
    server.call("PUT", f"/v1/items/{item_id}", item)
    assert all(shown())


def test_many_items_at_once_and_edits(server):
    items = [{"item_id": f"bulk-{n}", "title": f"Teapot {n}", "price": 7001 + n} for n in range(3)]
    assert server.call("POST", "/v1/items", {"items": items}) == {"accepted": 3}
    costly = {"user_id": "user-0021", "filter": {"price": {"min": 7000}}}
    assert sorted(ids(server.recommend(**costly))) == ["bulk-0", "bulk-1", "bulk-2"]
    server.call("PUT", "/v1/items/bulk-0", {"title": "Cheap teapot", "price": 1})
    server.call("PUT", "/v1/items/bulk-1", {"title": "Kettle", "price": 7500})
    server.call("PUT", "/v1/items/bulk-2", items[2] | {"hidden": True})
    assert [item["title"] for item in server.recommend(**costly)["items"]] == ["Kettle"]
    for words in ("TEAPOT cheap", "cheap téapots", "cheap teapto"):
        assert ids(server.call("GET", "/v1/items", params={"q": words}))[0] == "bulk-0"
    assert ids(server.call("GET", "/v1/items?q=bulk-2"))[0] == "bulk-2"
    assert ids(server.call("GET", "/v1/items?q=.*")) == []
    for item in items:
        server.call("DELETE", f"/v1/items/{item['item_id']}")


def test_a_patch_changes_one_field_and_is_logged(server):
    item = {"title": "Guitar", "category": ["Music", "Gifts"], "price": 900, "left": 2}
    put = server.call("PUT", "/v1/items/patched", item | {"hidden": True})
    assert server.call("PATCH", "/v1/items/patched", {"price": 700}) == put | {"price": 700}
    wanted = {"filter": {"category": ["music"], "left": {"min": 1}, "brand": {"not": ["x"]}}}
    assert ids(server.recommend(**wanted)) == []

    shown = {"item_id": "patched", "hidden": False}
    refusal = server.http.patch("/v1/items", json={"items": [shown, {"item_id": "nothing"}]})
    assert (refusal.status_code, ids(server.recommend(**wanted))) == (404, [])
    assert server.call("PATCH", "/v1/items", {"items": [shown]}) == {"accepted": 1}
    assert ids(server.recommend(user_id="user-0021", variant="sasrec", **wanted)) == ["patched"]
    assert "left" not in server.call("PATCH", "/v1/items/patched", {"left": None})
    assert ids(server.recommend(**wanted)) == []

    live = server.call("DELETE", "/v1/items/patched")
    server.call("POST", "/v1/drain")
    changes = [change for _, change in TrafficLog(server.workspace, "shop").catalog_changes()]
    logged = open_dataset(server.workspace, "shop").catalog.changed(changes)
    assert logged.item("patched").model_dump() | shown | {"hidden": True} == live
    assert logged.is_hidden("patched")


def test_edits_that_arrive_together_are_each_applied_before_their_answer(server):
    items = [{"item_id": f"fed-{n}", "title": "Fed", "hidden": True} for n in range(40)]
    server.call("POST", "/v1/items", {"items": items})

    def patch(number):
        return server.call("PATCH", f"/v1/items/fed-{number}", {"price": number + 1})

    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(patch, range(40)))
    assert [answer["price"] for answer in answers] == list(range(1, 41))
    assert [server.call("GET", f"/v1/items/fed-{n}") for n in range(40)] == answers


def test_changes_reach_every_gateway(configurable):
    server = configurable
    item_id = ids(server.recommend())[0]
    item = server.call("GET", f"/v1/items/{item_id}")
    server.call("DELETE", f"/v1/items/{item_id}")
    server.configure(experiment="everywhere", arms={"covisit": 1})

    def has_changed():
        with server.client() as fresh:
            answer = fresh.post("/v1/recommend", json={}).json()
        return answer["experiment"] == "everywhere" and item_id not in ids(answer)

    for paused in server.replicas("gateway"):  # so that the other one answers
        paused.suspend()
        try:  # the signal takes a moment, in which it could still accept the connection
            eventually(lambda paused=paused: paused.status() == "stopped")
            eventually(has_changed, seconds=3)
        finally:
            paused.resume()
    server.call("PUT", f"/v1/items/{item_id}", item)


def test_an_unknown_item_is_not_found(server):
    for method, body in {"GET": None, "DELETE": None, "PATCH": {"price": 1}}.items():
        assert server.http.request(method, "/v1/items/nothing", json=body).status_code == 404
