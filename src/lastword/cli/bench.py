"""`lastword bench`."""

from functools import partial
from pathlib import Path
from statistics import median
from typing import Annotated, Literal

import typer

from lastword.cli import bench_feed, bench_load, bench_retraining, bench_scale, bench_training
from lastword.cli.common import (
    AsJson,
    Data,
    Home,
    LlmUrl,
    ProfileOption,
    Report,
    Save,
    Seed,
    workspace_at,
)
from lastword.core.errors import InputError, LastwordError
from lastword.core.terminal import console, print_json

commands = typer.Typer()
group = typer.Typer(help="Measure accuracy, speed and scale.", no_args_is_help=True)
commands.add_typer(group, name="bench")
for module in (bench_feed, bench_load, bench_retraining, bench_scale, bench_training):
    group.add_typer(module.commands)

_REPLICAS = 2


@group.command()
def changes(
    variant: Annotated[str, typer.Argument(help="A variant that reads item text.")],
    other: Annotated[str, typer.Argument(help="A variant to switch to and from.")],
    data: Data,
    rounds: Annotated[int, typer.Option(min=1, max=1000)] = 30,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Time how soon catalog and config changes show, on a throwaway server with two gateways."""
    from lastword.artifacts.models import ModelStore
    from lastword.cli.serve import running_server
    from lastword.data.dataset import open_dataset
    from lastword.offline_eval.machine import this_machine
    from lastword.pipeline.recipes import variant_name
    from lastword.workflows.benchmarks.changes import change_seconds
    from lastword.workflows.studies import side_workspace

    workspace, names = workspace_at(home), (variant_name(variant), variant_name(other))
    catalog, store = open_dataset(workspace, data).catalog, ModelStore(workspace, data)
    versions = {name: store.get(name).model_version for name in names}
    if len(versions) < 2:
        raise InputError("A config change needs two different variants. Name another.")
    described = [
        i for row, i in enumerate(catalog.ids) if catalog.visible[row] and catalog.texts[row]
    ]
    if not described:
        raise InputError(f"No item of {data!r} has text. Import the dataset with --items FILE.")

    # It shares the data and models, but not the live state or the logs.
    with (
        side_workspace(workspace, "datasets", "models", "parts") as side,
        running_server(side, data, names, port=0, gateway_replicas=_REPLICAS) as server,
    ):
        seconds = change_seconds(server.url, names, described[:rounds])
    figures = {
        change: {"median_ms": round(1000 * median(times)), "max_ms": round(1000 * max(times))}
        for change, times in seconds.items()
    }
    if as_json:
        setting = {"format": 1, "variants": versions, "items": len(catalog)}
        setting |= {"rounds": len(seconds["config"]), "machine": this_machine().model_dump()}
        print_json(setting | {"changes": figures})
        return
    for change, figure in figures.items():
        print(f"{change}: median {figure['median_ms']} ms, at most {figure['max_ms']} ms")


@group.command()
def backends(
    variants: Annotated[list[str], typer.Argument(metavar="VARIANT...", help="Prompted variants.")],
    data: Data,
    sample: Annotated[int, typer.Option(metavar="N", min=1, help="How many users.")] = 50,
    llm_url: LlmUrl = None,
    save: Save = None,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Rank for the same users on vLLM and on transformers, and compare the lists."""
    from lastword.data.dataset import open_dataset
    from lastword.offline_eval.replay import Replayer
    from lastword.offline_eval.report.studies import backends_section
    from lastword.offline_eval.studies.backends import compare_backends
    from lastword.workflows.studies import run_study

    workspace = workspace_at(home)
    replayer = Replayer(workspace, open_dataset(workspace, data), sample=sample)
    study = partial(compare_backends, replayer)
    users = len(replayer.cases)
    run_study(replayer, variants, users, study, backends_section, save=save, as_json=as_json)


@group.command()
def decoding(
    variants: Annotated[list[str], typer.Argument(metavar="VARIANT...", help="Such as tiger.")],
    data: Data,
    sample: Annotated[int, typer.Option(metavar="N", min=1, help="How many users.")] = 256,
    save: Save = None,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Time the beam search against transformers' `generate`, and compare their lists."""
    from lastword.data.dataset import open_dataset
    from lastword.offline_eval.replay import Replayer
    from lastword.offline_eval.report.studies import decoding_section
    from lastword.offline_eval.studies.decoding import compare_decoding
    from lastword.workflows.studies import run_study

    workspace = workspace_at(home)
    replayer = Replayer(workspace, open_dataset(workspace, data), seen="keep", sample=sample)
    study, users = partial(compare_decoding, replayer), len(replayer.cases)
    run_study(replayer, variants, users, study, decoding_section, save=save, as_json=as_json)


@group.command()
def redial(
    variant: Annotated[str, typer.Argument(help="The recipe that orders the films.")] = "fusion",
    *,
    dialogues: Annotated[Path, typer.Option(metavar="FILE", help="ReDial's JSON lines.")],
    movies: Annotated[Path, typer.Option(metavar="FILE", help="Its movies_with_mentions.csv.")],
    split: Annotated[
        Literal["test", "valid"], typer.Option(help="valid swaps the two halves.")
    ] = "test",
    sample: Annotated[int | None, typer.Option(metavar="N", min=1, help="Dialogues.")] = None,
    report: Report = None,
    save: Save = None,
    llm_url: LlmUrl = None,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Score the chat on half of ReDial's dialogues, with a variant fitted on the other half."""
    from lastword.offline_eval.report.tasks import task_section
    from lastword.pipeline.recipes import load_recipe
    from lastword.workflows.benchmarks.redial import redial_result
    from lastword.workflows.studies import reported, side_workspace

    workspace, recipes = workspace_at(home), [load_recipe(variant)]
    with side_workspace(workspace, "parts", "checkpoints", "caches") as side:
        results = (redial_result(side, dialogues, movies, r, split, sample) for r in recipes)
        reported("redial", results, task_section, report=report, save=save, as_json=as_json)


@group.command()
def quality(
    variants: Annotated[
        list[str] | None,
        typer.Argument(metavar="[VARIANT]...", help="Default: the study's ten, and three more."),
    ] = None,
    *,
    data: Data,
    seen: Annotated[
        Literal["keep", "drop"], typer.Option(help="The published figures keep seen items.")
    ] = "keep",
    protocol: Annotated[
        Literal["leave-one-out", "temporal", "19-negatives"], typer.Option()
    ] = "leave-one-out",
    sample: Annotated[int | None, typer.Option(metavar="N", min=1, help="Users.")] = None,
    seed: Seed = 0,
    profile: ProfileOption = "cpu",
    minutes: Annotated[
        float | None, typer.Option(min=0.01, help="A cap on each row's training.")
    ] = None,
    replay_minutes: Annotated[
        float, typer.Option(min=0.01, help="A row that needs longer is scored on a sample.")
    ] = 20,
    save: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Merge the records here, and add to them.", file_okay=False
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="For the three reports. Default: in the workspace.", file_okay=False
        ),
    ] = None,
    only_report: Annotated[
        bool, typer.Option("--only-report", help="Train and replay nothing.")
    ] = False,
    llm_url: LlmUrl = None,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Rebuild the benchmark's table: train and replay what is missing. Run it again to resume."""
    from lastword.data.erasure import without_erased
    from lastword.offline_eval.outputs import writable_folder
    from lastword.offline_eval.replay import Replayer
    from lastword.offline_eval.report.terminal import print_section
    from lastword.workflows.benchmarks.quality import QualityJob

    workspace = workspace_at(home)
    dataset = without_erased(workspace, data)
    folder = writable_folder(output or workspace.benchmarks(data))
    records = save or workspace.benchmarks(data)
    job = QualityJob(
        Replayer(workspace, dataset, "test", seen, sample, skip_misses=True, protocol=protocol),
        records if only_report else writable_folder(records),
        profile,
        seed,
        minutes,
        replay_minutes,
        measures=not only_report,
    )
    rows = job.rows(variants or [])
    chapter = job.write(rows, folder)
    if as_json:
        print_json(job.replayer.conditions.model_dump() | {"rows": [row.flat() for row in rows]})
    for section in [] if as_json else chapter.sections:
        print_section(console(), data, section)
    if job.failed:
        raise LastwordError("Some rows failed, as their notes say. Mend that, and run this again.")
