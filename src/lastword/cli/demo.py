"""`lastword demo`: the whole product on a generated shop."""

import logging
import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from lastword.cli.common import Home, client_at, workspace_at

if TYPE_CHECKING:
    from lastword.data.dataset import Dataset

commands = typer.Typer()


@commands.command()
def demo(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    once: Annotated[bool, typer.Option("--once", help="Stop after the first answer.")] = False,
    home: Home = None,
) -> None:
    """Train on a small generated shop, replay, serve, and show a real answer."""
    import webbrowser

    from lastword.cli.serve import running_server
    from lastword.serving.host.private_redis import redis_program
    from lastword.workflows.demo import DATASET, prepare_demo

    redis_program()  # a missing Redis must not show only after minutes of training
    logging.getLogger("lastword").setLevel(logging.WARNING)
    workspace = workspace_at(home)
    shop = prepare_demo(workspace, lambda step: print(step, file=sys.stderr, flush=True))
    scores = ", ".join(f"{variant} {ndcg:.3f}" for variant, ndcg in shop.scores.items())
    print(f"NDCG@10 on held-out events: {scores}")
    print("The shop is generated, so these figures say nothing of quality on real data.\n")
    arms = [f"{shop.lm}=50", f"{shop.rival}=50"]
    with running_server(workspace, DATASET, arms, port=port) as server:
        _show_an_answer(server.url, shop.dataset, shop.lm)
        print(f"\nThe console and the API are at {server.url}", flush=True)
        if once:
            return
        print(f"To feed the experiment: lastword simulate --data {DATASET} --url {server.url}")
        print("Ctrl-C stops it.", flush=True)
        if sys.stdout.isatty() and _has_a_screen():
            webbrowser.open(server.url)
        server.wait()


def _show_an_answer(url: str, dataset: "Dataset", variant: str) -> None:
    events = dataset.events
    history = (
        events.filter(user_id=events["user_id"][0])["item_id"]
        .unique(maintain_order=True)
        .to_list()[-3:]
    )
    with client_at(url) as client:
        slate = client.recommend(history=history, k=5, variant=variant, deadline_ms=10_000)
    print("A shopper looked at:")
    for item_id in history:
        print(f"     {dataset.catalog.item(item_id).title}")
    took = slate.timings_ms["total"]
    print(f"{slate.variant} recommends (decided by: {slate.decided_by}, {took:.0f} ms):")
    for place, item in enumerate(slate.items, start=1):
        print(f"  {place}. {item.title}")


def _has_a_screen() -> bool:
    """Without one, `webbrowser` would start a text browser in this terminal."""
    return sys.platform == "darwin" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys())
