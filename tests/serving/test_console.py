"""The console in headless Chromium, on the live server."""

import re
import shutil
import time
from urllib.parse import quote

import pytest

from lastword.artifacts.assistant_settings import AssistantSettings
from lastword.artifacts.models import ModelStore
from lastword.artifacts.retraining import RetrainedArm, Retraining, RetrainingStatus
from lastword.assistant.chat.tagger.teaching import teach_once
from lastword.data.dataset import open_dataset
from lastword.data.made_up import is_made_up
from lastword.experiments.config import ConfigVersion
from lastword.experiments.plan import assigned_arm
from lastword.experiments.split import fresh_split
from lastword.offline_eval.ensure import ensure_records
from tests.serving.live import eventually, ids
from tests.workspaces import linked_copy

playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
expect = playwright.expect

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on PATH")

PATIENCE_MS = 60_000
MARKUP = '<img src="x" onerror="document.title=1"><b>bold</b> `&amp;`'


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE_MS)
    with playwright.sync_playwright() as driver:
        # No name resolves, so the browser's own services reach nothing either.
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
        yield driver.chromium.launch(executable_path=CHROMIUM, args=offline)


@pytest.fixture
def page(browser, server):
    """Fails the test if a script fails, the page's policy is broken or a request goes elsewhere."""
    page = browser.new_page(base_url=server.url, viewport={"width": 1400, "height": 900})
    page.set_default_timeout(PATIENCE_MS)
    urls, errors, messages = [], [], []
    page.on("request", lambda request: urls.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: messages.append(message))
    yield page
    page.close()
    assert urls and all(url.startswith(f"{server.url}/") for url in urls)
    assert not errors
    # The browser logs each refused call of the API, which tests bring about on purpose.
    logged = [message for message in messages if message.type == "error"]
    assert not [message.text for message in logged if "/v1/" not in message.location["url"]]


def card(page, name):
    return page.get_by_role("region", name=name, exact=True)


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def expect_slates(page, server, **request):
    """Waits until two variants' lists are what the API gives. Returns the LM's answer."""
    for variant in ("sasrec", "semantic-lm"):
        answer = server.recommend(variant=variant, dry_run=True, trace=True, **request)
        names = [item["title"] or item["item_id"] for item in answer["items"]]
        expect(card(page, variant).locator(".title")).to_have_text(names)
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
    return answer


def first_history(server):
    (user_id,) = server.call("GET", "/v1/users?limit=1")["users"]
    return user_id, server.history(user_id)


def load_user(page, user_id):
    page.get_by_label("User id").fill(user_id)
    page.get_by_label("User id").press("Enter")


def weights(server):
    return {arm["variant"]: arm["weight"] for arm in server.call("GET", "/v1/config")["arms"]}


def fits_the_screen(page):
    return page.locator("html").evaluate("root => root.scrollWidth <= root.clientWidth")


def test_the_first_page_shows_the_lms_moves_and_a_click_changes_the_lists(page, server):
    user_id, history = first_history(server)
    page.goto("/")
    items = expect_slates(page, server, history=history)["items"]
    slate = card(page, "semantic-lm")
    moves = [item["retriever_rank"] - place for place, item in enumerate(items, start=1)]
    arrows = ["=" if not move else f"{'▲' if move > 0 else '▼'} {abs(move)}" for move in moves]
    expect(slate.locator(".move strong")).to_have_text(arrows)
    expect(slate.locator(".stages dd")).to_have_text([re.compile(r"\d ms$")] * 4)
    expect(card(page, "sasrec").locator(".move")).to_have_count(0)

    with page.expect_request("**/v1/events") as sent:
        slate.get_by_role("button").nth(2).press("Enter")
    clicked = items[2]["item_id"]
    expect_slates(page, server, history=[*history, clicked])
    expect(slate.get_by_role("button").nth(2)).to_be_focused()
    (event,) = sent.value.post_data_json["events"]
    assert is_made_up(event["user_id"])
    assert server.history(event["user_id"]) == [clicked]
    assert server.history(user_id) == history

    page.get_by_label("Deadline").select_option("1 ms")
    expect(slate).to_contain_text("Degraded")


