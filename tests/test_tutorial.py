"""Follows docs/tutorial.md, command by command."""

import gzip
import json
import re
import shlex
import shutil
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

import polars as pl
import pytest

from lastword.core.workspace import Workspace
from lastword.ingest.timed_shop import generate_timed_shop
from lastword.pipeline import recipes
from tests.serving.live import Server
from tests.temporal.shop import timed_recipe

TUTORIAL = (Path(__file__).parents[1] / "docs" / "tutorial.md").read_text("utf-8")
# The tests' server takes the dataset `shop`.
COMMANDS = re.findall(r"^\$ (.*)", TUTORIAL.replace("\\\n", "").replace(" retail", " shop"), re.M)


@pytest.fixture
def demo_orders(monkeypatch):
    """The demo shop's export, with the ids that the tutorial names. Its networks are small."""
    for module in (recipes, recipes.files):
        monkeypatch.setattr(module, "load_recipe", lambda name, _="cpu": timed_recipe(name, 10))
    events, catalog, guests = generate_timed_shop()
    lines = pl.concat([events, guests]).drop_nulls("order_id").join(catalog, on="item_id")
    regular, staple = (lines[name].drop_nulls().mode().min() for name in ("user_id", "item_id"))
    return lines.select(
        InvoiceNo="order_id",
        StockCode=pl.col("item_id").replace(staple, "22697"),
        Description="title",
        Quantity="quantity",
        InvoiceDate=pl.from_epoch("timestamp", "ms").dt.to_string("%F %T"),
        UnitPrice="price",
        CustomerID=pl.col("user_id").replace(regular, "13272"),
    ).write_csv()


@pytest.fixture
def online_retail(shared_data):
    packed = shared_data / "online-retail" / "online_retail.csv.gz"
    return gzip.decompress(packed.read_bytes()).decode()


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not on PATH")
@pytest.mark.slow
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("export", ["demo_orders", "online_retail"])
def test_it_leads_from_an_export_to_a_test_on_revenue(
    export, request, pretrained, lastword, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("orders.csv").write_text(request.getfixturevalue(export), "utf-8")
    for name, text in re.findall(r"```yaml\n# (\S+)\n(.*?)```", TUTORIAL, re.DOTALL):
        Path(name).write_text(text)
    workspace, server, answers = Workspace(tmp_path / "home"), None, []

    with ExitStack() as stack:
        for command in COMMANDS:
            program, *words = shlex.split(command)
            if program == "curl":
                words = [word.replace("localhost:8000", server.url) for word in words]
                curl = ["curl", "--noproxy", "*", "--fail-with-body", *words]
                answers.append(json.loads(subprocess.check_output(curl)))
            elif words[0] == "serve":
                server = stack.enter_context(closing(Server(workspace, *words[1:])))
            else:
                env = {"LASTWORD_URL": server.url} if server else None
                done = lastword(*words, home=workspace, env=env)
                assert done.returncode == 0, done.stderr
        report = server.call("GET", "/v1/experiments/lm-launch")

    for_you, together, _, purchase = answers
    assert [len(slate["items"]) for slate in (for_you, together)] == [3, 3]
    assert purchase == {"accepted": 1, "duplicates": 0}
    assert "goal: revenue" in done.stdout
    assert sum(arm["revenue"] for arm in report["arms"]) == pytest.approx(17.7)
