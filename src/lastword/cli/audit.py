"""`lastword audit`."""

from typing import Annotated

import typer

from lastword.cli.common import AsJson, Data, Home, LlmUrl, Report, Save, workspace_at

commands = typer.Typer()
group = typer.Typer(help="Look for a variant's biases.", no_args_is_help=True)
commands.add_typer(group, name="audit")


@group.command()
def position(
    variants: Annotated[
        list[str] | None, typer.Argument(metavar="[VARIANT]...", help="Names or recipe files.")
    ] = None,
    *,
    data: Data,
    sample: Annotated[
        int, typer.Option(metavar="N", min=1, help="Users. Each takes one LM call a slot.")
    ] = 20,
    slots: Annotated[
        int, typer.Option(metavar="N", min=2, max=100, help="How many candidates are shown.")
    ] = 20,
    max_spread: Annotated[
        float | None,
        typer.Option(metavar="RANKS", min=0, help="Exit with 1 if a spread is larger."),
    ] = None,
    report: Report = None,
    save: Save = None,
    llm_url: LlmUrl = None,
    as_json: AsJson = False,
    home: Home = None,
) -> None:
    """Move the target through every slot of the candidates, and see how its rank follows."""
    from lastword.cli.study_runs import run_study
    from lastword.offline_eval.replay import Replayer
    from lastword.offline_eval.report.studies import position_section
    from lastword.offline_eval.studies.position import audit_position
    from lastword.recommender.data.dataset import open_dataset
    from lastword.recommender.errors import LastwordError

    workspace = workspace_at(home)
    replayer = Replayer(workspace, open_dataset(workspace, data))
    audits = run_study(
        replayer,
        variants or [],
        sample,
        lambda model, advance: audit_position(replayer, model, sample, slots, advance),
        position_section,
        report=report,
        save=save,
        as_json=as_json,
    )
    over = [a.variant for a in audits if max_spread is not None and a.spread > max_spread]
    if over:
        raise LastwordError(
            f"The spread of {', '.join(over)} is over --max-spread. Try llmrank's `remedy`, "
            "or soft-llm, which no order sways."
        )
