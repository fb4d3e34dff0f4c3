"""`lastword replay` and `lastword results`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from lastword.cli.common import AsJson, Data, Home, LlmUrl, Report, Save, workspace_at
from lastword.cli.serve import Artifacts
from lastword.core.errors import InputError
from lastword.core.terminal import console, print_json
from lastword.data.scenarios import Scenario

commands = typer.Typer()

_TASKS_OF = {
    "--method": ("rating", "like", "item-rating"),
    "--rating-field": ("item-rating",),
    "--messages": ("constraints",),
    "--judge": ("chat",),
    "--judgments": ("search",),
}


def _option(metavar: str, help: str, **checks: Any) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False, **checks)


@commands.command()
def replay(
    variants: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="VARIANT",
            help="Names or recipe files. NAME@VERSION picks a version, and DATA:NAME a model "
            "of another dataset.",
        ),
    ] = None,
    *,
    data: Data,
    split: Annotated[
        Literal["test", "valid"], typer.Option(help="Which held-out event is the target.")
    ] = "test",
    protocol: Annotated[
        Literal["leave-one-out", "temporal", "19-negatives"] | None,
        typer.Option(help="How events are held out. Default: the dataset's protocol."),
    ] = None,
    seen: Annotated[
        Literal["auto", "drop", "keep"],
        typer.Option(help="Whether a user's history may be recommended again."),
    ] = "auto",
    ask: Annotated[
        Literal["visits", "events"] | None,
        typer.Option(help="When the walk asks for a list. Default: visits, if enough come back."),
    ] = None,
    sample: Annotated[
        int | None,
        _option("N", "The first N users of a seeded order, or the last N logged answers.", min=1),
    ] = None,
    url: Annotated[
        str | None,
        typer.Option("--url", metavar="URL", help="Through this server, or a `throwaway` one."),
    ] = None,
    connections: Annotated[
        int | None, _option("N", "Requests in flight with --url. Default: 8.", min=1, max=256)
    ] = None,
    ray: Annotated[
        str | None, _option("ADDRESS", "Spread the users over this Ray cluster, with Ray Data.")
    ] = None,
    ray_workers: Annotated[
        int | None, _option("N", "The most processes with --ray. Default: one a CPU.", min=1)
    ] = None,
    artifacts: Artifacts = None,
    predictions: Annotated[
        Path | None, _option("FILE", "Write each user's top 10 as JSON lines.", dir_okay=False)
    ] = None,
    report: Report = None,
    save: Save = None,
    task: Annotated[
        Literal[
            "rank",
            "search",
            "rating",
            "like",
            "item-rating",
            "explanation",
            "summary",
            "chat",
            "constraints",
        ],
        typer.Option(help="Rank the catalog, or score search or a task of the assistant."),
    ] = "rank",
    method: Annotated[
        list[str] | None, _option("NAME", "For the rating tasks; repeat for more. Default: all.")
    ] = None,
    rating_field: Annotated[
        str | None, _option("NAME", "For item-rating: the items' field with the public's rating.")
    ] = None,
    messages: Annotated[
        Path | None, _option("FILE", "For constraints: labelled messages.", dir_okay=False)
    ] = None,
    judgments: Annotated[
        Path | None, _option("FILE", "For search: items labelled for queries.", dir_okay=False)
    ] = None,
    judge: Annotated[
        str | None, _option("MODEL", "For chat: an LLM that scores the replies.")
    ] = None,
    skip_misses: Annotated[
        bool,
        typer.Option("--skip-misses", help="Run a reranker's LM only if the target was retrieved."),
    ] = False,
    llm_url: LlmUrl = None,
    traffic: Annotated[
        bool, typer.Option("--traffic", help="Replay the logged traffic, not held-out events.")
    ] = False,
    experiment: Annotated[
        str | None, _option("NAME", "With --traffic: only this experiment's.")
    ] = None,
    scenario: Annotated[
        Scenario | None, typer.Option(help="Score this page beside its trivial rivals.")
    ] = None,
    config: Annotated[
        Path | None, _option("FILE", "Show what this config's rules cost.", dir_okay=False)
    ] = None,
    as_json: AsJson = False,
    home: Home = None,
) -> None:
    """Score trained variants on held-out events, here, on a cluster or through a live server."""
    from lastword.data.dataset import open_dataset

    workspace, variants = workspace_at(home), variants or []
    dataset = open_dataset(workspace, data)
    own = dataset.manifest.protocol
    protocol = protocol or own
    if protocol != own and (url or traffic or task != "rank"):
        raise InputError(
            f"{data!r} is a {own} dataset, so --protocol {protocol} ranks in this process. Leave "
            "out --url, --traffic and --task."
        )
    if ask and (protocol != "temporal" or traffic or task != "rank"):
        raise InputError("--ask is for ranking under --protocol temporal. Leave it out.")
    if protocol == "temporal" and (ray or skip_misses or connections):
        raise InputError(
            "--protocol temporal asks for one list after another. Leave out --ray, --skip-misses "
            "and --connections, and use --sample to save time."
        )
    if connections is not None and url is None:
        raise InputError("--connections applies to a live server. Add --url, or leave it out.")
    if ray and (url or traffic or task != "rank"):
        raise InputError("--ray ranks held-out users. Leave out --url, --traffic and --task.")
    if (ray_workers or artifacts) and not ray:
        raise InputError("--ray-workers and --artifacts are for a cluster. Add --ray ADDRESS.")
    if predictions and report and predictions.resolve() == report.resolve():
        raise InputError("--predictions and --report name the same file. Give each its own.")
    if experiment is not None and not traffic:
        raise InputError("--experiment picks logged traffic. Add --traffic, or leave it out.")
    given = {"--method": method, "--rating-field": rating_field, "--messages": messages}
    for option, value in (given | {"--judge": judge, "--judgments": judgments}).items():
        if value and task not in _TASKS_OF[option]:
            raise InputError(f"{option} is for --task {' or '.join(_TASKS_OF[option])}.")
    if (skip_misses or task != "rank") and ((url and task != "chat") or predictions or traffic):
        flag = "--skip-misses" if skip_misses else f"--task {task}"
        raise InputError(
            f"{flag} makes no full lists. Leave out --url, --predictions and --traffic."
        )
    if config or scenario not in (None, "for-you"):
        if any([url, ray, traffic, predictions, report, save, skip_misses, task != "rank"]):
            raise InputError(
                "--scenario and --config print one table, from this process. Leave out --url, "
                "--ray, --traffic, --task, --skip-misses, --predictions, --report and --save."
            )
        from lastword.workflows.page_replay import PageReplayJob, print_page_replay

        page = scenario or "for-you"
        paged = PageReplayJob(
            workspace, data, variants, page, config, protocol, split, seen, sample, ask
        )
        print_page_replay(paged.run(), as_json)
        return
    if task != "rank":
        from lastword.offline_eval.replay import Replayer
        from lastword.workflows.tasks import TaskJob

        replayer = Replayer(workspace, dataset, split)
        tasked = TaskJob(
            replayer, task, sample, method or (), rating_field, messages, judge, url, judgments
        )
        tasked.report(variants, report=report, save=save, as_json=as_json)
        return
    if traffic:
        if url or predictions or report or save or (split, seen) != ("test", "auto"):
            raise InputError(
                "--traffic replays requests as they were logged. Leave out --split, --seen, "
                "--url, --predictions, --report and --save."
            )
        from lastword.workflows.logged_replay import replay_logged

        replay_logged(workspace, data, variants, experiment, sample, as_json)
        return

    from lastword.offline_eval.comparisons import as_json as results_json
    from lastword.offline_eval.report.terminal import print_section
    from lastword.workflows.replay import Cluster, ReplayJob

    job = ReplayJob(workspace, data, variants, split, seen, sample, skip_misses, protocol, ask)
    cluster = Cluster(ray, ray_workers, artifacts) if ray else None
    section = job.run(
        url, connections or 8, predictions=predictions, report=report, save=save, cluster=cluster
    )
    if as_json:
        print_json(results_json(job.results) | {"advice": section.advice})
    else:
        print_section(console(), data, section)


@commands.command()
def results(
    folder: Annotated[Path, typer.Argument(help="A --save folder, or one that holds several.")],
    output: Annotated[
        Path | None,
        _option("FILE", "HTML if it ends in .html, else Markdown. Default: print.", dir_okay=False),
    ] = None,
) -> None:
    """Make a report from saved replay results. It needs no workspace and no weights."""
    from lastword.offline_eval.outputs import output_file
    from lastword.offline_eval.report.markdown import markdown
    from lastword.offline_eval.report.page import page
    from lastword.offline_eval.results import read_results

    render = page if output and output.suffix.lower() in (".html", ".htm") else markdown
    text = render("Results", *read_results(folder))
    if output is None:
        print(text, end="")
    else:
        with output_file(output) as file:
            file.write(text)
