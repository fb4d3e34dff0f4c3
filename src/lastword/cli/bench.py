"""`lastword bench`."""

from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from lastword.cli.common import AsJson, Data, Home, LlmUrl, Save, print_json, workspace_at

commands = typer.Typer()
group = typer.Typer(help="Measure a server or a back end on this machine.", no_args_is_help=True)
commands.add_typer(group, name="bench")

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
    from lastword.cli.bench_changes import change_seconds
    from lastword.cli.serve import running_server
    from lastword.offline_eval.machine import this_machine
    from lastword.recommender.artifacts.models import ModelStore
    from lastword.recommender.data.dataset import open_dataset
    from lastword.recommender.errors import InputError
    from lastword.recommender.recipes import variant_name
    from lastword.recommender.workspace import Workspace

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
    with TemporaryDirectory() as folder:
        for shared in ("datasets", "models", "parts"):
            Path(folder, shared).symlink_to(workspace.root / shared)
        with running_server(
            Workspace(Path(folder)), data, names, port=0, gateway_replicas=_REPLICAS
        ) as server:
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
    from lastword.cli.study_runs import run_study
    from lastword.offline_eval.replay import Replayer
    from lastword.offline_eval.report.studies import backends_section
    from lastword.offline_eval.studies.backends import compare_backends
    from lastword.recommender.data.dataset import open_dataset

    workspace = workspace_at(home)
    replayer = Replayer(workspace, open_dataset(workspace, data), sample=sample)
    study = partial(compare_backends, replayer)
    users = len(replayer.cases)
    run_study(
        replayer, variants, users, study, backends_section, report=None, save=save, as_json=as_json
    )