def test_a_history_is_built_from_the_catalog_and_users_text_stays_text(page, server, catalog):
    user_id, marked, untitled = f"console/{MARKUP}?#", "console/<i>1</i>?#%", "console-untitled"
    hidden = [{"item_id": marked, "title": MARKUP}, {"item_id": untitled}]
    server.call("POST", "/v1/items", {"items": [item | {"hidden": True} for item in hidden]})
    server.send(user_id, "console-unknown", marked, untitled)
    page.goto("/")
    load_user(page, f"{user_id} ")
    history = page.get_by_role("list", name="History")
    expect(history.locator(".title")).to_have_text([untitled, MARKUP, "console-unknown"])
    expect(history).to_contain_text("not in the catalog")
    expect(page.locator("main img, main b, main i")).to_have_count(0)

    search, found = page.get_by_label("Search the catalog"), card(page, "Catalog")
    search.fill(catalog.ids[0])
    found.get_by_role("button").filter(has_text=catalog.ids[0]).click()
    expect(history.get_by_role("listitem")).to_have_count(4)
    with page.expect_request("**/v1/recommend"):
        page.get_by_label("Add my clicks to this user's real history").check()
    built = [marked, untitled, catalog.ids[0]]
    clicked = expect_slates(page, server, history=built)["items"][0]["item_id"]
    card(page, "semantic-lm").get_by_role("button").first.click()
    expect(history.get_by_role("listitem")).to_have_count(5)
    assert server.history(quote(user_id, safe=""))[-1] == clicked

    button(page, "Clear").click()
    expect(card(page, "semantic-lm")).to_contain_text("Popular items")
    search.fill("(no such [words")
    expect(found).to_contain_text("No item has")
    item_id = catalog.ids[-1]
    search.fill(item_id)
    found.get_by_role("button").filter(has_text=item_id).click()
    expect_slates(page, server, history=[item_id])
    button(page, f"Remove {catalog.item(item_id).title}").click()
    expect(card(page, "Shopper")).to_contain_text("No history")


def test_weights_are_edited_refused_and_rolled_back(page, configurable):
    server, arms = configurable, {"sasrec": 50, "covisit": 50}
    server.configure(experiment="console-edits", arms=arms, attribution_window_seconds=77)
    page.goto("/#experiments")
    editor = card(page, "Live weights")
    expect(card(page, "Verdict")).to_contain_text("No traffic yet")
    editor.get_by_label("Weight of covisit").fill("150")
    expect(editor.locator(".share")).to_have_text(["25.0%", "75.0%"])
    editor.get_by_label("Weight of covisit").press("Enter")
    expect(editor).to_contain_text("Applied")
    assert weights(server) == {"sasrec": 50, "covisit": 150}
    assert server.call("GET", "/v1/config")["attribution_window_seconds"] == 77

    version = server.call("GET", "/v1/config/history")["versions"][0]["version"]
    button(page, f"Roll back to version {version - 1}").click()
    expect(editor.get_by_label("Weight of covisit")).to_have_value("50")
    expect(card(page, "Config history").get_by_role("listitem").first).to_contain_text("rollback")
    expect(editor).not_to_contain_text("Applied")
    assert weights(server) == arms

    editor.get_by_label("Experiment name").fill("spring sale")
    button(editor, "Apply").click()
    expect(editor.get_by_role("alert")).to_contain_text("letters")
    expect(editor.get_by_role("alert")).not_to_contain_text("A-Z")
    for undone in (version, version + 1):
        button(page, f"Roll back to version {undone}").click()
    expect(card(page, "Config history")).to_contain_text(f"as version {version + 3}")
    editor.get_by_label("Experiment name").fill("spring")
    button(editor, "Apply").click()
    expect(editor.get_by_role("alert")).to_contain_text(f"you have made version {version + 2}")
    button(editor, "Load the live config").click()
    expect(editor.get_by_label("Experiment name")).to_have_value("console-edits")

    editor.get_by_label("New arm").select_option("text (not replayed)")
    button(editor, "Add").click()
    button(editor, "Apply").click()
    expect(editor.get_by_role("alert")).to_contain_text("Run lastword replay text@")
    assert weights(server) == arms

    button(editor, "Remove text").click()
    editor.get_by_label("Weight of sasrec").fill("1")
    server.configure(experiment="console-edits", arms={"sasrec": 70, "covisit": 30})
    button(editor, "Apply").click()
    expect(editor.get_by_role("alert")).to_contain_text("changed the config since you loaded it")
    assert weights(server) == {"sasrec": 70, "covisit": 30}
    button(editor, "Load the live config").click()
    expect(editor.get_by_label("Weight of sasrec")).to_have_value("70")


