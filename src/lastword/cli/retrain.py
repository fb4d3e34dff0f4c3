"""`lastword retrain` and `lastword prune`."""

from collections import Counter
from typing import Annotated

import typer

from lastword.cli.common import AsJson, Data, Home, LlmUrl, Url, client_at, workspace_at
from lastword.core.terminal import print_json

commands = typer.Typer()

Keep = Annotated[
    int,
    typer.Option(
        metavar="N",
        min=1,
        help="Keep the N newest versions of each variant and dataset, and the last N configs'.",
    ),
]


@commands.command()
def retrain(
    data: Data,
    url: Url = None,
    minutes: Annotated[float | None, typer.Option(min=0.01, help="A cap on the training.")] = None,
    keep: Keep = 3,
    llm_url: LlmUrl = None,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Train a server's arms on its newest events, and promote each that is not clearly worse."""
    from lastword.workflows.retraining.run import retrain as run_retraining

    with client_at(url) as client:
        run = run_retraining(workspace_at(home), data, client, minutes=minutes, keep=keep)
    if as_json:
        print_json(run.model_dump(mode="json"))
    else:
        for arm in run.arms:
            print(
                f"{arm.variant}: NDCG@10 {arm.old_ndcg:.4f} ({arm.old_version}) -> "
                f"{arm.new_ndcg:.4f} ({arm.new_version}), on {arm.users:,} users"
            )
        print(run.message)
    if not run.succeeded:
        raise typer.Exit(1)


@commands.command()
def prune(
    data: Annotated[
        str | None, typer.Option("--data", help="The dataset's name. Default: all.")
    ] = None,
    keep: Keep = 3,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List what would go, and remove nothing.")
    ] = False,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Remove unused versions, parts, checkpoints and caches."""
    from lastword.artifacts.pruning import prune as prune_workspace

    workspace = workspace_at(home)
    pruned = prune_workspace(workspace, data, keep, dry_run=dry_run)
    rows = [
        {"kind": each.kind, "path": str(each.path.relative_to(workspace.root)), "bytes": each.size}
        for each in pruned.removals
    ]
    if as_json:
        print_json({"removed": rows, "dry_run": dry_run, "notes": pruned.notes})
        return
    for line in [*pruned.notes, *(f"{row['kind']}: {row['path']}" for row in rows if dry_run)]:
        print(line)
    kinds = ", ".join(f"{kind}: {n}" for kind, n in Counter(row["kind"] for row in rows).items())
    done = "Would remove" if dry_run else "Removed"
    print(f"{done} {pruned.size / 2**20:,.1f} MiB ({kinds})." if rows else "Nothing to remove.")
