"""`lastword bench feed`."""

from typing import Annotated

import typer

from lastword.cli.bench_load import (
    Output,
    Seconds,
    Variant,
    check_output,
    named_model,
    show,
)
from lastword.cli.common import AsJson, Data, Home, workspace_at

commands = typer.Typer()


@commands.command()
def feed(
    variant: Variant = None,
    *,
    data: Data,
    items: Annotated[
        int, typer.Option(min=1, max=5_000_000, help="The catalog is copied to at least this size.")
    ] = 100_000,
    rate: Annotated[float, typer.Option(min=1, max=10_000, help="Edits a second.")] = 200,
    seconds: Seconds = 10,
    output: Output = None,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Time filtered requests on a throwaway server, quiet and under a stock feed."""
    from lastword.workflows.benchmarks.feed import bench_feed, feed_section
    from lastword.workflows.benchmarks.performance.load_job import serving

    workspace = workspace_at(home)
    model = named_model(workspace, data, variant)
    check_output(output)
    result = bench_feed(workspace, model, serving, items=items, rate=rate, seconds=seconds)
    show(result, feed_section(result), data, output, as_json)
