"""`lastword audit`."""

from typing import Annotated, Literal

import typer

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


@group.command("cold-start")
def cold_start(
    variants: Annotated[
        list[str] | None,
        typer.Argument(metavar="[VARIANT]...", help="Default: text, semantic-lm and liger."),
    ] = None,
    *,
    data: Data,
    share: Annotated[
        float, typer.Option(min=0.001, max=0.5, help="Of the items, which are held out.")
    ] = 0.05,
    split: Annotated[Literal["test", "valid"], typer.Option()] = "test",
    sample: Annotated[int | None, typer.Option(metavar="N", min=1, help="Users.")] = None,
    seed: Seed = 0,
    minutes: Annotated[float | None, typer.Option(min=0.01, help="A cap on training.")] = None,
    profile: ProfileOption = "cpu",
    min_share_of_text: Annotated[
        float | None,
        typer.Option(min=0, help="Exit with 1 if Hit@10 on cold targets is below this of text's."),
    ] = None,
    report: Report = None,
    save: Save = None,
    llm_url: LlmUrl = None,
    as_json: AsJson = False,
    home: Home = None,
) -> None:
    """Train without some items, add them as a server would, and see who then finds them."""
    from lastword.cli.study_runs import run_models, side_workspace
    from lastword.offline_eval.replay import Replayer
    from lastword.offline_eval.report.studies import cold_start_section
    from lastword.offline_eval.studies.cold_start import ColdStart, share_of_text
    from lastword.recommender.data.erasure import without_erased
    from lastword.recommender.errors import LastwordError
    from lastword.recommender.recipes import load_recipes
    from lastword.training.train import train

    workspace = workspace_at(home)
    replayer = Replayer(workspace, without_erased(workspace, data), split, sample=sample)
    names = variants or ["text", "semantic-lm", "liger"]
    recipes = load_recipes(names if min_share_of_text is None else ["text", *names], profile)
    # Parts are shared, so that a second run resumes. The models are never served.
    with side_workspace(workspace, "parts", "checkpoints") as side:
        study = ColdStart(replayer, side, share, seed)
        audits = run_models(
            data,
            lambda: train(side, study.dataset, recipes, seed=seed, minutes=minutes),
            len(replayer.cases),
            study.audit,
            cold_start_section,
            report=report,
            save=save,
            as_json=as_json,
        )
    parts = {audit.variant: share_of_text(audit, audits) for audit in audits}
    least = min_share_of_text or 0
    if short := [name for name, part in parts.items() if part is not None and part < least]:
        raise LastwordError(
            f"{', '.join(short)} hit fewer cold targets than --min-share-of-text asks. Try liger, "
            "which ranks every cold item."
        )
