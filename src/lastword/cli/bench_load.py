"""`lastword bench load`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lastword.cli.common import AsJson, Data, Home, LlmUrl, workspace_at
from lastword.core.terminal import console, print_json

if TYPE_CHECKING:
    from pydantic import BaseModel

    from lastword.artifacts.models import Model
    from lastword.core.workspace import Workspace
    from lastword.offline_eval.report.sections import Section

commands = typer.Typer()

Variant = Annotated[str | None, typer.Argument(help="Default: the default variant.")]
Seconds = Annotated[float, typer.Option(min=0.1, max=3600, help="The length of each trial.")]
Output = Annotated[
    Path | None, typer.Option(metavar="FILE.json", help="Keep the record here.", dir_okay=False)
]


@commands.command()
def load(
    variant: Variant = None,
    *,
    data: Data,
    rate: Annotated[
        list[float] | None,
        typer.Option(
            min=0.01, max=1e5, help="Requests a second; repeat for more. Default: find the highest."
        ),
    ] = None,
    seconds: Seconds = 5,
    rounds: Annotated[int, typer.Option(min=1, max=100, help="Of all trials.")] = 3,
    by_user: Annotated[
        bool, typer.Option("--by-user", help="Send no history, so that the server looks it up.")
    ] = False,
    rules: Annotated[
        Path | None,
        typer.Option(metavar="FILE", exists=True, dir_okay=False, help="A config to apply first."),
    ] = None,
    events: Annotated[
        int, typer.Option(min=0, max=10_000, help="Events a second, sent beside the requests.")
    ] = 0,
    references: Annotated[
        bool, typer.Option(help="Also measure an empty Serve chain, and the pipeline in process.")
    ] = True,
    output: Output = None,
    llm_url: LlmUrl = None,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Measure latency, throughput, events and memory on a throwaway server."""
    from lastword.workflows.benchmarks.performance.load import load_section
    from lastword.workflows.benchmarks.performance.load_job import LoadJob

    workspace = workspace_at(home)
    model = named_model(workspace, data, variant)
    check_output(output)
    job = LoadJob(model, seconds, rounds, rate or (), by_user, rules, events, references)
    result = job.run(workspace)
    show(result, load_section(result), data, output, as_json)


def named_model(workspace: "Workspace", dataset: str, variant: str | None) -> "Model":
    from lastword.artifacts.models import ModelStore
    from lastword.workflows.replay import variant_and_version

    store = ModelStore(workspace, dataset)
    return store.get(*variant_and_version(variant or store.default_variant()))


def check_output(output: Path | None) -> None:
    from lastword.offline_eval.outputs import writable_folder

    if output:
        writable_folder(output.parent)


def show(
    result: "BaseModel", section: "Section", dataset: str, output: Path | None, as_json: bool
) -> None:
    from lastword.core.storage import write_text
    from lastword.offline_eval.report.terminal import print_section

    if output:
        write_text(output, result.model_dump_json(indent=1) + "\n")
    if as_json:
        print_json(result.model_dump(mode="json"))
    else:
        print_section(console(), dataset, section)
