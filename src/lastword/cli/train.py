"""`lastword train` and `lastword variants`."""

import logging
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from lastword.cli.common import AsJson, Data, Home, LlmUrl, ProfileOption, Seed, workspace_at
from lastword.core.errors import InputError
from lastword.core.terminal import console, print_json

if TYPE_CHECKING:
    from lastword.artifacts.models import Model

commands = typer.Typer()
logger = logging.getLogger(__name__)


@commands.command()
def train(
    variants: Annotated[
        list[str] | None,
        typer.Argument(metavar="[VARIANT]...", help="Built-in recipes' names, or YAML files."),
    ] = None,
    *,
    data: Data,
    seed: Seed = 0,
    minutes: Annotated[
        float | None, typer.Option(min=0.01, help="A cap on the whole command's time.")
    ] = None,
    profile: ProfileOption = "cpu",
    all_events: Annotated[
        bool,
        typer.Option(
            "--all-events", help="Under leave-one-out: also refit on the held-out events."
        ),
    ] = False,
    protocol: Annotated[
        Literal["leave-one-out", "temporal"] | None,
        typer.Option(help="Which events are held out. Default: the dataset's protocol."),
    ] = None,
    llm_url: LlmUrl = None,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Train variants. Run it again to resume; parts that are already trained are reused."""
    from lastword.data.erasure import without_erased
    from lastword.pipeline.recipes import load_recipes

    workspace = workspace_at(home)
    dataset = without_erased(workspace, data)
    if all_events and protocol not in (None, dataset.manifest.protocol):
        raise InputError(
            f"{data!r} is a {dataset.manifest.protocol} dataset, so a {protocol} model is for "
            "replay only. Leave out --all-events."
        )
    if not variants:
        from lastword.workflows.default_variant import variant_to_train

        variants = [variant_to_train(dataset.catalog, profile)]
    recipes = load_recipes(variants, profile)

    from lastword.nn.threads import best_device
    from lastword.training.train import train as train_recipes

    if profile == "gpu" and best_device().type == "cpu":
        logger.warning("There is no GPU, so the gpu profile may take hours. --minutes caps it.")
    models = train_recipes(
        workspace,
        dataset,
        recipes,
        seed=seed,
        minutes=minutes,
        all_events=all_events,
        protocol=protocol,
    )
    if as_json:
        print_json({"models": [_summary(model) for model in models]})
        return
    for model in models:
        print(
            f"{model.variant}: version {model.model_version}, {model.cost.seconds:.0f} s to train"
        )


@commands.command("variants")
def list_variants(
    data: Annotated[
        str | None, typer.Option("--data", help="Also show what is trained on this dataset.")
    ] = None,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """List the built-in recipes, and a dataset's trained variants with their replay records."""
    from rich.table import Table

    from lastword.artifacts.models import ModelStore
    from lastword.artifacts.records import RecordStore
    from lastword.data.dataset import open_dataset
    from lastword.pipeline.recipes import built_in_names, load_recipe

    rows: dict[str, dict[str, Any]] = {
        name: {"variant": name, "description": load_recipe(name).description}
        for name in built_in_names()
    }
    if data is not None:
        workspace = workspace_at(home)
        open_dataset(workspace, data)
        store, records = ModelStore(workspace, data), RecordStore(workspace, data)
        for name in store.variants():
            model = store.get(name)
            row = rows.setdefault(name, {"description": "Your own recipe"})
            row |= _summary(model) | {"versions": store.versions(name)}
            row["records"] = [record.summary() for record in records.of(model)]
    if as_json:
        print_json({"variants": list(rows.values())})
        return
    table = Table("Variant", "What it is", *(["Version", "NDCG@10"] if data else []), box=None)
    for name, row in rows.items():
        trained = [row.get("model_version", "not trained"), _headline(row)] if data else []
        table.add_row(name, row["description"], *trained)
    console().print(table)


def _summary(model: "Model") -> dict[str, Any]:
    return {
        "variant": model.variant,
        "model_version": model.model_version,
        "all_events": model.split_twin is not None,
        "training": model.cost.model_dump(),
        "diagnostics": model.diagnostics,
    }


def _headline(row: dict[str, Any]) -> str:
    if not row.get("records"):
        return ""
    record = row["records"][0]
    conditions = f"{record['split']}, seen {record['seen']}, {record['users']:,} users"
    return f"{record['metrics']['ndcg@10']:.4f} ({conditions})"
