"""`lastword export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from lastword.cli.common import AsJson, Data, Home, LlmUrl, workspace_at
from lastword.core.errors import InputError
from lastword.core.terminal import print_json

commands = typer.Typer()


@commands.command()
def export(
    variant: Annotated[
        str | None,
        typer.Argument(
            metavar="VARIANT",
            help="A name, or NAME@VERSION. Default: the default variant, or with --url each "
            "user's own arm.",
        ),
    ] = None,
    *,
    data: Data,
    output: Annotated[
        Path, typer.Option(metavar="FILE", help="A .csv, .parquet or .jsonl file.", dir_okay=False)
    ],
    scenario: Annotated[
        Literal["for-you", "trending", "buy-again"],
        typer.Option(help="The others need anchors or a query, which a user alone lacks."),
    ] = "for-you",
    k: Annotated[int, typer.Option("--k", min=1, max=500, help="Items for each user.")] = 10,
    seen: Annotated[
        Literal["auto", "drop", "keep"], typer.Option(help="Whether earlier items may come back.")
    ] = "auto",
    url: Annotated[
        str | None,
        typer.Option(
            "--url", metavar="URL", help="Use this server's live catalog, histories and rules."
        ),
    ] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Apply this config's rules.", dir_okay=False)
    ] = None,
    ray: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Spread the users over this Ray cluster."),
    ] = None,
    ray_workers: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="With --ray. Default: one a CPU.")
    ] = None,
    llm_url: LlmUrl = None,
    as_json: AsJson = False,
    home: Home = None,
) -> None:
    """Write every user's list to a file, as for an e-mail campaign."""
    if url and (config or ray):
        raise InputError("With --url the server makes the lists. Leave out --config and --ray.")
    if ray_workers and not ray:
        raise InputError("--ray-workers is for a cluster. Add --ray ADDRESS.")
    from lastword.workflows.export.job import ExportJob

    fields = {"scenario": scenario, "k": k, "seen": seen}
    job = ExportJob(workspace_at(home), data, variant, fields, config, url, ray, ray_workers)
    done = job.write(output)
    if as_json:
        print_json(done)
    else:
        users = f"{done['with_items']:,} of {done['users']:,} users"
        print(f"Wrote {done['rows']:,} rows for {users} to {output}.")
