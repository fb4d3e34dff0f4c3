"""`lastword experiment` and `lastword simulate`."""

import math
from typing import Annotated

import typer

from lastword.cli.common import (
    AsJson,
    Data,
    Home,
    JsonOutput,
    UnusedHome,
    Url,
    client_at,
    workspace_at,
)
from lastword.core.errors import InputError
from lastword.core.terminal import console, print_json

commands = typer.Typer()
experiment = typer.Typer(help="Read live experiments, and study their statistics.")
commands.add_typer(experiment, name="experiment", no_args_is_help=True)

Seed = Annotated[int, typer.Option(metavar="N", min=0, help="One seed repeats a run.")]
Runs = Annotated[int, typer.Option(metavar="N", min=1, help="Of each A/A design.")]


@experiment.command()
def report(
    name: Annotated[str, typer.Argument(help="The experiment's name in the live config.")],
    url: Url = None,
    as_json: AsJson = False,
    home: UnusedHome = None,
) -> None:
    """Show each arm's rates, lift, health and offline figures, and the verdict."""
    from lastword.cli.experiment_tables import print_report

    with client_at(url) as client:
        document = client.experiment(name)
    if as_json:
        print_json(document)
    else:
        print_report(console(), document)


@experiment.command()
def study(
    variants: Annotated[
        list[str],
        typer.Argument(metavar="VARIANT...", help="The first is compared with each other one."),
    ],
    data: Data,
    runs: Runs = 1000,
    seed: Seed = 0,
    output: JsonOutput = None,
    as_json: AsJson = False,
    home: Home = None,
) -> None:
    """Simulate A/A tests, planted lifts and interleaving in this process, with no server."""
    from lastword.artifacts.models import ModelStore
    from lastword.cli.experiment_tables import print_studies, study_tables
    from lastword.data.dataset import open_dataset
    from lastword.experiments.simulation.studies import run_studies
    from lastword.offline_eval.outputs import kept_in
    from lastword.workflows.replay import replayed_models

    workspace = workspace_at(home)
    dataset = open_dataset(workspace, data)
    models = replayed_models(ModelStore(workspace, data), variants)
    studies = kept_in(output, lambda: run_studies(workspace, dataset, models, runs, seed))
    if as_json:
        print_json(studies.model_dump())
    else:
        print_studies(console(), study_tables(studies))


@experiment.command()
def study_revenue(
    data: Data,
    runs: Runs = 1000,
    seed: Seed = 0,
    output: JsonOutput = None,
    as_json: AsJson = False,
    home: Home = None,
) -> None:
    """Simulate A/A tests and planted lifts in revenue, on the dataset's own orders."""
    from lastword.cli.experiment_tables import print_studies, revenue_tables
    from lastword.data.dataset import open_dataset
    from lastword.experiments.simulation.revenue import run_revenue_studies
    from lastword.offline_eval.outputs import kept_in

    dataset = open_dataset(workspace_at(home), data)
    studies = kept_in(output, lambda: run_revenue_studies(dataset, runs, seed))
    if as_json:
        print_json(studies.model_dump())
    else:
        print_studies(console(), revenue_tables(studies))


@commands.command()
def simulate(
    data: Data,
    url: Url = None,
    users: Annotated[int, typer.Option(metavar="N", min=1, help="How many visit.")] = 2000,
    seed: Seed = 0,
    lift: Annotated[
        list[str] | None,
        typer.Option(metavar="ARM=LIFT", help="Plant a lift: b=0.2 gives arm b 20% more clicks."),
    ] = None,
    connections: Annotated[
        int, typer.Option(metavar="N", min=1, max=256, help="Visits in flight.")
    ] = 4,
    as_json: AsJson = False,
    home: Home = None,
) -> None:
    """Send held-out users to a live server, and click as the documented click model does."""
    from lastword.cli.experiment_tables import print_simulation
    from lastword.data.dataset import open_dataset
    from lastword.workflows.simulate import Simulation

    lifts = dict(map(_planted_lift, lift or []))
    dataset = open_dataset(workspace_at(home), data)
    with client_at(url) as client:
        outcome = Simulation(client, dataset, users, seed, lifts).run(connections)
    if as_json:
        print_json(outcome.model_dump())
    else:
        print_simulation(console(), outcome)


def _planted_lift(argument: str) -> tuple[str, float]:
    arm, _, text = argument.partition("=")
    try:
        lift = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        lift = math.nan
    if not arm or not -1 <= lift < math.inf:
        raise InputError(
            f"--lift {argument!r} is not ARM=LIFT with a lift of -1 or more. For 20% more clicks "
            "on the arm sasrec, give --lift sasrec=0.2."
        )
    return arm, lift