@pytest.mark.slow
def test_the_report_follows_the_traffic_beside_the_offline_figures(page, configurable, catalog):
    server, name, users = configurable, "console-lift", 90
    server.configure(experiment=name, arms={"popular": 1, "covisit": 1})
    page.goto("/#experiments")
    expect(card(page, "Verdict")).to_contain_text("No traffic yet")
    expect(card(page, "Retraining")).to_contain_text("None yet")
    clicks = []
    for number in range(users):
        page_of = {"scenario": "trending"} if number % 3 == 0 else {"history": catalog.ids[:1]}
        answer = server.recommend(user_id=f"{name}-{number}", k=1, **page_of)
        if answer["arm"] == "covisit" or number % 8 == 0:
            item_id = answer["items"][0]["item_id"]
            clicks.append({"user_id": f"{name}-{number}", "item_id": item_id})
    purchases = [click | {"type": "purchase", "value": 20} for click in clicks]
    returned = purchases[0] | {"type": "return", "value": 5}
    server.call("POST", "/v1/events", {"events": [*clicks, *purchases, returned]})

    def whole_report():
        report = server.call("GET", f"/v1/experiments/{name}")
        counts = [sum(arm[key] for arm in report["arms"]) for key in ("users", "clickers")]
        return counts == [users, len(clicks)] and report

    report = eventually(whole_report)
    assert report["winner"] == "covisit"
    expect(card(page, "Verdict")).to_contain_text(report["verdict"])
    lift = card(page, "covisit against popular")
    control, arm = report["arms"]
    expect(lift).to_contain_text(f"{arm['click_lift']['low']:+,.1%}")
    scores = [each["offline"]["metrics"]["ndcg@10"] for each in (arm, control)]
    offline = re.search(r"([\d.]+) against ([\d.]+)", lift.inner_text()).groups()
    assert list(map(float, offline)) == pytest.approx(scores, abs=1e-4)
    band = lift.locator(".band").get_attribute("points").split()
    heights = [float(point.split(",")[1]) for point in band]
    assert len(band) == 2 * len(arm["click_lift_series"])
    assert heights[len(band) // 2] < heights[-1], "the lower bound has risen"

    editor = card(page, "Live weights")
    editor.get_by_label("Goal").select_option("revenue")
    button(editor, "Apply").click()
    expect(card(page, "Verdict")).to_contain_text("Goal: revenue")
    report = whole_report()
    control, arm = report["arms"]
    assert control["revenue"] + arm["revenue"] == 20 * len(clicks) - 5
    expect(lift).to_contain_text("Live revenue lift")
    expect(lift).to_contain_text(f"{arm['revenue_lift']['low']:+,.1%}")
    expect(card(page, "Arms")).to_contain_text(f"{arm['revenue_per_user']:.2f}")
    expect(card(page, "Scenarios").locator("tbody th")).to_have_text(
        ["for-youpopular", "for-youcovisit", "trendingpopular", "trendingcovisit"]
    )

    server.configure(experiment="console-next", arms={"popular": 1})
    expect(card(page, "Verdict")).to_contain_text("Nothing to compare")
    page.get_by_label("Experiment", exact=True).select_option(name)
    expect(card(page, "Verdict")).to_contain_text(report["verdict"])


def test_the_last_retraining_is_shown(page, server):
    versions = {"old_version": "0" * 16, "new_version": "f" * 16, "promoted": False}
    arm = RetrainedArm(variant="sasrec", old_ndcg=0.3, new_ndcg=0.02, users=200, **versions)
    last = Retraining(started=0, finished=9, outcome="held-back", message="It lost.", arms=[arm])
    file = server.workspace.retraining("shop") / "status.json"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(RetrainingStatus(last=last).model_dump_json())
    try:
        page.goto("/#experiments")
        expect(card(page, "Retraining")).to_contain_text("Held back. It lost.")
        expect(card(page, "Retraining")).to_contain_text("0.3000 → 0.0200, on 200 users")
    finally:
        file.unlink()


def test_the_playground_asks_for_each_scenario(page, server, catalog):
    user_id, history = first_history(server)
    page.goto("/")
    expect_slates(page, server, user_id=user_id)
    scenario = page.get_by_label("Scenario")
    scenario.select_option("trending")
    expect_slates(page, server, user_id=user_id, scenario="trending")

    scenario.select_option("together")
    anchors = [history[-1], catalog.ids[0]]
    page.get_by_label("Search the catalog").fill(anchors[1])
    card(page, "Catalog").get_by_role("button").filter(has_text=anchors[1]).click()
    expect_slates(page, server, user_id=user_id, scenario="together", anchors=anchors)
    for anchor in anchors:
        button(page, f"Take off the page: {catalog.item(anchor).title}").click()
    expect(page.locator(".slates")).to_contain_text("Add an item to the page")

    scenario.select_option("search")
    with page.expect_request("**/v1/recommend") as sent:
        page.get_by_label("Query").fill("dome tent")
        page.get_by_label("Query").press("Enter")
    assert sent.value.post_data_json["query"] == "dome tent"
    expect(card(page, "sasrec")).to_contain_text("has no search")


def test_rules_are_previewed_before_they_apply(page, configurable, catalog):
    server, (user_id, _) = configurable, first_history(configurable)
    server.configure(experiment="console-rules", arms={"sasrec": 1})
    plain = ids(server.recommend(user_id=user_id, k=20, dry_run=True))
    page.goto("/#rules")
    adder, rules, draft = card(page, "New rule"), card(page, "Rules"), card(page, "Draft")

    def add(kind, **fields):
        adder.get_by_label("Kind").select_option(kind)
        for label, value in fields.items():
            adder.get_by_label(label).fill(str(value))
        button(adder, "Add to the draft").click()

    def expect_listed(scope, item_ids):
        titles = [catalog.item(item_id).title for item_id in item_ids]
        expect(scope.locator(".title")).to_have_text(titles)

    add("Pin an item", Item=plain[15], Position=2)
    expect_listed(draft, [plain[0], plain[15], *plain[1:9]])
    expect_listed(card(page, "Live rules"), plain[:10])
    expect(draft).to_contain_text("Pinned by rule 1")
    expect(card(page, "Preview")).to_contain_text("adds 1 item, removes 1 and moves 8")
    assert server.call("GET", "/v1/config")["rules"] == []

    add("Cap a field's values", Field="brnad")
    expect(card(page, "Preview").get_by_role("alert")).to_contain_text("Rule 2")
    button(rules, "Apply").click()
    expect(rules.get_by_role("alert")).to_contain_text("Nothing was changed")
    button(rules, "Remove rule 2").click()
    adder.get_by_label("trending").check()
    add("Show only some items", Field="brand", Values=MARKUP, Until="2999-01-01")
    expect(rules).to_contain_text(f"Only items whose brand is {MARKUP}")
    page.get_by_label("Scenario", exact=True).select_option("trending")
    expect(card(page, "Preview")).to_contain_text("The list gets shorter")
    page.get_by_label("On the day").fill("2999-01-02")
    expect(draft.get_by_role("listitem")).to_have_count(10)

    server.configure(experiment="console-rules", arms={"sasrec": 2})
    button(rules, "Apply").click()
    expect(rules).to_contain_text("Applied")
    config = server.call("GET", "/v1/config")
    assert (config["experiment"], config["arms"][0]["weight"]) == ("console-rules", 2)
    assert config["rules"] == [
        {"pin": plain[15], "position": 2},
        {"only": {"brand": [MARKUP]}, "scenarios": ["trending"], "until": "2999-01-01"},
    ]
    eventually(lambda: ids(server.recommend(user_id=user_id, dry_run=True))[1] == plain[15])
    page.goto("/#playground")
    expect(card(page, "sasrec")).to_contain_text("Pinned by rule 1")


def test_an_arm_that_loses_its_users_raises_the_alarm(page, configurable):
    server = configurable
    server.configure(experiment="console-skew", arms={"popular": 1, "covisit": 9})
    live = ConfigVersion(
        version=1,
        time=0,
        config=server.call("GET", "/v1/config"),
        split=fresh_split(weights(server)),
    )
    users = (f"console-skew-{number}" for number in range(300))
    for user_id in users:
        if assigned_arm(live, user_id).label == "popular":
            server.recommend(user_id=user_id)
    page.goto("/#experiments")
    expect(card(page, "Verdict").get_by_role("alert")).to_contain_text("Sample-ratio alarm")


def test_variants_are_tabled_and_plotted_from_their_records(page, server):
    variants = server.call("GET", "/v1/variants")["variants"]
    records = [variant["records"][0] for variant in variants if variant["records"]]
    page.goto("/#variants")
    page.get_by_label("Metric").select_option("Hit@5")
    records.sort(key=lambda record: -record["metrics"]["hit@5"])
    expect(page.locator(".point text")).to_have_text([record["variant"] for record in records])
    tabled = page.locator("tbody td:first-of-type").all_inner_texts()
    scores = [record["metrics"]["hit@5"] for record in records]
    assert [float(text.split()[0]) for text in tabled] == pytest.approx(scores, abs=1e-4)
    marks = page.locator(".point circle").all()
    across, down = ([float(mark.get_attribute(axis)) for mark in marks] for axis in ("cx", "cy"))
    assert down == sorted(down) and down[0] < down[-1]
    by_latency = sorted(zip((r["latency"]["median_ms"] for r in records), across, strict=True))
    assert [place for _, place in by_latency] == sorted(across)
    expect(card(page, "Replay records")).to_contain_text(re.compile("lastword replay .*text"))


def test_a_temporal_record_is_shown_with_its_kinds_of_target(page, server, timed_shop, tmp_path):
    workspace = linked_copy(timed_shop, tmp_path / "timed")
    model = ModelStore(workspace, "shop").get("own-most")
    (record,) = ensure_records(workspace, open_dataset(workspace, "shop"), [model], seconds=1)
    served = server.call("GET", "/v1/variants")
    served["variants"] = [served["variants"][0] | {"records": [record.summary()]}]
    page.route("**/v1/variants", lambda route: route.fulfill(json=served))
    page.goto("/#variants")
    expect(card(page, "Replay records")).to_contain_text(re.compile("temporal, .* --ask visits"))
    expect(card(page, "Replay records")).to_contain_text(f"{record.walk.asks} requests")
    kinds = card(page, "NDCG@10 by kind of target")
    expect(kinds.locator("td").first).to_contain_text(f"{record.walk.kinds['repeat'].ndcg:.4f}")


def test_every_page_fits_a_phone_and_is_reached_by_keyboard(page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto("/")
    for drawn in (".move", "[aria-label=Message]", "h3", "table", ".point"):
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.locator(drawn).first).to_be_visible()
        assert fits_the_screen(page), page.url
        page.locator("nav [aria-current]").focus()


def test_a_refusal_asks_for_a_key_and_a_lost_server_can_be_tried_again(page):
    detail = "Send the server's LASTWORD_API_KEY as `Authorization: Bearer KEY`."
    refusal = {"status": 401, "json": {"detail": detail}}
    page.route("**/v1/variants", lambda route: route.fulfill(**refusal), times=2)
    page.goto("/#variants")
    for said, key in [("This needs a key.", "wrong"), ("This key is wrong.", "open-sesame")]:
        advice = f"{said} Enter the server's LASTWORD_API_KEY."
        expect(page.get_by_role("alert").locator("p")).to_have_text(advice)
        button(page, "Enter a key").click()
        page.keyboard.type(f"{key}\n")
    expect(card(page, "Replay records")).to_be_visible()

    page.route("**/v1/variants", lambda route: route.abort(), times=1)
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    with page.expect_request("**/v1/variants") as retried:
        button(page, "Try again").click()
    assert retried.value.headers["authorization"] == "Bearer open-sesame"
    expect(card(page, "Replay records")).to_be_visible()


def test_the_chat_page_lists_items_and_lets_a_constraint_be_taken_back(page, pretrained):
    teach_once(AssistantSettings().encoder)
    page.goto("/#chat")
    page.get_by_label("Message").fill("a dome tent under $5")
    button(page, "Send").click()
    log = page.get_by_role("log")
    expect(log).to_contain_text("Nothing in the catalog fits")
    button(card(page, "Understood"), "Remove: At most 5").click()
    expect(log.locator("li")).to_have_count(5)
    expect(log.locator("li").first).to_contain_text("Dome Tent")
    entry = page.get_by_label("Message")
    assert entry.bounding_box()["width"] > 0.8 * log.bounding_box()["width"]

    def say(message):
        entry.fill(message)
        entry.press("Enter")

    def forget(route):
        """To the server, an id that has expired is one that it has never seen."""
        route.continue_(post_data=route.request.post_data_json | {"conversation_id": "expired"})

    page.route("**/v1/chat", forget, times=1)
    page.clock.set_system_time(time.time() + 3700)
    say("under $900")
    expect(card(page, "Understood")).to_contain_text("At most 900")
    expect(card(page, "Understood")).to_contain_text("tent")
    expect(log).to_contain_text("The conversation had expired")
    replies = log.locator(".reply").count()
    say(f"a dome tent {MARKUP}")
    expect(log.locator(".reply")).to_have_count(replies + 1)
    expect(log.locator(".said").last).to_have_text(f"a dome tent {MARKUP}")

    held = []
    page.route("**/v1/chat", lambda route: held.append(route))

    def while_a_reply_is_pending(act):
        with page.expect_request("**/v1/chat"):
            say("a coffee grinder")
        act()
        with page.expect_request_finished(lambda request: request.url.endswith("/v1/chat")):
            held.pop().continue_()

    def change_user():
        load_user(page, "console-chat")
        expect(log).to_contain_text("Say what you need")

    def leave():
        page.goto("/#variants")
        expect(card(page, "Recipes")).to_be_visible()
        page.goto("/#chat")
        expect(page.get_by_role("status")).to_contain_text("Looking")

    for act in (button(page, "New conversation").click, change_user, leave):
        while_a_reply_is_pending(act)
    expect(log.locator(".reply")).to_have_count(1)
    expect(log.locator(".said")).to_have_text(["a coffee grinder"])
