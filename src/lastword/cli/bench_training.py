"""`lastword bench training`."""

import json
import logging
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lastword.cli.common import AsJson, Data, Home, Seed, workspace_at
from lastword.core.errors import InputError
from lastword.core.terminal import print_json

if TYPE_CHECKING:
    from lastword.data.dataset import Dataset
    from lastword.methods.sequential.retriever import SasRecSettings
    from lastword.workflows.benchmarks.peer.curves import TrainingComparison

log = logging.getLogger(__name__)
commands = typer.Typer()


@commands.command()
def training(
    variant: Annotated[str, typer.Argument(help="Or a recipe file that extends it.")] = "sasrec",
    *,
    data: Data,
    rectools: Annotated[
        str, typer.Option(metavar="PYTHON", help="Of an environment with rectools[torch].")
    ],
    rectools_settings: Annotated[
        str, typer.Option(metavar="JSON", help="Arguments of its SASRecModel to change.")
    ] = "{}",
    minutes: Annotated[
        float, typer.Option(min=0.001, max=100_000, help="A cap on RecTools' training.")
    ] = 10,
    sample: Annotated[int, typer.Option(metavar="N", min=1, help="Validation users.")] = 10_000,
    threads: Annotated[int, typer.Option(min=1, max=256, help="For each of the two.")] = 1,
    seed: Seed = 0,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Time SASRec's training against RecTools', to the highest accuracy that both reach."""
    from lastword.core.arrays import Rows
    from lastword.core.ndcg import CUTOFF
    from lastword.data.erasure import without_erased
    from lastword.offline_eval.machine import this_machine
    from lastword.offline_eval.replay import Replayer
    from lastword.workflows.benchmarks.peer.curves import Curve, TrainingComparison
    from lastword.workflows.benchmarks.peer.rectools import BEST_SETTINGS, rectools_in

    changes, workspace = _json_object(rectools_settings), workspace_at(home)
    dataset = without_erased(workspace, data)
    with rectools_in(rectools, threads) as peer:
        from lastword.nn.threads import use_threads
        from lastword.workflows.benchmarks.learning_curve import trace_sasrec

        settings = _sasrec_settings(variant, dataset)
        replayer = Replayer(workspace, dataset, "valid", "drop", sample)
        split, cases = replayer.split, replayer.cases
        ours = Curve(settings=settings.model_dump())

        def note(seconds: float, slates: Rows) -> None:
            point = ours.add(seconds, slates, cases.targets)
            log.info("Lastword: %.0f s, NDCG@10 %.4f", point.seconds, point.ndcg)

        use_threads(threads)
        trace_sasrec(dataset.catalog, split, settings, seed, cases.histories, CUTOFF, note)
        peer_settings = {"n_factors": settings.width} | BEST_SETTINGS | changes
        theirs = peer.chase(ours, split.training_events, cases, peer_settings, seed, 60 * minutes)
    result = TrainingComparison(
        dataset=data,
        conditions=replayer.conditions,
        created=datetime.now(UTC),
        training_events=len(split.training_events.rows),
        users=len(cases),
        seed=seed,
        threads=threads,
        machine=this_machine(),
        lastword=ours,
        rectools=theirs,
    )
    if as_json:
        print_json(result.model_dump(mode="json"))
    else:
        _show(result)


def _json_object(text: str) -> dict[str, Any]:
    try:
        return {**json.loads(text)}
    except (ValueError, TypeError):
        raise InputError(
            """--rectools-settings takes a JSON object, such as '{"n_negatives": 128}'."""
        ) from None


def _sasrec_settings(variant: str, dataset: "Dataset") -> "SasRecSettings":
    from lastword.methods.sequential.retriever import SasRecSettings
    from lastword.pipeline.recipes import load_recipe
    from lastword.training.plan import plan_for

    plan = plan_for(load_recipe(variant), dataset)
    settings, *others = [part.checked_settings() for part in plan.retrieval.retrievers]
    if plan.decider or others or not isinstance(settings, SasRecSettings) or settings.text:
        raise InputError(
            f"{variant} is not SASRec alone over item ids, so RecTools has no match for it. "
            "Name sasrec, or a recipe file that extends it."
        )
    return settings


def _show(result: "TrainingComparison") -> None:
    print(f"NDCG@10 on {result.users:,} validation users of {result.dataset}, seen items dropped.")
    for name, curve in (("Lastword", result.lastword), ("RecTools", result.rectools)):
        print(f"\n{name}\n  seconds  NDCG@10")
        for point in curve.points:
            print(f"{point.seconds:9.1f}  {point.ndcg:7.4f}")
    print()
    if equal := result.equal_accuracy:
        print(
            f"Both reached {equal.ndcg:.4f}: Lastword in {equal.lastword_seconds:.1f} s and "
            f"RecTools in {equal.rectools_seconds:.1f} s, which is {equal.ratio:g} times as long."
        )
    else:
        print("One of the two never had a hit, so there is no time to compare.")
    if result.rectools.stopped_by == "cap":
        print(f"--minutes stopped RecTools short of Lastword's best, {result.lastword.best:.4f}.")
